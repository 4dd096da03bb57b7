/* SHOW CREATE: statements that make the same database, table or view again. Drivers read them line by
 * line, so a column's line starts with two spaces and a backtick, and the options' with ") ". */
#include "fe/catalog/groups.h"
#include "fe/statements/metadata/descriptions.h"
#include "fe/statements/metadata/information_schema.h"
#include "fe/statements/partitions/partition_definition.h"
#include "fe/statements/schema/aggregate_key.h"

static void add_allocation(Properties *properties, Allocation allocation, Arena *arena)
{
    if (allocation.count > 0)
        LIST_PUSH(arena, properties,
                  (Property){STR("replication_allocation"), allocation_format(allocation, arena)});
}

void add_storage_properties(Properties *properties, const Command *command, const Database *database,
                            const TableGroup *group)
{
    add_allocation(properties, group->allocation, command->arena);
    if (group->vault || database_vault(command->snapshot, database))
        LIST_PUSH(command->arena, properties,
                  (Property){STR(VAULT_PROPERTY), group_vault_name(command->snapshot, group)});
}

void print_properties(Buffer *sql, Properties first, Properties others, Arena *arena)
{
    FOR_EACH (property, others)
        LIST_PUSH(arena, &first, *property);
    FOR_EACH (property, first)
        buffer_printf(sql, "%s\n%s = %s", property == first.items ? "\nPROPERTIES (" : ",",
                      quote_string(property->key, '"', arena).data,
                      quote_string(property->value, '"', arena).data);
    if (first.count > 0)
        buffer_printf(sql, "\n)");
}

static void print_comment(Buffer *sql, const char *before, Str comment, Arena *arena)
{
    if (comment.length > 0)
        buffer_printf(sql, "%sCOMMENT %s", before, quote_string(comment, '\'', arena).data);
}

/* The first two cells are the object's name and its statement. */
static Listing list_definition(Command *command, const char *kind, Str name, Buffer *sql)
{
    Listing listing = listing_make(command->arena, kind);
    listing_add_column(&listing, str_format(command->arena, "Create %s", kind));
    listing_text(&listing, name);
    listing_text(&listing, buffer_finish(sql, command->arena));
    return listing;
}

Status show_create_database(Command *command, Error *err)
{
    bool if_absent = parser_accept(command->parser, "IF NOT EXISTS");
    Str name = parse_database(command);
    TRY(parser_finish(command->parser));
    TRY(access_use_database(command->snapshot, command->who, name, err));
    const Database *database = snapshot_database(command->snapshot, name);
    Buffer sql = {0};
    buffer_printf(&sql, "CREATE DATABASE %s%s", if_absent ? "IF NOT EXISTS " : "",
                  quote_name(name, command->arena).data);
    if (database) { /* information_schema has no record */
        Properties first = {0};
        add_allocation(&first, database->allocation, command->arena);
        print_properties(&sql, first, database->properties, command->arena);
    }
    Listing listing = list_definition(command, "Database", name, &sql);
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

static void print_definition(Buffer *sql, const TableColumn *column, Arena *arena)
{
    buffer_printf(sql, " %s", declared_type_name(column->type, arena).data);
    if (column->aggregation != AGGREGATION_NONE)
        buffer_printf(sql, " %s", aggregation_names[column->aggregation]);
    if (column->generated_sql.length > 0)
        buffer_printf(sql, " AS (%.*s)", STR_ARG(column->generated_sql));
    buffer_printf(sql, " %s", column->nullable ? "NULL" : "NOT NULL");
    if (column->auto_increment)
        buffer_printf(sql, " AUTO_INCREMENT(%" PRId64 ")", column->auto_start);
    if (column->default_sql.length > 0)
        buffer_printf(sql, " DEFAULT %.*s", STR_ARG(column->default_sql));
    if (column->on_update_sql.length > 0)
        buffer_printf(sql, " ON UPDATE %.*s", STR_ARG(column->on_update_sql));
}

static Str key_names(const Table *schema, Arena *arena)
{
    Names key = {0};
    for (uint32_t i = 0; i < schema->key_count; i++)
        LIST_PUSH(arena, &key, quote_name(schema->columns.items[i].name, arena));
    return join_names(key, ", ", arena);
}

/* MySQL's line for it, which drivers look for. It is in a comment since Doris would refuse it. */
static void print_primary_key(Buffer *sql, const CatalogTable *table, Arena *arena)
{
    Str key = key_names(&table->schema, arena);
    if (primary_key_count(table) > 0 && !strstr(key.data, "*/"))
        buffer_printf(sql, "\n  /* For drivers:\n  PRIMARY KEY (%s)\n  */", key.data);
}

static void print_columns(Buffer *sql, const CatalogTable *table, Arena *arena)
{
    TableColumns columns = table_visible_columns(&table->schema);
    FOR_EACH (column, columns) {
        buffer_printf(sql, "%s\n  %s", column == table->schema.columns.items ? " (" : ",",
                      quote_name(column->name, arena).data);
        if (!table->is_view || is_information_schema(table->schema.database))
            print_definition(sql, column, arena);
        print_comment(sql, " ", column->comment, arena);
    }
    print_primary_key(sql, table, arena);
    buffer_printf(sql, "\n)");
}

static void print_layout(Buffer *sql, const Command *command, const CatalogTable *table)
{
    Arena *arena = command->arena;
    const Table *schema = &table->schema;
    Names hashed = {0};
    FOR_EACH (position, schema->hash_columns)
        LIST_PUSH(arena, &hashed, quote_name(schema->columns.items[*position].name, arena));
    buffer_printf(sql, " ENGINE=OLAP");
    if (schema->key_count > 0)
        buffer_printf(sql, "\n%s KEY(%s)", model_names[schema->model].in_sql, key_names(schema, arena).data);
    print_comment(sql, "\n", table->comment, arena);
    print_partition_clause(sql, command, table);
    if (hashed.count > 0)
        buffer_printf(sql, "\nDISTRIBUTED BY HASH(%s)", join_names(hashed, ", ", arena).data);
    else
        buffer_printf(sql, "\nDISTRIBUTED BY RANDOM");
    buffer_printf(sql, " BUCKETS %u", schema->shard_count);
}

static Status send_table(Command *command, const CatalogTable *table, Error *err)
{
    Arena *arena = command->arena;
    const TableGroup *group = snapshot_group(command->snapshot, table->schema.group);
    Properties properties = {0};
    add_storage_properties(&properties, command, snapshot_database(command->snapshot, table->schema.database),
                           group);
    if (table->min_load_replicas > 0)
        LIST_PUSH(arena, &properties,
                  (Property){STR("min_load_replica_num"), str_format(arena, "%u", table->min_load_replicas)});
    if (group->kind == GROUP_NAMED)
        LIST_PUSH(
            arena, &properties,
            (Property){group->hash_types.count > 0 ? STR("colocate_with") : STR("table_group"), group->name});

    Buffer sql = {0};
    buffer_printf(&sql, "CREATE TABLE %s", quote_name(table->schema.name, arena).data);
    print_columns(&sql, table, arena);
    print_layout(&sql, command, table);
    print_properties(&sql, properties, table->properties, arena);
    Listing listing = list_definition(command, "Table", table->schema.name, &sql);
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

static Status send_view(Command *command, const CatalogTable *view, Error *err)
{
    if (!may_read_definition(command, view))
        return command_require(command, PRIV_SHOW_VIEW,
                               (GrantLevel){view->schema.database, view->schema.name}, err);
    Buffer sql = {0};
    buffer_printf(&sql, "CREATE VIEW %s", quote_name(view->schema.name, command->arena).data);
    print_columns(&sql, view, command->arena);
    print_comment(&sql, " ", view->comment, command->arena);
    buffer_printf(&sql, " AS ");
    buffer_append_str(&sql, view->view.sql);
    Listing listing = list_definition(command, "View", view->schema.name, &sql);
    listing_add_column(&listing, STR("character_set_client"));
    listing_add_column(&listing, STR("collation_connection"));
    listing_constants(&listing, "utf8mb4|utf8mb4_bin");
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

static Status send_system_view(Command *command, const CatalogTable *view, Error *err)
{
    Buffer sql = {0};
    buffer_printf(&sql, "CREATE TEMPORARY TABLE %s", quote_name(view->schema.name, command->arena).data);
    print_columns(&sql, view, command->arena);
    buffer_printf(&sql, " ENGINE=MEMORY");
    Listing listing = list_definition(command, "Table", view->schema.name, &sql);
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

Status show_create_table(Command *command, Error *err)
{
    const CatalogTable *table;
    TRY(finish_with_described(command, parse_table(command), &table, err));
    if (is_information_schema(table->schema.database))
        return send_system_view(command, table, err);
    return table->is_view ? send_view(command, table, err) : send_table(command, table, err);
}

Status show_create_view(Command *command, Error *err)
{
    const CatalogTable *view;
    TRY(finish_with_table(command, parse_table(command), ANY_PRIVILEGE, &view, err));
    TRY(require_kind(view, true, err));
    return send_view(command, view, err);
}
