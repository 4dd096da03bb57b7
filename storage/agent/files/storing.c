/* storage/agent/files/storing.c: puts files in a vault. A few lanes share out an order's objects. */
#include "sql/base/clock.h"
#include "sql/base/interrupt.h"
#include "storage/agent/files/fetch.h"
#include "storage/segment/mapping.h"
#include "storage/store/file_sets.h"
#include <stdlib.h>

enum { LANES_MAX = 4 };

typedef struct Storing Storing;

/* Everything but `errand` is the errand's while that is away. */
typedef struct {
    Storing *storing;
    Errand errand;
    const NewObject *object;
    int64_t queued_at;
    Error error;

    Arena arena;
    Segments opened;
} StoreLane;

struct Storing {
    Node *node;
    Arena arena;
    RpcStream stream;
    StoreOrder order;
    Fetch fetch;
    atomic_bool cancelled;
    StoreLane lanes[LANES_MAX];
    size_t next_object, lanes_busy;
    Outcome outcome;
};

/* ---- On the vault pool ---- */

/* Nothing checks an object until it is read, when there may be no other copy. */
static Status take_local_file(StoreLane *lane, FileRef file, Str *out, Error *err)
{
    Node *node = lane->storing->node;
    Segment *segment;
    if (file_store_segment(node->store, file, &segment, err) == OK) {
        LIST_PUSH(&lane->arena, &lane->opened, segment);
        *out = segment_bytes(segment);
        if (mapping_has_checksum(out->data, out->length, file.checksum))
            return OK;
        file_store_verify(node->store, file);
    }
    return fail(err, ERR_UNAVAILABLE, "file %016" PRIx64 " is missing or corrupt on backend %" PRIu64,
                file.id, node->id);
}

/* Neighbours that are in one vault are read together. */
static Status take_files(StoreLane *lane, const FileRef *files, size_t count, Str *out, Error *err)
{
    for (size_t first = 0, end = 1; first < count; first = end++) {
        uint64_t vault = files[first].place.vault;
        while (vault && end < count && files[end].place.vault == vault)
            end++;
        TRY(vault ? vaults_read_files(lane->storing->node->vaults, lane->object->contents.folder,
                                      files + first, end - first, &lane->arena, out + first, err)
                  : take_local_file(lane, files[first], out + first, err));
    }
    return OK;
}

static Status store_object(StoreLane *lane, Error *err)
{
    Node *node = lane->storing->node;
    const StoreOrder *order = &lane->storing->order;
    const FileSet *contents = &lane->object->contents;
    ObjectPlace place = {.vault = order->vault, .object = lane->object->object};
    Str *pieces = arena_array(&lane->arena, Str, contents->files.count);
    TRY(interrupt_check(err));
    TRY(take_files(lane, contents->files.items, contents->files.count, pieces, err));
    TRY(vaults_put(node->vaults, order->folder, place, pieces, contents->files.count, err));
    for (size_t i = 0; i < contents->files.count && order->folder.length == 0; i++) {
        FileRef file = contents->files.items[i];
        file.place = place;
        cache_add(node->cache, file, pieces[i], contents->cache_seconds);
        place.offset += file.bytes;
    }
    return OK;
}

static void store_errand(Errand *errand)
{
    StoreLane *lane = CONTAINER_OF(errand, StoreLane, errand);
    interrupt_watch(&lane->storing->cancelled);
    vault_note_queued(lane->queued_at);
    lane->error.status = store_object(lane, &lane->error);
    interrupt_watch(NULL);
    FOR_EACH (segment, lane->opened)
        segment_release(*segment);
    lane->opened = (Segments){0};
    arena_free(&lane->arena);
}

/* ---- On the loop ---- */

static void storing_free(Storing *storing)
{
    storing->node->chores--;
    arena_free(&storing->arena);
    free(storing);
}

static void finish(Storing *storing)
{
    while (storing->next_object < storing->order.objects.count)
        LIST_PUSH(&storing->arena, &storing->outcome.files,
                  storing->order.objects.items[storing->next_object++].object);
    message_finish(&storing->stream, &storing->outcome);
    storing_free(storing);
}

static void object_stored(Errand *errand);

/* A vault that has failed once has already been retried, so the rest would only make the load wait. */
static void take_next_object(StoreLane *lane)
{
    Storing *storing = lane->storing;
    if (storing->cancelled || storing->outcome.error.status == ERR_IO ||
        storing->next_object == storing->order.objects.count)
        return;
    lane->object = &storing->order.objects.items[storing->next_object++];
    lane->queued_at = clock_monotonic() - (int64_t)storing->order.waited_micros;
    storing->lanes_busy++;
    errand_send(&lane->errand, storing->node->loop, vaults_pool(storing->node->vaults), store_errand,
                object_stored);
}

static void object_stored(Errand *errand)
{
    StoreLane *lane = CONTAINER_OF(errand, StoreLane, errand);
    Storing *storing = lane->storing;
    storing->lanes_busy--;
    if (lane->error.status != OK) {
        storing->outcome.error = lane->error;
        LIST_PUSH(&storing->arena, &storing->outcome.files, lane->object->object);
    }
    take_next_object(lane);
    if (storing->lanes_busy == 0)
        finish(storing);
}

static void fetched(Fetch *fetch)
{
    Storing *storing = CONTAINER_OF(fetch, Storing, fetch);
    Node *node = storing->node;
    for (StoreLane *lane = storing->lanes; lane < storing->lanes + LANES_MAX; lane++) {
        lane->storing = storing;
        lane->arena = arena_make(&node->budget);
        lane->errand.task.share = vaults_share(node->vaults, storing->order.vault, true);
        take_next_object(lane);
    }
    if (storing->lanes_busy == 0)
        finish(storing);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    Storing *storing = CONTAINER_OF(stream, Storing, stream);
    storing->cancelled = true;
    fetch_cancel(&storing->fetch);
    if (storing->lanes_busy == 0)
        storing_free(storing);
}

Status store_accept(Node *node, Channel *channel, Str body, Error *err)
{
    static const StreamEvents events = {.broken = on_broken};
    Storing *storing = heap_new(sizeof *storing);
    storing->node = node;
    storing->arena = arena_make(&node->budget);
    node->chores++;
    if (message_read(body, store_message, &storing->arena, &storing->order, err) != OK) {
        storing_free(storing);
        return err->status;
    }
    rpc_accept(&storing->stream, channel, &events);
    storing->fetch = (Fetch){.node = node, .arena = &storing->arena, .done = fetched};
    FOR_EACH (object, storing->order.objects)
        LIST_PUSH(&storing->arena, &storing->fetch.sets, object->contents);
    if (!fetch_start(&storing->fetch))
        fetched(&storing->fetch);
    return OK;
}
