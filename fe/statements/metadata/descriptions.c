#include "fe/statements/metadata/descriptions.h"
#include "fe/statements/metadata/information_schema.h"
#include "fe/statements/schema/aggregate_key.h"

Names visible_databases(const Command *command)
{
    Names names = {0};
    LIST_PUSH(command->arena, &names, INFORMATION_SCHEMA);
    Databases databases = snapshot_databases(command->snapshot, command->arena);
    FOR_EACH (database, databases)
        if (access_can_see(command->snapshot, command->who, (GrantLevel){.database = (*database)->name}))
            LIST_PUSH(command->arena, &names, (*database)->name);
    return names;
}

CatalogTables visible_tables(const Command *command, Str database)
{
    if (is_information_schema(database))
        return information_schema_tables(command->arena);
    CatalogTables all = snapshot_tables(command->snapshot, database, command->arena), visible = {0};
    FOR_EACH (table, all)
        if (!(*table)->pending &&
            access_can_see(command->snapshot, command->who, (GrantLevel){database, (*table)->schema.name}))
            LIST_PUSH(command->arena, &visible, *table);
    return visible;
}

Status finish_with_described(Command *command, GrantLevel name, const CatalogTable **out, Error *err)
{
    if (!is_information_schema(name.database))
        return finish_with_table(command, name, ANY_PRIVILEGE, out, err);
    TRY(parser_finish(command->parser));
    return information_schema_table(name.table, command->arena, out, err);
}

ListingFilter parse_name_filter(Parser *parser)
{
    ListingFilter filter = parse_listing_filter(parser);
    filter.keeps_case = true;
    return filter;
}

Status finish_with_database(Command *command, Str *database, ListingFilter *filter, Error *err)
{
    *database = accept_from(command->parser) ? parse_database(command) : command->request->database;
    *filter = parse_name_filter(command->parser);
    require_database(command, *database);
    TRY(parser_finish(command->parser));
    return access_use_database(command->snapshot, command->who, *database, err);
}

bool may_read_definition(const Command *command, const CatalogTable *view)
{
    GrantLevel name = {view->schema.database, view->schema.name};
    return account_name_equal(view->view.definer, command->who) ||
           (access_privileges(command->snapshot, command->who, name) & PRIV_SHOW_VIEW);
}

Str declared_type_name(Type type, Arena *arena)
{
    return type.id == TYPE_STRING ? STR("text") : str_format(arena, "%s", type_name(type).text);
}

Str mysql_type_name(Type type, Arena *arena)
{
    if (type.id == TYPE_BOOLEAN)
        return STR("tinyint(1)");
    return type.id == TYPE_LARGEINT ? STR("decimal(39,0)") : declared_type_name(type, arena);
}

void list_table_type(Listing *listing, const Command *command, const CatalogTable *table)
{
    (void)command;
    if (is_information_schema(table->schema.database))
        listing_constants(listing, "SYSTEM VIEW");
    else
        listing_constants(listing, table->is_view ? "VIEW" : "BASE TABLE");
}

/* As in MySQL, whose figure is cached, it need not be the very next. */
static void list_next_number(Listing *listing, const CatalogTable *table)
{
    const TableColumn *column = table_auto_column(&table->schema);
    if (!column) {
        listing_null(listing);
        return;
    }
    listing_number(listing, MIN(column_least_number(column), INT64_MAX));
}

void list_table_status(Listing *listing, const Command *command, const CatalogTable *table)
{
    uint64_t bytes = table->bytes, rows = table->schema.rows;
    listing_constants(listing, table->is_view ? "\\N|\\N|\\N" : "OLAP|\\N|\\N");
    listing_number(listing, rows);
    listing_number(listing, rows ? bytes / rows : 0);
    listing_number(listing, bytes);
    listing_constants(listing, "\\N|0|\\N");
    list_next_number(listing, table);
    listing_time(listing, table->created, command->request->context.time_zone);
    listing_time(listing, table->version_time, command->request->context.time_zone);
    listing_constants(listing, "\\N|utf8mb4_bin|\\N|");
    listing_text(listing, table->is_view ? STR("VIEW") : table->comment);
}

void list_collation(Listing *listing, Type type)
{
    listing_constants(listing, type_is_text(type) ? "utf8mb4_bin" : "\\N");
}

/* A string is shown without its quotes. */
void list_default(Listing *listing, const TableColumn *column)
{
    Str sql = column->default_sql;
    Lexer lexer = lexer_make(sql, (SqlMode){0});
    Token first = lexer_next(&lexer);
    if (sql.length == 0)
        listing_null(listing);
    else
        listing_text(listing,
                     first.kind == TOKEN_STRING ? token_value(first, (SqlMode){0}, listing->arena) : sql);
}

void list_extra(Listing *listing, const TableColumn *column, bool as_mysql)
{
    if (column->auto_increment)
        listing_constants(listing, as_mysql ? "auto_increment" : "AUTO_INCREMENT");
    else if (column->aggregation != AGGREGATION_NONE)
        listing_constants(listing, aggregation_names[column->aggregation]);
    else if (column->on_update_sql.length > 0)
        listing_text(listing, str_format(listing->arena, "on update %.*s", STR_ARG(column->on_update_sql)));
    else
        listing_constants(listing, column->generated_sql.length > 0 ? "STORED GENERATED" : "");
}

void list_key_part(Listing *listing, const CatalogTable *table, uint32_t part)
{
    const TableColumn *column = &table->schema.columns.items[part];
    listing_constants(listing, "PRIMARY");
    listing_number(listing, part + 1);
    listing_text(listing, column->name);
    listing_constants(listing, "A");
    if (part + 1 == table->schema.key_count)
        listing_number(listing, table->schema.rows);
    else
        listing_null(listing);
    listing_constants(listing, column->nullable ? "\\N|\\N|YES|SORTED||" : "\\N|\\N||SORTED||");
}
