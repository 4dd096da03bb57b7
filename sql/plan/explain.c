#include "sql/plan/explain.h"
#include "sql/functions/window.h"
#include "sql/plan/partitioning.h"
#include "sql/plan/planner.h"

typedef struct {
    Buffer *out;
    Fragments fragments;
    const Fragment *fragment;
    const ExplainedBackend *backends;
    Arena scratch;
    ColumnIds shares_shown;
    int depth;
} Explainer;

static const char *const kind_names[PLAN_KIND_COUNT] = {
    [PLAN_SCAN] = "SCAN",       [PLAN_VALUES] = "VALUES",       [PLAN_NUMBERS] = "NUMBERS",
    [PLAN_TEXT] = "READ TEXT",  [PLAN_RECEIVE] = "RECEIVE",     [PLAN_FILTER] = "FILTER",
    [PLAN_PROJECT] = "PROJECT", [PLAN_AGGREGATE] = "AGGREGATE", [PLAN_REPEAT] = "REPEAT",
    [PLAN_JOIN] = "JOIN",       [PLAN_SORT] = "SORT",           [PLAN_LIMIT] = "LIMIT",
    [PLAN_WINDOW] = "WINDOW",   [PLAN_UNION] = "UNION ALL",     [PLAN_SHARE] = "SHARE",
    [PLAN_SEND] = "SEND",       [PLAN_RESULT] = "RESULT",       [PLAN_WRITE] = "WRITE"};

static const char *const exchange_names[EXCHANGE_KIND_COUNT] = {
    [EXCHANGE_GATHER] = "gather", [EXCHANGE_BROADCAST] = "broadcast", [EXCHANGE_SHUFFLE] = "shuffle"};

static const char *const key_signs[KEY_NULLS_COUNT] = {
    [NULLS_DIFFER] = " = ", [NULLS_MATCH] = " <=> ", [NULLS_UNKNOWN] = " IN "};

/* What goes before item `index` of a list. */
static void put_separator(Explainer *e, size_t index, const char *first, const char *between)
{
    buffer_append_str(e->out, str_of(index ? between : first));
}

static void put_column(Explainer *e, Columns columns, ColumnId id)
{
    expr_print(expr_column(&e->scratch, columns.items[columns_position(columns, id)]), e->out);
}

static void put_columns(Explainer *e, const char *label, Columns columns, ColumnIds ids)
{
    for (size_t i = 0; i < ids.count; i++) {
        put_separator(e, i, label, ", ");
        put_column(e, columns, ids.items[i]);
    }
}

static void put_conditions(Explainer *e, const char *label, Exprs conditions)
{
    if (conditions.count == 0)
        return;
    buffer_append_str(e->out, str_of(label));
    expr_print(expr_and(&e->scratch, conditions), e->out);
}

static void put_order(Explainer *e, const char *label, Columns columns, SortKeys keys)
{
    for (size_t i = 0; i < keys.count; i++) {
        put_separator(e, i, label, ", ");
        put_column(e, columns, keys.items[i].column);
        buffer_append_str(e->out, keys.items[i].descending ? STR(" DESC") : STR(""));
    }
}

static void put_call(Explainer *e, size_t index, const char *name, const AggregateCall *call)
{
    put_separator(e, index, " ", ", ");
    buffer_printf(e->out, "%s(", name);
    for (size_t i = 0; i < call->args.count; i++) {
        put_separator(e, i, "", ", ");
        put_column(e, call->args, call->args.items[i].id);
    }
    buffer_append_byte(e->out, ')');
}

static void put_filter(Explainer *e, uint32_t filter)
{
    if (filter)
        buffer_printf(e->out, " -> filter %" PRIu32, filter);
}

static void put_first_groups(Explainer *e, Columns columns, FirstGroups wanted)
{
    if (wanted.count)
        buffer_printf(e->out, ", %s %" PRIu64, wanted.by.column ? "top" : "any", wanted.count);
    put_order(e, " by ", columns, (SortKeys){&wanted.by, wanted.by.column != 0, 0});
    put_filter(e, wanted.filter);
}

static void describe_partitions(Explainer *e, const ScanPlan *scan)
{
    enum { NAMES_MAX = 10 };
    buffer_printf(e->out, ", partitions=%zu/%zu", scan->partitions.count,
                  scan->table->partitioning->partitions.count);
    for (size_t i = 0; i < MIN(scan->partitions.count, NAMES_MAX); i++)
        buffer_printf(e->out, "%s%.*s", i ? "," : " (", STR_ARG(scan->partitions.items[i]->name));
    buffer_printf(e->out, "%s)", scan->partitions.count > NAMES_MAX ? ",..." : "");
}

static void describe_scan(Explainer *e, const ScanPlan *scan)
{
    buffer_printf(e->out, " %.*s.%.*s, %zu of %" PRIu32 " shards", STR_ARG(scan->table->database),
                  STR_ARG(scan->table->name), scan->shards.count, scan_shard_count(scan));
    if (table_is_partitioned(scan->table))
        describe_partitions(e, scan);
    put_conditions(e, ", where ", scan->conditions);
    FOR_EACH (target, scan->filters) {
        buffer_printf(e->out, ", filter %" PRIu32 " on ", target->filter);
        put_column(e, scan->read, target->column);
    }
}

static void describe_project(Explainer *e, const Plan *plan)
{
    for (size_t i = 0, shown = 0; i < plan->columns.count; i++) {
        const Expr *expr = plan->project.exprs.items[i];
        if (expr->kind == EXPR_COLUMN && str_equal(expr->name, plan->columns.items[i].name))
            continue;
        put_separator(e, shown++, " ", ", ");
        expr_print(expr, e->out);
        if (plan->columns.items[i].name.length == 0)
            buffer_printf(e->out, " AS #%" PRIu32, plan->columns.items[i].id);
    }
}

static void describe_join(Explainer *e, const Plan *plan)
{
    const JoinPlan *join = &plan->join;
    for (size_t i = 0; i < join->keys.count; i++) {
        const JoinKey *key = &join->keys.items[i];
        put_separator(e, i, " on ", ", ");
        put_column(e, input_of(plan, 0)->columns, key->left);
        buffer_append_str(e->out, str_of(key_signs[key->nulls]));
        put_column(e, input_of(plan, 1)->columns, key->right);
        put_filter(e, key->filter);
    }
    put_conditions(e, " where ", join->conditions);
    if (join->test)
        put_conditions(e, " testing ", EXPRS(&e->scratch, join->test));
}

static void describe_exchange(Explainer *e, const Plan *plan)
{
    buffer_printf(e->out, " %s", exchange_names[plan->exchange.kind]);
    put_columns(e, " by ", plan->columns, plan->exchange.keys);
    for (size_t i = 0; i < plan->exchange.filters.count; i++) {
        put_separator(e, i, " with filter ", ", ");
        buffer_printf(e->out, "%" PRIu32, plan->exchange.filters.items[i]);
    }
    if (plan->kind == PLAN_SEND) {
        buffer_printf(e->out, " to fragment %zu", e->fragments.count - 1 - e->fragment->receiver);
        return;
    }
    for (size_t i = 0; i + 1 < e->fragments.count; i++)
        if (e->fragments.items[i].root->exchange.id == plan->exchange.id)
            buffer_printf(e->out, " from fragment %zu", e->fragments.count - 1 - i);
}

static void describe(Explainer *e, const Plan *plan)
{
    Columns input = plan->inputs.count ? input_of(plan, 0)->columns : (Columns){0};
    switch (plan->kind) {
    case PLAN_SCAN:
        describe_scan(e, &plan->scan);
        break;
    case PLAN_FILTER:
        put_conditions(e, " ", plan->filter.conditions);
        break;
    case PLAN_PROJECT:
        describe_project(e, plan);
        break;
    case PLAN_AGGREGATE:
        for (size_t i = 0; i < plan->aggregate.calls.count; i++)
            put_call(e, i, plan->aggregate.calls.items[i].function->name, &plan->aggregate.calls.items[i]);
        put_columns(e, " by ", input, plan->aggregate.keys);
        put_first_groups(e, input, plan->aggregate.wanted);
        break;
    case PLAN_REPEAT:
        buffer_printf(e->out, " for %zu sets", plan->repeat.sets.count);
        put_columns(e, " of ", input, plan->repeat.sources);
        break;
    case PLAN_JOIN:
        describe_join(e, plan);
        break;
    case PLAN_SORT:
        if (plan->sort.limit != NO_LIMIT)
            buffer_printf(e->out, " top %" PRIu64, plan->sort.limit);
        put_order(e, " by ", input, plan->sort.keys);
        put_filter(e, plan->sort.filter);
        break;
    case PLAN_LIMIT:
        buffer_printf(e->out, " %" PRIu64, plan->limit.count);
        if (plan->limit.offset)
            buffer_printf(e->out, " offset %" PRIu64, plan->limit.offset);
        break;
    case PLAN_WINDOW:
        for (size_t i = 0; i < plan->window.calls.count; i++) {
            const WindowCall *call = &plan->window.calls.items[i];
            put_call(e, i, call->function ? call->function->name : call->call.function->name, &call->call);
        }
        put_columns(e, " partition by ", input, plan->window.partition);
        put_order(e, " order by ", input, plan->window.order);
        if (plan->window.ranks)
            buffer_printf(e->out, " first %" PRIu32, plan->window.ranks);
        break;
    case PLAN_SHARE:
        buffer_printf(e->out, " %" PRIu32, plan->share.id);
        break;
    case PLAN_SEND:
    case PLAN_RECEIVE:
        describe_exchange(e, plan);
        break;
    case PLAN_WRITE:
        buffer_printf(e->out, " %.*s.%.*s", STR_ARG(plan->write.table->database),
                      STR_ARG(plan->write.table->name));
        break;
    default:
        break;
    }
}

static void put_profile(Explainer *e, Str backend, const OperatorProfile *profile)
{
    buffer_printf(e->out, "%*s| %.*s: %" PRIu64 " rows, %.2f ms, %" PRIu64 " KiB", 2 * e->depth, "",
                  STR_ARG(backend), profile->rows, (double)profile->micros / 1000,
                  (profile->peak_bytes + KIB - 1) / KIB);
    if (profile->spilled_bytes)
        buffer_printf(e->out, ", %" PRIu64 " KiB spilled", (profile->spilled_bytes + KIB - 1) / KIB);
    buffer_append_byte(e->out, '\n');
}

static void explain_node(Explainer *e, const Plan *plan)
{
    buffer_printf(e->out, "%*s", 2 * ++e->depth, "");
    if (plan->kind == PLAN_JOIN)
        buffer_printf(e->out, "%s ", join_traits[plan->join.kind].name);
    if (plan->kind == PLAN_AGGREGATE && plan->aggregate.partial)
        buffer_append_str(e->out, STR("PARTIAL "));
    buffer_append_str(e->out, str_of(kind_names[plan->kind]));
    describe(e, plan);
    buffer_printf(e->out, "  (~%.0f rows)\n", plan->rows);
    FOR_EACH (backend, e->fragment->backends)
        FOR_EACH (profile, e->backends[*backend].profiles)
            if (profile->plan_id == plan->id)
                put_profile(e, e->backends[*backend].name, profile);
    bool shown = plan->kind == PLAN_SHARE && column_ids_have(e->shares_shown, plan->share.id);
    if (plan->kind == PLAN_SHARE)
        column_ids_add(&e->scratch, &e->shares_shown, plan->share.id);
    for (size_t i = 0; i < plan->inputs.count && !shown; i++)
        explain_node(e, input_of(plan, i));
    e->depth--;
}

void plan_explain(Fragments fragments, const ExplainedBackend *backends, Buffer *out)
{
    Explainer e = {.out = out, .fragments = fragments, .backends = backends};
    for (size_t number = 0; number < fragments.count; number++) {
        e.fragment = &fragments.items[fragments.count - 1 - number];
        e.shares_shown.count = 0;
        buffer_printf(out, "FRAGMENT %zu", number);
        for (size_t i = 0; i < e.fragment->backends.count; i++) {
            put_separator(&e, i, " on ", ", ");
            buffer_append_str(out, backends[e.fragment->backends.items[i]].name);
        }
        buffer_append_byte(out, '\n');
        explain_node(&e, e.fragment->root);
    }
    arena_free(&e.scratch);
}
