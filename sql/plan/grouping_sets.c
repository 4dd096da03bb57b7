/* sql/plan/grouping_sets.c: ROLLUP, CUBE and GROUPING SETS as a cascade. The input is grouped once, by all
 * keys; each set is then grouped from the smallest one that contains it. A level computes both its own
 * results and the partial results that coarser levels combine. Where calls have no partial results, as with
 * DISTINCT, a few sets are each grouped from the input: a REPEAT would give them one table of wide keys. */
#include "sql/functions/aggregate.h"
#include "sql/plan/passes.h"

enum { CASCADED_SETS_MAX = 32 };

/* The tables of all sets fill at once, and each needs some room of its own in which to spill. */
enum { SEPARATE_TABLES_MAX = 8 };
#define ROOM_PER_TABLE (128 * MIB)

/* Columns here are those of the share's body. */
typedef struct {
    uint64_t set;
    Share *share;
    ColumnIds keys;        /* for each of Cascade.keys; 0 where the set lacks it */
    Columns results;       /* for each of the original calls */
    AggregatePlan coarser; /* its calls give those results from this level's rows */
} Level;

typedef struct {
    Planner *p;
    const Plan *whole, *repeat;
    ColumnIds keys; /* the REPEAT's sources, and then the keys that every set has */
    bool splits;    /* the calls have partial results */
    LIST(Level) levels;
} Cascade;

static bool set_has(const Cascade *cascade, uint64_t set, size_t key)
{
    return key >= cascade->repeat->repeat.sources.count || (set >> key & 1);
}

/* `keys` and `calls` are in terms of `input`. */
static void add_level(Cascade *cascade, uint64_t set, Plan *input, ColumnIds keys, const AggregatePlan *calls)
{
    Planner *p = cascade->p;
    Level level = {.set = set};
    AggregatePlan aggregate = {0};
    for (size_t i = 0; i < keys.count; i++) {
        LIST_PUSH(p->arena, &level.keys, set_has(cascade, set, i) ? keys.items[i] : 0);
        if (level.keys.items[i])
            column_ids_add(p->arena, &aggregate.keys, keys.items[i]);
    }
    if (aggregate.keys.count == 0) /* no rows must give no group */
        LIST_PUSH(p->arena, &aggregate.keys,
                  ensure_column(p, &input, expr_integer(p->arena, TYPE_TINYINT, 0)).id);
    FOR_EACH (original, calls->calls) {
        AggregateCall call = *original;
        call.result = renewed_column(p, call.result);
        LIST_PUSH(p->arena, &level.results, add_aggregate_call(p, &aggregate, call));
        if (cascade->splits)
            split_call(p, &call, &aggregate, &level.coarser);
    }
    Plan *body = make_aggregate(p, input, aggregate);
    level.share = add_share(p, cascade->splits ? body : rewrite_aggregates(p, body));
    LIST_PUSH(p->arena, &cascade->levels, level);
}

static Column read_as(const Plan *reader, ColumnId in_body)
{
    size_t position = 0;
    while (reader->share.positions.items[position] != in_body)
        position++;
    return reader->columns.items[position];
}

/* Adds a level over `input`, whose column i is the one that `keys` and `calls` know as known[i]. */
static void add_level_over(Cascade *cascade, uint64_t set, Plan *input, Columns known, ColumnIds keys,
                           AggregatePlan calls)
{
    Arena *arena = cascade->p->arena;
    keys = LIST_COPY(arena, keys);
    FOR_EACH (key, keys)
        *key = *key ? input->columns.items[columns_position(known, *key)].id : 0;
    calls.calls = LIST_COPY(arena, calls.calls);
    FOR_EACH (call, calls.calls) {
        call->args = LIST_COPY(arena, call->args);
        FOR_EACH (arg, call->args)
            *arg = input->columns.items[columns_position(known, arg->id)];
        call->order = LIST_COPY(arena, call->order);
        FOR_EACH (key, call->order)
            key->column = input->columns.items[columns_position(known, key->column)].id;
    }
    add_level(cascade, set, input, keys, &calls);
}

static void add_coarser_level(Cascade *cascade, uint64_t set, Level finer)
{
    add_level_over(cascade, set, read_share(cascade->p, finer.share), finer.share->body->columns, finer.keys,
                   finer.coarser);
}

/* Levels are added from the finest down, so the last that contains a set is among the smallest. */
static const Level *smallest_containing(const Cascade *cascade, uint64_t set)
{
    const Level *level = &cascade->levels.items[cascade->levels.count - 1];
    while (set & ~level->set)
        level--;
    return level;
}

static Expr *output_value(Cascade *cascade, const Level *level, const Plan *reader, Column column,
                          size_t number)
{
    Arena *arena = cascade->p->arena;
    const RepeatPlan *repeat = &cascade->repeat->repeat;
    if (column.id == repeat->set_number.id)
        return expr_constant(arena, column.type, (Value){.integer = (i128)number});
    for (size_t i = 0; i < cascade->keys.count; i++)
        if (column.id == (i < repeat->copies.count ? repeat->copies.items[i].id : cascade->keys.items[i]))
            return level->keys.items[i] ? expr_column(arena, read_as(reader, level->keys.items[i]))
                                        : expr_null(arena, column.type);
    size_t call = 0;
    while (cascade->whole->aggregate.calls.items[call].result.id != column.id)
        call++;
    return expr_column(arena, read_as(reader, level->results.items[call].id));
}

static Plan *output_of_set(Cascade *cascade, size_t number)
{
    Planner *p = cascade->p;
    const Level *level = smallest_containing(cascade, cascade->repeat->repeat.sets.items[number]);
    Plan *reader = read_share(p, level->share);
    Substitution output = {0};
    FOR_EACH (column, cascade->whole->columns) {
        LIST_PUSH(p->arena, &output.columns, renewed_column(p, *column));
        LIST_PUSH(p->arena, &output.exprs, output_value(cascade, level, reader, *column, number));
    }
    return make_project(p, reader, output.columns, output.exprs);
}

static bool reads_only(const AggregateCall *call, Columns columns)
{
    FOR_EACH (arg, call->args)
        if (!columns_find(columns, arg->id))
            return false;
    FOR_EACH (key, call->order)
        if (!columns_find(columns, key->column))
            return false;
    return true;
}

static bool can_unite(const Plan *plan)
{
    const Plan *repeat = input_of(plan, 0);
    if (repeat->repeat.sets.count > CASCADED_SETS_MAX ||
        !column_ids_have(plan->aggregate.keys, repeat->repeat.set_number.id))
        return false;
    FOR_EACH (copy, repeat->repeat.copies)
        if (!column_ids_have(plan->aggregate.keys, copy->id))
            return false;
    FOR_EACH (call, plan->aggregate.calls)
        if (!reads_only(call, input_of(repeat, 0)->columns))
            return false;
    return true;
}

static bool can_group_each_set(const Planner *p, const Plan *plan)
{
    size_t sets = input_of(plan, 0)->repeat.sets.count, distinct_calls = 0;
    FOR_EACH (call, plan->aggregate.calls)
        distinct_calls += call->distinct;
    size_t tables = sets * MAX(distinct_calls, 1);
    bool have_room = p->memory_limit == 0 || tables * ROOM_PER_TABLE <= p->memory_limit;
    return tables <= SEPARATE_TABLES_MAX && have_room &&
           may_reread(p, plan, sets * plan->aggregate.calls.count);
}

/* `source` is a twin of the input. It is cloned, since the union will define the ids of the input's keys. */
static void add_level_of_input(Cascade *cascade, uint64_t set, Plan *source)
{
    add_level_over(cascade, set, clone_plan(cascade->p, source), input_of(cascade->repeat, 0)->columns,
                   cascade->keys, cascade->whole->aggregate);
}

static Plan *store_rows(Planner *p, Plan *input)
{
    Share *share = add_share(p, clone_plan(p, input));
    share->stored = true;
    return read_share(p, share);
}

static bool has_level(const Cascade *cascade, uint64_t set)
{
    FOR_EACH (level, cascade->levels)
        if (level->set == set)
            return true;
    return false;
}

static void add_levels(Cascade *cascade)
{
    const RepeatPlan *repeat = &cascade->repeat->repeat;
    Plan *source = input_of(cascade->repeat, 0);
    uint64_t all = 0;
    FOR_EACH (set, repeat->sets)
        all |= *set;
    if (cascade->splits)
        add_level_of_input(cascade, all, source);
    else if (!is_cheap_to_reread(cascade->p, source))
        source = store_rows(cascade->p, source);
    for (int size = __builtin_popcountll(all); size >= 0; size--)
        FOR_EACH (set, repeat->sets) {
            if (__builtin_popcountll(*set) != size || has_level(cascade, *set))
                continue;
            if (cascade->splits)
                add_coarser_level(cascade, *set, *smallest_containing(cascade, *set));
            else
                add_level_of_input(cascade, *set, source);
        }
}

Plan *unite_grouping_sets(Planner *p, Plan *plan)
{
    const RepeatPlan *repeat = &input_of(plan, 0)->repeat;
    AggregatePlan lower, upper;
    bool splits = split_aggregate(p, &plan->aggregate, &lower, &upper);
    if (!can_unite(plan) || (!splits && !can_group_each_set(p, plan)))
        return NULL;
    Cascade cascade = {.p = p,
                       .whole = plan,
                       .repeat = input_of(plan, 0),
                       .keys = LIST_COPY(p->arena, repeat->sources),
                       .splits = splits};
    FOR_EACH (key, plan->aggregate.keys)
        if (columns_find(input_of(cascade.repeat, 0)->columns, *key))
            LIST_PUSH(p->arena, &cascade.keys, *key);
    add_levels(&cascade);
    Plan *levels = plan_new(p->arena, PLAN_UNION, NULL, NULL);
    for (size_t number = 0; number < repeat->sets.count; number++)
        LIST_PUSH(p->arena, &levels->inputs, output_of_set(&cascade, number));
    levels->columns = plan->columns;
    return levels;
}
