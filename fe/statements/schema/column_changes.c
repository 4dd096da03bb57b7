#include "fe/statements/schema/column_changes.h"
#include "fe/statements/schema/table_definition.h"
#include "sql/types/widening.h"

#define WAY_OUT \
    "make a new table with INSERT ... SELECT, and swap it in with ALTER TABLE ... REPLACE WITH TABLE"

Status columns_find_named(const Reshaping *table, Str name, TableColumn **out, Error *err)
{
    *out = (TableColumn *)table_find_column(table->schema, name);
    if (!*out || (*out)->hidden)
        return fail(err, ERR_UNKNOWN_COLUMN, "Unknown column '%.*s' in '%.*s'", STR_ARG(name),
                    STR_ARG(table->schema->name));
    return OK;
}

static Status require_new_name(const Table *schema, Str name, Error *err)
{
    if (table_find_column(schema, name))
        return fail(err, ERR_DUPLICATE_COLUMN, "Duplicate column name '%.*s': it already exists",
                    STR_ARG(name));
    return column_check_name(name, err);
}

static bool is_hashed(const Table *schema, const TableColumn *column)
{
    FOR_EACH (position, schema->hash_columns)
        if (*position == table_position(schema, column))
            return true;
    return false;
}

static PartitionColumn *as_partition_column(const Reshaping *table, const TableColumn *column)
{
    FOR_EACH (key, table->partitioning->columns)
        if (key->field == column->field)
            return key;
    return NULL;
}

/* ---- Order ---- */

static void shift(Table *schema, uint32_t from, uint32_t to)
{
    TableColumn *columns = schema->columns.items, moved = columns[from];
    if (from < to)
        memmove(columns + from, columns + from + 1, (to - from) * sizeof moved);
    else
        memmove(columns + to + 1, columns + to, (from - to) * sizeof moved);
    columns[to] = moved;
    FOR_EACH (position, schema->hash_columns)
        if (*position == from)
            *position = to;
        else if (*position >= MIN(from, to) && *position <= MAX(from, to))
            *position = from < to ? *position - 1 : *position + 1;
}

/* Old files are sorted only by the key columns before one that leaves its place. */
static Status end_key_at(Reshaping *table, uint32_t position, Error *err)
{
    Table *schema = table->schema;
    if (position >= schema->key_count)
        return OK;
    if (table_is_unique(schema))
        return fail(err, ERR_INVALID,
                    "Invalid column order: the key columns must stay first, and as they are. To change "
                    "them, " WAY_OUT);
    request_warn(table->command->request, ERR_INVALID, "The sort key now ends before the column '%.*s'",
                 STR_ARG(schema->columns.items[position].name));
    schema->key_count = position;
    return OK;
}

static Status move_to(Reshaping *table, uint32_t from, uint32_t to, Error *err)
{
    if (from == to)
        return OK;
    TRY(end_key_at(table, MIN(from, to), err));
    shift(table->schema, from, to);
    return OK;
}

/* Leaves *position alone if no place is given. */
static Status find_place(const Reshaping *table, ColumnPlace place, uint32_t *position, Error *err)
{
    if (place.first)
        *position = 0;
    if (place.after.length == 0)
        return OK;
    TableColumn *before;
    TRY(columns_find_named(table, place.after, &before, err));
    *position = table_position(table->schema, before) + 1;
    return OK;
}

Status columns_move(Reshaping *table, TableColumn *column, ColumnPlace place, Error *err)
{
    uint32_t from = table_position(table->schema, column), to = from;
    TRY(find_place(table, place, &to, err));
    return move_to(table, from, to > from ? to - 1 : to, err);
}

Status columns_reorder(Reshaping *table, Names order, Error *err)
{
    if (order.count != table_visible_columns(table->schema).count)
        return fail(err, ERR_INVALID, "Reorder stmt should contains all columns");
    for (uint32_t to = 0; to < order.count; to++) {
        TableColumn *column;
        TRY(columns_find_named(table, order.items[to], &column, err));
        if (table_position(table->schema, column) < to)
            return fail(err, ERR_DUPLICATE_COLUMN, "Duplicate column name '%.*s'", STR_ARG(column->name));
        TRY(move_to(table, table_position(table->schema, column), to, err));
    }
    return OK;
}

/* ---- Adding, dropping and renaming ---- */

static Status check_addable(const Table *schema, const ColumnDefinition *given, Error *err)
{
    const TableColumn *column = &given->column;
    TRY(require_new_name(schema, column->name, err));
    if (schema->columns.count >= TABLE_COLUMNS_MAX)
        return fail(err, ERR_TOO_MANY_COLUMNS, "A table may have at most %d columns", TABLE_COLUMNS_MAX);
    if (column->generated_sql.length > 0 || column->auto_increment || given->primary_key)
        return fail(err, ERR_UNSUPPORTED,
                    "Adding %s column is not supported, since the rows lack its values: " WAY_OUT,
                    given->primary_key       ? "a PRIMARY KEY"
                    : column->auto_increment ? "an AUTO_INCREMENT"
                                             : "a generated");
    if (!column->nullable && column->default_sql.length == 0)
        return fail(err, ERR_NO_DEFAULT,
                    "Field '%.*s' doesn't have a default value: give it one, or allow NULL",
                    STR_ARG(column->name));
    return OK;
}

/* It has one value throughout each old file, so they are sorted by it wherever in the key it goes. */
Status columns_add(Reshaping *table, ColumnDefinition given, ColumnPlace place, Error *err)
{
    Table *schema = table->schema;
    TableColumn *column = &given.column;
    TRY(column_check(table->command, column, &column->history.fill, err));
    TRY(check_addable(schema, &given, err));
    bool key = given.key || (schema->model == MODEL_AGGREGATE && column->aggregation == AGGREGATION_NONE);
    uint32_t position = key ? schema->key_count : (uint32_t)table_visible_columns(schema).count;
    TRY(find_place(table, place, &position, err));
    if (key ? position > schema->key_count : position < schema->key_count && table_is_unique(schema))
        return fail(err, ERR_INVALID, "Invalid column order. value should be after key: '%.*s'",
                    STR_ARG(column->name));
    column->field = ++schema->last_field;
    column->history.added = true;
    LIST_PUSH(table->command->arena, &schema->columns, *column);
    shift(schema, (uint32_t)schema->columns.count - 1, position);
    schema->key_count += key || position < schema->key_count;
    return OK;
}

Status columns_drop(Reshaping *table, TableColumn *column, Error *err)
{
    Table *schema = table->schema;
    uint32_t position = table_position(schema, column);
    if (table_is_unique(schema) && position < schema->key_count)
        return fail(err, ERR_INVALID, "Can not drop key column '%.*s' of a table with unique keys: " WAY_OUT,
                    STR_ARG(column->name));
    const char *role = is_hashed(schema, column)            ? "Distribution"
                       : as_partition_column(table, column) ? "Partition"
                       : column->sequence                   ? "Sequence"
                                                            : NULL;
    if (role)
        return fail(err, ERR_INVALID, "%s column[%.*s] cannot be dropped: " WAY_OUT, role,
                    STR_ARG(column->name));
    if (table_visible_columns(schema).count == 1)
        return fail(err, ERR_INVALID,
                    "You can't delete all columns with ALTER TABLE; use DROP TABLE instead");
    TRY(column_require_unread(schema, column, table->command->arena, err));
    TRY(end_key_at(table, position, err));
    shift(schema, position, (uint32_t)schema->columns.count - 1);
    schema->columns.count--;
    return OK;
}

Status columns_rename(Reshaping *table, TableColumn *column, Str name, Error *err)
{
    if (!str_equal_fold(column->name, name)) {
        TRY(require_new_name(table->schema, name, err));
        TRY(column_require_unread(table->schema, column, table->command->arena, err));
    }
    column->name = name;
    return OK;
}

/* ---- Modifying ---- */

static Status check_widening(const Reshaping *table, const TableColumn *column, Type type, Error *err)
{
    const Table *schema = table->schema;
    bool held_alike = type_is_comparable(column->type, type);
    const char *fault = NULL;
    if (!type_widens(column->type, type))
        fault = "the new type cannot hold every value of the old as it is";
    else if (!held_alike && is_hashed(schema, column))
        fault = "it is a distribution column, and its rows would belong in other buckets";
    else if (!held_alike && as_partition_column(table, column))
        fault = "it is a partition column";
    else if (column->sequence && !type_is_integer(type) && !type_is_temporal(type))
        fault = "a sequence column is an integer or a date";
    if (fault)
        return fail(err, ERR_INVALID, "Can not change column '%.*s' from %s to %s: %s. Instead, " WAY_OUT,
                    STR_ARG(column->name), type_name(column->type).text, type_name(type).text, fault);
    return held_alike ? OK : column_require_unread(schema, column, table->command->arena, err);
}

/* A file records only a field's TypeId, so any other way of holding the values needs another field. */
static void widen(Reshaping *table, TableColumn *column, Type type)
{
    Arena *arena = table->command->arena;
    PartitionColumn *key = as_partition_column(table, column);
    ColumnHistory *history = &column->history;
    if (column->type.id != type.id || !type_is_comparable(column->type, type)) {
        history->formers = LIST_COPY(arena, history->formers);
        LIST_PUSH(arena, &history->formers, (FormerType){column->field, column->type});
        column->field = ++table->schema->last_field;
    }
    if (history->added)
        history->fill = value_widen(column->type, history->fill, type);
    column->type = type;
    if (key)
        *key = (PartitionColumn){column->field, type};
}

/* What about the new definition would be untrue of the rows that are stored, or NULL. */
static const char *find_contradiction(const Table *schema, const TableColumn *column,
                                      const ColumnDefinition *given)
{
    const TableColumn *wanted = &given->column;
    if (column->nullable && !wanted->nullable)
        return "from nullable to non-nullable";
    if ((given->key || given->primary_key) && table_position(schema, column) >= schema->key_count)
        return "into a key column";
    if (wanted->aggregation != AGGREGATION_NONE && wanted->aggregation != column->aggregation)
        return "to another aggregation type";
    if (wanted->generated_sql.length > 0 && !str_equal(wanted->generated_sql, column->generated_sql))
        return "to another generated expression";
    return NULL;
}

Status columns_modify(Reshaping *table, TableColumn *column, ColumnDefinition given, Error *err)
{
    const TableColumn *wanted = &given.column;
    const char *contradiction = find_contradiction(table->schema, column, &given);
    if (contradiction)
        return fail(err, ERR_INVALID, "Can not change column '%.*s' %s. Instead, " WAY_OUT,
                    STR_ARG(column->name), contradiction);
    TRY(check_widening(table, column, wanted->type, err));
    widen(table, column, wanted->type);
    if (given.has_start || (wanted->auto_increment && !column->auto_increment))
        column->auto_start = wanted->auto_start;
    column->auto_increment |= wanted->auto_increment;
    if (given.has_nullability && !column->auto_increment)
        column->nullable = wanted->nullable;
    if (given.has_default)
        column->default_sql = wanted->default_sql;
    if (given.has_comment)
        column->comment = wanted->comment;
    if (wanted->on_update_sql.length > 0)
        column->on_update_sql = wanted->on_update_sql;
    return column_check(table->command, column, &(Value){0}, err);
}
