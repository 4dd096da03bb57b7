#include "fe/statements/metadata/information_schema.h"
#include "fe/session/processlist.h"
#include "fe/statements/metadata/descriptions.h"
#include "fe/statements/metadata/show_server.h"
#include "fe/statements/metadata/wanted_tables.h"
#include "fe/statements/partitions/partition_definition.h"
#include "fe/statements/workloads/activity.h"
#include "fe/statements/workloads/workloads.h"

#define CATALOG_NAME "internal"

static void list_schemata(Listing *listing, const Command *command)
{
    Names databases = visible_databases(command);
    FOR_EACH (database, databases) {
        listing_constants(listing, CATALOG_NAME);
        listing_text(listing, *database);
        listing_constants(listing, "utf8mb4|utf8mb4_bin|\\N|NO");
    }
}

/* TABLE_CATALOG TABLE_SCHEMA TABLE_NAME */
static void list_table_name(Listing *listing, const CatalogTable *table)
{
    listing_constants(listing, CATALOG_NAME);
    listing_text(listing, table->schema.database);
    listing_text(listing, table->schema.name);
}

static void list_table(Listing *listing, const Command *command, const CatalogTable *table)
{
    list_table_name(listing, table);
    list_table_type(listing, command, table);
    list_table_status(listing, command, table);
}

static void list_view(Listing *listing, const Command *command, const CatalogTable *table)
{
    if (!table->is_view || is_information_schema(table->schema.database))
        return;
    AccountName definer = table->view.definer;
    list_table_name(listing, table);
    listing_text(listing, may_read_definition(command, table) ? table->view.sql : STR(""));
    listing_constants(listing, "NONE|NO");
    listing_printf(listing, "%.*s@%.*s", STR_ARG(definer.user), STR_ARG(definer.host));
    listing_constants(listing, "DEFINER|utf8mb4|utf8mb4_bin");
}

static void list_number_if(Listing *listing, bool applies, uint64_t number)
{
    if (applies)
        listing_number(listing, number);
    else
        listing_null(listing);
}

/* From DATA_TYPE to COLUMN_TYPE. */
static void list_type(Listing *listing, Type type)
{
    enum { TEXT_CHARACTERS = 65535, CHARACTER_BYTES = 4 };
    static const uint8_t DIGITS[TYPE_COUNT] = {
        [TYPE_BOOLEAN] = 3, [TYPE_TINYINT] = 3,   [TYPE_SMALLINT] = 5, [TYPE_INT] = 10,
        [TYPE_BIGINT] = 19, [TYPE_LARGEINT] = 39, [TYPE_FLOAT] = 12,   [TYPE_DOUBLE] = 22};
    Str name = mysql_type_name(type, listing->arena);
    uint64_t characters = type.length ? type.length : TEXT_CHARACTERS;
    listing_text(listing, str_slice(name, 0, strcspn(name.data, "(")));
    list_number_if(listing, type_is_text(type), characters);
    list_number_if(listing, type_is_text(type), characters * CHARACTER_BYTES);
    list_number_if(listing, type_is_number(type), type.id == TYPE_DECIMAL ? type.precision : DIGITS[type.id]);
    list_number_if(listing, type_is_number(type) && !type_is_real(type), type.scale);
    list_number_if(listing, type_is_temporal(type) && type.id != TYPE_DATE, type.scale);
    listing_constants(listing, type_is_text(type) ? "utf8mb4" : "\\N");
    list_collation(listing, type);
    listing_text(listing, name);
}

static void list_columns(Listing *listing, const Command *command, const CatalogTable *table)
{
    GrantLevel name = {table->schema.database, table->schema.name};
    Privileges held = is_information_schema(name.database)
                          ? PRIV_SELECT
                          : access_privileges(command->snapshot, command->who, name);
    static const char *const RIGHTS[2][2] = {{"", "insert"}, {"select", "select,insert"}};
    TableColumns columns = table_visible_columns(&table->schema);
    for (uint32_t i = 0; i < columns.count; i++) {
        const TableColumn *column = &columns.items[i];
        list_table_name(listing, table);
        listing_text(listing, column->name);
        listing_number(listing, i + 1);
        list_default(listing, column);
        listing_constants(listing, column->nullable ? "YES" : "NO");
        list_type(listing, column->type);
        listing_constants(listing, i < primary_key_count(table) ? "PRI" : "");
        list_extra(listing, column, true);
        listing_constants(listing, RIGHTS[(held & PRIV_SELECT) != 0][(held & PRIV_LOAD) != 0]);
        listing_text(listing, column->comment);
        listing_text(listing, column->generated_sql);
        listing_null(listing);
    }
}

static void list_statistics(Listing *listing, const Command *command, const CatalogTable *table)
{
    (void)command;
    for (uint32_t part = 0; part < primary_key_count(table); part++) {
        list_table_name(listing, table);
        listing_number(listing, 0);
        listing_text(listing, table->schema.database);
        list_key_part(listing, table, part);
    }
}

static void list_partitions(Listing *listing, const Command *command, const CatalogTable *table)
{
    TablePartitions partitions = table_partitions(&table->schema, listing->arena);
    FOR_EACH (partition, partitions) {
        list_table_name(listing, table);
        list_partition_status(listing, command, table, *partition);
    }
}

/* CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME */
static void list_constraint_name(Listing *listing, const CatalogTable *table)
{
    listing_constants(listing, CATALOG_NAME);
    listing_text(listing, table->schema.database);
    listing_constants(listing, "PRIMARY");
}

static void list_constraint(Listing *listing, const Command *command, const CatalogTable *table)
{
    (void)command;
    if (primary_key_count(table) == 0)
        return;
    list_constraint_name(listing, table);
    listing_text(listing, table->schema.database);
    listing_text(listing, table->schema.name);
    listing_constants(listing, "PRIMARY KEY|YES");
}

static void list_key_columns(Listing *listing, const Command *command, const CatalogTable *table)
{
    (void)command;
    for (uint32_t part = 0; part < primary_key_count(table); part++) {
        list_constraint_name(listing, table);
        list_table_name(listing, table);
        listing_text(listing, table->schema.columns.items[part].name);
        listing_number(listing, part + 1);
        listing_constants(listing, "\\N|\\N|\\N|\\N");
    }
}

/* The caller's own, however they came by them. */
static void list_table_privileges(Listing *listing, const Command *command, const CatalogTable *table)
{
    static const char *const NAMES[] = {"ALTER", "CREATE", "DROP", "INSERT", "SELECT", "SHOW VIEW"};
    GrantLevel name = {table->schema.database, table->schema.name};
    if (is_information_schema(name.database))
        return;
    Privileges held = access_privileges(command->snapshot, command->who, name);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (!(held & privileges_named(str_of(NAMES[i]))))
            continue;
        listing_text(listing, format_account(command->who, listing->arena));
        list_table_name(listing, table);
        listing_constants(listing, NAMES[i]);
        listing_constants(listing, held & PRIV_GRANT ? "YES" : "NO");
    }
}

/* One with neither function is empty: it describes something that does not exist here, but clients ask. */
typedef struct {
    const char *name;
    const char *titles; /* as for listing_make */
    void (*list)(Listing *listing, const Command *command);
    void (*list_for_table)(Listing *listing, const Command *command, const CatalogTable *table);
} SystemView;

#define TABLE_NAME_TITLES "TABLE_CATALOG TABLE_SCHEMA:exact TABLE_NAME:exact "
#define CONSTRAINT_NAME_TITLES "CONSTRAINT_CATALOG CONSTRAINT_SCHEMA:exact CONSTRAINT_NAME "
#define TYPE_TITLES                                                                            \
    "DATA_TYPE CHARACTER_MAXIMUM_LENGTH:int CHARACTER_OCTET_LENGTH:int NUMERIC_PRECISION:int " \
    "NUMERIC_SCALE:int DATETIME_PRECISION:int CHARACTER_SET_NAME COLLATION_NAME "
#define CHARSET_TITLES "CHARACTER_SET_CLIENT COLLATION_CONNECTION DATABASE_COLLATION"
#define SIZE_TITLES \
    "TABLE_ROWS:int AVG_ROW_LENGTH:int DATA_LENGTH:int MAX_DATA_LENGTH:int INDEX_LENGTH:int DATA_FREE:int "
#define TIME_TITLES "CREATE_TIME:time UPDATE_TIME:time CHECK_TIME:time "

static const SystemView SYSTEM_VIEWS[] = {
    {"ACTIVE_QUERIES", ACTIVE_QUERY_TITLES, .list = list_active_queries},
    {"BACKEND_ACTIVE_TASKS", ACTIVE_TASK_TITLES, .list = list_active_tasks},
    {"CHARACTER_SETS", "CHARACTER_SET_NAME DESCRIPTION DEFAULT_COLLATE_NAME MAXLEN:int",
     .list = list_character_sets},
    {"CHECK_CONSTRAINTS", .titles = CONSTRAINT_NAME_TITLES "CHECK_CLAUSE"},
    {"COLLATIONS", "COLLATION_NAME CHARACTER_SET_NAME ID:int IS_DEFAULT IS_COMPILED SORTLEN:int",
     .list = list_collations},
    {"COLUMNS",
     TABLE_NAME_TITLES
     "COLUMN_NAME ORDINAL_POSITION:int COLUMN_DEFAULT IS_NULLABLE " TYPE_TITLES
     "COLUMN_TYPE COLUMN_KEY EXTRA PRIVILEGES COLUMN_COMMENT GENERATION_EXPRESSION SRS_ID:int",
     .list_for_table = list_columns},
    {"COLUMN_PRIVILEGES", .titles = "GRANTEE " TABLE_NAME_TITLES "COLUMN_NAME PRIVILEGE_TYPE IS_GRANTABLE"},
    {"COLUMN_STATISTICS", .titles = "SCHEMA_NAME TABLE_NAME COLUMN_NAME HISTOGRAM"},
    {"ENGINES", "ENGINE SUPPORT COMMENT TRANSACTIONS XA SAVEPOINTS", .list = list_engines},
    {"EVENTS",
     .titles =
         "EVENT_CATALOG EVENT_SCHEMA EVENT_NAME DEFINER TIME_ZONE EVENT_BODY EVENT_DEFINITION EVENT_TYPE "
         "EXECUTE_AT:time INTERVAL_VALUE INTERVAL_FIELD SQL_MODE STARTS:time ENDS:time STATUS "
         "ON_COMPLETION CREATED:time LAST_ALTERED:time LAST_EXECUTED:time EVENT_COMMENT "
         "ORIGINATOR:int " CHARSET_TITLES},
    {"FILES",
     .titles =
         "FILE_ID:int FILE_NAME FILE_TYPE TABLESPACE_NAME " TABLE_NAME_TITLES
         "LOGFILE_GROUP_NAME LOGFILE_GROUP_NUMBER:int ENGINE FULLTEXT_KEYS DELETED_ROWS:int "
         "UPDATE_COUNT:int FREE_EXTENTS:int TOTAL_EXTENTS:int EXTENT_SIZE:int INITIAL_SIZE:int "
         "MAXIMUM_SIZE:int AUTOEXTEND_SIZE:int CREATION_TIME:time LAST_UPDATE_TIME:time "
         "LAST_ACCESS_TIME:time RECOVER_TIME:int TRANSACTION_COUNTER:int VERSION:int ROW_FORMAT " SIZE_TITLES
             TIME_TITLES "CHECKSUM:int STATUS EXTRA"},
    {"KEYWORDS", .titles = "WORD RESERVED:int"},
    {"KEY_COLUMN_USAGE",
     CONSTRAINT_NAME_TITLES TABLE_NAME_TITLES
     "COLUMN_NAME ORDINAL_POSITION:int POSITION_IN_UNIQUE_CONSTRAINT:int REFERENCED_TABLE_SCHEMA "
     "REFERENCED_TABLE_NAME REFERENCED_COLUMN_NAME",
     .list_for_table = list_key_columns},
    {"PARAMETERS", .titles =
                       "SPECIFIC_CATALOG SPECIFIC_SCHEMA SPECIFIC_NAME ORDINAL_POSITION:int PARAMETER_MODE "
                       "PARAMETER_NAME " TYPE_TITLES "DTD_IDENTIFIER ROUTINE_TYPE"},
    {"PARTITIONS",
     TABLE_NAME_TITLES
     "PARTITION_NAME SUBPARTITION_NAME PARTITION_ORDINAL_POSITION:int SUBPARTITION_ORDINAL_POSITION:int "
     "PARTITION_METHOD SUBPARTITION_METHOD PARTITION_EXPRESSION SUBPARTITION_EXPRESSION "
     "PARTITION_DESCRIPTION " SIZE_TITLES TIME_TITLES
     "CHECKSUM:int PARTITION_COMMENT NODEGROUP TABLESPACE_NAME",
     .list_for_table = list_partitions},
    {"PROCESSLIST", PROCESS_TITLES, .list = list_processes},
    {"REFERENTIAL_CONSTRAINTS", .titles = CONSTRAINT_NAME_TITLES
                                "UNIQUE_CONSTRAINT_CATALOG UNIQUE_CONSTRAINT_SCHEMA UNIQUE_CONSTRAINT_NAME "
                                "MATCH_OPTION UPDATE_RULE DELETE_RULE TABLE_NAME REFERENCED_TABLE_NAME"},
    {"RESOURCE_POOLS", RESOURCE_POOL_TITLES, .list = list_resource_pools},
    {"ROUTINES",
     .titles =
         "SPECIFIC_NAME ROUTINE_CATALOG ROUTINE_SCHEMA ROUTINE_NAME ROUTINE_TYPE " TYPE_TITLES
         "DTD_IDENTIFIER ROUTINE_BODY ROUTINE_DEFINITION EXTERNAL_NAME EXTERNAL_LANGUAGE PARAMETER_STYLE "
         "IS_DETERMINISTIC SQL_DATA_ACCESS SQL_PATH SECURITY_TYPE CREATED:time LAST_ALTERED:time SQL_MODE "
         "ROUTINE_COMMENT DEFINER " CHARSET_TITLES},
    {"SCHEMATA",
     "CATALOG_NAME SCHEMA_NAME:exact DEFAULT_CHARACTER_SET_NAME DEFAULT_COLLATION_NAME SQL_PATH "
     "DEFAULT_ENCRYPTION",
     .list = list_schemata},
    {"STATISTICS",
     TABLE_NAME_TITLES "NON_UNIQUE:int INDEX_SCHEMA:exact INDEX_NAME SEQ_IN_INDEX:int COLUMN_NAME COLLATION "
                       "CARDINALITY:int SUB_PART:int PACKED NULLABLE INDEX_TYPE COMMENT INDEX_COMMENT",
     .list_for_table = list_statistics},
    {"TABLES",
     TABLE_NAME_TITLES "TABLE_TYPE ENGINE VERSION:int ROW_FORMAT " SIZE_TITLES
                       "AUTO_INCREMENT:int " TIME_TITLES
                       "TABLE_COLLATION CHECKSUM:int CREATE_OPTIONS TABLE_COMMENT",
     .list_for_table = list_table},
    {"TABLE_CONSTRAINTS",
     CONSTRAINT_NAME_TITLES "TABLE_SCHEMA:exact TABLE_NAME:exact CONSTRAINT_TYPE ENFORCED",
     .list_for_table = list_constraint},
    {"TABLE_PRIVILEGES", "GRANTEE " TABLE_NAME_TITLES "PRIVILEGE_TYPE IS_GRANTABLE",
     .list_for_table = list_table_privileges},
    {"TRIGGERS",
     .titles =
         "TRIGGER_CATALOG TRIGGER_SCHEMA TRIGGER_NAME EVENT_MANIPULATION EVENT_OBJECT_CATALOG "
         "EVENT_OBJECT_SCHEMA EVENT_OBJECT_TABLE ACTION_ORDER:int ACTION_CONDITION ACTION_STATEMENT "
         "ACTION_ORIENTATION ACTION_TIMING ACTION_REFERENCE_OLD_TABLE ACTION_REFERENCE_NEW_TABLE "
         "ACTION_REFERENCE_OLD_ROW ACTION_REFERENCE_NEW_ROW CREATED:time SQL_MODE DEFINER " CHARSET_TITLES},
    {"VIEWS",
     TABLE_NAME_TITLES "VIEW_DEFINITION CHECK_OPTION IS_UPDATABLE DEFINER SECURITY_TYPE CHARACTER_SET_CLIENT "
                       "COLLATION_CONNECTION",
     .list_for_table = list_view},
    {"WORKLOAD_GROUPS", WORKLOAD_GROUP_TITLES, .list = list_workload_groups},
    {"WORKLOAD_GROUP_PRIVILEGES", "GRANTEE WORKLOAD_GROUP_NAME:exact PRIVILEGE_TYPE IS_GRANTABLE",
     .list = list_workload_group_privileges},
    {"WORKLOAD_GROUP_RESOURCE_USAGE", RESOURCE_USAGE_TITLES, .list = list_resource_usage},
    {"WORKLOAD_POLICY",
     "ID:int NAME:exact CONDITION ACTION PRIORITY:int ENABLED:int VERSION:int WORKLOAD_GROUP:exact",
     .list = list_workload_policies},
    {"WORKLOAD_QUEUES", WORKLOAD_QUEUE_TITLES, .list = list_workload_queues},
};

static Status find_view(Str name, const SystemView **out, Error *err)
{
    for (*out = SYSTEM_VIEWS; *out < SYSTEM_VIEWS + COUNT_OF(SYSTEM_VIEWS); ++*out)
        if (str_is(name, (*out)->name))
            return OK;
    return fail(err, ERR_UNKNOWN_TABLE, "Table 'information_schema.%.*s' doesn't exist", STR_ARG(name));
}

static const CatalogTable *definition_of(const SystemView *view, Arena *arena)
{
    CatalogTable *table = arena_new(arena, CatalogTable);
    *table = (CatalogTable){.schema = {.database = INFORMATION_SCHEMA, .name = str_of(view->name)},
                            .is_view = true};
    Columns columns = listing_make(arena, view->titles).columns;
    FOR_EACH (column, columns)
        LIST_PUSH(arena, &table->schema.columns,
                  (TableColumn){.name = column->name, .type = column->type, .nullable = column->nullable});
    return table;
}

CatalogTables information_schema_tables(Arena *arena)
{
    CatalogTables tables = {0};
    for (size_t i = 0; i < COUNT_OF(SYSTEM_VIEWS); i++)
        LIST_PUSH(arena, &tables, definition_of(&SYSTEM_VIEWS[i], arena));
    return tables;
}

Status information_schema_table(Str name, Arena *arena, const CatalogTable **out, Error *err)
{
    const SystemView *view;
    TRY(find_view(name, &view, err));
    *out = definition_of(view, arena);
    return OK;
}

typedef struct {
    RowLister lister;
    Command command;
    const SystemView *view;
} TableLister;

static Status list_each_table(const RowLister *lister, Columns columns, Exprs conditions, ValuesPlan *out,
                              Error *err)
{
    const TableLister *self = CONTAINER_OF(lister, TableLister, lister);
    const Command *command = &self->command;
    Listing listing = listing_make(command->arena, self->view->titles);
    CatalogTables tables = wanted_tables(command, columns, conditions);
    FOR_EACH (table, tables) {
        self->view->list_for_table(&listing, command, *table);
        TRY(budget_check(command->arena->budget, err));
    }
    *out = listing_rows(&listing).values;
    return OK;
}

Status information_schema_rows(const Command *command, Str name, MemoryRows *out, Error *err)
{
    const SystemView *view;
    TRY(find_view(name, &view, err));
    Listing listing = listing_make(command->arena, view->titles);
    if (view->list)
        view->list(&listing, command);
    *out = listing_rows(&listing);
    if (view->list_for_table) {
        TableLister *later = arena_new(command->arena, TableLister);
        *later = (TableLister){{list_each_table}, *command, view};
        out->values = (ValuesPlan){.rows = UINT64_MAX, .lister = &later->lister};
    }
    return OK;
}
