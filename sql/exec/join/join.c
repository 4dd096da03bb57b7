/* JOIN: collects the right side, builds its table, probes it with the left, then gives out what is
 * left over: right rows that come out alone, or the spilled partitions' joins. */
#include "sql/exec/builders.h"
#include "sql/exec/join/replay.h"
#include "sql/exec/runtime_filter.h"
#include "sql/exec/scratch.h"
#include <stdlib.h>

typedef struct Join Join;

typedef struct {
    Step step;
    Join *join;
    Phase phase;
    atomic_size_t next_unit;
} PhaseStep;

struct Join {
    Sink collect;
    Step settle, flush, publish, release;
    PhaseStep phases[PHASES];
    Transform probe;
    Source remainder;

    Operator *op;
    JoinLayout layout;
    RightFacts facts;
    RightSide right;
    RuntimeFilter **filters; /* for each key, if it has one */
    Scratch scratch;
    Prober *probers;
    Replay *replays; /* per slot, once spilled */
    atomic_size_t next_partition;
};

static Status collect(Sink *sink, unsigned slot, const Batch *in, Error *err)
{
    Join *join = CONTAINER_OF(sink, Join, collect);
    const JoinLayout *layout = &join->layout;
    Arena *scratch = scratch_arena(&join->scratch, slot);
    Batch kept = batch_pick(in, layout->kept_positions, layout->kept.count, scratch);
    if (!join->facts.any_row)
        join->facts.any_row = true;
    if (!join->facts.any_null_key && layout->key_count > 0 && kept.columns[0].nulls)
        if (mask_count(kept.columns[0].nulls, kept.rows) > 0)
            join->facts.any_null_key = true;
    return right_side_add(&join->right, slot, &kept, scratch, err);
}

static Status flush_slot(Join *join, unsigned slot, Flow while_busy, Flow *flow, Error *err)
{
    bool more;
    TRY(right_side_flush(&join->right, slot, scratch_arena(&join->scratch, slot), &more, err));
    if (more)
        *flow = while_busy;
    return OK;
}

static Status make_room(Sink *sink, unsigned slot, Flow *flow, Error *err)
{
    return flush_slot(CONTAINER_OF(sink, Join, collect), slot, FLOW_AGAIN, flow, err);
}

static Status settle(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot;
    *flow = FLOW_DONE;
    return right_side_settle(&CONTAINER_OF(step, Join, settle)->right, err);
}

static unsigned flush_slots(Step *step)
{
    const Join *join = CONTAINER_OF(step, Join, flush);
    return join->right.spilled ? join->op->slots : 0;
}

static Status flush(Step *step, unsigned slot, Flow *flow, Error *err)
{
    *flow = FLOW_DONE;
    return flush_slot(CONTAINER_OF(step, Join, flush), slot, FLOW_MORE, flow, err);
}

static unsigned phase_slots(Step *step)
{
    const PhaseStep *self = CONTAINER_OF(step, PhaseStep, step);
    const JoinTable *table = &self->join->right.table;
    unsigned most = table->concurrent && !phase_is_serial(self->phase) ? self->join->op->slots : 1;
    return (unsigned)MIN(join_table_units(table, self->phase), most);
}

static Status run_phase(Step *step, unsigned slot, Flow *flow, Error *err)
{
    PhaseStep *self = CONTAINER_OF(step, PhaseStep, step);
    JoinTable *table = &self->join->right.table;
    size_t unit = self->next_unit++;
    if (unit < join_table_units(table, self->phase))
        return join_table_build(table, self->phase, unit, scratch_arena(&self->join->scratch, slot), err);
    *flow = FLOW_DONE;
    return OK;
}

static FilterBounds key_bounds(const Join *join, size_t key)
{
    const JoinTable *table = &join->right.table;
    const Vector *range = &table->ranges[key];
    bool unbounded = !lane_is_integer(range->lane);
    return (FilterBounds){.min = {.null = unbounded, .integer = range->min},
                          .max = {.null = unbounded, .integer = range->max},
                          .keeps_nulls = join->layout.plan->keys.items[key].nulls != NULLS_DIFFER,
                          .empty = table->rows == 0};
}

static Status publish(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot;
    Join *join = CONTAINER_OF(step, Join, publish);
    *flow = FLOW_DONE;
    if (join->right.spilled)
        return OK;
    for (size_t k = 0; k < join->layout.key_count; k++)
        if (join->filters[k])
            runtime_filter_publish(join->filters[k], join->layout.kept.items[k].type, key_bounds(join, k),
                                   join_table_key_set(&join->right.table, k));
    join_table_seal(&join->right.table);
    return range_index_build(&join->right.table, err);
}

static Status probe(Transform *transform, unsigned slot, const Batch *in, Batch *out, Flow *flow, Error *err)
{
    Join *join = CONTAINER_OF(transform, Join, probe);
    if (join->right.spilled || join->right.table.rows > 0 || join->layout.emits.left_unmatched)
        return right_side_probe(&join->right, &join->probers[slot], in, out, flow, err);
    *flow = FLOW_DONE;
    return OK;
}

static unsigned start_remainder(Source *source)
{
    Join *join = CONTAINER_OF(source, Join, remainder);
    if (!join->right.spilled)
        return !join_tracks_right(&join->layout) ? 0 : join->right.table.concurrent ? join->op->slots : 1;
    join->replays = heap_new(join->op->slots * sizeof *join->replays);
    return join->op->slots;
}

static Status next_remainder(Source *source, unsigned slot, Batch *out, Flow *flow, Error *err)
{
    Join *join = CONTAINER_OF(source, Join, remainder);
    Prober *prober = &join->probers[slot];
    if (!join->replays) {
        if (!right_side_next_output(&join->right, prober, scratch_arena(&join->scratch, slot), out))
            *flow = FLOW_DONE;
        return OK;
    }
    Replay *replay = &join->replays[slot];
    if (replay_is_done(replay)) {
        size_t partition = join->next_partition++;
        if (partition >= JOIN_PARTITIONS) {
            *flow = FLOW_DONE;
            return OK;
        }
        replay_add(replay, &join->right.partitions[partition]);
    }
    return replay_advance(replay, prober, &join->scratch.slots[slot].arena, out, err);
}

/* Also called as soon as the join is over, so that later stages get its memory. */
static void close_join(void *state)
{
    Join *join = state;
    for (size_t k = 0; k < join->layout.key_count; k++)
        if (join->filters[k])
            runtime_filter_withdraw_set(join->filters[k]);
    for (unsigned slot = 0; slot < join->op->slots; slot++) {
        prober_free(&join->probers[slot]);
        if (join->replays)
            replay_free(&join->replays[slot]);
    }
    free(join->replays);
    join->replays = NULL;
    right_side_free(&join->right);
    scratch_free(&join->scratch);
}

static Status release(Step *step, unsigned slot, Flow *flow, Error *err)
{
    (void)slot, (void)err;
    close_join(CONTAINER_OF(step, Join, release));
    *flow = FLOW_DONE;
    return OK;
}

static Join *join_new(Operator *op)
{
    Join *join = arena_new(op->arena, Join);
    *join = (Join){.collect = {.consume = collect, .ready = make_room},
                   .settle = {settle, step_in_one_slot},
                   .flush = {flush, flush_slots},
                   .publish = {publish, step_in_one_slot},
                   .release = {release, step_in_one_slot},
                   .probe = {probe},
                   .remainder = {next_remainder, start_remainder},
                   .op = op,
                   .layout = join_layout(op),
                   .filters = arena_array(op->arena, RuntimeFilter *, op->plan->join.keys.count),
                   .probers = operator_slots(op, Prober)};
    for (Phase phase = 0; phase < PHASES; phase++)
        join->phases[phase] = (PhaseStep){.step = {run_phase, phase_slots}, .join = join, .phase = phase};
    for (size_t k = 0; k < join->layout.key_count; k++)
        if (op->plan->join.keys.items[k].filter)
            join->filters[k] = operator_runtime_filter(op, op->plan->join.keys.items[k].filter);
    for (unsigned slot = 0; slot < op->slots; slot++)
        prober_init(&join->probers[slot], op, &join->layout, &join->facts);
    right_side_init(&join->right, op, &join->layout, op->slots, 0);
    scratch_init(&join->scratch, op);
    op->close = close_join;
    op->state = join;
    return join;
}

Status join_build(Operator *op, Stream *out, Error *err)
{
    Join *join = join_new(op);
    Stream right;
    TRY(operator_build_input(op, 1, &right, err));
    stream_end(&right, op, &join->collect);
    operator_add_step(op, &join->settle);
    operator_add_step(op, &join->flush);
    for (Phase phase = 0; phase < PHASES; phase++)
        operator_add_step(op, &join->phases[phase].step);
    operator_add_step(op, &join->publish);

    TRY(operator_build_input(op, 0, out, err));
    stream_add_transform(out, op, &join->probe);
    stream_add_source(out, op, &join->remainder);
    stream_add_step(out, op, &join->release);
    return OK;
}
