/* Making files durable in a vault: their writer is told to store them, with one order out at a time. */
#include "fe/membership/membership.h"
#include "fe/txn/load_state.h"
#include "proto/rpc/sharing.h"
#include "sql/base/clock.h"

/* A file of this size is an object of its own, whose space is freed with it. Less is not worth a request
 * while more may come. */
#define LARGE_BYTES (4 * MIB)
#define PACK_BYTES_MAX (16 * MIB)

typedef struct Parcel {
    FileNumbers files;
    uint64_t object, bytes;
} Parcel;

static bool awaits_upload(const NewFile *file)
{
    return !file->place.object && !file->obsolete;
}

static void add_to_parcel(Load *load, Parcel *parcel, uint32_t number)
{
    LIST_PUSH(&load->arena, &parcel->files, number);
    parcel->bytes += load->commit.files.items[number].bytes;
}

static void make_parcels(Load *load)
{
    Upload *upload = &load->upload;
    Parcel pack = {0};
    upload->parcels.count = 0;
    for (uint32_t number = 0; number < load->commit.files.count; number++) {
        const NewFile *file = &load->commit.files.items[number];
        if (!awaits_upload(file))
            continue;
        Parcel own = {0}, *parcel = file->bytes >= LARGE_BYTES ? &own : &pack;
        add_to_parcel(load, parcel, number);
        if (parcel == &own || pack.bytes >= PACK_BYTES_MAX) {
            LIST_PUSH(&load->arena, &upload->parcels, *parcel);
            *parcel = (Parcel){0};
        }
    }
    if (pack.files.count > 0)
        LIST_PUSH(&load->arena, &upload->parcels, pack);
}

/* The writer has already retried. A load that was still being written tries again once it is complete. */
static void upload_failed(Load *load, const Error *error)
{
    if (load->upload.is_awaited)
        load_answer(load, error);
    else if (load->state == LOAD_COPYING)
        upload_send(load);
}

static void lose_writer(Load *load, const char *why)
{
    Error error;
    load_fail_writer(load->snapshot, load->options.writer, why, &error);
    upload_failed(load, &error);
}

static void place_files(Load *load, const Parcel *parcel)
{
    objects_note_landed(&load->loads->objects, parcel->object);
    ObjectPlace place = {.vault = load->upload.vault, .object = parcel->object};
    FOR_EACH (number, parcel->files) {
        NewFile *file = &load->commit.files.items[*number];
        file->place = place;
        place.offset += file->bytes;
        if (load->supersede)
            supersede_note_place(load->supersede, file);
    }
}

static void on_stored(RpcCall *call, const Outcome *outcome)
{
    Load *load = CONTAINER_OF(call, Load, upload.call);
    FOR_EACH (parcel, load->upload.parcels)
        if (outcome_has_fetched(outcome, parcel->object))
            place_files(load, parcel);
    if (!call->answered)
        lose_writer(load, outcome->error.message);
    else if (outcome->error.status == OK)
        upload_send(load);
    else
        upload_failed(load, &outcome->error);
    load_decide(load);
}

static void on_restocked(ObjectWaiter *waiter, const Error *error)
{
    Load *load = CONTAINER_OF(waiter, Load, upload.waiter);
    if (error->status == OK)
        upload_send(load);
    else
        upload_failed(load, error);
    load_decide(load);
}

/* An id is used for one attempt only, so that no key is ever given two different contents. */
static bool name_parcels(Load *load, Arena *scratch)
{
    Upload *upload = &load->upload;
    uint64_t *ids = arena_array(scratch, uint64_t, upload->parcels.count);
    upload->waiter.restocked = on_restocked;
    if (!objects_take(&load->loads->objects, upload->vault, upload->parcels.count, ids, &upload->waiter))
        return false;
    FOR_EACH (parcel, upload->parcels) {
        parcel->object = *ids++;
        LIST_PUSH(&load->arena, &load->objects, parcel->object);
    }
    return true;
}

static StoreOrder make_order(const Load *load, Arena *arena)
{
    StoreOrder order = {.vault = load->upload.vault};
    if (load->options.asked_at)
        order.waited_micros = (uint64_t)MAX(clock_wall() - load->options.asked_at, 0);
    FOR_EACH (parcel, load->upload.parcels) {
        NewObject object = {.object = parcel->object, .contents.cache_seconds = table_cache_ttl(load->table)};
        FOR_EACH (number, parcel->files)
            LIST_PUSH(arena, &object.contents.files, new_file_ref(&load->commit.files.items[*number]));
        LIST_PUSH(arena, &order.objects, object);
    }
    return order;
}

static void send_parcels(Load *load, Channel *channel)
{
    Arena scratch = arena_make(load->arena.budget);
    if (name_parcels(load, &scratch)) {
        StoreOrder order = make_order(load, &scratch);
        load->upload.waiting_bytes = 0;
        load->upload.call.ended = on_stored;
        call_start(&load->upload.call, channel, MESSAGE_STORE, store_message, &order);
    }
    arena_free(&scratch);
}

void upload_offer(Load *load, const NewFile *file)
{
    const Partition *partition = snapshot_tablet_partition(load->snapshot, file->tablet);
    load->upload.vault = snapshot_group(load->snapshot, partition->group)->vault;
    load->upload.waiting_bytes += file->place.object ? 0 : file->bytes;
}

/* Small segments wait for marking, so that they share an object with the delete vectors that it makes. */
void upload_send(Load *load)
{
    Upload *upload = &load->upload;
    bool is_last = load->state == LOAD_COPYING && !load->wants_marks;
    if (!upload->vault || upload_is_busy(load) || !(is_last || upload->waiting_bytes >= LARGE_BYTES))
        return;
    make_parcels(load);
    if (upload->parcels.count == 0)
        return;
    upload->is_awaited = load->state == LOAD_COPYING;
    Channel *channel = membership_channel(load->loads->frontend->membership, load->options.writer);
    if (channel)
        send_parcels(load, channel);
    else
        lose_writer(load, "it is not alive");
}

bool upload_has_stranded_vectors(const Load *load)
{
    if (load->upload.vault)
        FOR_EACH (file, load->commit.files)
            if (file->deletes_from && awaits_upload(file))
                return true;
    return false;
}

bool upload_is_busy(const Load *load)
{
    return call_is_out(&load->upload.call) || load->upload.waiter.shelf;
}

void upload_stop(Load *load)
{
    call_cancel(&load->upload.call);
    objects_stop_waiting(&load->upload.waiter);
}
