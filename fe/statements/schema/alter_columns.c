/* ALTER TABLE's clauses on columns, comments and the table's name. All of a statement's take effect
 * together. */
#include "fe/catalog/columns.h"
#include "fe/catalog/tables.h"
#include "fe/statements/metadata/descriptions.h"
#include "fe/statements/schema/column_changes.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/schema/table_definition.h"

typedef struct Clause Clause;
typedef struct Alteration Alteration;

struct Clause {
    Status (*apply)(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err);
    Str column;   /* the existing one that it is about, if any */
    bool lenient; /* IF [NOT] EXISTS */
    ColumnDefinition given;
    ColumnPlace place;
    Names names;
};

struct Alteration {
    Command *command;
    GrantLevel name, new_name;
    LIST(Clause) clauses;
    CatalogTable table; /* so far */
    Reshaping columns;
};

/* ---- Effects ---- */

static Status add_column(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    (void)column;
    Status status = columns_add(&alteration->columns, clause->given, clause->place, err);
    return status == ERR_DUPLICATE_COLUMN ? command_tolerate(alteration->command, clause->lenient, err)
                                          : status;
}

static Status drop_column(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    (void)clause;
    return columns_drop(&alteration->columns, column, err);
}

static Status rename_column(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    return columns_rename(&alteration->columns, column, clause->given.column.name, err);
}

static Status modify_column(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    TRY(columns_modify(&alteration->columns, column, clause->given, err));
    return columns_move(&alteration->columns, column, clause->place, err);
}

static Status change_column(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    TRY(rename_column(alteration, clause, column, err));
    return modify_column(alteration, clause, column, err);
}

static Status set_default(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    column->default_sql = clause->given.column.default_sql;
    return column_check(alteration->command, column, &(Value){0}, err);
}

/* The table's, unless the clause names a column. */
static Status set_comment(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    (void)err;
    *(column ? &column->comment : &alteration->table.comment) = clause->given.column.comment;
    return OK;
}

static Status set_auto_start(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    column = (TableColumn *)table_auto_column(&alteration->table.schema);
    if (!column)
        return OK;
    column->auto_start = MAX(clause->given.column.auto_start, 1);
    return column_check(alteration->command, column, &(Value){0}, err);
}

static Status reorder(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    (void)column;
    return columns_reorder(&alteration->columns, clause->names, err);
}

static Status ignore_index(Alteration *alteration, const Clause *clause, TableColumn *column, Error *err)
{
    (void)column;
    return accept_index_on(alteration->command, &alteration->table.schema, clause->names, err);
}

/* ---- Grammar ---- */

static void add_clause(Alteration *alteration, Clause clause)
{
    Parser *parser = alteration->command->parser;
    LIST_PUSH(parser->arena, &alteration->clauses, clause);
    if (alteration->clauses.count > TABLE_COLUMNS_MAX)
        parser_fail(parser, ERR_TOO_MANY_COLUMNS, "ALTER TABLE may make at most %d changes",
                    TABLE_COLUMNS_MAX);
}

/* type options [FIRST | AFTER column] */
static void parse_placed(Alteration *alteration, Clause clause, Str name)
{
    Parser *parser = alteration->command->parser;
    clause.given = parse_column_definition(parser, name);
    clause.place.first = parser_accept(parser, "FIRST");
    if (!clause.place.first && parser_accept(parser, "AFTER"))
        clause.place.after = parse_name(parser);
    add_clause(alteration, clause);
}

static void parse_add(Alteration *alteration, Parser *parser)
{
    parser_accept(parser, "COLUMN");
    Clause clause = {add_column, .lenient = parser_accept(parser, "IF NOT EXISTS")};
    bool several = parser_accept(parser, "(");
    do
        parse_placed(alteration, clause, parse_name(parser));
    while (several && parser_accept(parser, ","));
    if (several)
        parser_expect(parser, ")");
}

static void parse_drop(Alteration *alteration, Parser *parser)
{
    parser_accept(parser, "COLUMN");
    bool lenient = parser_accept(parser, "IF EXISTS");
    add_clause(alteration, (Clause){drop_column, parse_name(parser), .lenient = lenient});
}

static void parse_rename_column(Alteration *alteration, Parser *parser)
{
    Str name = parse_name(parser);
    parser_accept(parser, "TO");
    add_clause(alteration, (Clause){rename_column, name, .given.column.name = parse_name(parser)});
}

static void parse_modify(Alteration *alteration, Parser *parser)
{
    bool of_table = !parser_accept(parser, "COLUMN") && parser_peek(parser, "COMMENT");
    Str name = of_table ? (Str){0} : parse_name(parser);
    if (parser_peek(parser, "COMMENT"))
        add_clause(alteration, (Clause){set_comment, name, .given.column.comment = parse_comment(parser)});
    else
        parse_placed(alteration, (Clause){modify_column, .column = name}, name);
}

static void parse_change(Alteration *alteration, Parser *parser)
{
    parser_accept(parser, "COLUMN");
    Clause clause = {change_column, .column = parse_name(parser)};
    parse_placed(alteration, clause, parse_name(parser));
}

static void parse_alter_default(Alteration *alteration, Parser *parser)
{
    parser_accept(parser, "COLUMN");
    Clause clause = {set_default, .column = parse_name(parser)};
    if (!parser_accept(parser, "DROP DEFAULT")) {
        parser_expect(parser, "SET DEFAULT");
        clause.given.column.default_sql = parse_default_sql(parser);
    }
    add_clause(alteration, clause);
}

static void parse_order(Alteration *alteration, Parser *parser)
{
    add_clause(alteration, (Clause){reorder, .names = parse_name_list(parser)});
}

static void parse_start(Alteration *alteration, Parser *parser)
{
    parser_accept(parser, "=");
    add_clause(alteration, (Clause){set_auto_start, .given.column.auto_start = parse_auto_start(parser)});
}

static void parse_add_index(Alteration *alteration, Parser *parser)
{
    parser_accept(parser, "IF NOT EXISTS");
    if (!parser_peek(parser, "("))
        parse_name(parser);
    add_clause(alteration, (Clause){ignore_index, .names = parse_index_columns(parser)});
}

static void parse_drop_index(Alteration *alteration, Parser *parser)
{
    parser_accept(parser, "IF EXISTS");
    parse_name(parser);
    add_clause(alteration, (Clause){.apply = ignore_index});
}

static void parse_new_name(Alteration *alteration, Parser *parser)
{
    if (!parser_accept(parser, "TO"))
        parser_accept(parser, "AS");
    alteration->new_name = parse_table_in(alteration->command, alteration->name.database);
}

/* Every change is instant, and takes no lock. */
static void parse_method(Alteration *alteration, Parser *parser)
{
    (void)alteration;
    parser_accept(parser, "=");
    parse_word(parser);
}

static const Refusal REFUSED_CLAUSES[] = {
    {"ADD ROLLUP", "ROLLUP"},
    {"DROP ROLLUP", "ROLLUP"},
    {"RENAME ROLLUP", "ROLLUP"},
    {"ADD CONSTRAINT", "A constraint"},
    {"ADD UNIQUE", "A UNIQUE constraint"},
    {"ADD CHECK", "A CHECK constraint"},
    {"ADD FOREIGN KEY", "A FOREIGN KEY"},
    {"ADD PRIMARY KEY", "Changing the PRIMARY KEY"},
    {"DROP PRIMARY KEY", "Changing the PRIMARY KEY"},
    {"MODIFY DISTRIBUTION", "MODIFY DISTRIBUTION"},
    {"MODIFY ENGINE", "MODIFY ENGINE"},
    {"ENABLE FEATURE", "ENABLE FEATURE"},
};

/* The first match wins. */
static const struct {
    const char *keywords;
    void (*parse)(Alteration *alteration, Parser *parser);
} CLAUSES[] = {
    {"ADD INDEX", parse_add_index},
    {"ADD KEY", parse_add_index},
    {"ADD", parse_add},
    {"DROP INDEX", parse_drop_index},
    {"DROP KEY", parse_drop_index},
    {"DROP", parse_drop},
    {"RENAME COLUMN", parse_rename_column},
    {"RENAME", parse_new_name},
    {"MODIFY", parse_modify},
    {"CHANGE", parse_change},
    {"ALTER", parse_alter_default},
    {"ORDER BY", parse_order},
    {"AUTO_INCREMENT", parse_start},
    {"ALGORITHM", parse_method},
    {"LOCK", parse_method},
};

static void parse_clause(Alteration *alteration, Parser *parser)
{
    refuse_any(parser, REFUSED_CLAUSES, COUNT_OF(REFUSED_CLAUSES));
    for (size_t i = 0; i < COUNT_OF(CLAUSES); i++)
        if (parser_accept(parser, CLAUSES[i].keywords)) {
            CLAUSES[i].parse(alteration, parser);
            return;
        }
    if (parser_peek(parser, "COMMENT"))
        parse_modify(alteration, parser);
    else
        parser_expected(parser, "ADD, DROP, MODIFY, RENAME, ORDER BY or SET");
}

/* ---- The statement ---- */

static Status apply_clause(Alteration *alteration, const Clause *clause, Error *err)
{
    TableColumn *column = NULL;
    if (clause->column.data && columns_find_named(&alteration->columns, clause->column, &column, err) != OK)
        return command_tolerate(alteration->command, clause->lenient, err);
    return clause->apply(alteration, clause, column, err);
}

/* Keeps those true that SHOW CREATE TABLE needs to make the same columns again. */
static void update_properties(CatalogTable *table, const Table *old, Arena *arena)
{
    Properties changed = {0};
    const TableColumn *sequence = table_sequence_column(&table->schema);
    if (sequence && !sequence->hidden)
        LIST_PUSH(arena, &changed, (Property){STR("function_column.sequence_col"), sequence->name});
    if (table->schema.key_count == 0 && old->key_count > 0)
        LIST_PUSH(arena, &changed, (Property){STR("enable_duplicate_without_keys_by_default"), STR("true")});
    table->properties = properties_merge(table->properties, changed, arena);
}

static Status reshape(Edit *edit, Alteration *alteration, const CatalogTable *old, Error *err)
{
    Arena *arena = alteration->command->arena;
    CatalogTable *table = &alteration->table;
    Table *schema = &table->schema;
    *table = *old;
    schema->columns = LIST_COPY(arena, schema->columns);
    schema->hash_columns = LIST_COPY(arena, schema->hash_columns);
    Partitioning *partitioning = table_copy_partitioning(table, arena);
    partitioning->columns = LIST_COPY(arena, partitioning->columns);
    alteration->columns = (Reshaping){alteration->command, schema, partitioning};
    FOR_EACH (clause, alteration->clauses)
        TRY(apply_clause(alteration, clause, err));
    TRY(schema_check(schema, arena, err));
    update_properties(table, &old->schema, arena);
    return edit_alter_columns(edit, old, *table, err);
}

static Status change_columns(Edit *edit, void *argument, Error *err)
{
    Alteration *alteration = argument;
    const CatalogTable *old;
    TRY(require_known_table(edit_state(edit), alteration->name, &old, err));
    command_describe(alteration->command, edit);
    if (alteration->clauses.count > 0) {
        TRY(require_kind(old, false, err));
        TRY(reshape(edit, alteration, old, err));
    }
    return alteration->new_name.table.length > 0
               ? edit_rename_as(alteration->command, edit, alteration->name, alteration->new_name, err)
               : OK;
}

Status alter_columns(Command *command, GrantLevel name, Error *err)
{
    Parser *parser = command->parser;
    Alteration alteration = {.command = command, .name = name};
    do
        parse_clause(&alteration, parser);
    while (parser_accept(parser, ","));
    Properties tuning = parser_accept(parser, "PROPERTIES") ? parse_properties(parser) : (Properties){0};
    const CatalogTable *table;
    TRY(finish_with_table(command, name, PRIV_ALTER, &table, err));
    FOR_EACH (property, tuning) {
        if (!str_is(property->key, "timeout") && !str_starts_with(property->key, STR("bloom_filter_")))
            return fail(err, ERR_INVALID, "Unknown properties: [%.*s]", STR_ARG(property->key));
        warn_no_effect(command, *property);
    }
    return command_change(command, change_columns, &alteration, err);
}

/* Doris's scripts poll this until their change has finished, as each here has before it is answered. */
Status show_alter_columns(Command *command, Error *err)
{
    Str database;
    ListingFilter filter;
    TRY(finish_with_database(command, &database, &filter, err));
    Listing listing = listing_make(
        command->arena, "JobId:int TableName:exact CreateTime:time FinishTime:time IndexName:exact "
                        "IndexId:int OriginIndexId:int SchemaVersion TransactionId:int State Msg "
                        "Progress Timeout:int");
    CatalogTables tables = visible_tables(command, database);
    FOR_EACH (each, tables) {
        const CatalogTable *table = *each;
        if (table->schema.revision == 0)
            continue;
        listing_number(&listing, table->alteration);
        listing_text(&listing, table->schema.name);
        listing_time(&listing, table->altered, command->request->context.time_zone);
        listing_time(&listing, table->altered, command->request->context.time_zone);
        listing_text(&listing, table->schema.name);
        listing_number(&listing, table->schema.id);
        listing_number(&listing, table->schema.id);
        listing_printf(&listing, "%" PRIu32 ":0", table->schema.revision);
        listing_constants(&listing, "-1|FINISHED||\\N|0");
    }
    return listing_send(&listing, filter, command->request, err);
}
