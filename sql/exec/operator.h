/* sql/exec/operator.h: how an operator joins a running fragment.
 *
 * A fragment is a list of stages that run one after another. A stage is a pipeline (a source pushing
 * batches through transforms into a sink) or a step (work with no batches). It runs in several slots
 * at once. A slot is on one thread at a time, and each stage sees all that earlier stages wrote, so an
 * operator keeps one state per slot and needs no lock for it.
 *
 * A call does about a millisecond of work at most and never waits for a peer: between calls is where
 * queries take turns and cancellation acts. */
#pragma once
#include "sql/exec/execution.h"

typedef enum {
    FLOW_MORE,    /* call again; a transform wants its next input */
    FLOW_AGAIN,   /* transforms only: call again with the same input */
    FLOW_BLOCKED, /* call again after execution_wake; a transform, with the same input */
    FLOW_DONE,    /* a source or step has finished in this slot; a transform or sink wants no more rows */
} Flow;

/* An output batch may have no rows, and lasts until the next call in that slot. *out starts empty
 * and *flow as FLOW_MORE; rows given along with FLOW_DONE still count. Inputs are never empty. */

typedef struct Source {
    Status (*next)(struct Source *source, unsigned slot, Batch *out, Flow *flow, Error *err);

    /* Optional; asked as its pipeline starts. 1 keeps the rows in order, and spares small inputs a
     * second thread. Without it, all slots run. */
    unsigned (*slots_wanted)(struct Source *source);
} Source;

typedef struct Transform {
    Status (*apply)(struct Transform *transform, unsigned slot, const Batch *in, Batch *out, Flow *flow,
                    Error *err);
} Transform;

typedef struct Sink {
    Status (*consume)(struct Sink *sink, unsigned slot, const Batch *in, Error *err);

    /* Optional; asked before each batch is made. It may do a share of the sink's own work (a spill, a
     * flush) and answer FLOW_AGAIN to be asked again, or FLOW_BLOCKED, or FLOW_DONE. */
    Status (*ready)(struct Sink *sink, unsigned slot, Flow *flow, Error *err);
} Sink;

typedef struct Step {
    Status (*run)(struct Step *step, unsigned slot, Flow *flow, Error *err);
    unsigned (*slots_wanted)(struct Step *step); /* optional, as for a source; 0 skips the step */
} Step;

/* For slots_wanted. */
unsigned source_in_one_slot(Source *source);
unsigned step_in_one_slot(Step *step);

/* What the executor keeps for each plan node. It stays put until the execution is freed. */
struct Operator {
    const Plan *plan;
    const Operator *parent; /* which it is an input of; NULL for the root */
    Execution *execution;
    const EvalContext *context;
    unsigned slots;
    Arena *arena;  /* lasts as long as the execution; for use while building only */
    Budget budget; /* charge all of the operator's memory here */

    /* Optional. Called once with `state`, when no slot is running, however the execution ends (even
     * if building failed). It gives back everything charged to `budget`. */
    void (*close)(void *state);
    void *state;

    /* Optional. Called when a slot is through with a pipeline that has the operator's source or transform. It
     * gives back what was kept for batches, for the sake of later stages. More pipelines may follow. */
    void (*rest)(void *state, unsigned slot);
};

/* Rows on their way to a sink: one or more pipelines that are not yet ended. */
typedef struct Pipeline Pipeline;
struct Stream {
    LIST(Pipeline *) pipelines;
};

/* A builder (OperatorBuilder in execution.h) adds its node's work with the calls below, in the order
 * in which it must run. A filter builds its input and adds a transform. A sort builds its input, ends
 * that stream in its sink, adds a step and then adds its source to *out. */

/* Builds inputs[index] of the operator's node, into an empty *out. */
MUST_USE Status operator_build_input(Operator *op, size_t index, Stream *out, Error *err);

/* Starts a pipeline. It runs after those already in `stream`, and feeds whatever is added later. */
void stream_add_source(Stream *stream, Operator *op, Source *source);
void stream_add_transform(Stream *stream, Operator *op, Transform *transform);
void stream_add_step(Stream *stream, Operator *op, Step *step); /* after the pipelines so far */
void stream_merge(Stream *stream, Operator *op, const Stream *other);
void stream_end(Stream *stream, Operator *op, Sink *sink);
void operator_add_step(Operator *op, Step *step);

/* `op->slots` zeroed states of type T, in the operator's arena. Give T a member declared with
 * _Alignas(CACHE_LINE) if slots write to it often. */
#define operator_slots(op, T) ((T *)operator_slot_states(op, sizeof(T)))
void *operator_slot_states(Operator *op, size_t size);

static inline Columns operator_input_columns(const Operator *op, size_t index)
{
    return op->plan->inputs.items[index]->columns;
}

/* Where each of the columns `wanted` is among `available`, in the operator's arena. */
uint32_t *operator_positions(Operator *op, Columns wanted, Columns available);

/* Whether an operator that can spill should do so now: memory is short, and it holds enough to help. */
bool operator_should_spill(const Operator *op);

/* Whether it may take `bytes` more, rather than spill. */
bool operator_can_afford(const Operator *op, size_t bytes);

/* Where the operators of one execution keep an object that they share under an id; NULL at first.
 * For use while building only, and only until the next call. */
typedef enum { SHARED_FILTER, SHARED_ROWS, SHARED_KIND_COUNT } SharedKind;
void **operator_shared(Operator *op, SharedKind kind, uint32_t id);

/* The runtime filter with this id, made on first use. For use while building only. */
typedef struct RuntimeFilter RuntimeFilter;
RuntimeFilter *operator_runtime_filter(Operator *op, uint32_t id);
