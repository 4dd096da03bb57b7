/* Writes to an AGGREGATE KEY table. The new rows are grouped by key, and in a second step combined with the
 * stored ones, which they replace as in any table with unique keys. storage/unique/README.md argues the
 * design. */
#include "sql/bind/binder.h"
#include "sql/functions/aggregate.h"
#include "sql/functions/function.h"

typedef struct {
    AggregateKind of_new_rows;
    const char *with_stored; /* the function of two values that are not NULL; without one, the new wins */
} Rule;

static const Rule rules[AGGREGATION_COUNT] = {
    [AGGREGATION_SUM] = {AGGREGATE_SUM, "add"},
    [AGGREGATION_MIN] = {AGGREGATE_MIN, "least"},
    [AGGREGATION_MAX] = {AGGREGATE_MAX, "greatest"},
    [AGGREGATION_REPLACE] = {AGGREGATE_MAX_BY},
    [AGGREGATION_REPLACE_IF_NOT_NULL] = {AGGREGATE_MAX_BY},
};

typedef struct {
    Scope *scope;
    Plan *groups;    /* an AGGREGATE */
    Plan *arguments; /* the PROJECT below it */
    Column arrival;
} Accumulation;

bool write_accumulates(const Table *table)
{
    FOR_EACH (column, table->columns)
        if (column->aggregation != AGGREGATION_NONE && column->aggregation != AGGREGATION_REPLACE)
            return true;
    return false;
}

bool write_keeps_order(const Table *table)
{
    FOR_EACH (column, table->columns)
        if (rules[column->aggregation].of_new_rows == AGGREGATE_MAX_BY)
            return true;
    return table->model == MODEL_UNIQUE;
}

/* ---- Grouping the new rows ---- */

static Column add_argument(Accumulation *self, Expr *value)
{
    Column column = binder_column_for(self->scope->binder, value->name, value);
    node_project_add(self->scope->arena, self->arguments, column, value);
    return column;
}

static Expr *add_call(Accumulation *self, AggregateKind kind, const Column *argument)
{
    Arena *arena = self->scope->arena;
    AggregateCall call = aggregate_call(kind, argument, self->scope->binder->next_column++, arena);
    if (kind == AGGREGATE_MAX_BY)
        LIST_PUSH(arena, &call.args, self->arrival);
    LIST_PUSH(arena, &self->groups->aggregate.calls, call);
    LIST_PUSH(arena, &self->groups->columns, call.result);
    return expr_column(arena, call.result);
}

static Expr *add_key(Accumulation *self, Column key)
{
    LIST_PUSH(self->scope->arena, &self->groups->aggregate.keys, key.id);
    LIST_PUSH(self->scope->arena, &self->groups->columns, key);
    return expr_column(self->scope->arena, key);
}

/* Aggregates skip NULLs. But REPLACE takes one that comes last, and a NOT NULL column must fail on any. */
static Expr *add_value(Accumulation *self, const TableColumn *column, Column given)
{
    Arena *arena = self->scope->arena;
    Expr *value = expr_store_cast(arena, add_call(self, rules[column->aggregation].of_new_rows, &given),
                                  column->type, column->name);
    if (!given.nullable || (column->nullable && column->aggregation != AGGREGATION_REPLACE))
        return value;
    Column is_null = add_argument(self, expr_is_null(arena, expr_column(arena, given)));
    return expr_if(arena, add_call(self, column->nullable ? AGGREGATE_MAX_BY : AGGREGATE_BOOL_OR, &is_null),
                   expr_null(arena, column->type), value);
}

Status scope_accumulate(Scope *scope, const Table *table, Exprs given, bool onto_stored, Bound *out)
{
    Arena *arena = scope->arena;
    Accumulation self = {.scope = scope};
    TRY(scope_note_arrival(scope, &given, &self.arrival));
    Deferred deferred = {.source = onto_stored ? scope->plan : NULL};
    for (uint32_t i = 0; onto_stored && i < given.count; i++)
        LIST_PUSH(arena, &deferred.columns, i);
    if (onto_stored)
        table = deferred_table(table, deferred.columns, arena);
    self.arguments = node_project(arena, scope->plan, true);
    self.groups = scope->plan = plan_new(arena, PLAN_AGGREGATE, self.arguments, NULL);

    Exprs row = {0};
    for (size_t i = 0; i < table->key_count; i++)
        LIST_PUSH(arena, &row, add_key(&self, add_argument(&self, given.items[i])));
    for (size_t i = table->key_count; i < given.count; i++)
        LIST_PUSH(arena, &row,
                  add_value(&self, &table->columns.items[i],
                            *columns_find(self.arguments->columns, given.items[i]->column)));
    LIST_PUSH(arena, &row, add_call(&self, AGGREGATE_COUNT, NULL));
    scope_write_row(scope, (WritePlan){.table = table, .has_weights = true}, row, out);
    out->deferred = deferred;
    return OK;
}

/* Combining them with the stored rows */

static Status combine(Scope *scope, const TableColumn *column, Expr *stored, Expr **value)
{
    Arena *arena = scope->arena;
    const char *function = rules[column->aggregation].with_stored;
    Exprs choices = EXPRS(arena, *value, stored);
    if (function) {
        Expr *both;
        TRY(function_call(arena, str_of(function), LIST_COPY(arena, choices), &both, scope->err));
        choices = EXPRS(arena, both, *value, stored);
    }
    *value = coerce_choice(arena, EXPR_COALESCE, choices);
    return OK;
}

/* A column is no target if it was added after the rows were given. The cast fails a sum that has outgrown its
 * column. */
Status scope_add_to_stored(Scope *scope, const Table *table, Targets targets, Exprs values, Bound *out)
{
    Arena *arena = scope->arena;
    Exprs row = {0};
    FOR_EACH (column, table->columns) {
        size_t at = targets_position(targets, column);
        Expr *value;
        if (at < targets.count)
            value = values.items[at];
        else
            TRY(bind_default(column, arena, &value, scope->err));
        LIST_PUSH(arena, &row, value);
    }
    Exprs stored = scope_join_stored(scope, table, row);
    for (size_t i = table->key_count; i < row.count; i++) {
        const TableColumn *column = &table->columns.items[i];
        if (column->aggregation != AGGREGATION_REPLACE)
            TRY(combine(scope, column, stored.items[i], &row.items[i]));
        row.items[i] = expr_store_cast(arena, row.items[i], column->type, column->name);
    }
    scope_write_row(scope, (WritePlan){.table = table, .reads_target = true}, row, out);
    return OK;
}
