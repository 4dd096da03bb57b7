#include "fe/statements/registry.h"
#include "fe/query/query.h"
#include "fe/statements/command.h"
#include "fe/statements/vaults/vaults.h"
#include "fe/statements/workloads/activity.h"
#include "fe/statements/workloads/workloads.h"

typedef struct {
    const char *keywords;
    CommandHandler *run; /* absent for a statement of Doris or MySQL that is not supported */
    Privileges needs;    /* one of these, cluster-wide; a handler checks those on what it names */
} Statement;

#define COMMAND_BYTES_MAX (4 * MIB)

enum { OWN_CHECK = 0, OPERATOR = PRIV_NODE | PRIV_ADMIN };

/* Any frontend runs these itself: they change nothing in the catalog, and read nothing that only the leader
 * knows. The first match wins, here and then in the next table. */
static const Statement local_statements[] = {
    {"SHOW BACKENDS", show_backends, OPERATOR},
    {"SHOW BACKEND COUNTERS", show_backend_counters, OPERATOR},
    {"SHOW COMPUTE GROUPS", show_compute_groups, OWN_CHECK},
    {"SHOW CLUSTERS", show_clusters, OWN_CHECK},
    {"SHOW FRONTENDS", show_frontends, OPERATOR},
    {"ALTER SYSTEM ADD FOLLOWER", add_frontend, PRIV_NODE},
    {"ALTER SYSTEM ADD OBSERVER", add_frontend, PRIV_NODE},
    {"SHOW PROC", show_proc, OPERATOR},
    {"SHOW TABLETS", show_tablets, PRIV_ADMIN},
    {"SHOW REPLICA STATUS", show_replica_status, PRIV_ADMIN},
    {"ADMIN SHOW REPLICA STATUS", show_replica_status, PRIV_ADMIN},
    {"SHOW REPLICA DISTRIBUTION", show_replica_distribution, PRIV_ADMIN},
    {"ADMIN SHOW REPLICA DISTRIBUTION", show_replica_distribution, PRIV_ADMIN},

    {"SHOW TABLE GROUPS", show_table_groups, OWN_CHECK},
    {"SHOW TABLE GROUP", show_table_groups, OWN_CHECK},
    {"SHOW TABLEGROUPS", show_table_groups, OWN_CHECK},
    {"SHOW CREATE TABLE GROUP", show_create_table_group, OWN_CHECK},

    {"SHOW ALTER TABLE COLUMN", show_alter_columns, OWN_CHECK},
    {"SHOW CATALOG RECYCLE BIN", show_recycle_bin, OWN_CHECK},
    {"LOCK TABLES", lock_tables, OWN_CHECK},
    {"LOCK TABLE", lock_tables, OWN_CHECK},
    {"UNLOCK TABLES", unlock_tables, OWN_CHECK},
    {"UNLOCK TABLE", unlock_tables, OWN_CHECK},

    {"SHOW STORAGE VAULTS", show_vaults, OWN_CHECK},
    {"SHOW STORAGE VAULT", show_vaults, OWN_CHECK},
    {"SHOW CREATE STORAGE VAULT", show_create_vault, OWN_CHECK},
    {"SHOW CATALOGS", show_catalogs, OWN_CHECK},
    {"SHOW DATABASES", show_databases, OWN_CHECK},
    {"SHOW SCHEMAS", show_databases, OWN_CHECK},
    {"SHOW TABLES", show_tables, OWN_CHECK},
    {"SHOW FULL TABLES", show_full_tables, OWN_CHECK},
    {"SHOW TABLE STATUS", show_table_status, OWN_CHECK},
    {"SHOW COLUMNS", show_columns, OWN_CHECK},
    {"SHOW FIELDS", show_columns, OWN_CHECK},
    {"SHOW FULL COLUMNS", show_full_columns, OWN_CHECK},
    {"SHOW FULL FIELDS", show_full_columns, OWN_CHECK},
    {"SHOW INDEX", show_index, OWN_CHECK},
    {"SHOW INDEXES", show_index, OWN_CHECK},
    {"SHOW KEYS", show_index, OWN_CHECK},
    {"SHOW DATA", show_data, OWN_CHECK},
    {"SHOW PARTITIONS", show_partitions, OWN_CHECK},
    {"SHOW DYNAMIC PARTITION TABLES", show_dynamic_partition_tables, OWN_CHECK},
    {"SHOW CREATE DATABASE", show_create_database, OWN_CHECK},
    {"SHOW CREATE SCHEMA", show_create_database, OWN_CHECK},
    {"SHOW CREATE TABLE", show_create_table, OWN_CHECK},
    {"SHOW CREATE VIEW", show_create_view, OWN_CHECK},
    {"SHOW TRIGGERS", show_triggers, OWN_CHECK},
    {"SHOW FULL TRIGGERS", show_triggers, OWN_CHECK},
    {"SHOW EVENTS", show_events, OWN_CHECK},
    {"SHOW PROCEDURE STATUS", show_routines, OWN_CHECK},
    {"SHOW FUNCTION STATUS", show_routines, OWN_CHECK},
    {"SHOW CHARACTER SET", show_character_sets, OWN_CHECK},
    {"SHOW CHARSET", show_character_sets, OWN_CHECK},
    {"SHOW COLLATION", show_collations, OWN_CHECK},
    {"SHOW ENGINES", show_engines, OWN_CHECK},
    {"SHOW STORAGE ENGINES", show_engines, OWN_CHECK},
    {"SHOW PLUGINS", show_plugins, OWN_CHECK},
    {"DESC", describe, OWN_CHECK},
    {"DESCRIBE", describe, OWN_CHECK},

    {"SHOW WORKLOAD GROUPS", show_workload_groups, OWN_CHECK},
    {"SHOW RESOURCE POOLS", show_resource_pools, PRIV_ADMIN},
    {"ADMIN RELOAD RESOURCE POOLS", reload_resource_pools, PRIV_ADMIN},
    {"SHOW QUERY PROFILE", show_query_profile, OWN_CHECK},

    {"FLUSH PRIVILEGES", flush_privileges, OWN_CHECK},
    {"SHOW GRANTS", show_grants, OWN_CHECK},
    {"SHOW ALL GRANTS", show_all_grants, PRIV_GRANT},
    {"SHOW ROLES", show_roles, PRIV_GRANT},
    {"SHOW PROPERTY", show_property, OWN_CHECK},
    {"SHOW ALL PROPERTIES", show_all_properties, PRIV_GRANT},
};

/* These go to the leader, which is right for any statement. */
static const Statement leader_statements[] = {
    {"ALTER SYSTEM DROP FOLLOWER", drop_frontend, PRIV_NODE},
    {"ALTER SYSTEM DROP OBSERVER", drop_frontend, PRIV_NODE},
    {"ALTER SYSTEM ADD BACKEND", add_backends, PRIV_NODE},
    {"ALTER SYSTEM MODIFY BACKEND", modify_backends, PRIV_NODE},
    {"ALTER SYSTEM DROPP BACKEND", dropp_backends, PRIV_NODE},
    {"ALTER SYSTEM DROP BACKEND", refuse_drop_backends, PRIV_NODE},
    {"ALTER SYSTEM DECOMMISSION BACKEND", decommission_backends, PRIV_NODE},
    {"ALTER SYSTEM RENAME COMPUTE GROUP", rename_compute_group, PRIV_NODE},
    {"CANCEL DECOMMISSION BACKEND", cancel_decommission, PRIV_NODE},
    {"WARM UP", warm_up, PRIV_ADMIN},
    {"SHOW WARM UP JOB", show_warm_up_jobs, PRIV_ADMIN},
    {"CANCEL WARM UP", cancel_warm_up_job, PRIV_ADMIN},
    {"SHOW EDIT LOG", show_edit_log, PRIV_ADMIN},
    {"ADMIN BACKUP CATALOG", back_up_catalog, PRIV_ADMIN},
    {"ADMIN CONFIRM RESTORED CATALOG", confirm_restored_catalog, PRIV_ADMIN},
    {"SHOW REPLICA MOVES", show_replica_moves, OPERATOR},
    {"ADMIN SHOW REPLICA MOVES", show_replica_moves, OPERATOR},
    {"ADMIN REPAIR TABLE", repair_table, PRIV_ADMIN},
    {"ADMIN CANCEL REPAIR TABLE", cancel_repair_table, PRIV_ADMIN},

    {"CREATE TABLE GROUP", create_table_group, OWN_CHECK},
    {"CREATE TABLEGROUP", create_table_group, OWN_CHECK},
    {"ALTER TABLE GROUP", alter_table_group, PRIV_ADMIN},
    {"ALTER TABLEGROUP", alter_table_group, PRIV_ADMIN},
    {"ALTER COLOCATE GROUP", alter_table_group, PRIV_ADMIN},
    {"DROP TABLE GROUP", drop_table_group, OWN_CHECK},
    {"DROP TABLEGROUP", drop_table_group, OWN_CHECK},
    {"SHOW TABLE MOVES", show_table_moves, OWN_CHECK},

    {"CREATE DATABASE", create_database, OWN_CHECK},
    {"CREATE SCHEMA", create_database, OWN_CHECK},
    {"ALTER DATABASE", alter_database, OWN_CHECK},
    {"ALTER SCHEMA", alter_database, OWN_CHECK},
    {"DROP DATABASE", drop_database, OWN_CHECK},
    {"DROP SCHEMA", drop_database, OWN_CHECK},
    {"CREATE TABLE", create_table, OWN_CHECK},
    {"ALTER TABLE", alter_table, OWN_CHECK},
    {"DROP TABLE", drop_tables, OWN_CHECK},
    {"TRUNCATE", truncate_table, OWN_CHECK},
    {"RENAME TABLE", rename_tables, OWN_CHECK},
    {"RECOVER DATABASE", recover_database, OWN_CHECK},
    {"RECOVER TABLE", recover_table, OWN_CHECK},
    {"RECOVER PARTITION", recover_partition, OWN_CHECK},
    {"DROP CATALOG RECYCLE BIN", drop_recycle_bin, PRIV_ADMIN},
    {"CREATE INDEX", create_index, OWN_CHECK},
    {"DROP INDEX", drop_index, OWN_CHECK},
    {"ANALYZE", analyze, OWN_CHECK},
    {"CREATE VIEW", create_view, OWN_CHECK},
    {"CREATE OR REPLACE VIEW", create_or_replace_view, OWN_CHECK},
    {"ALTER VIEW", alter_view, OWN_CHECK},
    {"DROP VIEW", drop_views, OWN_CHECK},

    {"SHOW TRANSACTION", show_transaction, OWN_CHECK},
    {"SHOW LOAD", show_load, OWN_CHECK},

    {"CREATE WORKLOAD GROUP", create_workload_group, PRIV_ADMIN},
    {"ALTER WORKLOAD GROUP", alter_workload_group, PRIV_ADMIN},
    {"DROP WORKLOAD GROUP", drop_workload_group, PRIV_ADMIN},
    {"CREATE WORKLOAD POLICY", create_workload_policy, PRIV_ADMIN},
    {"ALTER WORKLOAD POLICY", alter_workload_policy, PRIV_ADMIN},
    {"DROP WORKLOAD POLICY", drop_workload_policy, PRIV_ADMIN},

    {"CREATE USER", create_user, PRIV_GRANT},
    {"ALTER USER", alter_user, OWN_CHECK},
    {"DROP USER", drop_user, PRIV_GRANT},
    {"SET PASSWORD", set_password, OWN_CHECK},
    {"CREATE ROLE", create_role, PRIV_GRANT},
    {"DROP ROLE", drop_role, PRIV_GRANT},
    {"GRANT", grant_rights, OWN_CHECK},
    {"REVOKE", revoke_rights, OWN_CHECK},
    {"SET PROPERTY", set_property, OWN_CHECK},

    {"CREATE TEMPORARY TABLE", NULL, OWN_CHECK},
    {"CREATE EXTERNAL TABLE", NULL, OWN_CHECK},
    {"CREATE UNIQUE INDEX", NULL, OWN_CHECK},
    {"CREATE MATERIALIZED VIEW", NULL, OWN_CHECK},
    {"CREATE CATALOG", NULL, OWN_CHECK},
    {"CREATE REPOSITORY", NULL, OWN_CHECK},
    {"SHOW CACHE HOTSPOT", NULL, OWN_CHECK},
    {"CREATE ROUTINE LOAD", NULL, OWN_CHECK},
    {"CREATE FUNCTION", NULL, OWN_CHECK},
    {"CREATE PROCEDURE", NULL, OWN_CHECK},
    {"CREATE TRIGGER", NULL, OWN_CHECK},
    {"SET DEFAULT ROLE", NULL, OWN_CHECK},
    {"LOAD LABEL", NULL, OWN_CHECK},

    {"CREATE STORAGE VAULT", create_vault, PRIV_ADMIN},
    {"ALTER STORAGE VAULT", alter_vault, PRIV_ADMIN},
    {"DROP STORAGE VAULT", drop_vault, PRIV_ADMIN},
    {"UNSET DEFAULT STORAGE VAULT", unset_default_vault, PRIV_ADMIN},
    {"SET", set_default_vault, PRIV_ADMIN},

    {"BACKUP SNAPSHOT", back_up_snapshot, OWN_CHECK},
    {"BACKUP DATABASE", back_up_database, OWN_CHECK},
    {"RESTORE SNAPSHOT", restore_snapshot, OWN_CHECK},
    {"RESTORE DATABASE", restore_database, OWN_CHECK},
    {"CANCEL BACKUP", cancel_backup, OWN_CHECK},
    {"CANCEL RESTORE", cancel_restore, OWN_CHECK},
    {"SHOW BACKUP", show_backups, OWN_CHECK},
    {"SHOW RESTORE", show_restores, OWN_CHECK},
    {"SHOW SNAPSHOT", show_snapshots, PRIV_ADMIN},
    {"SHOW SNAPSHOTS", show_snapshots, PRIV_ADMIN},
    {"DROP SNAPSHOT", drop_snapshot, PRIV_ADMIN},
};

enum {
    LOCAL_COUNT = COUNT_OF(local_statements),
    STATEMENT_COUNT = LOCAL_COUNT + COUNT_OF(leader_statements)
};

static const Statement *statement_at(size_t index)
{
    return index < LOCAL_COUNT ? &local_statements[index] : &leader_statements[index - LOCAL_COUNT];
}

static bool writes_rows(Parser *parser)
{
    return parser_at_insert(parser) || parser_at_change(parser) || parser_peek(parser, "LOAD DATA");
}

bool statement_sets_vault(const Parser *parser)
{
    Parser ahead = *parser;
    if (!parser_accept(&ahead, "SET") || parser_at_end(&ahead) ||
        parser_token_kind(&ahead) == TOKEN_UNTERMINATED)
        return false;
    parser_take(&ahead);
    return parser_peek(&ahead, "AS DEFAULT");
}

static bool runs_a_plan(Parser *parser)
{
    ParserMark start = parser_mark(parser);
    if (!parser_accept(parser, "DESC"))
        parser_accept(parser, "DESCRIBE");
    bool plans = parser_at_query(parser) || writes_rows(parser) || parser_peek(parser, "EXPLAIN");
    parser_restore(parser, start);
    return plans;
}

/* Points the syntax error at the word that went wrong: the second, if any statement starts as this does. */
static Status unknown_statement(Parser *parser)
{
    Token first = parser->at.token;
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        Str rest = str_of(statement_at(i)->keywords), word;
        if (str_split(&rest, ' ', &word) && str_equal_fold(word, first.text)) {
            parser_take(parser);
            parser_expected(parser,
                            str_format(parser->arena, "a supported kind of %.*s", STR_ARG(word)).data);
            break;
        }
    }
    parser_expected(parser, "a statement");
    return parser_finish(parser);
}

static Status run(const Statement *statement, Command *command, Error *err)
{
    if (command->request->text.length > COMMAND_BYTES_MAX)
        return fail(err, ERR_TOO_LONG, "%s may be at most %zu bytes long", statement->keywords,
                    COMMAND_BYTES_MAX);
    if (statement->needs != OWN_CHECK)
        TRY(command_require(command, statement->needs, WHOLE_CLUSTER, err));
    if (statement->run)
        return statement->run(command, err);
    parser_unsupported(command->parser, statement->keywords);
    return parser_finish(command->parser);
}

Status statement_run(Request *request, Error *err)
{
    bool previewing =
        parser_peek(request->parser, "EXPLAIN ALTER") && parser_accept(request->parser, "EXPLAIN");
    if (writes_rows(request->parser))
        TRY(request_require_leader(request, err));
    if (runs_a_plan(request->parser))
        return query_statement(request, err);
    size_t index = 0;
    while (!parser_accept(request->parser, statement_at(index)->keywords))
        if (++index == STATEMENT_COUNT)
            return unknown_statement(request->parser);
    const Statement *statement = statement_at(index);
    if (index >= LOCAL_COUNT && statement->run)
        TRY(request_require_leader(request, err));

    Command command = command_make(request, catalog_snapshot(request->frontend->catalog));
    command.previewing = previewing;
    Status status = run(statement, &command, err);
    if (command.preview)
        status = answer_preview(&command, err);
    snapshot_release(command.preview);
    snapshot_release(command.snapshot);
    return status;
}
