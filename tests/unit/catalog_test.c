#include "fe/catalog/access.h"
#include "fe/catalog/changes.h"
#include "fe/catalog/labels.h"
#include "fe/catalog/load_ids.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/shadows.h"
#include "fe/catalog/tables.h"
#include "fe/router/router.h"
#include "sql/base/clock.h"
#include "tests/unit/test.h"
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

static Arena arena;
static Error err;
static char directory[32];
static Catalog *catalog;
static const Snapshot *now; /* follows every change */
static uint64_t backends[3], dead;

static void refresh(void)
{
    snapshot_release(now);
    now = catalog_snapshot(catalog);
}

static Status change(ChangeFunction *function, void *argument)
{
    Status status = catalog_change(catalog, function, argument, &err);
    refresh();
    return status;
}

static void close_catalog(void)
{
    snapshot_release(now);
    now = NULL;
    catalog_close(catalog);
    catalog = NULL;
}

static void reopen(void)
{
    close_catalog();
    assert_ok(catalog_open(directory, &catalog, &err));
    refresh();
}

static const char *catalog_path(void)
{
    return str_format(&arena, "%s/catalog.db", directory).data;
}

/* Backends 0 and 1 are tagged a, and 2 is tagged b. */
static int set_up(void **state)
{
    (void)state;
    memcpy(directory, "/tmp/catalog-XXXXXX", sizeof "/tmp/catalog-XXXXXX");
    assert_non_null(mkdtemp(directory));
    reopen();
    PasswordVerifier password = password_verifier(STR("secret"));
    assert_ok(change(change_create_root, &password));
    for (uint16_t i = 0; i < 3; i++) {
        BackendRegistration backend = {
            .host = STR("h"), .port = i + 1, .tag = i < 2 ? STR("a") : STR("b"), .identity = 1};
        assert_ok(change(change_register_backend, &backend));
        backends[i] = backend.id;
    }
    dead = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    close_catalog();
    unlink(str_format(&arena, "%s/catalog.witness", directory).data);
    int failed = unlink(catalog_path()) | rmdir(directory);
    arena_free(&arena);
    return failed;
}

static const CatalogTable *table(void)
{
    return snapshot_table(now, STR("d"), STR("t"));
}

static const Tablet *tablet_at(uint32_t shard)
{
    return snapshot_tablet(now, partition_tablet(table()->schema.partitioning->partitions.items, shard));
}

static const Tablet *tablet(void)
{
    return tablet_at(0);
}

typedef struct {
    const char *allocation;
    uint32_t shards, pending;
} Layout;

static Status create_table(Edit *edit, void *argument, Error *error)
{
    const Layout *layout = argument;
    TableGroup group = {.id = edit_new_ids(edit, 1)};
    TRY(allocation_parse(str_of(layout->allocation), &arena, &group.allocation, error));
    while (group.shards.count < layout->shards)
        LIST_PUSH(&arena, &group.shards, (Shard){0});
    placement_fill(replicas_sites(edit_state(edit), NULL, &arena), &group, &arena);
    CatalogTable made = {.schema = {.database = STR("d"), .name = STR("t")},
                         .pending = layout->pending,
                         .min_load_replicas = 1};
    LIST_PUSH(&arena, &made.schema.columns, (TableColumn){.name = STR("k"), .type = type_of(TYPE_INT)});
    edit_add_table(edit, made, &group);
    return OK;
}

static Status truncate_table(Edit *edit, void *refuse, Error *error)
{
    edit_redefine_table(edit, table(), table_truncated(table(), edit_arena(edit)));
    return refuse ? fail(error, ERR_INVALID, "changed my mind") : OK;
}

static Status take_step(Edit *edit, void *step, Error *error)
{
    (void)error;
    replicas_step(edit, snapshot_group(edit_state(edit), table()->schema.group), (ShardSteps){step, 1, 1});
    return OK;
}

static Status put_account(Edit *edit, void *account, Error *error)
{
    (void)error;
    edit_put(edit, RECORD_ACCOUNT, account);
    return OK;
}

/* One file of `rows` copies of that number, which every replica holds but the one on `missing`. */
static LoadCommit *load_of(uint32_t shard, uint64_t rows, uint64_t missing)
{
    static uint64_t files;
    NewFile file = {.id = ++files, .tablet = tablet_at(shard)->id, .rows = rows, .bytes = 10};
    FOR_EACH (replica, tablet_at(shard)->replicas)
        if (replica->backend != missing)
            LIST_PUSH(&arena, &file.holders, replica->backend);
    ColumnSummary *summary = arena_new(&arena, ColumnSummary);
    summary->min.integer = summary->max.integer = rows;
    summary->rows = rows;
    LoadCommit *commit = arena_new(&arena, LoadCommit);
    *commit = (LoadCommit){.table = table(), .summaries = summary};
    LIST_PUSH(&arena, &commit->files, file);
    return commit;
}

static void catch_up(uint64_t backend)
{
    assert_ok(change(change_replicas_caught_up, &(CaughtUpList){&(CaughtUp){tablet(), backend}, 1, 1}));
}

static void reopening_gives_back_what_was_committed(void **state)
{
    (void)state;
    assert_ok(change(create_table, &(Layout){"tag.location.a:2", 2, 0}));
    assert_ok(change(change_commit_load, load_of(0, 5, 0)));
    uint64_t cluster = snapshot_cluster_id(now), used_id, next_id;
    LoadIds ids;
    assert_ok(load_ids_open(&ids, catalog, directory, 0, &err));
    for (int i = 0; i < 1000; i++) /* faster than the clock */
        assert_ok(load_ids_take(&ids, &used_id, &err));
    assert_fails(change(truncate_table, &used_id), ERR_INVALID, "changed my mind");
    assert_int_equal(table()->schema.rows, 5);
    reopen();

    assert_int_equal(snapshot_cluster_id(now), cluster);
    close(ids.witness_file); /* as a crash would */
    assert_ok(load_ids_open(&ids, catalog, directory, 0, &err));
    assert_ok(load_ids_take(&ids, &next_id, &err));
    assert_true(next_id > used_id);
    load_ids_close(&ids);
    assert_true(str_equal(snapshot_backend(now, backends[2])->tag, STR("b")));
    assert_ok(change(change_commit_load, load_of(0, 7, 0)));
    assert_int_equal(table()->schema.rows, 12);
    assert_int_equal(snapshot_files(now, tablet(), &arena).count, 2);
    ColumnStatistics statistics = table()->schema.columns.items[0].statistics;
    assert_true(statistics.min.integer == 5 && statistics.max.integer == 7);
}

static void a_half_made_table_is_dropped_and_a_newer_format_refused(void **state)
{
    (void)state;
    assert_ok(change(create_table, &(Layout){"tag.location.a:1", 1, 9}));
    reopen();
    assert_ok(change(change_drop_half_made_tables, NULL));
    assert_null(table());
    assert_int_equal(snapshot_groups(now, &arena).count, 0);

    close_catalog();
    sqlite3 *db;
    assert_int_equal(sqlite3_open(catalog_path(), &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "PRAGMA user_version = 99", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    assert_fails(catalog_open(directory, &catalog, &err), ERR_CORRUPT, "format 99");
}

static void count_result(void *counts, const Error *error)
{
    ((int *)counts)[error != NULL]++;
}

static void a_refusal_spoils_no_other_change_of_its_batch(void **state)
{
    (void)state;
    assert_ok(change(create_table, &(Layout){"tag.location.b:1", 1, 0}));
    int counts[2] = {0};
    for (int i = 0; i < 100; i++)
        catalog_submit(catalog, change_commit_load, load_of(0, 1, i % 4 ? 0 : backends[2]), count_result,
                       counts);
    assert_fails(change(change_commit_load, load_of(0, 1, backends[2])), ERR_UNAVAILABLE,
                 "alive replica num 0 < load required replica num 1");
    assert_true(counts[0] == 75 && counts[1] == 25);
    reopen();
    assert_int_equal(tablet()->file_count, 75);
}

static void truncated_files_wait_for_older_snapshots(void **state)
{
    (void)state;
    assert_ok(change(create_table, &(Layout){"tag.location.b:1", 1, 0}));
    assert_ok(change(change_commit_load, load_of(0, 5, 0)));
    LoadCommit *overtaken = load_of(0, 5, 0);
    const Snapshot *reader = snapshot_retain(now);
    const Tablet *old = tablet();
    assert_ok(change(truncate_table, NULL));
    assert_fails(change(change_commit_load, overtaken), ERR_UNKNOWN_TABLE, "truncated");

    GarbageList garbage = snapshot_garbage(now, backends[2], &arena);
    assert_int_equal(garbage.count, 1);
    assert_int_equal(garbage.items[0]->files.items[0], snapshot_files(reader, old, &arena).items[0]->id);
    assert_true(catalog_oldest_version(catalog) < garbage.items[0]->version);
    snapshot_release(reader);
    assert_true(catalog_oldest_version(catalog) >= garbage.items[0]->version);
    assert_ok(change(change_forget_garbage, &garbage));
    assert_int_equal(snapshot_garbage(now, backends[2], &arena).count, 0);
}

static void catching_up_ends_while_loads_go_on(void **state)
{
    (void)state;
    assert_ok(change(create_table, &(Layout){"tag.location.a:2", 1, 0}));
    assert_ok(change(change_commit_load, load_of(0, 1, backends[0])));
    for (int misses_again = 1; misses_again >= 0; misses_again--) {
        const Snapshot *began = snapshot_retain(now);
        CaughtUp report = {tablet(), backends[0]};
        assert_ok(change(change_commit_load, load_of(0, 1, misses_again ? backends[0] : 0)));
        assert_ok(change(change_replicas_caught_up, &(CaughtUpList){&report, 1, 1}));
        assert_int_equal(tablet_replica(tablet(), backends[0])->version < tablet()->version, misses_again);
        snapshot_release(began);
    }
}

static void a_replica_is_dropped_only_after_its_successor_is_complete(void **state)
{
    (void)state;
    assert_ok(change(create_table, &(Layout){"tag.location.a:1", 1, 0}));
    assert_ok(change(change_commit_load, load_of(0, 1, 0)));
    Ids both = {backends, 2, 2}, old = {backends, 1, 1}, new = {backends + 1, 1, 1};
    assert_ok(change(take_step, &(ShardStep){.backends = both, .leaving = old}));
    catch_up(backends[1]);

    /* The drop was planned before this load, which the successor missed. */
    ShardStep drop = {.backends = new, .relied_on = new};
    assert_ok(change(change_commit_load, load_of(0, 1, backends[1])));
    assert_ok(change(take_step, &drop));
    assert_non_null(tablet_replica(tablet(), backends[0]));
    catch_up(backends[1]);
    assert_ok(change(take_step, &drop));
    assert_null(tablet_replica(tablet(), backends[0]));
    assert_true(
        replicas_is_evicting(now, backends[0], snapshot_tablet_partition(now, tablet()->id)->group, &arena));
}

static Status expire_some_labels(Edit *edit, void *unused, Error *error)
{
    (void)unused;
    int64_t time = clock_wall();
    const Label labels[] = {{1, STR("stale"), 1, 0},
                            {1, STR("quiet"), 2, time - 9},
                            {2, STR("b"), 3, time - 3},
                            {2, STR("c"), 4, time - 2},
                            {2, STR("a"), 5, time - 1}};
    const bool kept[] = {false, true, false, true, true};
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        edit_put(edit, RECORD_LABEL, &labels[i]);
    edit_expire_labels(edit, 2);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (edit_has(edit, RECORD_LABEL, &labels[i]) != kept[i])
            return fail(error, ERR_INVALID, "wrong about label %zu", i);
    return OK;
}

static void a_database_keeps_only_its_newest_labels(void **state)
{
    (void)state;
    assert_ok(change(expire_some_labels, NULL));
}

static void privileges_come_from_grants_above_and_from_roles(void **state)
{
    (void)state;
    Account role = {.name.user = STR("r")}, user = {.name = {STR("u"), STR("10.%")}};
    LIST_PUSH(&arena, &role.grants, (Grant){{.database = STR("d")}, PRIV_SELECT});
    LIST_PUSH(&arena, &user.grants, (Grant){{STR("e"), STR("t")}, PRIV_LOAD});
    LIST_PUSH(&arena, &user.roles, STR("r"));
    assert_ok(change(put_account, &role));
    assert_ok(change(put_account, &user));
    assert_ok(change(put_account, &(Account){.name = {STR("u"), STR("%")}}));

    assert_int_equal(access_privileges(now, user.name, (GrantLevel){STR("d"), STR("any")}), PRIV_SELECT);
    assert_int_equal(access_privileges(now, user.name, (GrantLevel){STR("e"), STR("t")}), PRIV_LOAD);
    assert_int_equal(access_privileges(now, user.name, (GrantLevel){.database = STR("e")}), 0);
    assert_true(access_can_see(now, user.name, (GrantLevel){.database = STR("e")}));
    assert_false(access_can_see(now, user.name, (GrantLevel){STR("e"), STR("other")}));
    assert_fails(access_require(now, ADMIN_ACCOUNT, PRIV_NODE, WHOLE_CLUSTER, &err), ERR_PRIVILEGE_NEEDED,
                 "Node_priv");
    assert_true(access_covers(now, ADMIN_ACCOUNT, &user));
    assert_false(access_covers(now, ADMIN_ACCOUNT, snapshot_account(now, ROOT_ACCOUNT)));
    assert_true(str_equal(access_login(now, STR("u"), STR("10.0.0.1"))->name.host, STR("10.%")));
    assert_true(str_equal(access_login(now, STR("u"), STR("110.0.0.1"))->name.host, STR("%")));
    assert_null(access_login(now, STR("r"), STR("")));
}

static bool is_alive(void *context, uint64_t backend)
{
    (void)context;
    return backend != dead;
}

/* Routes a scan of both shards. */
static Status route(AccountName user, uint64_t turn, uint64_t chosen[2])
{
    Routing routing = {
        .snapshot = now, .user = user, .liveness = {is_alive, NULL}, .turn = turn, .arena = &arena};
    ScanRoute scan = {.table = &table()->schema,
                      .partitions = table_partitions(&table()->schema, &arena),
                      .shards = (uint32_t[]){0, 1},
                      .shard_count = 2};
    TRY(route_scans(&routing, &scan, 1, &err));
    for (int i = 0; i < 2; i++)
        chosen[i] = scan.backends[i]->id;
    return OK;
}

static void reads_take_turns_spread_when_large_and_prefer_complete_replicas(void **state)
{
    (void)state;
    uint64_t first[2], second[2];
    assert_ok(change(create_table, &(Layout){"tag.location.a:2", 2, 0}));
    assert_ok(route(ROOT_ACCOUNT, 0, first));
    assert_ok(route(ROOT_ACCOUNT, 1, second));
    assert_true(first[0] == first[1] && second[0] == second[1] && first[0] != second[0]);

    assert_ok(change(change_commit_load, load_of(0, 1000000, 0)));
    assert_ok(change(change_commit_load, load_of(1, 1000000, 0)));
    assert_ok(route(ROOT_ACCOUNT, 0, first));
    assert_true(first[0] != first[1]);

    assert_ok(change(change_commit_load, load_of(0, 1, backends[0])));
    assert_ok(route(ROOT_ACCOUNT, 0, first));
    assert_int_equal(first[0], backends[1]);
    dead = backends[1];
    assert_ok(route(ROOT_ACCOUNT, 0, first));
    assert_int_equal(first[0], backends[0]);
    assert_fails(route((AccountName){STR("untagged"), STR("%")}, 0, first), ERR_INVALID,
                 "which is not in user's resource tags");
}

#define CATALOG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATALOG_TEST(reopening_gives_back_what_was_committed),
        CATALOG_TEST(a_half_made_table_is_dropped_and_a_newer_format_refused),
        CATALOG_TEST(a_refusal_spoils_no_other_change_of_its_batch),
        CATALOG_TEST(truncated_files_wait_for_older_snapshots),
        CATALOG_TEST(catching_up_ends_while_loads_go_on),
        CATALOG_TEST(a_replica_is_dropped_only_after_its_successor_is_complete),
        CATALOG_TEST(a_database_keeps_only_its_newest_labels),
        CATALOG_TEST(privileges_come_from_grants_above_and_from_roles),
        CATALOG_TEST(reads_take_turns_spread_when_large_and_prefer_complete_replicas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
