/* UPDATE and DELETE: a query finds the rows, and a WRITE is told what to do with each.
 * storage/unique/README.md argues the design. */
#include "sql/bind/binder.h"

typedef struct {
    const AstChange *ast;
    const AstFrom *target;
    const Table *table;
    Scope scope; /* a row for each that is to change */
    Exprs old;   /* the table's columns in it */
    Column address;
} Change;

/* ---- Finding the rows ---- */

static bool names_column(const Environment *environment, const AstFrom *from, Str name)
{
    Relation relation;
    return from->kind == FROM_TABLE && resolve_relation(environment, from->name, false, &relation) == OK &&
           relation.kind == RELATION_TABLE && table_find_column(relation.table, name);
}

/* Returns how many of the joined tables have the column. */
static size_t find_owners(const Environment *environment, const AstFrom *from, Str column,
                          const AstFrom **out)
{
    size_t count = 0;
    for (; from->kind == FROM_JOIN; from = from->left)
        count += find_owners(environment, from->right, column, out);
    if (!names_column(environment, from, column))
        return count;
    *out = from;
    return count + 1;
}

/* Of the tables that MySQL's UPDATE joins, the one that has the first column to be set. */
static Status choose_target(const Environment *environment, const AstChange *ast, const AstFrom **out)
{
    Error *err = environment->binder->err;
    *out = ast->targets;
    if (ast->targets->kind != FROM_JOIN)
        return OK;
    AstColumn column = ast->settings.items[0].column;
    *out = NULL;
    if (column.table.length > 0)
        *out =
            ast_find_relation(ast->targets, (TableName){.database = column.database, .name = column.table});
    else if (find_owners(environment, ast->targets, column.name, out) > 1)
        return fail(err, ERR_AMBIGUOUS, "Column '%.*s' in field list is ambiguous", STR_ARG(column.name));
    return *out
               ? OK
               : fail(err, ERR_UNKNOWN_COLUMN, "Unknown column '%.*s' in 'field list'", STR_ARG(column.name));
}

static Status not_updatable(const Change *change, Error *err)
{
    const AstFrom *target = change->target;
    return fail(err, ERR_WRONG_OBJECT, "The target table %.*s of the %s is not updatable",
                STR_ARG(target->alias.data ? target->alias : target->name.name),
                change->ast->settings.count > 0 ? "UPDATE" : "DELETE");
}

static Status join_tables(const Environment *environment, Change *change)
{
    Binder *binder = environment->binder;
    TRY(choose_target(environment, change->ast, &change->target));
    if (change->target->kind != FROM_TABLE)
        return not_updatable(change, binder->err);
    TRY(resolve_target(environment, change->target->name, &change->table));

    Source from;
    binder->target = change->target;
    TRY(bind_from(environment, change->ast->rows->select.from, &from));
    change->scope = scope_make(environment, from, CLAUSE_WHERE);
    FOR_EACH (scanned, binder->target_columns) {
        const Column *column = columns_find(from.plan->columns, scanned->id);
        if (!column)
            return not_updatable(change, binder->err);
        if (change->old.count < change->table->columns.count)
            LIST_PUSH(binder->arena, &change->old, expr_column(binder->arena, *column));
        else
            change->address = *column;
    }
    return change->address.id ? OK : not_updatable(change, binder->err);
}

/* An outer join may have rows that are not the table's, and any join may repeat one. */
static Status keep_each_once(Change *change)
{
    Scope *scope = &change->scope;
    Expr *address = expr_column(scope->arena, change->address);
    if (address->nullable)
        TRY(scope_filter(scope, expr_not(scope->arena, expr_is_null(scope->arena, address))));
    return scope_filter(scope, scope_rank_first(scope, (Columns){&change->address, 1, 1}, (SortKeys){0}));
}

static Status take_first_rows(Scope *scope, const AstQuery *query)
{
    Exprs exprs = {0};
    Columns keys;
    scope->clause = CLAUSE_VALUES;
    FOR_EACH (order, query->order) {
        Expr *key;
        TRY(bind_expr(scope, order->expr, &key));
        LIST_PUSH(scope->arena, &exprs, key);
    }
    if (!query->limit)
        return OK;
    TRY(scope_compute(scope, exprs, &keys));
    if (keys.count > 0)
        scope->plan = node_sort(scope->arena, scope->plan, sort_keys(scope->arena, keys.items, query->order));
    return bind_limit(scope, query, &scope->plan);
}

static Status check_safe_updates(const Binder *binder, const AstQuery *query)
{
    const BindHost *host = binder->host;
    if (query->select.where || query->limit || !host->variable)
        return OK;
    Expr *safe;
    TRY(host->variable(host->context, (VariableName){VARIABLE_SESSION, STR("sql_safe_updates")},
                       binder->arena, &safe, binder->err));
    if (safe->value.integer)
        return fail(
            binder->err, ERR_INVALID,
            "You are using safe update mode and you tried to update a table without a WHERE or LIMIT");
    return OK;
}

static Status find_rows(const Environment *environment, Change *change)
{
    const AstQuery *query = change->ast->rows;
    TRY(check_safe_updates(environment->binder, query));
    TRY(join_tables(environment, change));
    if (query->select.where) {
        Expr *condition;
        TRY(bind_condition(&change->scope, query->select.where, &condition));
        TRY(scope_filter(&change->scope, condition));
    }
    if (query->select.from->kind == FROM_JOIN)
        TRY(keep_each_once(change));
    return take_first_rows(&change->scope, query);
}

/* ---- Writing them ---- */

static void write_actions(Change *change, WritePlan write, Exprs row, Expr *action, Bound *out)
{
    Scope *scope = &change->scope;
    write.table = change->table;
    write.reads_target = write.has_actions = true;
    write.stored = (uint32_t)row.count;
    LIST_PUSH(scope->arena, &row, action);
    if (!table_is_unique(change->table))
        LIST_PUSH(scope->arena, &row, expr_column(scope->arena, change->address));
    scope_write_row(scope, write, row, out);
}

/* The first `count` columns of a row that says that a key is gone, and holds nothing else of it. */
static Exprs tombstone(Arena *arena, const Table *table, Exprs old, size_t count)
{
    Exprs row = {0};
    for (size_t i = 0; i < count; i++) {
        const TableColumn *column = &table->columns.items[i];
        LIST_PUSH(arena, &row,
                  i < table->key_count || column->sequence ? old.items[i]
                  : is_delete_sign(column)                 ? expr_integer(arena, TYPE_BOOLEAN, true)
                                                           : expr_blank(arena, column));
    }
    return row;
}

static void bind_delete(Change *change, Bound *out)
{
    Arena *arena = change->scope.arena;
    const Table *table = change->table;
    size_t stored = table_sequence_column(table) ? table->columns.count
                    : table_is_unique(table)     ? table->key_count
                                                 : 0;
    write_actions(change, (WritePlan){0}, tombstone(arena, table, change->old, stored),
                  expr_action(arena, ROW_DELETE), out);
}

static bool may_change_key(const Table *table, Targets assigned)
{
    bool changes = false;
    FOR_EACH (column, assigned)
        changes |= table_position(table, *column) < table->key_count;
    for (size_t i = 0; i < table->key_count; i++)
        changes |= table->columns.items[i].generated_sql.length > 0;
    return changes && table_is_unique(table);
}

/* Adds a tombstone for each old key that no new row has, so that the order of the rows does not matter. */
static void vacate_old_keys(Change *change, Exprs *row, Expr **action)
{
    Scope *scope = &change->scope;
    Arena *arena = scope->arena;
    const Table *table = change->table;
    size_t width = row->count + 1;
    LIST_PUSH(arena, row, *action);
    for (size_t i = 0; i < table->key_count; i++)
        LIST_PUSH(arena, row, change->old.items[i]);
    Plan *rows = node_compute(scope->binder, scope->plan, *row), *readers[3];
    uint32_t share = ++scope->binder->shares;
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = node_share(scope->binder, rows, share);

    Exprs old_keys = column_exprs(arena, (Columns){readers[0]->columns.items + width, table->key_count, 0});
    Plan *vacated = node_join(arena, JOIN_ANTI, readers[0], readers[1]);
    vacated->join.conditions = same_keys(arena, table, old_keys, column_exprs(arena, readers[1]->columns));
    Exprs erased = tombstone(arena, table, old_keys, table->columns.count);
    LIST_PUSH(arena, &erased, expr_action(arena, ROW_DELETE));
    Exprs written = column_exprs(arena, (Columns){readers[2]->columns.items, width, 0});
    Plan *both[] = {node_compute(scope->binder, readers[2], written),
                    node_compute(scope->binder, vacated, erased)};

    scope->plan = node_union(scope->binder, (Plans){both, COUNT_OF(both), 0});
    *row = column_exprs(arena, scope->plan->columns);
    *action = row->items[--row->count];
}

static Status bind_update(Change *change, Bound *out)
{
    Scope *scope = &change->scope;
    const Table *table = change->table;
    if (table->model == MODEL_AGGREGATE)
        return fail(scope->err, ERR_UNSUPPORTED, "UPDATE is not supported on an AGGREGATE KEY table");
    Revision revision = {.table = table, .old = change->old};
    Exprs row;
    TRY(revision_bind(scope, change->ast->settings, &revision));
    WritePlan write = {.moves_keys = may_change_key(table, revision.assigned)};
    if (write.moves_keys && table_sequence_column(table))
        return fail(scope->err, ERR_UNSUPPORTED,
                    "Only value columns of unique table could be updated when it has a sequence column");
    TRY(scope_complete_row(scope, table, revision.targets, revision.values, &row));
    if (write.moves_keys)
        vacate_old_keys(change, &row, &revision.action);
    write_actions(change, write, row, revision.action, out);
    return OK;
}

Status bind_change(const BindHost *host, const AstChange *ast, Arena *arena, Bound *out, Error *err)
{
    Binder binder = binder_make(host, arena, err);
    Environment outer = binder_environment(&binder), environment = outer;
    Change change = {.ast = ast};
    bool updates = ast->settings.count > 0;
    TRY(ctes_open(&environment, ast->rows));
    TRY(find_rows(&environment, &change));
    if (updates)
        TRY(bind_update(&change, out));
    else
        bind_delete(&change, out);
    ctes_close(&environment, &outer);
    out->verb = updates ? VERB_UPDATE : VERB_DELETE;
    return OK;
}
