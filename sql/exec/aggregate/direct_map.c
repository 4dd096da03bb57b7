#include "sql/exec/aggregate/direct_map.h"
#include "sql/exec/aggregate/aggregate_kernels.h"
#include <stdlib.h>

enum { CELLS_MAX = 4 << 20, CELLS_CLEARED_PER_ROW = 8, MEMORY_SHARE = 32 };

DirectMap direct_map_make(size_t key_count, uint64_t expected_rows, Budget *budget)
{
    return (DirectMap){.budget = budget,
                       .key_count = key_count,
                       .ranges = heap_new(key_count * sizeof(KeyRange)),
                       .credit = expected_rows};
}

void direct_map_clear(DirectMap *map)
{
    memory_release(map->budget, &map->cells);
    map->size = 0;
}

void direct_map_free(DirectMap *map)
{
    direct_map_clear(map);
    free(map->ranges);
    map->ranges = NULL;
}

/* False for a key that has no range. One with a dictionary takes all of it, as later batches will. */
static bool key_range(const Vector *key, KeyRange *out)
{
    if (key->dictionary)
        *out = (KeyRange){key->dictionary->id, 0, (int64_t)key->dictionary->count - 1, key->nulls};
    else if (lane_is_integer(key->lane) && key->min > INT64_MIN / 2 && key->max < INT64_MAX / 2)
        *out = (KeyRange){0, (int64_t)key->min, (int64_t)key->max, key->nulls};
    else
        return false;
    return true;
}

static uint64_t range_size(KeyRange range)
{
    return (uint64_t)range.max - (uint64_t)range.min + 1 + range.nullable;
}

/* Saturates just above CELLS_MAX. */
static size_t cell_count(const KeyRange *ranges, size_t count)
{
    uint64_t cells = 1;
    for (size_t k = 0; k < count; k++)
        cells = MIN(cells * MIN(range_size(ranges[k]), CELLS_MAX + 1), CELLS_MAX + 1);
    return cells;
}

bool direct_map_covers(const DirectMap *map, const Batch *keys)
{
    for (size_t k = 0; map->size > 0 && k < map->key_count; k++) {
        KeyRange need, have = map->ranges[k];
        if (!key_range(&keys->columns[k], &need) || need.dictionary != have.dictionary ||
            need.min < have.min || need.max > have.max || need.nullable > have.nullable)
            return false;
    }
    return map->size > 0;
}

/* Guesses at what later batches will need, from the most generous to the least. Each makes one key's new
 * range out of the map's old one and the batch's. */

static KeyRange padded(KeyRange old, KeyRange need)
{
    (void)old;
    int64_t slack = need.dictionary ? 0 : (int64_t)(MIN(range_size(need), CELLS_MAX) / 32);
    return (KeyRange){need.dictionary, need.min - slack, need.max + slack, need.nullable};
}

static KeyRange united(KeyRange old, KeyRange need)
{
    if (old.dictionary != need.dictionary)
        return need;
    return (KeyRange){need.dictionary, MIN(old.min, need.min), MAX(old.max, need.max),
                      old.nullable || need.nullable};
}

static KeyRange doubled(KeyRange old, KeyRange need)
{
    KeyRange range = united(old, need);
    int64_t slack = need.dictionary ? 0 : (int64_t)MIN(range_size(range), CELLS_MAX);
    range.min -= need.min < old.min ? slack : 0;
    range.max += need.max > old.max ? slack : 0;
    return range;
}

/* For keys that climb. */
static KeyRange moved(KeyRange old, KeyRange need)
{
    need = padded(old, need);
    if (!need.dictionary && !old.dictionary)
        need.max = MAX(need.max, need.min + (old.max - old.min));
    return need;
}

bool direct_map_lay_out(DirectMap *map, const Batch *keys, Arena *scratch)
{
    static KeyRange (*const guesses[])(KeyRange, KeyRange) = {doubled, united, moved, padded};
    enum { FIRST_FOR_EMPTY_MAP = 2 };
    KeyRange *needs = arena_array(scratch, KeyRange, map->key_count),
             *ranges = arena_array(scratch, KeyRange, map->key_count);
    for (size_t k = 0; k < map->key_count; k++)
        if (!key_range(&keys->columns[k], &needs[k]))
            return false;
    size_t affordable = MIN(map->credit * CELLS_CLEARED_PER_ROW,
                            budget_available(map->budget) / MEMORY_SHARE / sizeof(uint32_t));
    for (size_t guess = map->size > 0 ? 0 : FIRST_FOR_EMPTY_MAP; guess < COUNT_OF(guesses); guess++) {
        for (size_t k = 0; k < map->key_count; k++)
            ranges[k] = guesses[guess](map->ranges[k], needs[k]);
        size_t size = cell_count(ranges, map->key_count);
        if (size > MIN(affordable, CELLS_MAX))
            continue;
        memcpy(map->ranges, ranges, map->key_count * sizeof *ranges);
        direct_map_clear(map);
        map->cells = memory_overdraw(map->budget, size * sizeof(uint32_t));
        memset(map->cells.data, 0xFF, size * sizeof(uint32_t));
        map->size = size;
        map->credit -= size / CELLS_CLEARED_PER_ROW;
        return true;
    }
    return false;
}

uint32_t *direct_map_positions(const DirectMap *map, const Batch *keys, Arena *scratch)
{
    uint32_t *positions = arena_array(scratch, uint32_t, keys->rows), stride = 1;
    for (size_t k = map->key_count; k-- > 0;) {
        KeyRange range = map->ranges[k];
        Vector key =
            vector_in_lane(&keys->columns[k], MIN(keys->columns[k].lane, LANE_I64), keys->rows, scratch);
        uint32_t base = (uint32_t)range.min - range.nullable; /* NULL comes first */
        aggregate_kernels()->add_position[key.lane](key.values, key.nulls, base, stride, positions,
                                                    keys->rows);
        stride *= (uint32_t)range_size(range);
    }
    return positions;
}
