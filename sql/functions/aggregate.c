#include "sql/functions/aggregate.h"
#include "sql/eval/program.h"
#include "sql/functions/aggregate_signature.h"
#include "sql/functions/function.h"

enum { AVERAGE_SCALE_MIN = 4 };

Status signature_check_count(const char *name, size_t count, unsigned min, unsigned max, Error *err)
{
    if (count >= min && count <= max)
        return OK;
    return fail(err, ERR_ARGUMENT_COUNT, "Incorrect parameter count in the call to function '%s'", name);
}

static bool is_fixed(const Expr *expr)
{
    FOR_EACH (arg, expr->args)
        if (!is_fixed(*arg))
            return false;
    return expr->kind != EXPR_COLUMN &&
           !(expr->kind == EXPR_CALL && expr->function->flags & (FN_VOLATILE | FN_READS_CONTEXT));
}

Status signature_add_constant(Signature *call, const char *name, Expr *arg, TypeId type, Arena *arena,
                              Error *err)
{
    if (!is_fixed(arg))
        return fail(err, ERR_ARGUMENT, "Incorrect arguments to %s: argument %zu must be a constant", name,
                    call->args.count + call->constants.count + 1);
    Value value;
    TRY(expr_evaluate(expr_cast(arena, arg, type_of(type)), &(EvalContext){0}, arena, &value, err));
    LIST_PUSH(arena, &call->constants, expr_constant(arena, type_of(type), value));
    return OK;
}

/* Resolution. Each of these finds the column arguments in call->args, and the constants as written. */

static void cast_args(Signature *call, TypeId type, Arena *arena)
{
    FOR_EACH (arg, call->args)
        *arg = expr_cast(arena, *arg, type_of(type));
}

static Status refuse_temporal(const Aggregate *function, Signature *call, Error *err)
{
    FOR_EACH (arg, call->args)
        if (type_is_temporal((*arg)->type))
            return fail(err, ERR_TYPE, "%s takes numbers, not %s", function->name,
                        type_name((*arg)->type).text);
    return OK;
}

static Type sum_type(Type arg)
{
    if (arg.id == TYPE_DECIMAL)
        return type_decimal(DECIMAL_DIGITS_MAX, arg.scale);
    if (type_is_integer(arg))
        return type_of(arg.id < TYPE_BIGINT ? TYPE_BIGINT : TYPE_LARGEINT);
    return type_of(TYPE_DOUBLE);
}

static Status resolve_sum(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    TRY(refuse_temporal(function, call, err));
    if (!type_is_number(call->args.items[0]->type))
        cast_args(call, TYPE_DOUBLE, arena);
    call->type = sum_type(call->args.items[0]->type);
    return OK;
}

static Status resolve_average(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    TRY(resolve_sum(function, call, arena, err));
    if (call->type.id == TYPE_DECIMAL)
        call->type.scale = MAX(call->type.scale, AVERAGE_SCALE_MIN);
    else
        call->type = type_of(TYPE_DOUBLE);
    return OK;
}

static Status resolve_percentile(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    TRY(resolve_sum(function, call, arena, err));
    call->type = type_of(TYPE_DOUBLE);
    return OK;
}

static Status resolve_as_first(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    (void)function, (void)arena, (void)err;
    call->type = call->args.items[0]->type;
    return OK;
}

static Status resolve_condition(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    TRY(refuse_temporal(function, call, err));
    cast_args(call, TYPE_BOOLEAN, arena);
    call->type = type_of(function->flags & AGG_ZERO_IF_EMPTY ? TYPE_BIGINT : TYPE_BOOLEAN);
    return OK;
}

static Status resolve_bits(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    TRY(refuse_temporal(function, call, err));
    Type type = call->args.items[0]->type;
    if (type.id < TYPE_TINYINT || type.id > TYPE_BIGINT)
        cast_args(call, TYPE_BIGINT, arena);
    return resolve_as_first(function, call, arena, err);
}

static Status resolve_statistic(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    TRY(refuse_temporal(function, call, err));
    cast_args(call, TYPE_DOUBLE, arena);
    call->type = type_of(TYPE_DOUBLE);
    return OK;
}

static Status resolve_concat(const Aggregate *function, Signature *call, Arena *arena, Error *err)
{
    (void)function, (void)err;
    if (!type_is_text(call->args.items[0]->type))
        cast_args(call, TYPE_STRING, arena);
    call->type = type_of(TYPE_STRING);
    return OK;
}

/* Splitting. */

struct Splitter {
    const AggregateCall *call;
    ColumnId *last_id;
    Arena *arena;
    AggregateSplit *out;
};

/* Adds a lower call on the original's arguments, whose result becomes the upper's next argument. */
static AggregateCall *add_partial(Splitter *splitter, AggregateKind kind, Type type)
{
    const Aggregate *function = &aggregates[kind];
    AggregateSplit *out = splitter->out;
    Column result = {++*splitter->last_id, type, !(function->flags & AGG_ZERO_IF_EMPTY),
                     str_of(function->name)};
    LIST_PUSH(splitter->arena, &out->partials,
              (AggregateCall){.function = function,
                              .args = LIST_COPY(splitter->arena, splitter->call->args),
                              .result = result});
    LIST_PUSH(splitter->arena, &out->combine.args, result);
    return &out->partials.items[out->partials.count - 1];
}

static void split_as_itself(Splitter *splitter)
{
    add_partial(splitter, aggregate_kind(splitter->call->function), splitter->call->result.type);
}

static void split_count(Splitter *splitter)
{
    split_as_itself(splitter);
    splitter->out->combine.function = &aggregates[AGGREGATE_SUM0];
}

static void split_average(Splitter *splitter)
{
    const AggregateCall *call = splitter->call;
    add_partial(splitter, AGGREGATE_SUM, sum_type(call->args.items[0].type))->args.count = 1;
    if (!aggregate_is_combining(call)) {
        add_partial(splitter, AGGREGATE_COUNT, type_of(TYPE_BIGINT));
        return;
    }
    AggregateCall *counts = add_partial(splitter, AGGREGATE_SUM0, type_of(TYPE_BIGINT));
    counts->args.items[0] = call->args.items[1];
    counts->args.count = 1;
}

static void split_by_key(Splitter *splitter)
{
    const AggregateCall *call = splitter->call;
    AggregateKind kind = aggregate_kind(call->function);
    bool least = kind == AGGREGATE_MIN_BY || kind == AGGREGATE_MIN_BY_KEY;
    add_partial(splitter, least ? AGGREGATE_MIN_BY : AGGREGATE_MAX_BY, call->args.items[0].type);
    add_partial(splitter, least ? AGGREGATE_MIN_BY_KEY : AGGREGATE_MAX_BY_KEY, call->args.items[1].type);
}

static void split_moments(Splitter *splitter)
{
    for (unsigned moment = 0; moment < aggregate_moment_count(splitter->call); moment++)
        add_partial(splitter, AGGREGATE_MOMENT, type_of(TYPE_DOUBLE))->constants =
            EXPRS(splitter->arena, expr_integer(splitter->arena, TYPE_BIGINT, moment));
}

static void split_sketch(Splitter *splitter)
{
    AggregateKind kind = aggregate_kind(splitter->call->function);
    bool takes_values = kind == AGGREGATE_APPROX_COUNT_DISTINCT || kind == AGGREGATE_SKETCH;
    bool counts = kind == AGGREGATE_APPROX_COUNT_DISTINCT || kind == AGGREGATE_SKETCH_COUNT;
    add_partial(splitter, takes_values ? AGGREGATE_SKETCH : AGGREGATE_SKETCH_UNION, type_of(TYPE_STRING));
    splitter->out->combine.function = &aggregates[counts ? AGGREGATE_SKETCH_COUNT : AGGREGATE_SKETCH_UNION];
}

/* With no `resolve`, a function takes anything and gives a BIGINT. */
const Aggregate aggregates[AGGREGATE_KIND_COUNT] = {
    [AGGREGATE_COUNT] = {"count", "", 0, 1, 1, AGG_ZERO_IF_EMPTY, NULL, split_count, "count(x), count(*)",
                         "The number of values that are not NULL, or of rows."},
    [AGGREGATE_COUNT_IF] = {"count_if", "", 1, 1, 1, AGG_ZERO_IF_EMPTY, resolve_condition, split_count,
                            "count_if(condition)", "The number of rows in which the condition is true."},
    [AGGREGATE_SUM] = {"sum", "", 1, 1, 1, 0, resolve_sum, split_as_itself, "sum(x)",
                       "The total. BIGINT values give a LARGEINT; overflow is an error."},
    [AGGREGATE_SUM0] = {"sum0", "", 1, 1, 1, AGG_ZERO_IF_EMPTY, resolve_sum, split_as_itself, "sum0(x)",
                        "As sum, but 0 when there is nothing to add."},
    [AGGREGATE_AVG] = {"avg", "", 1, 1, 1, 0, resolve_average, split_average, "avg(x)",
                       "The mean: for decimals, rounded to at least four places; otherwise a DOUBLE."},
    [AGGREGATE_MIN] = {"min", "", 1, 1, 1, AGG_IGNORES_DUPLICATES, resolve_as_first, split_as_itself,
                       "min(x)", "The least value."},
    [AGGREGATE_MAX] = {"max", "", 1, 1, 1, AGG_IGNORES_DUPLICATES, resolve_as_first, split_as_itself,
                       "max(x)", "The greatest value."},
    [AGGREGATE_ANY_VALUE] = {"any_value", "", 1, 1, 1, AGG_IGNORES_DUPLICATES, resolve_as_first,
                             split_as_itself, "any_value(x)", "One of the values that are not NULL."},
    [AGGREGATE_MIN_BY] = {"min_by", "", 2, 2, 2, AGG_IGNORES_DUPLICATES, resolve_as_first, split_by_key,
                          "min_by(x, key)", "The value of x in a row with the least key."},
    [AGGREGATE_MAX_BY] = {"max_by", "", 2, 2, 2, AGG_IGNORES_DUPLICATES, resolve_as_first, split_by_key,
                          "max_by(x, key)", "The value of x in a row with the greatest key."},
    [AGGREGATE_BOOL_AND] = {"bool_and", "booland_agg", 1, 1, 1, AGG_IGNORES_DUPLICATES, resolve_condition,
                            split_as_itself, "bool_and(condition)",
                            "Whether the condition is true in every row."},
    [AGGREGATE_BOOL_OR] = {"bool_or", "boolor_agg", 1, 1, 1, AGG_IGNORES_DUPLICATES, resolve_condition,
                           split_as_itself, "bool_or(condition)",
                           "Whether the condition is true in any row."},
    [AGGREGATE_BIT_AND] = {"bit_and", "group_bit_and", 1, 1, 1, AGG_IGNORES_DUPLICATES, resolve_bits,
                           split_as_itself, "bit_and(n)", "The bits that are set in every value."},
    [AGGREGATE_BIT_OR] = {"bit_or", "group_bit_or", 1, 1, 1, AGG_IGNORES_DUPLICATES, resolve_bits,
                          split_as_itself, "bit_or(n)", "The bits that are set in any value."},
    [AGGREGATE_BIT_XOR] = {"bit_xor", "group_bit_xor", 1, 1, 1, 0, resolve_bits, split_as_itself,
                           "bit_xor(n)", "The bits that are set in an odd number of values."},
    [AGGREGATE_VAR_POP] = {"var_pop", "variance variance_pop", 1, 1, 1, 0, resolve_statistic, split_moments,
                           "var_pop(x)", "The population variance."},
    [AGGREGATE_VAR_SAMP] = {"var_samp", "variance_samp", 1, 1, 1, 0, resolve_statistic, split_moments,
                            "var_samp(x)", "The sample variance; NULL for one value."},
    [AGGREGATE_STDDEV_POP] = {"stddev_pop", "stddev std", 1, 1, 1, 0, resolve_statistic, split_moments,
                              "stddev_pop(x)", "The population standard deviation."},
    [AGGREGATE_STDDEV_SAMP] = {"stddev_samp", "", 1, 1, 1, 0, resolve_statistic, split_moments,
                               "stddev_samp(x)", "The sample standard deviation; NULL for one value."},
    [AGGREGATE_COVAR_POP] = {"covar_pop", "covar", 2, 2, 2, 0, resolve_statistic, split_moments,
                             "covar_pop(x, y)", "The population covariance."},
    [AGGREGATE_COVAR_SAMP] = {"covar_samp", "", 2, 2, 2, 0, resolve_statistic, split_moments,
                              "covar_samp(x, y)", "The sample covariance; NULL for one pair."},
    [AGGREGATE_CORR] = {"corr", "", 2, 2, 2, 0, resolve_statistic, split_moments, "corr(x, y)",
                        "Pearson's correlation; NULL if x or y never varies."},
    [AGGREGATE_MEDIAN] = {"median", "", 1, 1, 1, AGG_HOLISTIC, resolve_percentile, NULL, "median(x)",
                          "The same as percentile(x, 0.5)."},
    [AGGREGATE_PERCENTILE] =
        {"percentile", "", 2, 2, 1, AGG_HOLISTIC, resolve_percentile, NULL, "percentile(x, p)",
         "The value at fraction p, from 0 to 1, of the sorted values; it interpolates between neighbours."},
    [AGGREGATE_PERCENTILE_APPROX] =
        {"percentile_approx", "", 2, 3, 1, AGG_HOLISTIC, resolve_percentile, NULL,
         "percentile_approx(x, p[, compression])",
         "The same as percentile: the answer is exact, so compression has no effect."},
    [AGGREGATE_GROUP_CONCAT] =
        {"group_concat", "", 1, 2, 1, AGG_HOLISTIC | AGG_ORDERED, resolve_concat, NULL,
         "group_concat(x [ORDER BY ...] [SEPARATOR text])",
         "The values joined by commas or by the separator, which may also be a second argument."},
    [AGGREGATE_APPROX_COUNT_DISTINCT] = {"approx_count_distinct", "ndv", 1, 1, 1,
                                         AGG_IGNORES_DUPLICATES | AGG_ZERO_IF_EMPTY, NULL, split_sketch,
                                         "approx_count_distinct(x)",
                                         "An estimate of count(DISTINCT x), with a standard error of 0.8%."},

    [AGGREGATE_MOMENT] = {"$moment", "", .column_args = 2, .split = split_moments},
    [AGGREGATE_MIN_BY_KEY] = {"$min_by_key", "", .column_args = 2, .split = split_by_key},
    [AGGREGATE_MAX_BY_KEY] = {"$max_by_key", "", .column_args = 2, .split = split_by_key},
    [AGGREGATE_SKETCH] = {"$sketch", "", .column_args = 1, .split = split_sketch},
    [AGGREGATE_SKETCH_UNION] = {"$sketch_union", "", .column_args = 1, .split = split_sketch},
    [AGGREGATE_SKETCH_COUNT] = {"$sketch_count", "", .column_args = 1, .flags = AGG_ZERO_IF_EMPTY,
                                .split = split_sketch},
};

const Aggregate *aggregate_find(Str name)
{
    for (const Aggregate *function = aggregates; function < aggregates + AGGREGATE_KIND_COUNT; function++) {
        if (str_is(name, function->name))
            return function;
        for (Str rest = str_of(function->aliases), alias; rest.length > 0 && str_split(&rest, ' ', &alias);)
            if (str_equal_fold(name, alias))
                return function;
    }
    return NULL;
}

Status aggregate_resolve(const Aggregate *function, Exprs args, Arena *arena, Signature *out, Error *err)
{
    if (!function->usage)
        return fail(err, ERR_UNKNOWN_FUNCTION, "FUNCTION %s does not exist", function->name);
    TRY(signature_check_count(function->name, args.count, function->min_args, function->max_args, err));
    *out = (Signature){.args = exprs_of(arena, args.items, MIN(args.count, function->column_args)),
                       .type = type_of(TYPE_BIGINT),
                       .nullable = !(function->flags & AGG_ZERO_IF_EMPTY)};
    if (function->resolve)
        TRY(function->resolve(function, out, arena, err));
    TypeId constant_type = type_is_text(out->type) ? TYPE_STRING : TYPE_DOUBLE;
    for (size_t i = out->args.count; i < args.count; i++)
        TRY(signature_add_constant(out, function->name, args.items[i], constant_type, arena, err));
    return OK;
}

AggregateCall aggregate_call(AggregateKind kind, const Column *arg, ColumnId id, Arena *arena)
{
    AggregateCall call = {.function = &aggregates[kind],
                          .result = {id, type_of(TYPE_BIGINT), !(aggregates[kind].flags & AGG_ZERO_IF_EMPTY),
                                     str_of(aggregates[kind].name)}};
    if (arg)
        LIST_PUSH(arena, &call.args, *arg);
    if (arg && kind != AGGREGATE_COUNT)
        call.result.type = kind == AGGREGATE_SUM || kind == AGGREGATE_SUM0 ? sum_type(arg->type) : arg->type;
    return call;
}

Value aggregate_empty_value(const Aggregate *function)
{
    return (Value){.null = !(function->flags & AGG_ZERO_IF_EMPTY), .integer = 0};
}

bool aggregate_split(const AggregateCall *call, ColumnId *last_id, Arena *arena, AggregateSplit *out)
{
    if (call->distinct || !call->function->split)
        return false;
    AggregateSplit split = {
        .combine = {.function = call->function, .constants = call->constants, .result = call->result}};
    call->function->split(&(Splitter){call, last_id, arena, &split});
    *out = split;
    return true;
}
