#include "fe/console/overview.h"
#include "fe/admission/active_queries.h"
#include "fe/catalog/access.h"
#include "fe/console/workloads.h"
#include "fe/ensemble/colleagues/standing.h"
#include "fe/membership/membership.h"
#include "fe/repair/report.h"
#include "fe/repair/table_move.h"
#include "fe/router/router.h"
#include "sql/base/clock.h"
#include <stdlib.h>

/* Each pair of a table and a user is routed, at every refresh. The filters reach the rest. */
enum { TABLES_MAX = 40, USERS_MAX = 40, MOVES_MAX = 20 };

static bool viewer_holds(const Overview *overview, Privileges any)
{
    return access_privileges(overview->snapshot, overview->viewer, WHOLE_CLUSTER) & any;
}

static bool passes(Str name, Str filter)
{
    return filter.length == 0 || memmem(name.data, name.length, filter.data, filter.length);
}

static GrantLevel level_of(const CatalogTable *table)
{
    return (GrantLevel){table->schema.database, table->schema.name};
}

static Str full_name(const CatalogTable *table, Arena *arena)
{
    return str_format(arena, "%.*s.%.*s", STR_ARG(table->schema.database), STR_ARG(table->schema.name));
}

static CatalogTables visible_tables(const Overview *overview)
{
    CatalogTables all = snapshot_tables(overview->snapshot, STR(""), overview->arena), visible = {0};
    FOR_EACH (table, all)
        if (!(*table)->is_view && !(*table)->pending &&
            access_can_see(overview->snapshot, overview->viewer, level_of(*table)) &&
            passes(full_name(*table, overview->arena), overview->table_filter))
            LIST_PUSH(overview->arena, &visible, *table);
    return visible;
}

static Accounts visible_users(const Overview *overview)
{
    bool everyone = viewer_holds(overview, PRIV_GRANT);
    Accounts all = snapshot_accounts(overview->snapshot, STR(""), overview->arena), visible = {0};
    FOR_EACH (account, all) {
        AccountName name = (*account)->name;
        if (!account_is_role(name) && (everyone || account_name_equal(name, overview->viewer)) &&
            passes(name.user, overview->user_filter))
            LIST_PUSH(overview->arena, &visible, *account);
    }
    return visible;
}

static Routing routing_for(const Overview *overview, AccountName user)
{
    return (Routing){.snapshot = overview->snapshot,
                     .user = user,
                     .liveness = membership_liveness(overview->frontend->membership),
                     .arena = overview->arena};
}

/* ---- Backends and their replicas ---- */

static Str owned_shards(const Overview *overview, const TableGroup *group, const Backend *backend)
{
    Routing routing = routing_for(overview, (AccountName){0});
    routing.group = backend->tag;
    Backends owners = route_owners(&routing, group, WORK_QUERY);
    char *letters = arena_alloc(overview->arena, group->shards.count);
    for (size_t shard = 0; shard < group->shards.count; shard++)
        letters[shard] = owners.count > 0 && owners.items[shard] == backend ? 'o' : '-';
    return (Str){letters, group->shards.count};
}

/* A letter for each shard: the backend's replicas are [c]urrent, some are [l]agging, it [o]wns the shard of a
 * shared table, or none of those. */
static Str shard_letters(const Overview *overview, const CatalogTable *table, const Backend *backend)
{
    const TableGroup *group = snapshot_group(overview->snapshot, table->schema.group);
    if (group->vault)
        return owned_shards(overview, group, backend);
    LIST(char) letters = {0};
    Partitions partitions = snapshot_table_partitions(overview->snapshot, &table->schema, overview->arena);
    FOR_EACH (partition, partitions)
        for (size_t shard = 0; shard < (*partition)->tablets.count; shard++) {
            const Tablet *tablet = &(*partition)->tablets.items[shard];
            const Replica *replica = tablet_replica(tablet, backend->id);
            if (shard == letters.count)
                LIST_PUSH(overview->arena, &letters, '-');
            if (replica && letters.items[shard] != 'l')
                letters.items[shard] = replica->version < tablet->version ? 'l' : 'c';
        }
    return letters.count ? (Str){letters.items, letters.count} : STR("");
}

static void describe_backend(json_t *out, const Overview *overview, const Backend *backend,
                             CatalogTables tables)
{
    BackendStatus status = membership_status(overview->frontend->membership, backend->id);
    set_text(out, "address", str_format(overview->arena, "%.*s:%u", STR_ARG(backend->host), backend->port));
    set_text(out, "group", backend->tag);
    set_flag(out, "alive", status.alive);
    set_text(out, "error", str_of(status.error));
    set_flag(out, "queriesDisabled", backend->disable_query);
    set_number(out, "cores", status.cores);
    set_number(out, "reportedAt", (uint64_t)(status.last_heartbeat / MICROS_PER_MILLI));
    set_number(out, "running", status.report.running_queries);
    set_number(out, "memoryUsed", status.report.memory_used);
    set_number(out, "memoryLimit", status.report.memory_limit);
    set_number(out, "dataBytes", status.report.data_bytes);
    set_number(out, "rowsScanned", status.report.work[WORK_ROWS_SCANNED]);
    json_t *replicas = set_array(out, "replicas"); /* by table */
    if (viewer_holds(overview, PRIV_ADMIN))
        FOR_EACH (table, tables)
            json_array_append_new(replicas, json_of_text(shard_letters(overview, *table, backend)));
}

static void describe_move(json_t *out, const MoveReport *move)
{
    set_text(out, "tables", move->tables);
    if (move->group)
        set_number(out, "shard", move->shard);
    set_text(out, "cause", str_of(move->cause));
    set_text(out, "from", move->from);
    set_text(out, "to", move->to);
    set_number(out, "bytes", move->bytes);
    set_number(out, "bytesCopied", move->bytes_copied);
    set_text(out, "reason", move->reason);
}

static void describe_moves(json_t *out, const Overview *overview)
{
    RepairRound round = round_plan(overview->frontend, overview->snapshot, overview->arena);
    uint64_t bytes_left = 0;
    FOR_EACH (move, round.moves)
        bytes_left += move->bytes_left;
    set_number(out, "moveCount", round.moves.count);
    set_number(out, "bytesToMove", bytes_left);
    MoveReports moves = round_report(&round, MOVES_MAX, overview->arena);
    json_t *list = set_array(out, "moves");
    FOR_EACH (move, moves)
        describe_move(add_object(list), move);
}

static void describe_table_moves(json_t *out, const Overview *overview)
{
    json_t *list = set_array(out, "tableMoves");
    Liveness liveness = membership_liveness(overview->frontend->membership);
    CatalogTables tables = snapshot_tables(overview->snapshot, STR(""), overview->arena);
    FOR_EACH (table, tables) {
        if ((*table)->is_view || json_array_size(list) == MOVES_MAX)
            continue;
        TableMove move = table_move(overview->snapshot, &(*table)->schema, liveness, overview->arena);
        if (!move.target)
            continue;
        json_t *item = add_object(list);
        set_text(item, "name", full_name(*table, overview->arena));
        set_flag(item, "reshards", move.reshards && !move.changes_vault);
        set_number(item, "shards", move.target->shards.count);
        set_number(item, "rows", (*table)->schema.rows);
        set_number(item, "rowsDone", move.rows_done);
        set_text(item, "reason", move.reason);
    }
}

/* ---- Who can read what ---- */

static void set_groups(json_t *out, const Overview *overview, AccountName user)
{
    Routing routing = routing_for(overview, user);
    Tags tags = route_tags(&routing);
    json_t *groups = set_array(out, "groups");
    FOR_EACH (tag, tags)
        json_array_append_new(groups, json_of_text(*tag));
}

/* What would become of a query by `user` that reads the whole table. */
static void describe_access(json_t *out, const Overview *overview, AccountName user,
                            const CatalogTable *table)
{
    if (!(access_privileges(overview->snapshot, user, level_of(table)) & PRIV_SELECT)) {
        set_text(out, "verdict", STR("denied"));
        return;
    }
    ArenaMark mark = arena_mark(overview->arena);
    Routing routing = routing_for(overview, user);
    Error err;
    bool routed = route_whole_table(&routing, &table->schema, &err) == OK;
    set_text(out, "verdict", routed ? STR("reads") : STR("stranded"));
    if (!routed)
        set_text(out, "error", str_of(err.message));
    arena_rewind(overview->arena, mark);
}

static void describe_user(json_t *out, const Overview *overview, AccountName user, CatalogTables tables)
{
    set_text(out, "name", user.user);
    set_text(out, "host", user.host);
    set_groups(out, overview, user);
    json_t *access = set_array(out, "access"); /* by table */
    FOR_EACH (table, tables)
        describe_access(add_object(access), overview, user, *table);
}

static void describe_table(json_t *out, const Overview *overview, const CatalogTable *table)
{
    set_text(out, "name", full_name(table, overview->arena));
    set_number(out, "rows", table->schema.rows);
}

static void describe_query(json_t *out, const Overview *overview, const Process *process,
                           ActiveQueries admitted)
{
    set_number(out, "connection", process->id);
    set_number(out, "started", (uint64_t)process->started);
    set_number(out, "millis", (uint64_t)(process->micros / MICROS_PER_MILLI));
    set_text(out, "user", process->account.user);
    set_groups(out, overview, process->account);
    set_text(out, "sql", process->text);
    set_flag(out, "killed", process->cancelled);
    FOR_EACH (query, admitted)
        if (query->connection == process->id) {
            set_number(out, "query", query->query);
            set_text(out, "workload", query->leaf_name);
            set_flag(out, "waiting", query->waiting);
        }
}

ProcessFilter overview_filter(AccountName viewer)
{
    enum { SHOWN_CHARACTERS = 2000 };
    return (ProcessFilter){.viewer = viewer, .only_busy = true, .characters = SHOWN_CHARACTERS};
}

static int longest_first(const void *a, const void *b)
{
    const Process *first = a, *second = b;
    return (first->micros < second->micros) - (first->micros > second->micros);
}

static void describe_queries(json_t *out, const Overview *overview)
{
    enum { QUERIES_MAX = 100 };
    Inquirer inquirer = {.frontend = overview->frontend, .arena = overview->arena};
    ProcessFilter filter = overview_filter(overview->viewer);
    Processes running = LIST_COPY(overview->arena, overview->running);
    add_other_processes(inquirer, &filter, &running);
    json_t *list = set_array(out, "queries");
    if (running.count == 0)
        return;
    qsort(running.items, running.count, sizeof(Process), longest_first);
    ActiveQueries admitted = cluster_active_queries(inquirer);
    for (size_t i = 0; i < MIN(running.count, QUERIES_MAX); i++)
        describe_query(add_object(list), overview, &running.items[i], admitted);
}

static void describe_frontend(json_t *out, const FrontendStatus *status, Arena *arena)
{
    set_text(out, "address", str_format(arena, "%.*s:%u", STR_ARG(status->who.host), status->who.mysql_port));
    set_flag(out, "own", status->own);
    set_flag(out, "alive", status->alive);
    set_flag(out, "leads", status->standing.leads);
    set_number(out, "version", status->standing.version);
    set_text(out, "trouble", status->standing.trouble);
    json_t *groups = set_array(out, "groups");
    FOR_EACH (tag, status->who.reserved_for)
        json_array_append_new(groups, json_of_text(*tag));
}

json_t *overview_json(const Overview *overview)
{
    json_t *out = json_object();
    json_object_set_new(out, "profiles", overview->profiles);
    CatalogTables tables = visible_tables(overview);
    Accounts users = visible_users(overview);
    set_number(out, "tableCount", tables.count);
    set_number(out, "userCount", users.count);
    tables.count = MIN(tables.count, TABLES_MAX);
    users.count = MIN(users.count, USERS_MAX);

    json_t *list = set_array(out, "tables");
    FOR_EACH (table, tables)
        describe_table(add_object(list), overview, *table);
    list = set_array(out, "users");
    FOR_EACH (user, users)
        describe_user(add_object(list), overview, (*user)->name, tables);
    describe_queries(out, overview);
    if (viewer_holds(overview, PRIV_ADMIN))
        json_object_set_new(out, "workloads", workloads_json(overview));
    if (viewer_holds(overview, PRIV_NODE | PRIV_ADMIN)) {
        Backends backends = snapshot_backends(overview->snapshot, overview->arena);
        list = set_array(out, "backends");
        FOR_EACH (backend, backends)
            describe_backend(add_object(list), overview, *backend, tables);
        FrontendStatuses frontends = standing_of_all(overview->frontend, overview->arena);
        list = set_array(out, "frontends");
        FOR_EACH (status, frontends)
            describe_frontend(add_object(list), status, overview->arena);
        describe_moves(out, overview);
        describe_table_moves(out, overview);
    }
    return out;
}
