/* CREATE, ALTER and DROP DATABASE. */
#include "fe/catalog/recycle_bin.h"
#include "fe/statements/schema/properties.h"

typedef struct {
    Command *command;
    Str name;
    PropertyValues values;
    bool force;
} DatabaseChange;

static Properties parse_options(Parser *parser)
{
    while (accept_charset_option(parser))
        continue;
    if (parser_accept(parser, "DEFAULT ENCRYPTION =") && !str_is(parse_string(parser), "N"))
        parser_unsupported(parser, "ENCRYPTION");
    return parser_accept(parser, "PROPERTIES") ? parse_properties(parser) : (Properties){0};
}

static Status prepare(Command *command, Privileges needed, Properties given, DatabaseChange *change,
                      Error *err)
{
    TRY(parser_finish(command->parser));
    if (needed != PRIV_CREATE && is_information_schema(change->name))
        return fail(err, ERR_DATABASE_DENIED,
                    "Access denied to database 'information_schema': it is read-only");
    TRY(command_require(command, needed, (GrantLevel){.database = change->name}, err));
    return properties_read(command, given, OF_DATABASE, &change->values, err);
}

static Status put_database(Edit *edit, const DatabaseChange *change, const Database *database, Error *err)
{
    const Snapshot *state = edit_state(edit);
    TRY(require_vault_usage(change->command, state, change->values.group.vault, err));
    TRY(check_allocation(change->command, change->values.allocation, database_vault(state, database), err));
    edit_put(edit, RECORD_DATABASE, database);
    return OK;
}

static Status change_create(Edit *edit, void *argument, Error *err)
{
    const DatabaseChange *change = argument;
    TRY(require_free_database_name(edit_state(edit), change->name, err));
    edit_describe(edit, "create database %.*s", STR_ARG(change->name));
    Database database = {edit_new_ids(edit, 1), change->name, change->values.allocation, change->values.kept};
    return put_database(edit, change, &database, err);
}

Status create_database(Command *command, Error *err)
{
    bool if_absent = parser_accept(command->parser, "IF NOT EXISTS");
    DatabaseChange change = {.command = command, .name = parse_database(command)};
    TRY(prepare(command, PRIV_CREATE, parse_options(command->parser), &change, err));
    Status status = command_change(command, change_create, &change, err);
    return status == ERR_DATABASE_EXISTS ? command_tolerate(command, if_absent, err) : status;
}

static Status change_alter(Edit *edit, void *argument, Error *err)
{
    const DatabaseChange *change = argument;
    const Database *old;
    TRY(require_known_database(edit_state(edit), change->name, &old, err));
    Database database = *old;
    if (change->values.has_allocation)
        database.allocation = change->values.allocation;
    database.properties = properties_merge(old->properties, change->values.kept, edit_arena(edit));
    edit_describe(edit, "alter database %.*s", STR_ARG(change->name));
    TRY(put_database(edit, change, &database, err));
    return check_default_group(change->command, edit, old, &database, err);
}

static Properties parse_alteration(Parser *parser)
{
    Properties given = {0};
    if (parser_accept(parser, "SET DEFAULT TABLE GROUP")) {
        LIST_PUSH(parser->arena, &given, (Property){STR(DEFAULT_GROUP_PROPERTY), parse_name(parser)});
        return given;
    }
    if (!parser_accept(parser, "SET"))
        return parse_options(parser);
    if (!parser_peek(parser, "("))
        parser_expect(parser, "PROPERTIES");
    return parse_properties(parser);
}

Status alter_database(Command *command, Error *err)
{
    Parser *parser = command->parser;
    DatabaseChange change = {.command = command, .name = parse_database(command)};
    if (parser_accept(parser, "RENAME"))
        return rename_database(command, change.name, err);
    TRY(prepare(command, PRIV_ALTER, parse_alteration(parser), &change, err));
    return command_change(command, change_alter, &change, err);
}

static Status change_drop(Edit *edit, void *argument, Error *err)
{
    const DatabaseChange *change = argument;
    Str name = change->name;
    const Database *database = snapshot_database(edit_state(edit), name);
    if (!database)
        return fail(err, ERR_DROP_UNKNOWN_DATABASE, "Can't drop database '%.*s'; database doesn't exist",
                    STR_ARG(name));
    edit_describe(edit, "drop database %.*s", STR_ARG(name));
    edit_remove_database(edit, database, change->force);
    return OK;
}

Status drop_database(Command *command, Error *err)
{
    bool if_present = parser_accept(command->parser, "IF EXISTS");
    DatabaseChange change = {.name = parse_database(command)};
    change.force = parser_accept(command->parser, "FORCE");
    TRY(prepare(command, PRIV_DROP, (Properties){0}, &change, err));
    Status status = command_change(command, change_drop, &change, err);
    return status == ERR_DROP_UNKNOWN_DATABASE ? command_tolerate(command, if_present, err) : status;
}
