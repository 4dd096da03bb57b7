/* The state of one statement, its limits, and the entry points that need no more than that. */
#include "sql/bind/binder.h"
#include "sql/base/interrupt.h"

enum { WORK_BETWEEN_CHECKS = 4096 };

Binder binder_make(const BindHost *host, Arena *arena, Error *err)
{
    static const BindHost no_host;
    return (Binder){.host = host ? host : &no_host, .arena = arena, .err = err, .next_column = 1};
}

Environment binder_environment(Binder *binder)
{
    return (Environment){.binder = binder, .database = binder->host->database};
}

Status binder_spend(Binder *binder, size_t work)
{
    size_t before = binder->work;
    binder->work += work;
    if (binder->work > BIND_TERMS_MAX)
        return fail(
            binder->err, ERR_TOO_DEEP,
            "The statement is too complex: it has more than %d terms once views and aliases are expanded",
            BIND_TERMS_MAX);
    if (before / WORK_BETWEEN_CHECKS == binder->work / WORK_BETWEEN_CHECKS)
        return OK;
    TRY(interrupt_check(binder->err));
    return budget_check(binder->arena->budget, binder->err);
}

Status binder_count_relation(Binder *binder)
{
    if (++binder->relations > BIND_RELATIONS_MAX)
        return fail(binder->err, ERR_TOO_MANY_TABLES,
                    "Too many tables: a statement may have at most %d SELECTs and windows",
                    BIND_RELATIONS_MAX);
    return OK;
}

Status binder_descend(Binder *binder)
{
    if (binder->query_depth++ >= SQL_NESTING_MAX)
        return fail(binder->err, ERR_TOO_DEEP,
                    "Subqueries, views and set operations are nested more than %d deep", SQL_NESTING_MAX);
    return binder_count_relation(binder);
}

Column binder_column(Binder *binder, Str name, Type type, bool nullable)
{
    return (Column){binder->next_column++, type, nullable, name};
}

/* Ids are handed out in order, so the list is sorted. */
static bool column_is_caseless(const Binder *binder, ColumnId id)
{
    size_t low = 0, high = binder->caseless.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (binder->caseless.items[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < binder->caseless.count && binder->caseless.items[low] == id;
}

bool binder_is_caseless(const Binder *binder, const Expr *expr)
{
    if (binder->caseless.count == 0 || !type_is_text(expr->type))
        return false;
    FOR_EACH (arg, expr->args)
        if (binder_is_caseless(binder, *arg))
            return true;
    return expr->kind == EXPR_COLUMN && column_is_caseless(binder, expr->column);
}

Column binder_column_for(Binder *binder, Str name, const Expr *expr)
{
    Column column = binder_column(binder, name, expr->type, expr->nullable);
    if (binder_is_caseless(binder, expr))
        LIST_PUSH(binder->arena, &binder->caseless, column.id);
    return column;
}

Column binder_column_like(Binder *binder, Column column)
{
    Expr expr = {.kind = EXPR_COLUMN, .type = column.type, .nullable = column.nullable, .column = column.id};
    return binder_column_for(binder, column.name, &expr);
}

Bound binder_finish(const Binder *binder, Plan *root)
{
    return (Bound){.plan = root, .next_column = binder->next_column, .reads_tables = binder->reads_tables};
}

static bool has_limit(const AstQuery *query)
{
    while (!query->limit && query->kind == QUERY_COMPOUND && query->operands.count == 1)
        query = query->operands.items[0].query;
    return query->limit;
}

Status bind_query(const BindHost *host, const AstQuery *query, Arena *arena, Bound *out, Error *err)
{
    Binder binder = binder_make(host, arena, err);
    Environment environment = binder_environment(&binder);
    Source source;
    TRY(bind_source(&environment, query, &source));
    *out = binder_finish(&binder, node_over(arena, PLAN_RESULT, source.plan));
    out->has_limit = has_limit(query);
    FOR_EACH (field, source.fields) {
        Column column = field->column;
        LIST_PUSH(arena, &out->outputs,
                  (OutputColumn){column.name, column.type, column.nullable, field->database,
                                 field->origin_table, field->table, field->origin_column});
    }
    return OK;
}

Status bind_constant(const BindHost *host, const AstExpr *expr, Arena *arena, Expr **out, Error *err)
{
    Binder binder = binder_make(host, arena, err);
    Environment environment = binder_environment(&binder);
    Scope scope = scope_make(&environment, (Source){0}, CLAUSE_VALUES);
    return bind_expr(&scope, expr, out);
}

Status bind_row_condition(const BindHost *host, Columns columns, const AstExpr *condition, Arena *arena,
                          Expr **out, Error *err)
{
    Binder binder = binder_make(host, arena, err);
    Environment environment = binder_environment(&binder);
    Source rows = {0};
    FOR_EACH (column, columns) {
        LIST_PUSH(arena, &rows.fields, (Field){.column = *column});
        while (binder.next_column <= column->id)
            LIST_PUSH(arena, &binder.caseless, binder.next_column++);
    }
    Scope scope = scope_make(&environment, rows, CLAUSE_WHERE);
    return bind_condition(&scope, condition, out);
}
