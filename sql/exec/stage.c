/* Pushes batches through one pipeline in one slot. */
#include "sql/exec/stage.h"
#include "sql/base/clock.h"

/* Unless all are, one advance in so many is timed: a prime, so as not to fall in step with a source. */
enum { TIMING_PERIOD = 31 };

/* With one writer, it needs no locked instruction. */
static void add_to(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static int64_t timer_start(const Slot *slot)
{
    return slot->time_weight ? clock_monotonic() : 0;
}

static void account(OperatorRecord *owner, const Slot *slot, int64_t started, uint32_t rows)
{
    Counters *counters = &owner->counters[slot->index];
    add_to(&counters->rows, rows);
    if (started)
        add_to(&counters->micros, (uint64_t)(clock_monotonic() - started) * slot->time_weight);
}

unsigned stage_slots_wanted(const Pipeline *stage, unsigned available)
{
    unsigned wanted = available;
    if (stage->step && stage->step->slots_wanted)
        wanted = stage->step->slots_wanted(stage->step);
    else if (stage->source && stage->source->slots_wanted)
        wanted = stage->source->slots_wanted(stage->source);
    return MIN(wanted, available);
}

/* Takes `batch` through the links from `first` on, and into the sink. */
static Status push(const Pipeline *stage, Slot *slot, size_t first, Batch batch, Flow *next, Error *err)
{
    for (size_t at = first; at < stage->links.count && batch.rows > 0; at++) {
        Link *link = stage->links.items[at];
        LinkState *state = &slot->links[at];
        Flow flow = FLOW_MORE;
        state->input = batch;
        batch = (Batch){0};
        int64_t started = timer_start(slot);
        TRY(link->transform->apply(link->transform, slot->index, &state->input, &batch, &flow, err));
        account(link->owner, slot, started, batch.rows);
        state->unfinished = flow == FLOW_AGAIN || flow == FLOW_BLOCKED;
        if (flow == FLOW_BLOCKED)
            *next = FLOW_BLOCKED;
        if (flow == FLOW_DONE && !atomic_exchange(&link->satisfied, true))
            execution_wake(slot->execution); /* slots that wait for input no longer need to */
    }
    if (batch.rows == 0)
        return OK;
    int64_t started = timer_start(slot);
    TRY(stage->sink->consume(stage->sink, slot->index, &batch, err));
    bool is_root = stage->sink_owner->op.plan == slot->execution->options.plan;
    account(stage->sink_owner, slot, started, is_root ? batch.rows : 0);
    return OK;
}

static Status pull(const Pipeline *stage, Slot *slot, Flow *flow, Error *err)
{
    Batch batch = {0};
    int64_t started = timer_start(slot);
    TRY(stage->source->next(stage->source, slot->index, &batch, flow, err));
    account(stage->owner, slot, started, batch.rows);
    slot->drained = *flow == FLOW_DONE;
    if (slot->drained || batch.rows > 0)
        *flow = FLOW_MORE;
    return push(stage, slot, 0, batch, flow, err);
}

static Status ask_sink(const Pipeline *stage, Slot *slot, Flow *flow, Error *err)
{
    int64_t started = timer_start(slot);
    TRY(stage->sink->ready(stage->sink, slot->index, flow, err));
    account(stage->sink_owner, slot, started, 0);
    if (*flow == FLOW_DONE)
        execution_wake(slot->execution);
    return OK;
}

static void rest_operator(const OperatorRecord *owner, const Slot *slot)
{
    if (owner->op.rest)
        owner->op.rest(owner->op.state, slot->index);
}

static void rest_pipeline(const Pipeline *stage, const Slot *slot)
{
    rest_operator(stage->owner, slot);
    FOR_EACH (link, stage->links)
        rest_operator((*link)->owner, slot);
}

static Status advance_pipeline(const Pipeline *stage, Slot *slot, Flow *flow, Error *err)
{
    if (stage->sink->ready) {
        TRY(ask_sink(stage, slot, flow, err));
        if (*flow != FLOW_MORE) {
            *flow = *flow == FLOW_AGAIN ? FLOW_MORE : *flow;
            return OK;
        }
    }
    /* The unfinished link nearest the sink goes first: its input lasts only until those before it move. */
    bool satisfied = false;
    for (size_t at = stage->links.count; at-- > 0 && !satisfied;) {
        satisfied = stage->links.items[at]->satisfied;
        if (!satisfied && slot->links[at].unfinished)
            return push(stage, slot, at, slot->links[at].input, flow, err);
    }
    if (satisfied || slot->drained) {
        rest_pipeline(stage, slot);
        *flow = FLOW_DONE;
        return OK;
    }
    return pull(stage, slot, flow, err);
}

Status stage_advance(const Pipeline *stage, Slot *slot, Flow *flow, Error *err)
{
    *flow = FLOW_MORE;
    slot->time_weight = slot->execution->options.timed     ? 1
                        : ++slot->advances % TIMING_PERIOD ? 0
                                                           : TIMING_PERIOD;
    if (!stage->step)
        return advance_pipeline(stage, slot, flow, err);
    int64_t started = timer_start(slot);
    TRY(stage->step->run(stage->step, slot->index, flow, err));
    account(stage->owner, slot, started, 0);
    return OK;
}
