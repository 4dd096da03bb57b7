#include "sql/exec/aggregate/recipe.h"
#include "sql/exec/aggregate/results.h"

typedef enum {
    COUNTS_NEVER,
    COUNTS_FOR_NULL, /* only to tell a group that had no values */
    COUNTS_ALWAYS,
} Counting;

typedef struct {
    const AccumulatorKind *kind;
    Finisher *finish;
    Counting counting;
    const AccumulatorKind *for_others; /* if given, for an argument that is not a 64-bit integer */
    uint32_t column;                   /* of the accumulator's */
} Method;

static const Method methods[AGGREGATE_KIND_COUNT] = {
    [AGGREGATE_COUNT] = {NULL, finish_count, .counting = COUNTS_ALWAYS},
    [AGGREGATE_COUNT_IF] = {&accumulate_integers, .finish = finish_sum},
    [AGGREGATE_SUM] = {&accumulate_integers, finish_sum, .counting = COUNTS_FOR_NULL},
    [AGGREGATE_SUM0] = {&accumulate_integers, .finish = finish_sum},
    [AGGREGATE_AVG] = {&accumulate_integers, finish_average, .counting = COUNTS_ALWAYS},
    [AGGREGATE_MIN] = {&accumulate_min, finish_value, COUNTS_FOR_NULL, .for_others = &pick_least},
    [AGGREGATE_MAX] = {&accumulate_max, finish_value, COUNTS_FOR_NULL, .for_others = &pick_greatest},
    [AGGREGATE_ANY_VALUE] = {&pick_first, .finish = finish_value},
    [AGGREGATE_MIN_BY] = {&pick_least, .finish = finish_value},
    [AGGREGATE_MAX_BY] = {&pick_greatest, .finish = finish_value},
    [AGGREGATE_BOOL_AND] = {&accumulate_min, finish_value, .counting = COUNTS_FOR_NULL},
    [AGGREGATE_BOOL_OR] = {&accumulate_max, finish_value, .counting = COUNTS_FOR_NULL},
    [AGGREGATE_BIT_AND] = {&accumulate_and, finish_value, .counting = COUNTS_FOR_NULL},
    [AGGREGATE_BIT_OR] = {&accumulate_or, finish_value, .counting = COUNTS_FOR_NULL},
    [AGGREGATE_BIT_XOR] = {&accumulate_xor, finish_value, .counting = COUNTS_FOR_NULL},
    [AGGREGATE_VAR_POP] = {&accumulate_moments, .finish = finish_statistic},
    [AGGREGATE_VAR_SAMP] = {&accumulate_moments, .finish = finish_statistic},
    [AGGREGATE_STDDEV_POP] = {&accumulate_moments, .finish = finish_statistic},
    [AGGREGATE_STDDEV_SAMP] = {&accumulate_moments, .finish = finish_statistic},
    [AGGREGATE_COVAR_POP] = {&accumulate_moments, .finish = finish_statistic},
    [AGGREGATE_COVAR_SAMP] = {&accumulate_moments, .finish = finish_statistic},
    [AGGREGATE_CORR] = {&accumulate_moments, .finish = finish_statistic},
    [AGGREGATE_MEDIAN] = {&collect_percentile, .finish = finish_value},
    [AGGREGATE_PERCENTILE] = {&collect_percentile, .finish = finish_value},
    [AGGREGATE_PERCENTILE_APPROX] = {&collect_percentile, .finish = finish_value},
    [AGGREGATE_GROUP_CONCAT] = {&collect_concatenation, .finish = finish_value},
    [AGGREGATE_APPROX_COUNT_DISTINCT] = {&sketch_values, .finish = finish_estimate},
    [AGGREGATE_MOMENT] = {&accumulate_moments, .finish = finish_value},
    [AGGREGATE_MIN_BY_KEY] = {&pick_least, finish_value, .column = 1},
    [AGGREGATE_MAX_BY_KEY] = {&pick_greatest, finish_value, .column = 1},
    [AGGREGATE_SKETCH] = {&sketch_values, .finish = finish_value},
    [AGGREGATE_SKETCH_UNION] = {&sketch_sketches, .finish = finish_value},
    [AGGREGATE_SKETCH_COUNT] = {&sketch_sketches, .finish = finish_estimate},
};

static Method choose_method(const AggregateCall *call)
{
    Method method = methods[aggregate_kind(call->function)];
    Lane lane = call->args.count > 0 ? lane_for_type(call->args.items[0].type) : LANE_I8;
    if (method.kind == &accumulate_integers && lane == LANE_F64)
        method.kind = &accumulate_reals;
    if (method.for_others && lane > LANE_I64)
        method = (Method){.kind = method.for_others, .finish = method.finish};
    return method;
}

static Accumulator accumulator_over(const AccumulatorKind *kind, const AggregateCall *call, size_t first,
                                    size_t count, Operator *op)
{
    Accumulator accumulator = {.kind = kind, .width = (uint32_t)MAX(count, 1), .call = call};
    for (size_t arg = first; arg < first + count; arg++)
        LIST_PUSH(op->arena, &accumulator.args,
                  columns_position(operator_input_columns(op, 0), call->args.items[arg].id));
    if (kind == &accumulate_moments)
        accumulator.width = aggregate_moment_count(call);
    return accumulator;
}

static uint32_t add_accumulator(Recipe *recipe, Accumulator accumulator, Arena *arena)
{
    accumulator.first = recipe->width;
    recipe->width += accumulator.width;
    LIST_PUSH(arena, &recipe->accumulators, accumulator);
    return accumulator.first;
}

/* The first column of an accumulator over `count` of the call's arguments, made if there is none yet. */
static uint32_t share(Recipe *recipe, const AccumulatorKind *kind, const AggregateCall *call, size_t first,
                      size_t count, Operator *op)
{
    Accumulator wanted = accumulator_over(kind, call, first, count, op);
    FOR_EACH (known, recipe->accumulators)
        if (known->kind == kind && known->args.count == count &&
            (count == 0 || memcmp(known->args.items, wanted.args.items, count * sizeof(uint32_t)) == 0))
            return known->first;
    return add_accumulator(recipe, wanted, op->arena);
}

static void borrow_if_kept(const Recipe *recipe, Accumulator *percentile)
{
    FOR_EACH (known, recipe->accumulators)
        if (known->kind == &collect_percentile && known->args.items[0] == percentile->args.items[0]) {
            percentile->kind = &borrow_percentile;
            percentile->keeper_distance =
                (uint32_t)(recipe->accumulators.items + recipe->accumulators.count - known);
        }
}

static Status add_holistic(Recipe *recipe, const AccumulatorKind *kind, Outcome *outcome, Operator *op,
                           Error *err)
{
    const AggregateCall *call = outcome->call;
    Accumulator accumulator = accumulator_over(kind, call, 0, 1, op);
    for (size_t k = 0; k < call->order.count; k++, accumulator.width++)
        LIST_PUSH(op->arena, &accumulator.args,
                  columns_position(operator_input_columns(op, 0), call->order.items[k].column));
    Value *constant = &accumulator.constant;
    *constant = kind == &collect_percentile ? (Value){.real = 0.5} : (Value){.text = STR(",")};
    if (call->constants.count > 0)
        *constant = call->constants.items[0]->value;
    if (kind == &collect_percentile && (constant->null || constant->real < 0 || constant->real > 1))
        return fail(err, ERR_ARGUMENT, "Incorrect arguments to %s: the fraction must be from 0 to 1",
                    call->function->name);
    if (kind == &collect_percentile)
        borrow_if_kept(recipe, &accumulator);
    outcome->value = add_accumulator(recipe, accumulator, op->arena);
    recipe->holistic = true;
    recipe->only_results |= !kind->read;
    return OK;
}

static void add_counts(Recipe *recipe, Counting counting, Outcome *outcome, Operator *op)
{
    const AggregateCall *call = outcome->call;
    bool nullable = call->args.count > 0 && call->args.items[0].nullable;
    if (counting == COUNTS_NEVER || (counting == COUNTS_FOR_NULL && !nullable && !recipe->empty_groups))
        return;
    if (aggregate_is_combining(call)) {
        outcome->rows = share(recipe, &accumulate_integers, call, 1, 1, op);
        return;
    }
    outcome->rows = share(recipe, &accumulate_rows, call, 0, 0, op);
    if (nullable)
        outcome->nulls = share(recipe, &accumulate_nulls, call, 0, 1, op);
}

Status recipe_add(Recipe *recipe, const AggregateCall *call, Operator *op, Error *err)
{
    Method method = choose_method(call);
    Outcome outcome = {call, NO_COLUMN, NO_COLUMN, NO_COLUMN};
    if (call->function->flags & AGG_HOLISTIC) {
        TRY(add_holistic(recipe, method.kind, &outcome, op, err));
    } else if (method.kind) {
        size_t args = method.counting == COUNTS_NEVER ? call->args.count : 1;
        outcome.value = share(recipe, method.kind, call, 0, args, op) + method.column;
    }
    if (aggregate_kind(call->function) == AGGREGATE_MOMENT)
        outcome.value += (uint32_t)call->constants.items[0]->value.integer;
    add_counts(recipe, method.counting, &outcome, op);
    LIST_PUSH(op->arena, &recipe->outcomes, outcome);
    return OK;
}

void recipe_lift(const Recipe *recipe, const Batch *input, Vector *partial, Arena *arena)
{
    for (size_t i = 0; i < recipe->accumulators.count; i++) {
        const Accumulator *accumulator = &recipe->accumulators.items[i];
        const Vector *args =
            batch_pick(input, accumulator->args.items, accumulator->args.count, arena).columns;
        if (accumulator->kind->lift)
            accumulator->kind->lift(accumulator, args, input->rows, partial + accumulator->first, arena);
        else
            memcpy(partial + accumulator->first, args, accumulator->width * sizeof *args);
    }
}

static void count_values(const Outcome *outcome, const Vector *partial, Finishing *finishing)
{
    uint32_t rows = finishing->rows;
    Arena *arena = finishing->arena;
    const Vector *all = &partial[outcome->rows],
                 *nulls = outcome->nulls == NO_COLUMN ? NULL : &partial[outcome->nulls];
    finishing->counts = vector_in_lane(all, LANE_I64, rows, arena).values;
    if (nulls && nulls->max > 0) {
        const int64_t *skipped = vector_in_lane(nulls, LANE_I64, rows, arena).values;
        int64_t *counts = arena_alloc(arena, rows * sizeof *counts);
        for (size_t row = 0; row < rows; row++)
            counts[row] = finishing->counts[row] - skipped[row];
        finishing->counts = counts;
    }
    if (all->min > (nulls ? nulls->max : 0))
        return;
    uint8_t *empty = arena_alloc(arena, rows);
    for (size_t row = 0; row < rows; row++)
        empty[row] = finishing->counts[row] == 0;
    finishing->empty = mask_count(empty, rows) ? empty : NULL;
}

Status recipe_finish(const Recipe *recipe, const Vector *partial, uint32_t rows, Vector *results,
                     Arena *arena, Error *err)
{
    for (size_t i = 0; i < recipe->outcomes.count; i++) {
        const Outcome *outcome = &recipe->outcomes.items[i];
        Finishing finishing = {.call = outcome->call,
                               .values = outcome->value == NO_COLUMN ? NULL : partial + outcome->value,
                               .rows = rows,
                               .arena = arena};
        if (outcome->rows != NO_COLUMN)
            count_values(outcome, partial, &finishing);
        TRY(methods[aggregate_kind(outcome->call->function)].finish(&finishing, &results[i], err));
    }
    return OK;
}
