/* Loads into a UNIQUE KEY table that do more than replace rows: those that delete some, and those that join
 * their rows with the stored ones. storage/unique/README.md argues the design. */
#include "sql/bind/binder.h"
#include "sql/functions/aggregate.h"

/* What a table's scans hide if it has a sequence column, and what other tables never store. */
static const TableColumn passing_sign = {
    .name = {DELETE_SIGN_NAME, sizeof DELETE_SIGN_NAME - 1}, .type.id = TYPE_BOOLEAN, .nullable = true};

bool is_delete_sign(const TableColumn *column)
{
    return column == &passing_sign || (column->hidden && str_is(column->name, DELETE_SIGN_NAME));
}

const TableColumn *table_find_target(const Table *table, Str name)
{
    const TableColumn *column = table_find_column(table, name);
    return !column && table->model == MODEL_UNIQUE && str_is(name, DELETE_SIGN_NAME) ? &passing_sign : column;
}

typedef struct {
    Scope *scope;
    const Table *table;
    Targets targets;
    Exprs values;
    Expr *deleted; /* the delete sign, if there is one */
    bool overwrites;
    Revision stored;
    Expr *is_new; /* no row with this key is stored */
} Upsert;

static Expr *given_value(const Upsert *upsert, const TableColumn *column)
{
    size_t at = targets_position(upsert->targets, column);
    return at < upsert->targets.count ? upsert->values.items[at] : NULL;
}

static bool is_missing(const Upsert *upsert, const TableColumn *column)
{
    return column->generated_sql.length == 0 && !targets_have(upsert->targets, column);
}

static void give(Upsert *upsert, const TableColumn *column, Expr *value)
{
    LIST_PUSH(upsert->scope->arena, &upsert->targets, column);
    LIST_PUSH(upsert->scope->arena, &upsert->values, value);
}

static Upsert upsert_make(Scope *scope, const Table *table, Targets targets, Exprs values)
{
    Arena *arena = scope->arena;
    Upsert upsert = {.scope = scope, .table = table, .stored.table = table};
    for (size_t i = 0; i < targets.count; i++) {
        const TableColumn *column = targets.items[i];
        Expr *value = expr_store_cast(arena, values.items[i], column->type, column->name);
        if (is_delete_sign(column) && value->nullable)
            value = expr_node(arena, EXPR_COALESCE, column->type,
                              EXPRS(arena, value, expr_integer(arena, TYPE_BOOLEAN, false)));
        if (is_delete_sign(column))
            upsert.deleted = value;
        if (column != &passing_sign)
            give(&upsert, column, value);
    }
    return upsert;
}

static Status write_row(Upsert *upsert, Expr *action, Bound *out)
{
    Exprs row;
    TRY(scope_complete_row(upsert->scope, upsert->table, upsert->targets, upsert->values, &row));
    if (write_accumulates(upsert->table))
        return scope_accumulate(upsert->scope, upsert->table, row, !upsert->overwrites, out);
    WritePlan write = {.table = upsert->table,
                       .reads_target = upsert->is_new != NULL,
                       .has_actions = action != NULL,
                       .stored = (uint32_t)row.count};
    if (action)
        LIST_PUSH(upsert->scope->arena, &row, action);
    scope_write_row(upsert->scope, write, row, out);
    return OK;
}

/* ---- Joining with the stored rows ---- */

static Columns columns_of(const Scope *scope, Exprs exprs, size_t count)
{
    Columns columns = {0};
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(scope->arena, &columns, *columns_find(scope->plan->columns, exprs.items[i]->column));
    return columns;
}

/* Rows that still wait for an AUTO_INCREMENT key each have a key of their own. */
static Expr *is_first_of_key(Scope *scope, const Table *table, Exprs keys, SortKeys order)
{
    Arena *arena = scope->arena;
    Exprs reasons = EXPRS(arena, scope_rank_first(scope, columns_of(scope, keys, table->key_count), order));
    for (size_t i = 0; i < table->key_count; i++)
        if (table->columns.items[i].auto_increment)
            LIST_PUSH(arena, &reasons, expr_is_null(arena, keys.items[i]));
    return expr_or(arena, reasons);
}

static void join_stored(Upsert *upsert, Exprs keys)
{
    Exprs *old = &upsert->stored.old;
    *old = scope_join_stored(upsert->scope, upsert->table, keys);
    upsert->is_new = expr_is_null(upsert->scope->arena, old->items[--old->count]);
}

/* ---- Partial updates and delete signs ---- */

static Status find_keys(const Upsert *upsert, Exprs *out)
{
    for (size_t i = 0; i < upsert->table->key_count; i++) {
        const TableColumn *column = &upsert->table->columns.items[i];
        if (!given_value(upsert, column))
            return fail(upsert->scope->err, ERR_INVALID,
                        "Partial update should include all key columns, missing: %.*s",
                        STR_ARG(column->name));
        LIST_PUSH(upsert->scope->arena, out, given_value(upsert, column));
    }
    return OK;
}

static bool lacks_default(const TableColumn *column)
{
    return !column_takes_null(column) && column->default_sql.length == 0;
}

/* A NULL where there must be a value fails the write, but only if there is such a row. */
static Status value_for_new_row(const Scope *scope, const TableColumn *column, Expr **out)
{
    *out = expr_null(scope->arena, column->type);
    return lacks_default(column) ? OK : bind_default(column, scope->arena, out, scope->err);
}

/* How many rows each stands for. `window` has just numbered those of each key. */
static Expr *add_weight(Scope *scope, Plan *window)
{
    Arena *arena = scope->arena;
    Expr *rank = expr_column(arena, window->columns.items[window->columns.count - 1]);
    WindowCall count = {.call = aggregate_call(AGGREGATE_COUNT, NULL, scope->binder->next_column++, arena),
                        .end.kind = BOUND_UNBOUNDED_FOLLOWING};
    LIST_PUSH(arena, &window->window.calls, count);
    LIST_PUSH(arena, &window->columns, count.call.result);
    return expr_if(arena, expr_compare(arena, COMPARE_EQ, rank, expr_integer(arena, TYPE_BIGINT, 1)),
                   expr_column(arena, count.call.result), expr_integer(arena, TYPE_BIGINT, 0));
}

static Status keep_winners(Upsert *upsert, Deferred *deferred, Expr **weight)
{
    Scope *scope = upsert->scope;
    Column arrival;
    SortKeys order = {0};
    Exprs keys = {0};
    TRY(scope_note_arrival(scope, &upsert->values, &arrival));
    deferred->source = scope->plan;
    const Expr *sequence = given_value(upsert, table_sequence_column(upsert->table));
    if (sequence)
        LIST_PUSH(scope->arena, &order, (SortKey){sequence->column, .descending = true});
    LIST_PUSH(scope->arena, &order, (SortKey){arrival.id, .descending = true});
    TRY(find_keys(upsert, &keys));
    Expr *wins = is_first_of_key(scope, upsert->table, keys, order);
    *weight = add_weight(scope, scope->plan);
    return scope_filter(scope, wins);
}

static Status defer_partial(Upsert *upsert, Bound *out)
{
    Arena *arena = upsert->scope->arena;
    const Table *table = upsert->table;
    Deferred deferred = {0};
    Exprs row = {0};
    Expr *weight;
    TRY(keep_winners(upsert, &deferred, &weight));
    for (uint32_t i = 0; i < table->columns.count; i++) {
        Expr *value = given_value(upsert, &table->columns.items[i]);
        if (!value)
            continue;
        LIST_PUSH(arena, &deferred.columns, i);
        LIST_PUSH(arena, &row, value);
    }
    if (upsert->deleted && !table_sequence_column(table)) {
        LIST_PUSH(arena, &deferred.columns, (uint32_t)table->columns.count);
        LIST_PUSH(arena, &row, upsert->deleted);
    }
    LIST_PUSH(arena, &row, weight);
    WritePlan write = {.table = deferred_table(table, deferred.columns, arena), .has_weights = true};
    scope_write_row(upsert->scope, write, row, out);
    out->deferred = deferred;
    return OK;
}

static Status fill_from_stored(Upsert *upsert)
{
    Exprs keys = {0};
    TRY(find_keys(upsert, &keys));
    join_stored(upsert, keys);
    FOR_EACH (column, upsert->table->columns) {
        if (!is_missing(upsert, column))
            continue;
        Expr *fresh, *carried;
        TRY(value_for_new_row(upsert->scope, column, &fresh));
        TRY(revision_carry(upsert->scope, &upsert->stored, column, &carried));
        give(upsert, column, expr_if(upsert->scope->arena, upsert->is_new, fresh, carried));
    }
    return OK;
}

/* A row that deletes needs only its key. */
static Status fill_for_deleting(Upsert *upsert)
{
    Arena *arena = upsert->scope->arena;
    for (size_t i = upsert->table->key_count; i < upsert->table->columns.count; i++) {
        const TableColumn *column = &upsert->table->columns.items[i];
        if (is_missing(upsert, column) && lacks_default(column))
            give(upsert, column, expr_null(arena, column->type));
        size_t at = targets_position(upsert->targets, column);
        if (at == upsert->targets.count || column->nullable || !upsert->values.items[at]->nullable)
            continue;
        Expr **value = &upsert->values.items[at];
        TRY(scope_reuse(upsert->scope, value, 1));
        Expr *lacking = expr_and(arena, EXPRS(arena, upsert->deleted, expr_is_null(arena, *value)));
        *value = expr_if(arena, lacking, expr_blank(arena, column), *value);
    }
    return OK;
}

static bool leaves_out_any(const Upsert *upsert)
{
    FOR_EACH (column, upsert->table->columns)
        if (is_missing(upsert, column) && !is_delete_sign(column))
            return true;
    return false;
}

static Status require_sequence(const Upsert *upsert)
{
    const TableColumn *sequence = table_sequence_column(upsert->table);
    if (!sequence || !is_missing(upsert, sequence) || sequence->default_sql.length > 0)
        return OK;
    return fail(upsert->scope->err, ERR_INVALID,
                "Table %.*s has sequence column, need to specify the sequence column: %.*s",
                STR_ARG(upsert->table->name), STR_ARG(sequence->name));
}

Status scope_upsert(Scope *scope, const Table *table, Targets targets, Exprs values, UpsertMode mode,
                    Bound *out)
{
    bool partial = mode == UPSERT_PARTIAL;
    if (partial && table->model != MODEL_UNIQUE)
        return fail(scope->err, ERR_UNSUPPORTED, "Only unique key merge on write support partial update");
    TRY(check_value_count(targets, values, scope->err));
    FOR_EACH (value, values)
        TRY(scope_prepare(scope, value));
    Upsert upsert = upsert_make(scope, table, targets, values);
    upsert.overwrites = mode == UPSERT_OVERWRITING;
    if (partial && leaves_out_any(&upsert))
        return defer_partial(&upsert, out);
    if (mode == UPSERT_COMPLETING)
        TRY(fill_from_stored(&upsert));
    TRY(require_sequence(&upsert));
    if (upsert.deleted)
        TRY(fill_for_deleting(&upsert));
    Arena *arena = scope->arena;
    bool erases = upsert.deleted && !table_sequence_column(table);
    return write_row(&upsert,
                     erases ? expr_if(arena, upsert.deleted, expr_action(arena, ROW_DELETE),
                                      expr_action(arena, ROW_INSERT))
                            : NULL,
                     out);
}

/* INSERT IGNORE and ON DUPLICATE KEY UPDATE */

static void show_row(Upsert *upsert, Exprs row, Str qualifier, bool only_qualified)
{
    Scope *scope = upsert->scope;
    Columns columns = columns_of(scope, row, row.count);
    for (size_t i = 0; i < columns.count; i++) {
        Field field = {.column = columns.items[i], .table = qualifier, .merged = only_qualified};
        field.database = upsert->table->database;
        field.column.name = upsert->table->columns.items[i].name;
        LIST_PUSH(scope->arena, &scope->fields, field);
    }
}

/* Gives the inserted row where its key is new, and otherwise the revised one. */
static Status revise_stored(Upsert *upsert, const AstInsert *insert, Exprs row, Expr **action)
{
    Scope *scope = upsert->scope;
    Revision *revision = &upsert->stored;
    scope->fields = (Fields){0};
    show_row(upsert, revision->old, upsert->table->name, false);
    show_row(upsert, row, STR(INSERTED_ROW_NAME), true);
    if (insert->row_alias.data)
        show_row(upsert, row, insert->row_alias, true);
    TRY(revision_bind(scope, insert->on_duplicate, revision));
    for (size_t i = 0; i < revision->targets.count; i++) {
        const TableColumn *column = revision->targets.items[i];
        uint32_t position = table_position(upsert->table, column);
        Expr *revised = revision->values.items[i], *inserted = row.items[position];
        if (position < upsert->table->key_count && !expr_equal(revised, revision->old.items[position]) &&
            !expr_equal(revised, inserted))
            return fail(scope->err, ERR_UNSUPPORTED,
                        "ON DUPLICATE KEY UPDATE cannot change the key column '%.*s'", STR_ARG(column->name));
        give(upsert, column, expr_if(scope->arena, upsert->is_new, inserted, revised));
    }
    *action = revision->action;
    return OK;
}

Status scope_insert_new(Scope *scope, const Table *table, Targets targets, Exprs values,
                        const AstInsert *insert, Bound *out)
{
    Arena *arena = scope->arena;
    TRY(check_value_count(targets, values, scope->err));
    Upsert given = upsert_make(scope, table, targets, values);
    if (given.deleted || table->model != MODEL_UNIQUE)
        return fail(scope->err, ERR_UNSUPPORTED,
                    "IGNORE and ON DUPLICATE KEY UPDATE go with neither AGGREGATE KEY nor " DELETE_SIGN_NAME);
    Exprs row;
    Column arrival;
    TRY(require_sequence(&given));
    TRY(scope_complete_row(scope, table, given.targets, given.values, &row));
    TRY(scope_note_arrival(scope, &row, &arrival));
    Expr *is_first = is_first_of_key(scope, table, row, (SortKeys){&(SortKey){.column = arrival.id}, 1, 1});

    Upsert upsert = {.scope = scope, .table = table, .stored.table = table};
    Expr *if_stored = expr_action(arena, ROW_KEEP), *if_repeated = if_stored;
    join_stored(&upsert, row);
    if (insert->on_duplicate.count > 0) {
        TRY(revise_stored(&upsert, insert, row, &if_stored));
        if_repeated = expr_action(arena, ROW_REPEATED);
    } else {
        FOR_EACH (column, table->columns)
            if (column->generated_sql.length == 0)
                give(&upsert, column, row.items[table_position(table, column)]);
    }
    Expr *if_first = expr_if(arena, upsert.is_new, expr_action(arena, ROW_INSERT), if_stored);
    TRY(write_row(&upsert, expr_if(arena, is_first, if_first, if_repeated), out));
    out->verb = insert->on_duplicate.count > 0 ? VERB_INSERT_OR_UPDATE : VERB_INSERT_IGNORE;
    return OK;
}
