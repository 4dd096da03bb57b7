#include "storage/load/removal.h"
#include "sql/base/id_map.h"
#include "storage/unique/marker.h"
#include <pthread.h>

typedef struct {
    RemovableSegment segment;
    uint64_t *removed; /* a bit for each row */
    WrittenFile vector;
    Marker *marker;
} Target;

struct Removal {
    Step step;
    Operator *op;
    WriteHost *host;
    Target **in_hand; /* by slot */

    pthread_mutex_t lock; /* guards the rest, and calls to the host */
    Arena arena;
    IdMap by_id;
    LIST(Target *) targets;
    size_t begun;
};

static Status find_target(Removal *removal, uint64_t id, Target **out, Error *err)
{
    if ((*out = id_map_get(&removal->by_id, id)))
        return OK;
    Target *target = arena_new(&removal->arena, Target);
    LIST_PUSH(&removal->arena, &removal->targets, target);
    TRY(removal->host->open_removable(removal->host, id, &target->segment, err));
    Bytes bits;
    size_t size = (target->segment.rows + 63) / 64 * sizeof(uint64_t);
    TRY(arena_bytes(&removal->arena, size, &bits, err));
    target->removed = memset(bits.data, 0, size);
    target->vector.deletes_from = id;
    id_map_put(&removal->by_id, id, *out = target);
    return OK;
}

static Status note_rows(Removal *removal, const i128 *addresses, Selection rows, Error *err)
{
    Target *target = NULL;
    for (size_t i = 0; i < rows.count; i++) {
        i128 address = addresses[rows.rows[i]];
        uint32_t row = address_row(address);
        if (!target || target->vector.deletes_from != address_segment(address))
            TRY(find_target(removal, address_segment(address), &target, err));
        if (row >= target->segment.rows)
            return fail(err, ERR_PROTOCOL, "a row to delete is past the end of its segment");
        target->removed[row / 64] |= UINT64_C(1) << row % 64;
    }
    return OK;
}

Status removal_take(Removal *removal, const i128 *addresses, Selection rows, Error *err)
{
    pthread_mutex_lock(&removal->lock);
    Status status = note_rows(removal, addresses, rows, err);
    pthread_mutex_unlock(&removal->lock);
    return status;
}

/* ---- Writing ---- */

static Status begin_next(Removal *removal, Target **out, Error *err)
{
    if (removal->begun == removal->targets.count)
        return OK;
    Target *target = *out = removal->targets.items[removal->begun++];
    MarkerOptions options = {.rows = target->segment.rows,
                             .deletions = target->segment.deletions,
                             .deleted = target->segment.deleted,
                             .removed = target->removed,
                             .budget = &removal->op->budget};
    TRY(removal->host->name_file(removal->host, 0, &removal->arena, &target->vector.id, &options.path, err));
    target->marker = marker_new(&options);
    return OK;
}

static Status report(Removal *removal, Target *target, MarkerResult result, Error *err)
{
    WrittenFile *vector = &target->vector;
    vector->rows = result.deleted;
    vector->bytes = result.bytes;
    vector->checksum = result.checksum;
    vector->unwritten = result.unwritten;
    Status status = removal->host->file_written(removal->host, vector, err);
    marker_free(target->marker);
    target->marker = NULL;
    return status;
}

static Status write_vectors(Step *step, unsigned slot, Flow *flow, Error *err)
{
    Removal *removal = CONTAINER_OF(step, Removal, step);
    Target *target = removal->in_hand[slot];
    MarkerResult result;
    bool done = true;
    if (target)
        TRY(marker_step(target->marker, &done, &result, err));
    if (!done)
        return OK;
    removal->in_hand[slot] = NULL;
    pthread_mutex_lock(&removal->lock);
    Status status = target ? report(removal, target, result, err) : OK;
    if (status == OK)
        status = begin_next(removal, &removal->in_hand[slot], err);
    pthread_mutex_unlock(&removal->lock);
    *flow = removal->in_hand[slot] ? FLOW_MORE : FLOW_DONE;
    return status;
}

static unsigned slots_wanted(Step *step)
{
    Removal *removal = CONTAINER_OF(step, Removal, step);
    return (unsigned)MIN(removal->targets.count, removal->op->slots);
}

Step *removal_step(Removal *removal)
{
    return &removal->step;
}

Removal *removal_new(Operator *op, WriteHost *host)
{
    Removal *removal = arena_new(op->arena, Removal);
    *removal = (Removal){.step = {write_vectors, slots_wanted},
                         .op = op,
                         .host = host,
                         .in_hand = arena_array(op->arena, Target *, op->slots),
                         .arena = arena_make(&op->budget)};
    pthread_mutex_init(&removal->lock, NULL);
    return removal;
}

void removal_free(Removal *removal)
{
    if (!removal)
        return;
    FOR_EACH (target, removal->targets) {
        marker_free((*target)->marker);
        segment_release((*target)->segment.deletions);
    }
    id_map_free(&removal->by_id);
    arena_free(&removal->arena);
    pthread_mutex_destroy(&removal->lock);
}
