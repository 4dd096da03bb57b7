#include "fe/launch/demo.h"
#include "fe/auth/client_file.h"
#include "fe/catalog/catalog.h"
#include "fe/launch/script.h"
#include <stdio.h>

static const struct {
    const char *name, *tag;
} USERS[] = {{"dashboard", "online"}, {"analyst", "offline"}};

static const char CREATE_DATABASE[] =
    "CREATE DATABASE demo "
    "PROPERTIES ('replication_allocation' = 'tag.location.online: 1, tag.location.offline: 1')";

static const char CREATE_TABLE[] =
    "CREATE TABLE IF NOT EXISTS demo.sales (day DATE NOT NULL, id BIGINT NOT NULL, region VARCHAR(16) NOT "
    "NULL, "
    "product INT NOT NULL, quantity INT NOT NULL, price DECIMAL(9, 2) NOT NULL) "
    "DUPLICATE KEY (day, id) DISTRIBUTED BY HASH (id) BUCKETS 4";

static const char FILL_TABLE[] =
    "INSERT INTO demo.sales SELECT DATE_ADD(DATE '2025-01-01', INTERVAL number DIV 2740 DAY), number, "
    "CASE WHEN number % 11 < 4 THEN 'north' WHEN number % 11 < 7 THEN 'east' WHEN number % 11 < 9 THEN "
    "'south' "
    "ELSE 'west' END, number * 7919 % 500, 1 + number % 7, (199 + number * 7919 % 500 * 37) * 0.01 "
    "FROM numbers('number' = '1000000')";

static const char TRY_QUERY[] =
    "SELECT region, count(*), sum(quantity * price) FROM demo.sales GROUP BY region ORDER BY region";

const char *demo_tag(unsigned backend, unsigned backend_count)
{
    return USERS[backend + 1 == backend_count].tag;
}

static const char *file_of(const char *directory, const char *user, Arena *arena)
{
    return str_format(arena, "%s/%s.cnf", directory, user).data;
}

static Status plan_users(const Frontend *frontend, const Snapshot *snapshot, const char *directory,
                         Arena *arena, Script *script, Error *err)
{
    const FrontendOptions *options = &frontend->options;
    for (size_t i = 0; i < COUNT_OF(USERS); i++) {
        const char *name = USERS[i].name, *path = file_of(directory, name, arena);
        if (snapshot_accounts(snapshot, str_of(name), arena).count > 0) {
            TRY(client_file_update(path, options->host, options->mysql_port, err));
            continue;
        }
        char password[24] = "";
        secret_generate(password, sizeof password - 1);
        TRY(client_file_write(path, str_of(name), str_of(password), options->host, options->mysql_port, err));
        LIST_PUSH(arena, script, str_format(arena, "CREATE USER %s IDENTIFIED BY '%s'", name, password));
        LIST_PUSH(arena, script, str_format(arena, "GRANT ALL ON demo.* TO %s", name));
        LIST_PUSH(
            arena, script,
            str_format(arena, "SET PROPERTY FOR '%s' 'resource_tags.location' = '%s'", name, USERS[i].tag));
    }
    return OK;
}

Status demo_prepare(Frontend *frontend, const char *directory, Arena *arena, Error *err)
{
    Script script = {0};
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    if (!snapshot_database(snapshot, STR("demo")))
        LIST_PUSH(arena, &script, str_of(CREATE_DATABASE));
    const CatalogTable *table = snapshot_table(snapshot, STR("demo"), STR("sales"));
    if (!table || table->schema.rows == 0) {
        LIST_PUSH(arena, &script, str_of(CREATE_TABLE));
        LIST_PUSH(arena, &script, str_of(FILL_TABLE));
    }
    Status status = plan_users(frontend, snapshot, directory, arena, &script, err);
    snapshot_release(snapshot);
    if (status != OK || script_run(frontend, script, err) != OK)
        return error_context(err, "cannot set up the demo");

    printf("\ndemo.sales has a replica in each of two resource groups. Each user's queries run in one:\n\n");
    for (size_t i = 0; i < COUNT_OF(USERS); i++)
        printf("  mysql --defaults-file=%s demo    # %s\n", file_of(directory, USERS[i].name, arena),
               USERS[i].tag);
    printf("\nTry this as each, and again behind EXPLAIN to see the backends:\n\n  %s;\n", TRY_QUERY);
    return OK;
}
