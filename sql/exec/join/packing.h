/* sql/exec/join/packing.h: integer keys as one number, by their bounds on the build side. Two rows'
 * numbers are equal only if their keys are. Read-only once made. */
#pragma once
#include "sql/exec/join/layout.h"

typedef struct {
    i128 min, max;
    bool codes_null; /* NULL matches NULL and occurs, so it takes the number after `max` */
    uint64_t stride;
} PackedKey;

typedef struct {
    PackedKey *keys;
    size_t count;
    uint64_t span; /* every number is less; 0 if the keys do not pack */
} Packing;

/* `ranges` has each key's lane and bounds, and `nulls` set if it has any. */
Packing packing_new(const JoinLayout *layout, const Vector *ranges, Arena *arena);

/* Each row's number, in LANE_I32 (if the span allows) or LANE_I64. If `inside` is given, it is cleared
 * for rows with a key that the build side cannot have; their numbers mean nothing. */
const void *packing_apply(const Packing *packing, const Batch *batch, const uint32_t *keys, Lane lane,
                          uint8_t *inside, Arena *arena);
