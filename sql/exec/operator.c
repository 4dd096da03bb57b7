/* Turns a plan into operators and stages. */
#include "sql/exec/builders.h"
#include "sql/exec/stage.h"

/* The kinds that are absent are the host's. */
static OperatorBuilder *const builders[PLAN_KIND_COUNT] = {
    [PLAN_VALUES] = values_build,   [PLAN_NUMBERS] = numbers_build,     [PLAN_FILTER] = filter_build,
    [PLAN_PROJECT] = project_build, [PLAN_AGGREGATE] = aggregate_build, [PLAN_REPEAT] = repeat_build,
    [PLAN_JOIN] = join_build,       [PLAN_SORT] = sort_build,           [PLAN_LIMIT] = limit_build,
    [PLAN_WINDOW] = window_build,   [PLAN_UNION] = union_build,         [PLAN_SHARE] = share_build,
};

static Status build(Execution *execution, const Operator *parent, const Plan *plan, Stream *out, Error *err)
{
    OperatorRecord *record = arena_new(&execution->arena, OperatorRecord);
    Operator *op = &record->op;
    *op = (Operator){.plan = plan,
                     .parent = parent,
                     .execution = execution,
                     .context = execution->options.context,
                     .slots = execution->slot_count,
                     .arena = &execution->arena};
    budget_init(&op->budget, execution->options.budget, "an operator", SIZE_MAX);
    record->counters = operator_slots(op, Counters);
    LIST_PUSH(op->arena, &execution->operators, record);

    *out = (Stream){0};
    if (builders[plan->kind])
        return builders[plan->kind](op, out, err);
    return execution->options.build(execution->options.host, op, out, err);
}

Status stages_build(Execution *execution, Error *err)
{
    Stream rest;
    TRY(build(execution, NULL, execution->options.plan, &rest, err));
    if (rest.pipelines.count > 0)
        return fail(err, ERR_CORRUPT, "the plan fragment sends its rows nowhere");

    size_t longest = 0;
    FOR_EACH (stage, execution->stages)
        longest = MAX(longest, (*stage)->links.count);
    for (unsigned i = 0; i < execution->slot_count; i++)
        execution->slots[i].links = arena_lines(&execution->arena, longest * sizeof(LinkState));
    return OK;
}

Status operator_build_input(Operator *op, size_t index, Stream *out, Error *err)
{
    assert(index < op->plan->inputs.count);
    return build(op->execution, op, op->plan->inputs.items[index], out, err);
}

void stream_add_source(Stream *stream, Operator *op, Source *source)
{
    Pipeline *pipeline = arena_new(op->arena, Pipeline);
    *pipeline = (Pipeline){.owner = operator_record(op), .source = source};
    LIST_PUSH(op->arena, &stream->pipelines, pipeline);
}

void stream_add_transform(Stream *stream, Operator *op, Transform *transform)
{
    Link *link = arena_new(op->arena, Link);
    link->owner = operator_record(op);
    link->transform = transform;
    FOR_EACH (pipeline, stream->pipelines)
        LIST_PUSH(op->arena, &(*pipeline)->links, link);
}

void stream_add_step(Stream *stream, Operator *op, Step *step)
{
    Pipeline *stage = arena_new(op->arena, Pipeline);
    *stage = (Pipeline){.owner = operator_record(op), .step = step};
    LIST_PUSH(op->arena, &stream->pipelines, stage);
}

void stream_merge(Stream *stream, Operator *op, const Stream *other)
{
    FOR_EACH (pipeline, other->pipelines)
        LIST_PUSH(op->arena, &stream->pipelines, *pipeline);
}

void stream_end(Stream *stream, Operator *op, Sink *sink)
{
    FOR_EACH (pipeline, stream->pipelines) {
        (*pipeline)->sink_owner = operator_record(op);
        (*pipeline)->sink = sink;
        LIST_PUSH(op->arena, &op->execution->stages, *pipeline);
    }
    *stream = (Stream){0};
}

void operator_add_step(Operator *op, Step *step)
{
    Stream alone = {0};
    stream_add_step(&alone, op, step);
    stream_end(&alone, op, NULL);
}

unsigned source_in_one_slot(Source *source)
{
    (void)source;
    return 1;
}

unsigned step_in_one_slot(Step *step)
{
    (void)step;
    return 1;
}

void *operator_slot_states(Operator *op, size_t size)
{
    return arena_lines(op->arena, op->slots * size);
}

uint32_t *operator_positions(Operator *op, Columns wanted, Columns available)
{
    uint32_t *positions = arena_array(op->arena, uint32_t, wanted.count);
    for (size_t i = 0; i < wanted.count; i++)
        positions[i] = columns_position(available, wanted.items[i].id);
    return positions;
}

void **operator_shared(Operator *op, SharedKind kind, uint32_t id)
{
    Execution *execution = op->execution;
    FOR_EACH (shared, execution->shared[kind])
        if (shared->id == id)
            return &shared->object;
    LIST_PUSH(op->arena, &execution->shared[kind], (SharedObject){.id = id});
    return &execution->shared[kind].items[execution->shared[kind].count - 1].object;
}

/* Growing by doubling takes as much again as the operator holds, for a moment. */
bool operator_should_spill(const Operator *op)
{
    return !operator_can_afford(op, 0) ||
           (!operator_can_afford(op, op->budget.used) && budget_available(&op->budget) < op->budget.used);
}

/* A quarter of the limit stays free for those that cannot spill; small fry are left alone. */
bool operator_can_afford(const Operator *op, size_t bytes)
{
    size_t limit = budget_limit(&op->budget);
    return !op->execution->options.spill_directory || op->budget.used + bytes < limit / 16 ||
           budget_available(&op->budget) >= limit / 4 + bytes;
}
