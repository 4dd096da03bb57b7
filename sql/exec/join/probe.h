/* sql/exec/join/probe.h: turns left batches into a join's output. One prober for each slot. */
#pragma once
#include "sql/eval/program.h"
#include "sql/exec/join/candidates.h"

/* About the whole right side, even where the table is one partition of it. */
typedef struct {
    atomic_bool any_row, any_null_key;
} RightFacts;

typedef struct {
    _Alignas(CACHE_LINE) Operator *op;
    const JoinLayout *layout;
    const RightFacts *facts;
    Program *conditions, *test;
    Arena for_input, for_output;

    bool started; /* on the current input */
    bool emitted; /* pairs of the current input */
    Candidates candidates;
    uint8_t *matched, *unknown; /* for each left row */
} Prober;

void prober_init(Prober *prober, Operator *op, const JoinLayout *layout, const RightFacts *facts);
void prober_free(Prober *prober); /* it may be used again */

/* As Transform.apply, but never FLOW_DONE. */
MUST_USE Status prober_apply(Prober *prober, JoinTable *table, const Batch *in, Batch *out, Flow *flow,
                             Error *err);

/* Output rows for right rows alone; `right` has the layout's kept columns. */
Batch prober_pad_right(Prober *prober, const Batch *right);

/* Once all probing is over: the output for the table's rows from index * BATCH_ROWS on. */
Batch prober_right_rows(Prober *prober, const JoinTable *table, size_t index);
