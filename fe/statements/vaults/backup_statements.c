/* BACKUP and RESTORE, their CANCEL, and DROP SNAPSHOT. */
#include "fe/backup/backup.h"
#include "fe/catalog/groups.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/vaults/vaults.h"

enum { USUAL_TIMEOUT_SECONDS = 86400, TIMEOUT_SECONDS_MOST = 30 * USUAL_TIMEOUT_SECONDS };

typedef struct {
    Command *command;
    BackupOrder order;
    RestoreOptions options;
} Reading;

typedef enum { OF_BACKUP = 1, OF_RESTORE = 2, OF_DROP = 4 } Statements;

/* ---- Properties ---- */

static Status read_timeout(Reading *reading, Property property, Error *err)
{
    uint64_t seconds;
    TRY(property_limit(property, TIMEOUT_SECONDS_MOST, &seconds, err));
    reading->order.timeout = seconds > 0 ? seconds : USUAL_TIMEOUT_SECONDS;
    return OK;
}

static Status read_timestamp(Reading *reading, Property property, Error *err)
{
    (void)err;
    reading->options.timestamp = property.value;
    return OK;
}

static Status read_replicas(Reading *reading, Property property, Error *err)
{
    return allocation_parse_number(property.value, reading->command->arena, &reading->options.allocation,
                                   err);
}

static Status read_allocation(Reading *reading, Property property, Error *err)
{
    return allocation_parse(property.value, reading->command->arena, &reading->options.allocation, err);
}

static Status read_vault(Reading *reading, Property property, Error *err)
{
    reading->options.has_vault = true;
    reading->options.vault = property.value;
    const StorageVault *vault;
    return property.value.length > 0 ? command_find_vault(reading->command, property.value, &vault, err) : OK;
}

static Status read_reserve_replica(Reading *reading, Property property, Error *err)
{
    return property_bool(property, &reading->options.reserves_replicas, err);
}

static Status read_reserve_rules(Reading *reading, Property property, Error *err)
{
    return property_bool(property, &reading->options.reserves_dynamic_rules, err);
}

/* For those that are supported only with the value that asks for nothing. */
static Status read_usual(Reading *reading, Property property, Error *err)
{
    (void)reading;
    if (str_is(property.value, "full") || str_is(property.value, "all") || str_is(property.value, "false"))
        return OK;
    return fail(err, ERR_UNSUPPORTED, "\"%.*s\" = \"%.*s\" is not supported", STR_ARG(property.key),
                STR_ARG(property.value));
}

static Status read_inert(Reading *reading, Property property, Error *err)
{
    (void)err;
    warn_no_effect(reading->command, property);
    return OK;
}

static const struct Known {
    const char *key;
    Statements statements;
    Status (*read)(Reading *reading, Property property, Error *err);
} KNOWN[] = {
    {"timeout", OF_BACKUP | OF_RESTORE, read_timeout},
    {"type", OF_BACKUP, read_usual},
    {"content", OF_BACKUP, read_usual},
    {"backup_timestamp", OF_RESTORE | OF_DROP, read_timestamp},
    {"replication_num", OF_RESTORE, read_replicas},
    {"replication_allocation", OF_RESTORE, read_allocation},
    {VAULT_PROPERTY, OF_RESTORE, read_vault},
    {"reserve_replica", OF_RESTORE, read_reserve_replica},
    {"reserve_dynamic_partition_enable", OF_RESTORE, read_reserve_rules},
    {"atomic_restore", OF_RESTORE, read_inert},
    {"reserve_colocate", OF_RESTORE, read_inert},
    {"allow_load", OF_RESTORE, read_inert},
    {"meta_version", OF_RESTORE, read_inert},
    {"clean_tables", OF_RESTORE, read_usual},
    {"clean_partitions", OF_RESTORE, read_usual},
};

static Status read_property(Reading *reading, Statements statement, Property property, Error *err)
{
    for (const struct Known *known = KNOWN; known < KNOWN + COUNT_OF(KNOWN); known++)
        if (str_is(property.key, known->key) && (known->statements & statement))
            return known->read(reading, property, err);
    return fail(err, ERR_INVALID, "Unknown property '%.*s'", STR_ARG(property.key));
}

/* ---- Grammar ---- */

static TableChoice parse_table_choice(Parser *parser, bool takes_partitions, bool takes_alias)
{
    TableChoice choice = {.table = parse_name(parser)};
    if (takes_partitions)
        choice.partitions = accept_partition_names(parser);
    if (takes_alias && parser_accept(parser, "AS")) {
        choice.alias = parse_name(parser);
        check_name(parser, choice.alias, ERR_BAD_TABLE_NAME, "table");
    }
    return choice;
}

static ImageChoice parse_choice(Parser *parser, Statements statement)
{
    ImageChoice choice = {.excludes = parser_accept(parser, "EXCLUDE")};
    if (!choice.excludes && !parser_accept(parser, "ON"))
        return choice;
    parser_expect(parser, "(");
    do
        LIST_PUSH(parser->arena, &choice.tables,
                  parse_table_choice(parser, !choice.excludes, !choice.excludes && statement == OF_RESTORE));
    while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return choice;
}

static void parse_snapshot_name(Reading *reading)
{
    GrantLevel name = parse_table(reading->command);
    check_name(reading->command->parser, name.database, ERR_BAD_DATABASE_NAME, "database");
    reading->order.database = name.database;
    reading->order.name = name.table;
}

/* From the word that leads to the vault, to the end. */
static Status finish_reading(Reading *reading, const char *preposition, Statements statement, Error *err)
{
    Parser *parser = reading->command->parser;
    parser_expect(parser, preposition);
    parser_accept(parser, "STORAGE VAULT");
    Str name = parse_vault_name(parser);
    if (statement != OF_DROP)
        reading->order.choice = parse_choice(parser, statement);
    Properties given = parser_accept(parser, "PROPERTIES") ? parse_properties(parser) : (Properties){0};
    TRY(parser_finish(parser));
    if (!is_backup_name(reading->order.name))
        return fail(err, ERR_INVALID, "Incorrect snapshot name '%.*s'", STR_ARG(reading->order.name));

    const StorageVault *vault;
    TRY(command_find_vault(reading->command, name, &vault, err));
    reading->order.vault = &vault->settings;
    reading->order.timeout = USUAL_TIMEOUT_SECONDS;
    FOR_EACH (property, given) {
        TRY(property_check(given, property, err));
        TRY(read_property(reading, statement, *property, err));
    }
    return OK;
}

/* ---- Statements ---- */

static Status back_up(Reading *reading, bool is_unique, Error *err)
{
    TRY(finish_reading(reading, "TO", OF_BACKUP, err));
    TRY(command_require(reading->command, PRIV_LOAD, (GrantLevel){.database = reading->order.database}, err));
    return backup_start(reading->command, reading->order, is_unique, err);
}

Status back_up_snapshot(Command *command, Error *err)
{
    Reading reading = {.command = command};
    parse_snapshot_name(&reading);
    return back_up(&reading, true, err);
}

Status back_up_database(Command *command, Error *err)
{
    Reading reading = {.command = command};
    reading.order.name = reading.order.database = parse_database(command);
    return back_up(&reading, false, err);
}

static Status restore(Reading *reading, Error *err)
{
    TRY(finish_reading(reading, "FROM", OF_RESTORE, err));
    GrantLevel database = {.database = reading->order.database};
    TRY(command_require(reading->command, PRIV_CREATE, database, err));
    TRY(command_require(reading->command, PRIV_LOAD, database, err));
    restore_start(reading->command, reading->order, reading->options);
    return OK;
}

Status restore_snapshot(Command *command, Error *err)
{
    Reading reading = {.command = command};
    parse_snapshot_name(&reading);
    return restore(&reading, err);
}

Status restore_database(Command *command, Error *err)
{
    Reading reading = {.command = command};
    reading.order.name = parse_database(command);
    reading.order.database =
        parser_accept(command->parser, "AS") ? parse_database(command) : reading.order.name;
    return restore(&reading, err);
}

typedef struct {
    Arena *arena;
    Str name, timestamp;
    bool tolerant;
} Drop;

static Status delete_backups(void *argument, Vault *vault, Error *err)
{
    const Drop *drop = argument;
    StoredBackups backups;
    TRY(shelf_list(vault, drop->name, drop->timestamp, drop->arena, &backups, err));
    if (backups.count == 0 && !drop->tolerant)
        return fail_unknown_backup(drop->name, drop->timestamp, err);
    FOR_EACH (backup, backups)
        TRY(shelf_delete(vault, backup, drop->arena, err));
    return OK;
}

Status drop_snapshot(Command *command, Error *err)
{
    Drop *drop = arena_new(command->arena, Drop);
    bool tolerant = parser_accept(command->parser, "IF EXISTS");
    Reading reading = {.command = command, .order.name = parse_name(command->parser)};
    TRY(finish_reading(&reading, parser_peek(command->parser, "FROM") ? "FROM" : "ON", OF_DROP, err));
    *drop = (Drop){command->arena, reading.order.name, reading.options.timestamp, tolerant};
    command_continue_in_vault(command, *reading.order.vault, delete_backups, drop);
    return OK;
}

typedef struct {
    Request *request;
    BackupJobKind kind;
    Str database;
} Cancellation;

static void cancel_on_loop(void *owner)
{
    static const Error cancelled = {ERR_CANCELLED, "The job was cancelled by a user"};
    const Cancellation *wanted = owner;
    Request *job = backups_find_running(wanted->request->frontend->backups, wanted->kind, wanted->database);
    Error outcome = NO_ERROR;
    if (job)
        request_cancel(job, &cancelled);
    else
        error_set(&outcome, ERR_INVALID, "No %s job is running in database '%.*s'",
                  wanted->kind == JOB_BACKUP ? "backup" : "restore", STR_ARG(wanted->database));
    request_finish(wanted->request, &outcome);
}

static Status cancel(Command *command, BackupJobKind kind, Error *err)
{
    static const RequestEvents events = {.start = cancel_on_loop};
    Parser *parser = command->parser;
    Str database = parse_from_database(command);
    require_database(command, database);
    TRY(parser_finish(parser));
    TRY(command_require(command, PRIV_LOAD, (GrantLevel){.database = database}, err));
    Cancellation wanted = {command->request, kind, database};
    request_continue(command->request, &events, arena_copy(command->arena, &wanted, sizeof wanted));
    return OK;
}

Status cancel_backup(Command *command, Error *err)
{
    return cancel(command, JOB_BACKUP, err);
}

Status cancel_restore(Command *command, Error *err)
{
    return cancel(command, JOB_RESTORE, err);
}
