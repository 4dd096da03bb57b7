/* storage/agent/files/warming.c: brings files into the cache. It visits some at a time, and leases a stretch
 * of those at a time, so it holds little however much it is asked for. */
#include "sql/base/clock.h"
#include "storage/agent/files/alarm.h"
#include "storage/agent/node.h"
#include "storage/cache/visit.h"
#include <stdlib.h>

enum { VISIT_FILES_MAX = 512 };
#define STRETCH_BYTES_MAX (32 * MIB)
#define WARMING_AGE_MICROS (10 * MICROS_PER_SECOND) /* so that queries' reads go first */

typedef struct {
    Node *node;
    Arena arena;
    RpcStream stream;
    Waker *alarm;
    FileSets sets;
    size_t next_set, next_file;

    Lease lease;      /* with the current visit */
    FileRanges parts; /* of its files */
    size_t next_part, next_range;
} Warming;

static void end_visit(Warming *warming)
{
    lease_release(&warming->lease);
    visit_finish(warming->lease.visit);
    warming->lease.visit = NULL;
    warming->parts.count = warming->next_part = 0;
}

static void list_parts(Warming *warming, const FileSet *set)
{
    FOR_EACH (file, set->files) {
        if (set->ranges.count == 0)
            LIST_PUSH(&warming->arena, &warming->parts, (FileRange){file->id, 0, file->bytes});
        FOR_EACH (range, set->ranges)
            if (range->file == file->id)
                LIST_PUSH(&warming->arena, &warming->parts, *range);
    }
}

/* False if no file is left. */
static bool begin_visit(Warming *warming)
{
    while (!warming->lease.visit && warming->next_set < warming->sets.count) {
        FileSet some = warming->sets.items[warming->next_set];
        size_t left = some.files.count - warming->next_file;
        some.files.items += warming->next_file;
        some.files.count = MIN(left, VISIT_FILES_MAX);
        warming->next_file = left > VISIT_FILES_MAX ? warming->next_file + VISIT_FILES_MAX : 0;
        warming->next_set += warming->next_file == 0;
        warming->lease.visit = visit_begin(warming->node->cache, (FileSets){&some, 1, 1}, WARMING_AGE_MICROS);
        if (warming->lease.visit)
            list_parts(warming, &some);
    }
    return warming->lease.visit;
}

static void lease_next_stretch(Warming *warming)
{
    Lease *lease = &warming->lease;
    uint64_t bytes = MAX(MIN(visit_room_ahead(lease->visit), STRETCH_BYTES_MAX), 1);
    lease_release(lease);
    while (warming->next_part < warming->parts.count &&
           !lease_add_part(lease, warming->parts.items[warming->next_part], bytes, &warming->next_range)) {
        warming->next_part++;
        warming->next_range = 0;
    }
}

static Status advance(Warming *warming, bool *finished, Error *err)
{
    while (begin_visit(warming)) {
        TRY(visit_await(warming->lease.visit, warming->alarm, finished, err));
        if (*finished)
            TRY(lease_await(&warming->lease, warming->alarm, finished, err));
        if (!*finished)
            return OK;
        if (warming->next_part < warming->parts.count)
            lease_next_stretch(warming);
        else
            end_visit(warming);
    }
    *finished = true;
    return OK;
}

static void warming_free(Warming *warming)
{
    end_visit(warming);
    alarm_free(warming->alarm);
    warming->node->chores--;
    arena_free(&warming->arena);
    free(warming);
}

static void proceed(void *owner)
{
    Warming *warming = owner;
    Outcome outcome = {0};
    bool finished = false;
    if (advance(warming, &finished, &outcome.error) == OK && !finished)
        return;
    message_finish(&warming->stream, &outcome);
    warming_free(warming);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    warming_free(CONTAINER_OF(stream, Warming, stream));
}

Status warm_accept(Node *node, Channel *channel, Str body, Error *err)
{
    static const StreamEvents events = {.broken = on_broken};
    Warming *warming = heap_new(sizeof *warming);
    *warming = (Warming){.node = node,
                         .arena = arena_make(&node->budget),
                         .alarm = alarm_new(node->loop, proceed, warming),
                         .lease.arena = &warming->arena};
    node->chores++;
    if (message_read(body, file_sets_message, &warming->arena, &warming->sets, err) != OK) {
        warming_free(warming);
        return err->status;
    }
    rpc_accept(&warming->stream, channel, &events);
    proceed(warming);
    return OK;
}
