/* fe/statements/metadata/descriptions.h: databases, tables, columns and keys in MySQL's terms, as both SHOW
 * and information_schema give them. On a statement thread; results live in the command's or listing's
 * arena. */
#pragma once
#include "fe/statements/command.h"

/* What the caller holds some privilege on, after information_schema, which is open to all. */
Names visible_databases(const Command *command);
CatalogTables visible_tables(const Command *command, Str database);

/* Ends the statement and finds a table or view that the caller may know of, or one of information_schema. */
MUST_USE Status finish_with_described(Command *command, GrantLevel name, const CatalogTable **out,
                                      Error *err);

ListingFilter parse_name_filter(Parser *parser); /* whose pattern keeps case */

/* [FROM database] [LIKE ... | WHERE ...], to the end of the statement. */
MUST_USE Status finish_with_database(Command *command, Str *database, ListingFilter *filter, Error *err);

/* A view's query may say more than its readers should know. */
bool may_read_definition(const Command *command, const CatalogTable *view);

/* The nearest type that a MySQL driver knows. */
Str mysql_type_name(Type type, Arena *arena);

/* As DESCRIBE and SHOW CREATE TABLE write a type. */
Str declared_type_name(Type type, Arena *arena);

/* Drivers know a unique key as the index PRIMARY. A sort key is no index. */
static inline uint32_t primary_key_count(const CatalogTable *table)
{
    return table_is_unique(&table->schema) ? table->schema.key_count : 0;
}

/* Each adds cells to a row. */
void list_table_type(Listing *listing, const Command *command, const CatalogTable *table);
void list_table_status(Listing *listing, const Command *command, const CatalogTable *table); /* from Engine */
void list_collation(Listing *listing, Type type);
void list_default(Listing *listing, const TableColumn *column);
void list_extra(Listing *listing, const TableColumn *column, bool as_mysql);    /* else as Doris */
void list_key_part(Listing *listing, const CatalogTable *table, uint32_t part); /* from Key_name */

/* show_create.c: the allocation or vault that puts a new table or group of `database` where `group` is. */
void add_storage_properties(Properties *properties, const Command *command, const Database *database,
                            const TableGroup *group);
void print_properties(Buffer *sql, Properties first, Properties others, Arena *arena);
