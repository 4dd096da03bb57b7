#include "fe/txn/notices.h"
#include "fe/membership/membership.h"
#include "fe/router/router.h"
#include "fe/txn/load.h"
#include "proto/rpc/call.h"
#include <stdlib.h>

/* More pile up only behind a store or a backend that hangs, and are not sent. */
enum { UNANSWERED_MAX = 1024 };

enum { EVICTIONS_AT_ONCE = 1 << 16 };

typedef struct {
    Notices *notices;
    RpcCall call;
} Notice;

static void forget(Notice *notice)
{
    call_cancel(&notice->call);
    id_map_remove(&notice->notices->unanswered, (uintptr_t)notice);
    free(notice);
}

static void on_ended(RpcCall *call, const Outcome *outcome)
{
    (void)outcome;
    forget(CONTAINER_OF(call, Notice, call));
}

static void notify(Notices *notices, uint64_t backend, MessageType type, MessageCodec *codec,
                   const void *message)
{
    Channel *channel = membership_channel(notices->frontend->membership, backend);
    if (!channel || notices->unanswered.count >= UNANSWERED_MAX)
        return;
    Notice *notice = heap_new(sizeof *notice);
    *notice = (Notice){notices, .call.ended = on_ended};
    id_map_put(&notices->unanswered, (uintptr_t)notice, notice);
    call_start(&notice->call, channel, type, codec, message);
}

/* The FileSet that each backend is to cache, by its id. */
static IdMap files_by_owner(const Routing *routing, const LoadCommit *commit)
{
    IdMap sets = {0};
    uint64_t group = 0;
    Backends owners = {0};
    FOR_EACH (file, commit->files) {
        const Partition *partition = file->place.object && !file->obsolete
                                         ? snapshot_tablet_partition(routing->snapshot, file->tablet)
                                         : NULL;
        if (partition && partition->group != group) {
            group = partition->group;
            owners = route_owners(routing, snapshot_group(routing->snapshot, group), WORK_QUERY);
        }
        if (!partition || owners.count == 0)
            continue;
        uint64_t owner = owners.items[tablet_shard(partition, file->tablet)]->id;
        FileSet *set = id_map_get(&sets, owner);
        if (!set) {
            set = arena_new(routing->arena, FileSet);
            set->cache_seconds = table_cache_ttl(commit->table);
            id_map_put(&sets, owner, set);
        }
        LIST_PUSH(routing->arena, &set->files, new_file_ref(file));
    }
    return sets;
}

void notices_warm(Notices *notices, const LoadCommit *commit)
{
    Frontend *frontend = notices->frontend;
    Arena arena = arena_make(&frontend->budget);
    Routing routing = {.snapshot = catalog_snapshot(frontend->catalog),
                       .group = commit->writer_tag,
                       .liveness = membership_liveness(frontend->membership),
                       .arena = &arena};
    IdMap sets = files_by_owner(&routing, commit);
    for (size_t i = 0; i < sets.capacity; i++)
        if (sets.slots[i].value)
            notify(notices, sets.slots[i].id, MESSAGE_WARM, file_sets_message,
                   &(FileSets){sets.slots[i].value, 1, 1});
    id_map_free(&sets);
    snapshot_release(routing.snapshot);
    arena_free(&arena);
}

void notices_delete_originals(Notices *notices, NewFiles files, Ids writers)
{
    Arena arena = arena_make(&notices->frontend->budget);
    Ids stored = {0};
    FOR_EACH (file, files)
        if (file->place.object)
            LIST_PUSH(&arena, &stored, file->id);
    for (size_t i = 0; stored.count > 0 && i < writers.count; i++)
        notify(notices, writers.items[i], MESSAGE_DELETE, id_list_message, &stored);
    arena_free(&arena);
}

void notices_evict(Notices *notices, Ids files)
{
    Arena arena = arena_make(&notices->frontend->budget);
    const Snapshot *snapshot = catalog_snapshot(notices->frontend->catalog);
    for (size_t sent = 0; sent < files.count; sent += EVICTIONS_AT_ONCE) {
        Ids some = {files.items + sent, MIN(files.count - sent, EVICTIONS_AT_ONCE), 0};
        Backends backends = snapshot_backends(snapshot, &arena);
        FOR_EACH (backend, backends)
            notify(notices, (*backend)->id, MESSAGE_EVICT, id_list_message, &some);
    }
    snapshot_release(snapshot);
    arena_free(&arena);
}

void notices_stop(Notices *notices)
{
    size_t cursor = 0;
    for (Notice *notice; (notice = id_map_any(&notices->unanswered, &cursor));)
        forget(notice);
    id_map_free(&notices->unanswered);
}
