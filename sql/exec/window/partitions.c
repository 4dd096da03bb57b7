#include "sql/exec/window/partitions.h"
#include "sql/exec/aggregate/keys.h"

void partitions_free(Partitions *set)
{
    sorted_rows_free(&set->rows);
    memory_release(set->rows.budget, &set->partitions.places);
    memory_release(set->rows.budget, &set->peers.places);
    set->order = NULL;
    set->surveyed = set->partitions.count = set->peers.count = 0;
}

/* Adds the marked rows of a stretch, and leaves the number of rows after the last. */
static Status add_starts(Partitions *set, Starts *starts, const uint8_t *marks, uint32_t count,
                         Arena *scratch, Error *err)
{
    Selection marked = mask_select(marks, count, scratch);
    size_t used = starts->count * sizeof(uint32_t);
    TRY(memory_grow(set->rows.budget, &starts->places, used, used + (marked.count + 1) * sizeof(uint32_t),
                    err));
    uint32_t *places = starts->places.data;
    for (size_t i = 0; i < marked.count; i++)
        places[starts->count++] = set->surveyed + marked.rows[i];
    places[starts->count] = partitions_rows(set);
    return OK;
}

static void mark_changes(const Partitions *set, size_t first_key, size_t end_key, uint8_t *marks,
                         uint32_t count, Arena *scratch)
{
    uint32_t overlap = set->surveyed > 0; /* the last row of the stretch before */
    for (size_t k = first_key; k < end_key; k++) {
        Vector key = vector_gather(partitions_column(set, set->keys.items[k].column),
                                   set->order + set->surveyed - overlap, count + overlap, scratch);
        keys_mark_changes(&key, 1, count + overlap - 1, marks + 1 - overlap, scratch);
    }
}

static Status survey(Partitions *set, Arena *scratch, Error *err)
{
    uint32_t count = MIN(partitions_rows(set) - set->surveyed, (uint32_t)BATCH_ROWS);
    uint8_t *marks = arena_zeroed(scratch, count);
    marks[0] = set->surveyed == 0;
    mark_changes(set, 0, 1, marks, count, scratch);
    TRY(add_starts(set, &set->partitions, marks, count, scratch, err));
    mark_changes(set, 1, set->has_peers ? set->keys.count : 1, marks, count, scratch);
    TRY(add_starts(set, &set->peers, marks, count, scratch, err));
    set->surveyed += count;
    return OK;
}

Status partitions_divide(Partitions *set, bool *done, Arena *scratch, Error *err)
{
    if (!set->rows.order)
        TRY(sorted_rows_start(&set->rows, set->keys, scratch, err));
    *done = order_divide(set->rows.order);
    return OK;
}

Status partitions_arrange(Partitions *set, bool *done, Arena *scratch, Error *err)
{
    if (!set->order && order_finish(set->rows.order))
        set->order = order_rows(set->rows.order);
    if (set->order)
        TRY(survey(set, scratch, err));
    *done = set->surveyed == partitions_rows(set);
    return OK;
}

uint32_t places_before(const uint32_t *places, uint32_t count, uint32_t place)
{
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (places[middle] < place)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

uint32_t *partitions_numbers(const Partitions *set, uint32_t from, uint32_t count, Arena *arena)
{
    const uint32_t *starts = set->partitions.places.data;
    uint32_t partition = places_before(starts, set->partitions.count, from + 1) - 1;
    uint32_t *numbers = arena_alloc(arena, count * sizeof *numbers);
    bool alone = starts[partition + 1] >= from + count;
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = partition += !alone && from + i == starts[partition + 1];
    return numbers;
}

Stretch partitions_stretch(const Partitions *set, uint32_t from, uint32_t count, Arena *arena)
{
    const uint32_t *partitions = set->partitions.places.data, *peers = set->peers.places.data;
    uint32_t partition = places_before(partitions, set->partitions.count, from + 1) - 1;
    uint32_t peer = places_before(peers, set->peers.count, from + 1) - 1;
    uint32_t first_peer = places_before(peers, set->peers.count, partitions[partition]);
    Place *places = arena_alloc(arena, count * sizeof *places);
    for (uint32_t i = 0; i < count; i++) {
        bool next_partition = from + i == partitions[partition + 1];
        partition += next_partition;
        peer += from + i == peers[peer + 1];
        first_peer = next_partition ? peer : first_peer;
        places[i] = (Place){partition,   partitions[partition], partitions[partition + 1],
                            peers[peer], peers[peer + 1],       peer - first_peer + 1};
    }
    return (Stretch){places, from, count};
}
