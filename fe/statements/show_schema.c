/* Listings of databases, tables and columns. Each shows only what the caller holds some privilege on. */
#include "fe/statements/command.h"

static ListingFilter parse_name_filter(Parser *parser)
{
    ListingFilter filter = parse_listing_filter(parser);
    filter.keeps_case = true;
    return filter;
}

static bool accept_from(Parser *parser)
{
    return parser_accept(parser, "FROM") || parser_accept(parser, "IN");
}

Status show_catalogs(Command *command, Error *err)
{
    TRY(parser_finish(command->parser));
    Listing listing = listing_make(command->arena,
                                   "CatalogId CatalogName Type IsCurrent CreateTime LastUpdateTime Comment");
    listing_constants(&listing, "0|internal|internal|Yes|\\N|\\N|");
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

Status show_databases(Command *command, Error *err)
{
    if (accept_from(command->parser))
        require_internal_catalog(command->parser, parse_name(command->parser));
    ListingFilter filter = parse_name_filter(command->parser);
    TRY(parser_finish(command->parser));
    Listing listing = listing_make(command->arena, "Database");
    Databases databases = snapshot_databases(command->snapshot, command->arena);
    FOR_EACH (database, databases)
        if (access_can_see(command->snapshot, command->who, (GrantLevel){.database = (*database)->name}))
            listing_text(&listing, (*database)->name);
    return listing_send(&listing, filter, command->request, err);
}

/* Lists the visible tables of a database: each one's name, and then what `details` adds. */
static Status show_each_table(Command *command, const char *titles,
                              void (*details)(Listing *, const Command *, const CatalogTable *), Error *err)
{
    Str database = accept_from(command->parser) ? parse_database(command) : command->request->database;
    ListingFilter filter = parse_name_filter(command->parser);
    require_database(command, database);
    TRY(parser_finish(command->parser));
    TRY(access_use_database(command->snapshot, command->who, database, err));

    Listing listing = listing_make(command->arena, titles);
    if (str_is(listing.columns.items[0].name, "Tables_in_"))
        listing.columns.items[0].name = str_format(command->arena, "Tables_in_%.*s", STR_ARG(database));
    CatalogTables tables = snapshot_tables(command->snapshot, database, command->arena);
    FOR_EACH (table, tables) {
        Str name = (*table)->schema.name;
        if ((*table)->pending ||
            !access_can_see(command->snapshot, command->who, (GrantLevel){database, name}))
            continue;
        listing_text(&listing, name);
        if (details)
            details(&listing, command, *table);
    }
    return listing_send(&listing, filter, command->request, err);
}

Status show_tables(Command *command, Error *err)
{
    return show_each_table(command, "Tables_in_", NULL, err);
}

static void list_type(Listing *listing, const Command *command, const CatalogTable *table)
{
    (void)command;
    listing_constants(listing, table->is_view ? "VIEW" : "BASE TABLE");
}

Status show_full_tables(Command *command, Error *err)
{
    return show_each_table(command, "Tables_in_ Table_type", list_type, err);
}

static void list_status(Listing *listing, const Command *command, const CatalogTable *table)
{
    uint64_t bytes = 0, rows = table->schema.rows;
    FOR_EACH (tablet, table->partition.tablets)
        bytes += tablet->bytes;
    listing_constants(listing, table->is_view ? "\\N|\\N|\\N" : "OLAP|\\N|\\N");
    listing_number(listing, rows);
    listing_number(listing, rows ? bytes / rows : 0);
    listing_number(listing, bytes);
    listing_constants(listing, "\\N|0|\\N|\\N");
    listing_time(listing, table->created, command->request->context.time_zone);
    listing_time(listing, table->partition.version_time, command->request->context.time_zone);
    listing_constants(listing, "\\N|utf8mb4_bin|\\N|");
    listing_text(listing, table->is_view ? STR("VIEW") : table->comment);
}

Status show_table_status(Command *command, Error *err)
{
    return show_each_table(
        command,
        "Name Engine Version Row_format Rows Avg_row_length Data_length Max_data_length Index_length "
        "Data_free Auto_increment Create_time Update_time Check_time Collation Checksum "
        "Create_options Comment",
        list_status, err);
}

/* FROM table [FROM database] */
static GrantLevel parse_listed_table(Command *command)
{
    Parser *parser = command->parser;
    if (!accept_from(parser))
        parser_expected(parser, "FROM");
    ParserMark start = parser_mark(parser);
    Str table = parse_table_name(parser).name;
    if (accept_from(parser)) {
        check_name(parser, table, ERR_BAD_TABLE_NAME, "table");
        return (GrantLevel){parse_database(command), table};
    }
    parser_restore(parser, start);
    return parse_table(command);
}

/* A string is shown without its quotes. */
static void list_default(Listing *listing, Str sql)
{
    Lexer lexer = lexer_make(sql, (SqlMode){0});
    Token first = lexer_next(&lexer);
    if (sql.length == 0)
        listing_null(listing);
    else
        listing_text(listing,
                     first.kind == TOKEN_STRING ? token_value(first, (SqlMode){0}, listing->arena) : sql);
}

static Status send_columns(Command *command, GrantLevel name, ListingFilter filter, bool full, Error *err)
{
    const CatalogTable *table;
    TRY(finish_with_table(command, name, ANY_PRIVILEGE, &table, err));
    Listing listing =
        listing_make(command->arena, full ? "Field Type Collation Null Key Default Extra Privileges Comment"
                                          : "Field Type Null Key Default Extra");
    FOR_EACH (column, table->schema.columns) {
        listing_text(&listing, column->name);
        listing_printf(&listing, "%s", type_name(column->type).text);
        if (full)
            listing_constants(&listing, type_is_text(column->type) ? "utf8mb4_bin" : "\\N");
        listing_constants(&listing, column->nullable ? "YES" : "NO");
        listing_bool(&listing, column - table->schema.columns.items < table->schema.key_count);
        list_default(&listing, column->default_sql);
        listing_constants(&listing, full ? "|" : "");
        if (full)
            listing_text(&listing, column->comment);
    }
    return listing_send(&listing, filter, command->request, err);
}

Status show_columns(Command *command, Error *err)
{
    GrantLevel name = parse_listed_table(command);
    return send_columns(command, name, parse_listing_filter(command->parser), false, err);
}

Status show_full_columns(Command *command, Error *err)
{
    GrantLevel name = parse_listed_table(command);
    return send_columns(command, name, parse_listing_filter(command->parser), true, err);
}

Status describe(Command *command, Error *err)
{
    GrantLevel name = parse_table(command);
    parser_accept(command->parser, "ALL"); /* Doris adds rollups, and there are none */
    ListingFilter filter = {.has_pattern = !parser_at_end(command->parser)};
    if (filter.has_pattern)
        filter.pattern = parser_token_kind(command->parser) == TOKEN_STRING ? parse_string(command->parser)
                                                                            : parse_name(command->parser);
    return send_columns(command, name, filter, false, err);
}

/* No table has an index, but drivers ask. */
Status show_index(Command *command, Error *err)
{
    GrantLevel name = parse_listed_table(command);
    ListingFilter filter = parse_listing_filter(command->parser);
    const CatalogTable *table;
    TRY(finish_with_table(command, name, ANY_PRIVILEGE, &table, err));
    Listing listing = listing_make(command->arena,
                                   "Table Non_unique Key_name Seq_in_index Column_name Collation Cardinality "
                                   "Sub_part Packed Null Index_type Comment Properties");
    return listing_send(&listing, filter, command->request, err);
}
