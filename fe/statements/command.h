/* fe/statements/command.h: what all handlers share. Each parses all of its statement, checks
 * rights against the snapshot, and then lists something or makes one change to the catalog.
 *
 * The statement's thread waits while its change runs, so a ChangeFunction may use the Command. */
#pragma once
#include "fe/catalog/access.h"
#include "fe/catalog/edit.h"
#include "fe/frontend.h"
#include "fe/router/router.h"
#include "fe/statements/listing.h"
#include "sql/parse/quote.h"

typedef struct {
    Request *request;
    Parser *parser; /* stands after the statement's leading keywords */
    Arena *arena;
    const Snapshot *snapshot;
    AccountName who;
    Liveness liveness;
    GrantLevel defining; /* the view whose query is being bound, which must not lead back to it */

    /* Under EXPLAIN, command_change leaves its result in `preview` and fails, so that the handler does no
     * more. */
    bool previewing;
    const Snapshot *preview;
} Command;

typedef Status CommandHandler(Command *command, Error *err);

/* backends.c, frontends.c, show_cluster.c */
CommandHandler add_frontend, drop_frontend;
CommandHandler add_backends, modify_backends, dropp_backends, refuse_drop_backends;
CommandHandler decommission_backends, cancel_decommission;
CommandHandler show_backends, show_backend_counters, show_frontends, show_proc;
Listing list_backends(Command *command);
Listing list_frontends(Command *command);

/* compute_groups.c, warm_up.c */
CommandHandler warm_up, show_warm_up_jobs, cancel_warm_up_job;
CommandHandler show_compute_groups, show_clusters, rename_compute_group;

/* group_statements.c, show_groups.c */
CommandHandler create_table_group, alter_table_group, drop_table_group;
CommandHandler show_table_groups, show_create_table_group, show_table_moves;
Listing list_colocation_groups(Command *command);
bool list_group_shards(const Command *command, Str id, Listing *out); /* false if no group has that id */

/* repairs.c, preview.c */
CommandHandler show_replica_moves, repair_table, cancel_repair_table, answer_preview;

/* show_transactions.c */
CommandHandler show_transaction, show_load;

/* history.c */
CommandHandler show_edit_log, back_up_catalog, confirm_restored_catalog;

/* databases.c, create_table.c, alter_table.c, views.c */
CommandHandler create_database, alter_database, drop_database;
CommandHandler create_table, create_index, drop_index, analyze;
CommandHandler alter_table, drop_tables, drop_views, truncate_table;
CommandHandler lock_tables, unlock_tables;
CommandHandler create_view, create_or_replace_view, alter_view;

/* clone_table.c. It takes over from CREATE TABLE after CLONE. */
MUST_USE Status clone_table(Command *command, GrantLevel name, bool if_absent, Error *err);

/* alter_columns.c, renames.c, recover.c. Those with a name take over from ALTER TABLE or DATABASE after
 * it. */
CommandHandler show_alter_columns, rename_tables;
CommandHandler recover_database, recover_table, recover_partition, show_recycle_bin, drop_recycle_bin;
MUST_USE Status alter_columns(Command *command, GrantLevel name, Error *err);
MUST_USE Status replace_table(Command *command, GrantLevel name, Error *err);
MUST_USE Status rename_database(Command *command, Str name, Error *err);
MUST_USE Status edit_rename_as(Command *command, Edit *edit, GrantLevel from, GrantLevel to, Error *err);

/* show_schema.c, show_create.c, show_tablets.c, show_partitions.c, show_data.c */
CommandHandler show_catalogs, show_databases, show_tables, show_full_tables, show_table_status;
CommandHandler show_triggers, show_events;
CommandHandler show_columns, show_full_columns, show_index, describe;
CommandHandler show_create_database, show_create_table, show_create_view;
CommandHandler show_partitions, show_dynamic_partition_tables, show_data;
CommandHandler show_tablets, show_replica_status, show_replica_distribution;

/* show_server.c */
CommandHandler show_character_sets, show_collations, show_engines, show_plugins, show_routines;

/* users.c, grants.c, show_grants.c, user_properties.c */
CommandHandler create_user, alter_user, drop_user, set_password, create_role, drop_role;
CommandHandler grant_rights, revoke_rights, flush_privileges, show_grants, show_all_grants, show_roles;
CommandHandler set_property, show_property, show_all_properties;

struct StreamOrder;
MUST_USE Status create_table_for_load(Request *request, struct StreamOrder *order,
                                      Error *err); /* and runs that */

Command command_make(Request *request, const Snapshot *snapshot);
BindHost command_bind_host(Command *command);
Routing command_routing(const Command *command);
MUST_USE Status command_change(Command *command, ChangeFunction *change, void *argument, Error *err);
MUST_USE Status command_require(const Command *command, Privileges wanted, GrantLevel level, Error *err);

/* Puts the statement's text in the edit log. Not for one that may hold a password. */
void command_describe(const Command *command, Edit *edit);

/* Nobody may come to read a table by giving it a name on which they hold SELECT. */
MUST_USE Status command_require_no_gain(const Command *command, GrantLevel from, GrantLevel to, Error *err);

/* These fail if the caller's writes are restricted, and there are replicas outside their resource groups. */
MUST_USE Status command_may_allocate(const Command *command, Allocation allocation, Error *err);
MUST_USE Status command_may_fill(const Command *command, const Snapshot *state, const Table *table,
                                 Error *err);

enum { NAME_BYTES_MAX = 4 * SQL_NAME_CHARACTERS_MAX };

/* A fault if the name is empty, which would stand for all, or could pass for another. */
void check_name(Parser *parser, Str name, Status status, const char *kind);

/* A table's name, with its database filled in. */
GrantLevel parse_table(Command *command);
GrantLevel parse_table_in(Command *command, Str database); /* that, in place of the current one */
Str parse_database(Command *command);
bool accept_from(Parser *parser);          /* or IN */
Str parse_from_database(Command *command); /* [FROM database], or else the current one, which may be empty */
void require_database(Command *command, Str database); /* a fault if it is empty */
void require_internal_catalog(Parser *parser, Str catalog);

/* A user, at % if no host is given, or CURRENT_USER. */
AccountName parse_user(Command *command);

/* A fault if the next words are those of a feature that is not supported. */
typedef struct {
    const char *keywords, *feature;
} Refusal;
void refuse_any(Parser *parser, const Refusal *refusals, size_t count);

/* [COMMENT [=] 'text'] */
Str parse_comment(Parser *parser);

/* Takes one of MySQL's options for character sets, which are always UTF-8 here. */
bool accept_charset_option(Parser *parser);

/* Ends the statement and finds what it names: a table or view that the caller may know of, or one on
 * which they hold one of `wanted`. */
#define ANY_PRIVILEGE ((Privileges)~PRIV_NODE & ~PRIV_USAGE)
MUST_USE Status finish_with_table(Command *command, GrantLevel name, Privileges wanted,
                                  const CatalogTable **out, Error *err);

/* For a new table or view. */
MUST_USE Status require_free_name(const Snapshot *snapshot, GrantLevel name, const Database **database,
                                  Error *err);

MUST_USE Status require_free_database_name(const Snapshot *snapshot, Str name, Error *err);

/* Fails with ERR_WRONG_OBJECT unless it is of that kind. */
MUST_USE Status require_kind(const CatalogTable *table, bool view, Error *err);

/* For IF [NOT] EXISTS: turns a failure into a warning if it is `tolerated`. */
MUST_USE Status command_tolerate(Command *command, bool tolerated, Error *err);

/* As SQL that reads back the same, and NUL-terminated. */
Str format_account(AccountName name, Arena *arena);
