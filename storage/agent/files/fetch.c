#include "storage/agent/files/fetch.h"
#include "sql/base/clock.h"
#include "sql/base/interrupt.h"
#include "storage/agent/files/unpacking.h"
#include "storage/agent/peers.h"
#include "storage/segment/writer.h"
#include "storage/store/incoming.h"
#include <stdlib.h>

/* Lets the network run ahead of the disk. */
#define EXTRA_CREDIT (3 * MIB)

#define DOWNLOAD_BYTES (16 * MIB) /* at a time, from a vault */
#define PACKED_FILE_BYTES_MAX (4 * MIB)

/* Small files that are asked for together, to save a round trip for each. */
enum { FILES_AHEAD = 32 };

static const Error NO_HOLDER = {ERR_UNAVAILABLE, "it has no other replica that is alive"};

struct Transfer {
    Node *node;
    Arena arena;
    FileRef file;
    bool foreign; /* this and `folder` are as in FileSet */
    Str folder;
    int64_t queued_at; /* for a vault */
    Ids sources;       /* the holders, then everyone else: the catalog does not know where all copies are */
    size_t holders, tried;
    Error failure; /* the last that says anything: it is no news that a backend which is no holder lacks it */
    Fetch *waiters;
    bool paced; /* until anyone wants it without a limit */
    Timer pause;

    RpcStream stream;
    Buffer arrived;
    Error source_error; /* how the stream ended, once it is closed */

    /* The errand's while it is away. */
    Errand errand;
    Buffer writing;
    bool last;
    Incoming *incoming;
    Error error;
};

static bool try_next_source(Transfer *transfer);

static void note_failure(Fetch *fetch, uint64_t id, const Error *cause)
{
    LIST_PUSH(fetch->arena, &fetch->failed, id);
    if (fetch->error.status == OK)
        error_set(&fetch->error, ERR_UNAVAILABLE,
                  "file %016" PRIx64 " is %s on backend %" PRIu64 ", and no other supplied it: %s", id,
                  file_store_is_damaged(fetch->node->store, id) ? "corrupt" : "missing", fetch->node->id,
                  cause->message);
}

static void transfer_free(Transfer *transfer)
{
    buffer_free(&transfer->arrived);
    buffer_free(&transfer->writing);
    arena_free(&transfer->arena);
    free(transfer);
}

static void transfer_end(Transfer *transfer)
{
    Node *node = transfer->node;
    id_map_remove(&node->transfers, transfer->file.id);
    node->work[WORK_FILES_RECEIVED] += transfer->error.status == OK;
    while (transfer->waiters) {
        Fetch *fetch = transfer->waiters;
        transfer->waiters = fetch->next_waiter;
        fetch->awaited = NULL;
        if (transfer->error.status != OK)
            note_failure(fetch, transfer->file.id, &transfer->failure);
        if (!fetch_start(fetch))
            fetch->done(fetch);
    }
    transfer_free(transfer);
}

static Status write_arrived(Transfer *transfer, Error *err)
{
    if (!transfer->incoming)
        TRY(incoming_open(transfer->node->store, transfer->file, transfer->foreign, &transfer->incoming,
                          err));
    TRY(incoming_write(transfer->incoming, buffer_str(&transfer->writing), err));
    return transfer->last ? incoming_finish(transfer->incoming, err) : OK;
}

static void write_errand(Errand *errand)
{
    Transfer *transfer = CONTAINER_OF(errand, Transfer, errand);
    bool failed = transfer->error.status != OK || write_arrived(transfer, &transfer->error) != OK;
    if (failed || transfer->last) {
        incoming_free(transfer->incoming);
        transfer->incoming = NULL;
    }
}

static void write_soon(Transfer *transfer);

/* The source does not check what it sends, so it may not know that its copy is bad. */
static void warn_source(Transfer *transfer)
{
    Channel *channel = peers_channel(transfer->node->peers, transfer->sources.items[transfer->tried - 1]);
    RpcStream stream = {0};
    if (channel)
        message_open(&stream, channel, NULL, MESSAGE_DOUBT, file_ref_message, &transfer->file);
    rpc_close(&stream);
}

static void resume(Timer *timer)
{
    Transfer *transfer = CONTAINER_OF(timer, Transfer, pause);
    if (transfer->error.status != OK) {
        rpc_close(&transfer->stream);
        if (transfer->tried <= transfer->holders || transfer->source_error.status == OK)
            transfer->failure = transfer->error;
        if (transfer->tried > 0 &&
            (transfer->error.status == ERR_CORRUPT || transfer->source_error.status == ERR_IO))
            warn_source(transfer);
        else
            node_note_write(transfer->node, &transfer->error);
        if (!try_next_source(transfer))
            transfer_end(transfer);
    } else if (transfer->last) {
        transfer_end(transfer);
    } else {
        rpc_grant(&transfer->stream, transfer->writing.length);
        write_soon(transfer);
    }
}

/* The source sends no more than it has been granted, so to delay the grant is to slow it. */
static void pay_and_resume(Transfer *transfer, size_t bytes)
{
    Node *node = transfer->node;
    int64_t wait = transfer->paced
                       ? pacer_pay(&node->repair, (double)bytes, (double)node->repair_rate, clock_monotonic())
                       : 0;
    /* A file that was fetched ahead only adds to the next one's wait. */
    if (wait > 0 && (transfer->waiters || rpc_is_open(&transfer->stream)))
        timer_start(node->loop, &transfer->pause, wait);
    else
        resume(&transfer->pause);
}

static void cut_pause_short(Transfer *transfer)
{
    if (timer_is_running(&transfer->pause))
        timer_start(transfer->node->loop, &transfer->pause, 0);
}

static void written(Errand *errand)
{
    Transfer *transfer = CONTAINER_OF(errand, Transfer, errand);
    pay_and_resume(transfer, transfer->writing.length);
}

static void write_soon(Transfer *transfer)
{
    bool last = !rpc_is_open(&transfer->stream);
    if (transfer->errand.away || timer_is_running(&transfer->pause) ||
        (!last && transfer->arrived.length < RPC_WINDOW / 2))
        return;
    Buffer spare = transfer->writing;
    transfer->writing = transfer->arrived;
    transfer->arrived = spare;
    transfer->arrived.length = 0;
    transfer->last = last;
    if (last)
        transfer->error = transfer->source_error;
    errand_send(&transfer->errand, transfer->node->loop, transfer->node->disk, write_errand, written);
}

static void on_received(RpcStream *stream, Message message)
{
    Transfer *transfer = CONTAINER_OF(stream, Transfer, stream);
    if (message.type == MESSAGE_DATA) {
        buffer_append_str(&transfer->arrived, message.body);
    } else {
        Outcome outcome;
        outcome_read(message, &transfer->arena, &outcome);
        transfer->source_error = outcome.error;
        rpc_close(stream);
        if (file_store_add_in_memory(transfer->node->store, transfer->file, buffer_str(&transfer->arrived))) {
            transfer->last = true;
            pay_and_resume(transfer, transfer->arrived.length);
            return;
        }
    }
    write_soon(transfer);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    Transfer *transfer = CONTAINER_OF(stream, Transfer, stream);
    transfer->source_error = *reason;
    cut_pause_short(transfer);
    write_soon(transfer);
}

static bool try_next_source(Transfer *transfer)
{
    static const StreamEvents events = {.received = on_received, .broken = on_broken};
    Channel *channel = NULL;
    while (!channel && transfer->tried < transfer->sources.count)
        channel = peers_channel(transfer->node->peers, transfer->sources.items[transfer->tried++]);
    if (!channel)
        return false;
    transfer->arrived.length = 0;
    transfer->error.status = transfer->source_error.status = OK;
    message_open(&transfer->stream, channel, &events, MESSAGE_READ, id_message, &transfer->file.id);
    rpc_grant(&transfer->stream, transfer->file.bytes > RPC_WINDOW ? EXTRA_CREDIT : 0);
    return true;
}

static Status download(Transfer *transfer, Error *err)
{
    Node *node = transfer->node;
    FileRef file = transfer->file;
    TRY(incoming_open(node->store, file, transfer->foreign, &transfer->incoming, err));
    for (uint64_t offset = 0; offset < file.bytes; offset += DOWNLOAD_BYTES) {
        size_t size = MIN(file.bytes - offset, DOWNLOAD_BYTES);
        char *piece = buffer_reserve(&transfer->writing, size);
        TRY(vaults_read(node->vaults, transfer->folder, file,
                        (VaultRange){.offset = offset, .into = {piece, size}}, err));
        TRY(incoming_write(transfer->incoming, (Str){piece, size}, err));
    }
    Status status = incoming_finish(transfer->incoming, err);
    return status == ERR_CORRUPT ? vaults_blame(node->vaults, transfer->folder, file, err) : status;
}

static void download_errand(Errand *errand)
{
    Transfer *transfer = CONTAINER_OF(errand, Transfer, errand);
    interrupt_watch(&transfer->node->stopping);
    vault_note_queued(transfer->queued_at);
    if (download(transfer, &transfer->error) != OK)
        transfer->failure = transfer->error;
    interrupt_watch(NULL);
    incoming_free(transfer->incoming);
}

static void downloaded(Errand *errand)
{
    transfer_end(CONTAINER_OF(errand, Transfer, errand));
}

static void start_download(Transfer *transfer, Str folder)
{
    Node *node = transfer->node;
    transfer->folder = str_copy(&transfer->arena, folder);
    transfer->queued_at = clock_monotonic();
    transfer->errand.task.share = vaults_share(node->vaults, transfer->file.place.vault, false);
    errand_send(&transfer->errand, node->loop, vaults_pool(node->vaults), download_errand, downloaded);
}

static Transfer *transfer_new(Node *node, FileRef file, const FileSet *set)
{
    Transfer *transfer = heap_new(sizeof *transfer);
    *transfer = (Transfer){.node = node,
                           .file = file,
                           .foreign = set->foreign,
                           .paced = set->bytes_per_second > 0 && !file.place.vault,
                           .failure = NO_HOLDER,
                           .pause.fire = resume};
    id_map_put(&node->transfers, file.id, transfer);
    return transfer;
}

static bool needs_transfer(const Node *node, FileRef file)
{
    return !id_map_get(&node->transfers, file.id) && !file_store_has(node->store, file);
}

static void on_unpacked(void *owner, Str contents, const Error *error)
{
    Transfer *transfer = owner;
    if (error->status != OK) {
        transfer->error = transfer->failure = *error;
        transfer_end(transfer);
        return;
    }
    buffer_append_str(&transfer->arrived, contents);
    write_soon(transfer);
}

static bool is_packed_with(FileRef file, FileRef first)
{
    return file.bytes <= PACKED_FILE_BYTES_MAX && file.place.vault == first.place.vault &&
           file.place.object == first.place.object &&
           file.place.offset + file.bytes - first.place.offset <= DOWNLOAD_BYTES;
}

/* The files that follow it in its set and in its object come with it. */
static void start_unpacking(Transfer *transfer, const FileRef *first, const FileSet *set)
{
    Node *node = transfer->node;
    Unpacking *unpacking = unpacking_new(node, set->folder, on_unpacked);
    unpacking_add(unpacking, *first, transfer);
    const FileRef *end = set->files.items + set->files.count;
    for (const FileRef *file = first + 1; file < end && is_packed_with(*file, *first); file++)
        if (needs_transfer(node, *file))
            unpacking_add(unpacking, *file, transfer_new(node, *file, set));
    unpacking_start(unpacking);
}

static void add_source(Transfer *transfer, uint64_t backend)
{
    FOR_EACH (known, transfer->sources)
        if (*known == backend)
            return;
    if (backend != transfer->node->id)
        LIST_PUSH(&transfer->arena, &transfer->sources, backend);
}

static bool try_first_source(Transfer *transfer, Ids holders)
{
    FOR_EACH (holder, holders)
        add_source(transfer, *holder);
    transfer->holders = transfer->sources.count;
    PeerAddresses alive = peers_list(transfer->node->peers);
    FOR_EACH (peer, alive)
        add_source(transfer, peer->backend);
    return try_next_source(transfer);
}

/* `file` is one of the set's. NULL if there is nobody to ask. */
static Transfer *transfer_start(Node *node, const FileRef *file, const FileSet *set)
{
    Transfer *transfer = transfer_new(node, *file, set);
    if (file->place.vault && file->bytes <= PACKED_FILE_BYTES_MAX) {
        start_unpacking(transfer, file, set);
    } else if (file->place.vault) {
        start_download(transfer, set->folder);
    } else if (!try_first_source(transfer, set->holders)) {
        id_map_remove(&node->transfers, file->id);
        transfer_free(transfer);
        return NULL;
    }
    return transfer;
}

static void follow_rate(Transfer *transfer, uint64_t bytes_per_second)
{
    Node *node = transfer->node;
    if (bytes_per_second == 0) {
        transfer->paced = false;
        cut_pause_short(transfer);
    } else if (bytes_per_second != node->repair_rate) {
        node->repair_rate = bytes_per_second;
        node->repair.ready_at = 0; /* what is owed was reckoned at the old rate */
        cut_pause_short(transfer);
    }
}

static bool await_file(Fetch *fetch, const FileRef *file, const FileSet *set)
{
    Transfer *transfer = id_map_get(&fetch->node->transfers, file->id);
    if (!transfer)
        transfer = transfer_start(fetch->node, file, set);
    if (!transfer) {
        note_failure(fetch, file->id, &NO_HOLDER);
        return false;
    }
    follow_rate(transfer, set->bytes_per_second);
    fetch->awaited = transfer;
    fetch->next_waiter = transfer->waiters;
    transfer->waiters = fetch;
    return true;
}

static bool is_lacking(const Fetch *fetch, FileRef file)
{
    return (!file.place.vault || fetch->copies_placed) && !file_store_has(fetch->node->store, file);
}

static void fetch_ahead(const Fetch *fetch, const FileSet *set)
{
    Node *node = fetch->node;
    for (size_t i = fetch->file; i < MIN(fetch->file + FILES_AHEAD, set->files.count); i++) {
        FileRef file = set->files.items[i];
        if (file.bytes <= SMALL_FILE_BYTES && !id_map_get(&node->transfers, file.id) &&
            is_lacking(fetch, file))
            transfer_start(node, &set->files.items[i], set);
    }
}

bool fetch_start(Fetch *fetch)
{
    for (; fetch->set < fetch->sets.count; fetch->set++, fetch->file = 0) {
        const FileSet *set = &fetch->sets.items[fetch->set];
        while (fetch->file < set->files.count) {
            const FileRef *file = &set->files.items[fetch->file++];
            if (!is_lacking(fetch, *file) || !await_file(fetch, file, set))
                continue;
            if (fetch->error.status == OK)
                fetch_ahead(fetch, set);
            return true;
        }
    }
    return false;
}

void fetch_cancel(Fetch *fetch)
{
    if (!fetch->awaited)
        return;
    Fetch **at = &fetch->awaited->waiters;
    while (*at != fetch)
        at = &(*at)->next_waiter;
    *at = fetch->next_waiter;
    if (!fetch->awaited->waiters)
        cut_pause_short(fetch->awaited);
    fetch->awaited = NULL;
}
