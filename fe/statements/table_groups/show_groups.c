/* What is shown of table groups, and of the tables that are moving between them. */
#include "fe/catalog/shadows.h"
#include "fe/repair/report.h"
#include "fe/repair/table_move.h"
#include "fe/statements/metadata/descriptions.h"
#include "fe/statements/table_groups/table_groups.h"

static Str group_id(const TableGroup *group, Arena *arena)
{
    return str_format(arena, "%" PRIu64 ".%" PRIu64, group->database, group->id);
}

static Str shown_name(const TableGroup *group)
{
    return group->kind == GROUP_NAMED     ? group->name
           : group->kind == GROUP_DEFAULT ? STR("(default)")
                                          : STR("");
}

/* Its allocation, or the vault that stands in for one. */
static Str shown_storage(const Command *command, const TableGroup *group)
{
    if (!group->vault)
        return allocation_format(group->allocation, command->arena);
    return str_format(command->arena, VAULT_PROPERTY ": %.*s",
                      STR_ARG(group_vault_name(command->snapshot, group)));
}

static CatalogTables member_tables(const Command *command, const TableGroup *group)
{
    CatalogTables live = group_live_tables(command->snapshot, group->id, command->arena), members = {0};
    FOR_EACH (table, live)
        if (!table_is_shadow(*table))
            LIST_PUSH(command->arena, &members, *table);
    return members;
}

static RepairRound plan_repairs(const Command *command)
{
    return round_plan(command->request->frontend, command->snapshot, command->arena);
}

/* Empty if it is stable, as it is while a replica only lags. */
static Str instability(const RepairRound *round, const TableGroup *group, Arena *arena)
{
    FOR_EACH (move, round->moves)
        if (move->group->id == group->id && move->cause != CAUSE_CATCH_UP) {
            Str reason = move_reason(round, move, arena);
            return str_format(arena, "shard %u is to move%s%.*s", move->shard, reason.length ? ": " : "",
                              STR_ARG(reason));
        }
    return group_awaits_partitions(round->snapshot, group, arena)
               ? STR("a table is being copied to its backends")
               : STR("");
}

/* SHOW PROC */

static void list_colocation_group(Listing *listing, const Command *command, const RepairRound *round,
                                  const TableGroup *group)
{
    Arena *arena = listing->arena;
    Names table_ids = {0}, types = {0};
    CatalogTables tables = member_tables(command, group);
    FOR_EACH (table, tables)
        LIST_PUSH(arena, &table_ids, str_format(arena, "%" PRIu64, (*table)->schema.id));
    FOR_EACH (type, group->hash_types)
        LIST_PUSH(arena, &types, str_format(arena, "%s", type_name(*type).text));
    listing_text(listing, group_id(group, arena));
    if (group->database)
        listing_printf(listing, "%" PRIu64 "_%.*s", group->database, STR_ARG(group->name));
    else
        listing_text(listing, group->name);
    listing_joined(listing, table_ids, ", ");
    listing_number(listing, group->shards.count);
    listing_text(listing, shown_storage(command, group));
    listing_joined(listing, types, ", ");
    Str trouble = instability(round, group, arena);
    listing_bool(listing, trouble.length == 0);
    listing_text(listing, trouble);
}

Listing list_colocation_groups(Command *command)
{
    Listing listing = listing_make(
        command->arena, "GroupId GroupName TableIds BucketsNum ReplicaAllocation DistCols IsStable ErrorMsg");
    RepairRound round = plan_repairs(command);
    TableGroups groups = snapshot_groups(command->snapshot, command->arena);
    FOR_EACH (group, groups)
        if ((*group)->kind == GROUP_NAMED &&
            (!(*group)->database || database_by_id(command->snapshot, (*group)->database, command->arena)))
            list_colocation_group(&listing, command, &round, *group);
    return listing;
}

static Names tagged_backends(const Command *command, Ids backends, Str tag)
{
    Names ids = {0};
    FOR_EACH (id, backends)
        if (str_equal(snapshot_backend(command->snapshot, *id)->tag, tag))
            LIST_PUSH(command->arena, &ids, str_format(command->arena, "%" PRIu64, *id));
    return ids;
}

static Listing list_shards(const Command *command, const TableGroup *group)
{
    Listing listing = listing_make(command->arena, "BucketIndex");
    FOR_EACH (item, group->allocation)
        listing_add_column(&listing, tag_format(item->tag, command->arena));
    FOR_EACH (shard, group->shards) {
        listing_number(&listing, (uint64_t)(shard - group->shards.items));
        FOR_EACH (item, group->allocation)
            listing_joined(&listing, tagged_backends(command, shard->backends, item->tag), ", ");
    }
    return listing;
}

/* Their owners, in each compute group that has a live backend. */
static Listing list_shared_shards(const Command *command, const TableGroup *group)
{
    Listing listing = listing_make(command->arena, "BucketIndex");
    LIST(Backends) columns = {0};
    Tags tags = snapshot_tags(command->snapshot, command->arena);
    FOR_EACH (tag, tags) {
        Routing routing = {command->snapshot, .group = *tag, .liveness = command->liveness,
                           .arena = command->arena};
        Backends owners = route_owners(&routing, group, WORK_QUERY);
        if (owners.count == 0)
            continue;
        listing_add_column(&listing, tag_format(*tag, command->arena));
        LIST_PUSH(command->arena, &columns, owners);
    }
    for (size_t shard = 0; shard < group->shards.count; shard++) {
        listing_number(&listing, shard);
        FOR_EACH (owners, columns)
            listing_number(&listing, owners->items[shard]->id);
    }
    return listing;
}

bool list_group_shards(const Command *command, Str id, Listing *out)
{
    TableGroups groups = snapshot_groups(command->snapshot, command->arena);
    FOR_EACH (group, groups)
        if (str_equal(id, group_id(*group, command->arena))) {
            *out = (*group)->vault ? list_shared_shards(command, *group) : list_shards(command, *group);
            return true;
        }
    return false;
}

/* SHOW TABLE GROUPS */

static Names visible_members(const Command *command, const Database *database, const TableGroup *group)
{
    Names names = {0};
    CatalogTables members = member_tables(command, group);
    FOR_EACH (member, members) {
        const Table *table = &(*member)->schema;
        if (!(*member)->pending &&
            access_can_see(command->snapshot, command->who, (GrantLevel){table->database, table->name}))
            LIST_PUSH(command->arena, &names,
                      str_equal(table->database, database->name)
                          ? table->name
                          : str_format(command->arena, "%.*s.%.*s", STR_ARG(table->database),
                                       STR_ARG(table->name)));
    }
    return names;
}

static void list_table_group(Listing *listing, const Command *command, const RepairRound *round,
                             const Database *database, const TableGroup *group)
{
    Str chosen = default_group_name(database);
    listing_text(listing, shown_name(group));
    listing_text(listing, group_id(group, command->arena));
    listing_number(listing, group->shards.count);
    listing_text(listing, shown_storage(command, group));
    listing_bool(listing, str_equal(chosen, group->name));
    listing_bool(listing, instability(round, group, command->arena).length == 0);
    listing_joined(listing, visible_members(command, database, group), ", ");
}

Status show_table_groups(Command *command, Error *err)
{
    Str name;
    ListingFilter filter;
    TRY(finish_with_database(command, &name, &filter, err));
    const Database *database = snapshot_database(command->snapshot, name);
    Listing listing = listing_make(
        command->arena, "Name:exact GroupId ShardCount:int ReplicaAllocation IsDefault IsStable Tables");
    RepairRound round = plan_repairs(command);
    TableGroups groups = database ? snapshot_groups(command->snapshot, command->arena) : (TableGroups){0};
    FOR_EACH (each, groups) {
        const TableGroup *group = *each;
        bool shown = group->kind == GROUP_NAMED
                         ? group->database == database->id || !group->database
                         : group->kind == GROUP_DEFAULT && group->database == database->id &&
                               member_tables(command, group).count > 0;
        if (shown)
            list_table_group(&listing, command, &round, database, group);
    }
    return listing_send(&listing, filter, command->request, err);
}

Status show_create_table_group(Command *command, Error *err)
{
    Arena *arena = command->arena;
    GrantLevel name = parse_group_name(command);
    TRY(parser_finish(command->parser));
    if (name.database.length > 0)
        TRY(access_use_database(command->snapshot, command->who, name.database, err));
    const TableGroup *group;
    TRY(require_group(command->snapshot, name, arena, &group, err));
    Listing listing = listing_make(arena, "Table~Group Create~Table~Group");
    listing_text(&listing, group->name);
    const Database *database = snapshot_database(command->snapshot, name.database);
    Properties properties = {0};
    LIST_PUSH(arena, &properties,
              (Property){STR("shard_count"), str_format(arena, "%zu", group->shards.count)});
    add_storage_properties(&properties, command, database ? database : &(Database){0}, group);
    Buffer sql = {0};
    buffer_printf(&sql, "CREATE TABLE GROUP %s", quote_name(group->name, arena).data);
    print_properties(&sql, properties, (Properties){0}, arena);
    listing_text(&listing, buffer_finish(&sql, arena));
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

/* SHOW TABLE MOVES */

static const char *state_of(TableMove move)
{
    if (move.reason.length > 0)
        return move.reshards ? "WAITING_TXN" : "WAITING";
    return move.reshards && !move.changes_vault ? "RESHARDING" : "COPYING";
}

static void list_move(Listing *listing, const Command *command, const Table *table)
{
    TableMove move = table_move(command->snapshot, table, command->liveness, command->arena);
    if (!move.target)
        return;
    listing_text(listing, table->name);
    listing_text(listing, shown_name(move.target));
    listing_number(listing, move.target->shards.count);
    listing_constants(listing, state_of(move));
    listing_number(listing, move.rows_done);
    listing_number(listing, table->rows);
    listing_printf(listing, "%.0f%%",
                   table->rows ? 100.0 * (double)move.rows_done / (double)table->rows : 100);
    listing_text(listing, move.reason);
}

Status show_table_moves(Command *command, Error *err)
{
    Str database;
    ListingFilter filter;
    TRY(finish_with_database(command, &database, &filter, err));
    Listing listing = listing_make(
        command->arena,
        "TableName:exact TableGroup:exact ShardCount:int State RowsDone:int Rows:int Progress Msg");
    CatalogTables tables = visible_tables(command, database);
    FOR_EACH (table, tables)
        if (!(*table)->is_view)
            list_move(&listing, command, &(*table)->schema);
    return listing_send(&listing, filter, command->request, err);
}
