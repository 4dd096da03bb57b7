/* sql/exec/aggregate/direct_map.h: an array with a cell for every combination of keys, for when their
 * ranges and dictionaries are small. One thread at a time. */
#pragma once
#include "sql/vector/vector.h"

#define NO_GROUP UINT32_MAX

/* The values of one key that the map has cells for. */
typedef struct {
    uint64_t dictionary; /* its id, or 0 */
    int64_t min, max;
    bool nullable;
} KeyRange;

typedef struct {
    Budget *budget;
    size_t key_count;
    KeyRange *ranges;
    Bytes cells;     /* a group or NO_GROUP */
    size_t size;     /* in cells; 0 until it is laid out */
    uint64_t credit; /* rows whose work has not yet been spent on clearing cells */
} DirectMap;

DirectMap direct_map_make(size_t key_count, uint64_t expected_rows, Budget *budget);
void direct_map_free(DirectMap *map);

bool direct_map_covers(const DirectMap *map, const Batch *keys);

/* Empties the map and lays it out to cover these keys. False, with nothing changed, if that would take
 * too many cells or not pay. */
bool direct_map_lay_out(DirectMap *map, const Batch *keys, Arena *scratch);

/* Empties it, and leaves it covering nothing. */
void direct_map_clear(DirectMap *map);

/* The cell of each row of keys that the map covers, in `scratch`. */
uint32_t *direct_map_positions(const DirectMap *map, const Batch *keys, Arena *scratch);
