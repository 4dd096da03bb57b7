/* ALTER TABLE that gives a table another group, vault, shard count or distribution. */
#include "fe/catalog/shadows.h"
#include "fe/catalog/tables.h"
#include "fe/reshard/reshard.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/schema/table_definition.h"

typedef struct {
    Command *command;
    GrantLevel name;
    PropertyValues values;
    TableDefinition distribution;
    ReshardSource source; /* set if it must be resharded */
} Move;

/* A table that names no group stays in the one that it has, unless it leaves that one's vault. */
static GroupWish complete_wish(const Move *move, const TableGroup *own)
{
    GroupWish wish = move->values.group;
    bool changes_vault = wish.has_vault && wish.vault != own->vault;
    if (!move->values.has_group && own->kind == GROUP_NAMED && !changes_vault)
        wish = group_as_wish(own);
    wish.buckets = move->distribution.buckets;
    wish.allocation = move->values.allocation;
    return wish;
}

/* A new group that can start where the table is does so, and nothing is copied. */
static Status choose_target(const Move *move, Edit *edit, const Table *wanted, const TableGroup **out,
                            Error *err)
{
    const Snapshot *state = edit_state(edit);
    const Database *database = snapshot_database(state, wanted->database);
    const TableGroup *own = snapshot_group(state, wanted->group);
    GroupWish wish = complete_wish(move, own);
    TRY(group_to_join(edit, database, wanted, wish, out, err));
    if (*out)
        return OK;
    wish.vault = wish.has_vault ? wish.vault : own->vault;
    wish.has_vault = true;
    bool stays_default = own->kind == GROUP_DEFAULT && wish.vault != own->vault && wish.name.length == 0;
    wish.buckets = wish.buckets || stays_default ? wish.buckets : wanted->shard_count;
    wish.allocation = wish.allocation.count ? wish.allocation : own->allocation;
    TableGroup group;
    TRY(group_for_table(move->command, edit, database, wanted, wish, &group, err));
    if (wish.buckets == own->shards.count && allocation_equal(group.allocation, own->allocation))
        group.shards = own->shards;
    edit_put(edit, RECORD_GROUP, &group);
    *out = snapshot_group(state, group.id);
    return OK;
}

static Status redistribute(Move *move, Table *wanted, Arena *arena, Error *err)
{
    if (!move->distribution.has_distribution)
        return OK;
    move->distribution.schema = *wanted;
    move->distribution.schema.hash_columns.count = move->distribution.schema.hash_columns.capacity = 0;
    TRY(definition_resolve_distribution(&move->distribution, arena, err));
    *wanted = move->distribution.schema;
    return OK;
}

static bool changes_nothing(const Move *move, const TableGroup *own)
{
    const GroupWish *wish = &move->values.group;
    bool keeps_storage =
        (!wish->has_vault || wish->vault == own->vault) && (own->vault || !move->values.has_allocation);
    bool keeps_name = !move->values.has_group || (own->kind != GROUP_NAMED && wish->name.length == 0);
    return keeps_storage && keeps_name && !move->distribution.has_distribution;
}

static Status change_move(Edit *edit, void *argument, Error *err)
{
    Move *move = argument;
    const Snapshot *state = edit_state(edit);
    const CatalogTable *table;
    TRY(require_known_table(state, move->name, &table, err));
    TRY(require_kind(table, false, err));
    if (snapshot_shadow(state, table->schema.id, edit_arena(edit)))
        return fail(err, ERR_INVALID, "Table '%.*s' is being resharded or moved; see SHOW TABLE MOVES",
                    STR_ARG(table->schema.name));
    const TableGroup *own = snapshot_group(state, table->schema.group);
    if (changes_nothing(move, own))
        return OK;
    CatalogTable wanted = *table;
    const TableGroup *target;
    TRY(redistribute(move, &wanted.schema, edit_arena(edit), err));
    TRY(choose_target(move, edit, &wanted.schema, &target, err));
    TRY(command_may_fill(move->command, state, &table->schema, err));
    TRY(command_may_allocate(move->command, target->allocation, err));
    TRY(check_min_load_replicas(table->min_load_replicas, target->allocation, err));
    TRY(check_allocation(move->command, move->values.allocation, target->vault, err));
    bool changes_vault = target->vault != own->vault;
    if (changes_vault)
        TRY(require_vault_usage(move->command, state, target->vault, err));
    if (!changes_vault && table_fits_layout(&table->schema, &wanted.schema, target->shards.count)) {
        command_describe(move->command, edit);
        edit_move_table(edit, table, target);
        return OK;
    }
    if (own->kind == GROUP_NAMED && changes_vault && !move->values.has_group)
        request_warn(
            move->command->request, ERR_COLOCATE,
            "The table leaves group '%.*s', since the tables of a group are all in one storage vault",
            STR_ARG(own->name));
    edit_describe(edit, "begin to reshard %.*s.%.*s", STR_ARG(move->name.database),
                  STR_ARG(move->name.table));
    move->source = reshard_source(state, &table->schema, move->command->arena);
    edit_add_shadow(edit, &wanted, target);
    return OK;
}

static Status run(Move *move, Error *err)
{
    Command *command = move->command;
    if (move->values.kept.count > 0 || move->values.has_min_load_replicas)
        return fail(err, ERR_INVALID, "Only an allocation may be set together with a table's group or vault");
    TRY(request_require_leader(command->request, err));
    TRY(command_change(command, change_move, move, err));
    if (move->source.table)
        reshard_start(command->request, move->source);
    return OK;
}

Status move_table(Command *command, GrantLevel name, PropertyValues values, Error *err)
{
    return run(&(Move){.command = command, .name = name, .values = values}, err);
}

Status redistribute_table(Command *command, GrantLevel name, Error *err)
{
    Parser *parser = command->parser;
    Move move = {.command = command, .name = name};
    parse_distribution(parser, &move.distribution);
    Properties given = parser_accept(parser, "PROPERTIES") ? parse_properties(parser) : (Properties){0};
    const CatalogTable *table;
    TRY(finish_with_table(command, name, PRIV_ALTER, &table, err));
    TRY(properties_read(command, given, OF_TABLE, &move.values, err));
    return run(&move, err);
}
