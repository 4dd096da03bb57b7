/* EXPLAIN ALTER: what a change would copy, and who could then no longer read what. The statement runs as
 * usual, but on a private copy of the catalog, in which the planner's moves are then all made at once. */
#include "fe/catalog/groups.h"
#include "fe/catalog/shadows.h"
#include "fe/repair/report.h"
#include "fe/router/router.h"
#include "fe/statements/command.h"
#include "sql/base/id_map.h"

/* What is to be done for one table. */
typedef struct {
    uint64_t replicas, bytes;
    Str warning;
} Chore;

typedef struct {
    Command *command;
    const Snapshot *outcome;
    IdMap before, after; /* Chores by table, without the change and with it */
    Accounts users;
} Preview;

static Chore *chore_for(IdMap *chores, uint64_t table, Arena *arena)
{
    Chore *chore = id_map_get(chores, table);
    if (!chore)
        id_map_put(chores, table, chore = arena_new(arena, Chore));
    return chore;
}

static Str warning_about(const RepairRound *round, const Move *move, Arena *arena)
{
    const ShardState *shard = &move->group->shards.items[move->shard];
    if (shard->copies.count == 0 && !shard->empty)
        return STR("the last replica of some of its rows is lost");
    return move->wait >= WAIT_SOURCE ? move_reason(round, move, arena) : (Str){0};
}

static void count_copies(Chore *chore, const Tablet *tablet, Ids backends)
{
    FOR_EACH (backend, backends)
        if (!tablet_replica(tablet, *backend) || !tablet_is_held(tablet, *backend)) {
            chore->replicas++;
            chore->bytes += tablet->bytes;
        }
}

static void add_move(IdMap *chores, const RepairRound *round, const Move *move, Partitions partitions,
                     Arena *arena)
{
    Str warning = warning_about(round, move, arena);
    FOR_EACH (partition, partitions) {
        const Tablet *tablet = &(*partition)->tablets.items[move->shard];
        Chore *chore = chore_for(chores, (*partition)->table, arena);
        count_copies(chore, tablet, move->to);
        if (chore->warning.length == 0)
            chore->warning = warning;
    }
}

/* The planner does not see a table that changes groups. */
static void add_table_move(IdMap *chores, const Snapshot *snapshot, const CatalogTable *table, Arena *arena)
{
    const Partitioning *partitioning = table->schema.partitioning;
    const CatalogTable *shadow = snapshot_shadow(snapshot, table->schema.id, arena);
    if (shadow) {
        const TableGroup *target = snapshot_group(snapshot, shadow->schema.group);
        uint64_t copies = target->vault ? 1 : allocation_total(target->allocation);
        bool changes_vault = target->vault != snapshot_group(snapshot, table->schema.group)->vault;
        *chore_for(chores, table->schema.id, arena) = (Chore){
            copies * shadow->schema.shard_count * partitioning->partitions.count, copies * table->bytes,
            str_format(arena, "%s, so all of its rows are encoded again",
                       changes_vault ? "its storage vault changes" : "it is resharded")};
        return;
    }
    FOR_EACH (partition, partitioning->partitions) {
        const TableGroup *target = partition_destination(snapshot, partition);
        for (uint32_t shard = 0; target && shard < partition->shard_count; shard++)
            count_copies(chore_for(chores, table->schema.id, arena),
                         snapshot_tablet(snapshot, partition_tablet(partition, shard)),
                         target->shards.items[shard].backends);
    }
}

static IdMap list_chores(const RepairRound *round, Arena *arena)
{
    IdMap chores = {0};
    Partitions partitions = {0};
    FOR_EACH (move, round->moves) {
        if (move == round->moves.items || move[-1].group != move->group)
            partitions = snapshot_group_partitions(round->snapshot, move->group->id, arena);
        add_move(&chores, round, move, partitions, arena);
    }
    CatalogTables tables = snapshot_tables(round->snapshot, (Str){0}, arena);
    FOR_EACH (table, tables)
        if (!(*table)->is_view)
            add_table_move(&chores, round->snapshot, *table, arena);
    return chores;
}

static bool can_read(const Command *command, const Snapshot *snapshot, AccountName user, uint64_t id)
{
    const CatalogTable *table = snapshot_table_by_id(snapshot, id);
    if (!table || table_is_dropped(table) ||
        !(access_privileges(snapshot, user, (GrantLevel){table->schema.database, table->schema.name}) &
          PRIV_SELECT))
        return false;
    ArenaMark mark = arena_mark(command->arena);
    Routing routing = {
        .snapshot = snapshot, .user = user, .liveness = command->liveness, .arena = command->arena};
    bool routed = route_whole_table(&routing, &table->schema, &(Error){0}) == OK;
    arena_rewind(command->arena, mark);
    return routed;
}

static Names users_losing(const Preview *preview, uint64_t table)
{
    const Command *command = preview->command;
    Names users = {0};
    FOR_EACH (account, preview->users) {
        AccountName name = (*account)->name;
        if (!can_read(command, preview->outcome, name, table) &&
            can_read(command, command->snapshot, name, table))
            LIST_PUSH(command->arena, &users, format_account(name, command->arena));
    }
    return users;
}

static Chore chore_of(const IdMap *chores, uint64_t table)
{
    const Chore *chore = id_map_get(chores, table);
    return chore ? *chore : (Chore){0};
}

static void list_table(Listing *listing, const Preview *preview, const CatalogTable *table)
{
    Chore before = chore_of(&preview->before, table->schema.id),
          after = chore_of(&preview->after, table->schema.id);
    Names losers = users_losing(preview, table->schema.id);
    if (losers.count == 0 && before.replicas == after.replicas && str_equal(before.warning, after.warning))
        return;
    listing_text(listing, table_title(preview->outcome, table, listing->arena));
    listing_number(listing, after.replicas);
    listing_number(listing, after.bytes);
    listing_joined(listing, losers, ", ");
    listing_printf(listing, "%.*s", STR_ARG(after.warning));
}

static bool oversees_cluster(const Command *command)
{
    return access_privileges(command->snapshot, command->who, WHOLE_CLUSTER) & (PRIV_NODE | PRIV_GRANT);
}

static Accounts visible_users(const Command *command)
{
    Accounts all = snapshot_accounts(command->snapshot, (Str){0}, command->arena), visible = {0};
    FOR_EACH (account, all)
        if (!account_is_role((*account)->name) &&
            (oversees_cluster(command) || account_name_equal((*account)->name, command->who)))
            LIST_PUSH(command->arena, &visible, *account);
    return visible;
}

static Status list_tables(const Preview *preview, Listing *listing, Error *err)
{
    const Command *command = preview->command;
    const Str places[] = {{0}, RECYCLE_BIN};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        CatalogTables tables = snapshot_tables(preview->outcome, places[i], command->arena);
        FOR_EACH (table, tables) {
            GrantLevel name = {(*table)->schema.database, (*table)->schema.name};
            TRY(request_check_cancelled(command->request, err));
            if (!(*table)->is_view &&
                (oversees_cluster(command) || access_can_see(command->snapshot, command->who, name)))
                list_table(listing, preview, *table);
        }
    }
    return OK;
}

static Status change_finish_moves(Edit *edit, void *round, Error *err)
{
    round_apply_outcome(edit, round);
    edit_assume_arrivals(edit);
    return edit_assume_switches(edit, err);
}

Status answer_preview(Command *command, Error *err)
{
    Arena *arena = command->arena;
    RepairRound before = round_plan(command->request->frontend, command->snapshot, arena);
    RepairRound after = round_plan(command->request->frontend, command->preview, arena);
    Preview preview = {.command = command, .users = visible_users(command)};
    TRY(snapshot_preview(command->preview, change_finish_moves, &after, &preview.outcome, err));
    preview.before = list_chores(&before, arena);
    preview.after = list_chores(&after, arena);
    Listing listing =
        listing_make(arena, "Table ReplicasToCopy:int BytesToMove:int UsersLosingAccess Warning");
    Status status = list_tables(&preview, &listing, err);
    id_map_free(&preview.before);
    id_map_free(&preview.after);
    snapshot_release(preview.outcome);
    TRY(status);
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}
