/* sql/exec/window/partitions.h: some whole partitions in window order, and where each partition and each
 * run of peers (rows that sort equal) starts. A row's place is its position in that order. One thread
 * arranges them, and then any may read. */
#pragma once
#include "sql/exec/sort/sorted_rows.h"

typedef struct {
    Bytes places; /* ascending, and in the end followed by the number of rows */
    uint32_t count;
} Starts;

typedef struct {
    SortedRows rows;
    SortKeys keys;         /* a column that numbers the partitions, then the order's */
    bool has_peers;        /* if not, nothing asks for them, and a partition passes for one run */
    const uint32_t *order; /* the row at each place, once sorted */
    uint32_t surveyed;
    Starts partitions, peers;
} Partitions;

void partitions_free(Partitions *set); /* leaves it ready for use; a zeroed one is fine */

/* After the last row is added to set->rows, each in turns until *done. Between the two, other threads may
 * help with order_finish. They fail with ERR_MEMORY. */
MUST_USE Status partitions_divide(Partitions *set, bool *done, Arena *scratch, Error *err);
MUST_USE Status partitions_arrange(Partitions *set, bool *done, Arena *scratch, Error *err);

static inline uint32_t partitions_rows(const Partitions *set)
{
    return (uint32_t)set->rows.buffer.rows;
}

static inline const Vector *partitions_column(const Partitions *set, ColumnId id)
{
    return &set->rows.buffer.columns[columns_position(set->rows.columns, id)].vector;
}

/* Where a row lies. Ends are exclusive. */
typedef struct {
    uint32_t partition, start, end;
    uint32_t peers_start, peers_end;
    uint32_t dense_rank;
} Place;

/* Consecutive rows, at most a batch of them. */
typedef struct {
    const Place *places;
    uint32_t from, count;
} Stretch;

Stretch partitions_stretch(const Partitions *set, uint32_t from, uint32_t count, Arena *arena);

/* The partition of each of `count` places. */
uint32_t *partitions_numbers(const Partitions *set, uint32_t from, uint32_t count, Arena *arena);

/* How many of the ascending `places` are less than `place`. */
uint32_t places_before(const uint32_t *places, uint32_t count, uint32_t place);
