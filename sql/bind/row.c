/* The whole row that a write stores: the values given, defaults, numbers and generated columns. */
#include "sql/bind/binder.h"

static AstExpr *parse_generated(Binder *binder, const TableColumn *column)
{
    Parser parser = parser_make(column->generated_sql, (SqlMode){0}, binder->arena, binder->err);
    AstExpr *ast = parse_expr(&parser);
    return parser_finish(&parser) == OK ? ast : NULL;
}

Status bind_generated_inputs(const Table *table, const TableColumn *column, Arena *arena,
                             ColumnIds *positions, Error *err)
{
    Binder binder = binder_make(NULL, arena, err);
    Environment environment = binder_environment(&binder);
    Source row = {0};
    FOR_EACH (other, table->columns)
        LIST_PUSH(arena, &row.fields,
                  (Field){.column = binder_column(&binder, other->name, other->type, other->nullable)});
    Scope scope = scope_make(&environment, row, CLAUSE_VALUES);
    const AstExpr *ast = parse_generated(&binder, column);
    if (!ast)
        return err->status;
    Expr *expr;
    TRY(bind_expr(&scope, ast, &expr));
    *positions = (ColumnIds){0};
    expr_collect_columns(expr, arena, positions);
    FOR_EACH (id, *positions)
        *id -= row.fields.items[0].column.id;
    return OK;
}

/* Makes the scope's plan deliver the row so far, so that an expression sees the values as they are stored. */
static Status generate(Scope *scope, const Table *table, const TableColumn *column, Exprs *row)
{
    Columns delivered;
    TRY(scope_compute(scope, *row, &delivered));
    *row = column_exprs(scope->arena, delivered);
    Source stored = {.plan = scope->plan};
    for (size_t i = 0; i < delivered.count; i++) {
        delivered.items[i].name = table->columns.items[i].name;
        LIST_PUSH(scope->arena, &stored.fields, (Field){.column = delivered.items[i]});
    }
    Environment environment = binder_environment(scope->binder);
    Scope inner = scope_make(&environment, stored, CLAUSE_VALUES);
    const AstExpr *ast = parse_generated(scope->binder, column);
    if (!ast)
        return scope->err->status;
    Expr *value;
    TRY(bind_expr(&inner, ast, &value));
    TRY(scope_prepare(&inner, &value));
    scope->plan = inner.plan;
    row->items[table_position(table, column)] =
        expr_store_cast(scope->arena, value, column->type, column->name);
    return OK;
}

Status scope_complete_row(Scope *scope, const Table *table, Targets targets, Exprs values, Exprs *row)
{
    assert(values.count == targets.count);
    size_t count = table->columns.count;
    *row = (Exprs){arena_array(scope->arena, Expr *, count), count, count};
    for (size_t i = 0; i < targets.count; i++) {
        const TableColumn *column = targets.items[i];
        TRY(scope_prepare(scope, &values.items[i]));
        row->items[table_position(table, column)] =
            expr_store_cast(scope->arena, values.items[i], column->type, column->name);
    }
    for (size_t i = 0; i < count; i++)
        if (!row->items[i])
            TRY(bind_default(&table->columns.items[i], scope->arena, &row->items[i], scope->err));
    FOR_EACH (column, table->columns)
        if (column->generated_sql.length > 0)
            TRY(generate(scope, table, column, row));
    return OK;
}

/* ---- Numbers for constant rows ---- */

/* Gives every row of a VALUES node one more cell, a NULL. */
static Status add_null_column(Binder *binder, Plan *rows, const TableColumn *column)
{
    size_t width = rows->columns.count, count = rows->values.rows * (width + 1);
    Bytes room;
    TRY(arena_bytes(binder->arena, count * sizeof(Value), &room, binder->err));
    Value *cells = room.data;
    for (size_t i = 0, from = 0; i < count; i++)
        cells[i] = i % (width + 1) == width ? (Value){.null = true} : rows->values.cells.items[from++];
    rows->values.cells = (Values){cells, count, count};
    LIST_PUSH(binder->arena, &rows->columns, binder_column(binder, column->name, column->type, true));
    return OK;
}

/* As in MySQL, 0 asks for a number too. */
static bool asks_for_number(const BindHost *host, const TableColumn *column, Value value)
{
    return value.null || (value.integer == 0 && !host->keeps_zero && column->auto_start > 0);
}

Status number_rows(Binder *binder, const Table *table, Plan *rows, Targets *targets, InsertId *out)
{
    const BindHost *host = binder->host;
    const TableColumn *column = table_auto_column(table);
    if (!column || !host->take_numbers || rows->kind != PLAN_VALUES)
        return OK;
    size_t position = targets_position(*targets, column);
    if (position == targets->count) {
        TRY(add_null_column(binder, rows, column));
        LIST_PUSH(binder->arena, targets, column);
    }
    Value *cells = rows->values.cells.items + position;
    size_t stride = targets->count, end = rows->values.rows * stride;
    for (size_t at = 0; at < end;) {
        NumberRange range = {0};
        for (; at < end && !asks_for_number(host, column, cells[at]); at += stride) {
            range.first = MAX(range.first, number_after(cells[at].integer));
            out->value = out->generated ? out->value : (uint64_t)cells[at].integer;
        }
        for (size_t next = at; next < end && asks_for_number(host, column, cells[next]); next += stride)
            range.count++;
        TRY(host->take_numbers(host->context, table, &range, binder->err));
        TRY(column_check_numbers(column, range, binder->err));
        if (range.count > 0 && !out->generated)
            *out = (InsertId){range.first, .generated = true};
        for (uint64_t i = 0; i < range.count; i++, at += stride)
            cells[at] = (Value){.integer = range.first + i};
    }
    rows->columns.items[position].nullable = false;
    return OK;
}
