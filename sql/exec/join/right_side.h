/* sql/exec/join/right_side.h: a join's right rows, or one partition of them, on their way to a table.
 * When memory runs short they go to partitions on disk instead, and the left rows follow. Each slot
 * collects on its own; the calls without a slot are for when no other thread is in here. */
#pragma once
#include "sql/exec/join/probe.h"
#include "sql/exec/spill.h"
#include <pthread.h>

enum {
    JOIN_PARTITIONS = 16,
    JOIN_DEPTH_MAX = 4, /* rows that still do not fit share one key, and no hash will part them */
};

typedef struct {
    Spill *left, *right;
    unsigned depth; /* how many times these rows have been split */
} JoinPartition;

void join_partition_free(JoinPartition *partition);

typedef struct {
    Operator *op;
    const JoinLayout *layout;
    unsigned slots, depth;
    Arena arena;
    RowBuffer *keyed;   /* per slot */
    RowBuffer *unkeyed; /* per slot: rows with a NULL key, where the join gives them out */
    size_t *flushed;    /* per slot: batches already moved to disk */
    JoinTable table;
    atomic_size_t next_output;

    pthread_mutex_t lock; /* for the moment of starting to spill */
    atomic_bool spilled;
    JoinPartition partitions[JOIN_PARTITIONS];
} RightSide;

void right_side_init(RightSide *side, Operator *op, const JoinLayout *layout, unsigned slots, unsigned depth);
void right_side_free(RightSide *side); /* a zeroed one is fine */

/* `rows` have the layout's kept columns. */
MUST_USE Status right_side_add(RightSide *side, unsigned slot, const Batch *rows, Arena *scratch, Error *err);

/* If the side has spilled, or now should, moves some of the slot's rows to disk. *more: call again. */
MUST_USE Status right_side_flush(RightSide *side, unsigned slot, Arena *scratch, bool *more, Error *err);

/* After the last row: starts the table, or sets `spilled`, after which each slot flushes. */
MUST_USE Status right_side_settle(RightSide *side, Error *err);

/* Whether no more rows should be added, as they can neither be split nor afforded. */
bool right_side_is_full(const RightSide *side);

/* Probes the table, or sends the rows to their partitions. */
MUST_USE Status right_side_probe(RightSide *side, Prober *prober, const Batch *in, Batch *out, Flow *flow,
                                 Error *err);

/* Once all probing is over, any slot: the next of the right rows that come out alone. False at the end. */
bool right_side_next_output(RightSide *side, Prober *prober, Arena *scratch, Batch *out);
