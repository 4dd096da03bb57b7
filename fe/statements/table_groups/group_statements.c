/* CREATE, ALTER and DROP TABLE GROUP. */
#include "fe/catalog/replicas.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/schema/table_definition.h"

typedef struct {
    Command *command;
    GrantLevel name; /* without a database if it is global */
    PropertyValues values;
    bool tolerant; /* IF [NOT] EXISTS */
} GroupChange;

GrantLevel parse_group_name(Command *command)
{
    TableName name = parse_table_name(command->parser);
    check_name(command->parser, name.name, ERR_INVALID, "table group");
    require_internal_catalog(command->parser, name.catalog);
    if (group_name_is_global(name.name))
        return (GrantLevel){.table = name.name};
    Str database = name.database.length ? name.database : command->request->database;
    require_database(command, database);
    return (GrantLevel){database, name.name};
}

Status require_group(const Snapshot *snapshot, GrantLevel name, Arena *arena, const TableGroup **out,
                     Error *err)
{
    const Database *database = snapshot_database(snapshot, name.database);
    *out = find_named_group(snapshot, database ? database->id : 0, name.table, arena);
    return *out ? OK : fail_unknown_group(name.table, err);
}

static Status prepare(GroupChange *change, Privileges needed, Properties given, PropertyOwner owner,
                      Error *err)
{
    Command *command = change->command;
    TRY(parser_finish(command->parser));
    TRY(command_require(command, needed, (GrantLevel){.database = change->name.database}, err));
    return properties_read(command, given, owner, &change->values, err);
}

static Status change_create(Edit *edit, void *argument, Error *err)
{
    const GroupChange *change = argument;
    const Database *database = &(Database){0};
    if (change->name.database.length > 0)
        TRY(require_known_database(edit_state(edit), change->name.database, &database, err));
    if (find_named_group(edit_state(edit), database->id, change->name.table, edit_arena(edit))) {
        error_set(err, ERR_TABLE_EXISTS, "Table group '%.*s' already exists", STR_ARG(change->name.table));
        return command_tolerate(change->command, change->tolerant, err);
    }
    GroupWish wish = change->values.group;
    wish.name = change->name.table;
    wish.allocation = change->values.allocation;
    TableGroup group;
    TRY(group_found(change->command, edit, database, wish, &group, err));
    TRY(command_may_allocate(change->command, group.allocation, err));
    TRY(require_vault_usage(change->command, edit_state(edit), group.vault, err));
    group.awaits_table = true;
    command_describe(change->command, edit);
    edit_put(edit, RECORD_GROUP, &group);
    return OK;
}

/* [SHARDS n] [PROPERTIES (...)] */
static Properties parse_definition(Parser *parser)
{
    Properties given = {0};
    bool counts = parser_accept(parser, "SHARDS") || parser_accept(parser, "BUCKETS") ||
                  parser_accept(parser, "SHARD_COUNT") || parser_accept(parser, "SHARD COUNT");
    if (counts)
        parser_accept(parser, "=");
    uint64_t count = counts ? parse_unsigned(parser) : 0;
    if (parser_accept(parser, "PROPERTIES") || parser_accept(parser, "WITH") || parser_peek(parser, "("))
        given = parse_properties(parser);
    if (counts)
        LIST_PUSH(parser->arena, &given,
                  (Property){STR("shard_count"), str_format(parser->arena, "%" PRIu64, count)});
    return given;
}

Status create_table_group(Command *command, Error *err)
{
    GroupChange change = {.command = command, .tolerant = parser_accept(command->parser, "IF NOT EXISTS")};
    change.name = parse_group_name(command);
    TRY(prepare(&change, PRIV_CREATE, parse_definition(command->parser), OF_NEW_GROUP, err));
    return command_change(command, change_create, &change, err);
}

static Status change_alter(Edit *edit, void *argument, Error *err)
{
    const GroupChange *change = argument;
    const TableGroup *stored;
    TRY(require_group(edit_state(edit), change->name, edit_arena(edit), &stored, err));
    if (change->values.group.buckets && change->values.group.buckets != stored->shards.count)
        return fail(err, ERR_INVALID,
                    "The shard count of a table group is fixed; create another, and move the tables to it");
    if (!change->values.has_allocation || stored->vault)
        return OK;
    TRY(check_allocation(change->command, change->values.allocation, stored->vault, err));
    TableGroup group = *stored;
    group.allocation = change->values.allocation;
    CatalogTables members = group_live_tables(edit_state(edit), group.id, edit_arena(edit));
    FOR_EACH (member, members) {
        TRY(check_min_load_replicas((*member)->min_load_replicas, group.allocation, err));
        CatalogTable table = **member;
        table_join_group(&table, &group, edit_arena(edit));
        if (table.schema.group == (*member)->schema.group)
            edit_put(edit, RECORD_TABLE, &table);
    }
    command_describe(change->command, edit);
    replicas_reallocate(edit, &group);
    return OK;
}

Status alter_table_group(Command *command, Error *err)
{
    GroupChange change = {.command = command, .name = parse_group_name(command)};
    parser_expect(command->parser, "SET");
    parser_accept(command->parser, "PROPERTIES");
    TRY(prepare(&change, PRIV_ADMIN, parse_properties(command->parser), OF_GROUP, err));
    return command_change(command, change_alter, &change, err);
}

static Status change_drop(Edit *edit, void *argument, Error *err)
{
    const GroupChange *change = argument;
    const Snapshot *state = edit_state(edit);
    const TableGroup *group;
    if (require_group(state, change->name, edit_arena(edit), &group, err) != OK)
        return command_tolerate(change->command, change->tolerant, err);
    size_t tables = group_live_tables(state, group->id, edit_arena(edit)).count;
    if (tables > 0)
        return fail(err, ERR_INVALID, "Table group '%.*s' is not empty: drop or move its %zu table(s) first",
                    STR_ARG(group->name), tables);
    if (group_is_default(state, group, edit_arena(edit)))
        return fail(err, ERR_INVALID,
                    "Table group '%.*s' is a database's " DEFAULT_GROUP_PROPERTY "; change that first",
                    STR_ARG(group->name));
    command_describe(change->command, edit);
    edit_drop_group(edit, group);
    return OK;
}

Status drop_table_group(Command *command, Error *err)
{
    GroupChange change = {.command = command, .tolerant = parser_accept(command->parser, "IF EXISTS")};
    change.name = parse_group_name(command);
    TRY(prepare(&change, PRIV_DROP, (Properties){0}, OF_GROUP, err));
    return command_change(command, change_drop, &change, err);
}
