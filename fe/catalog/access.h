/* fe/catalog/access.h: who may log in, and who may do what. Rights are read from a snapshot on every
 * statement, so a GRANT or REVOKE counts from the next one. Any thread. */
#pragma once
#include "fe/catalog/snapshot.h"

#define ROOT_ACCOUNT ((AccountName){STR("root"), STR("%")})
#define ADMIN_ACCOUNT ((AccountName){STR("admin"), STR("%")})
#define OPERATOR_ROLE STR("operator")
#define ADMIN_ROLE STR("admin")
#define WHOLE_CLUSTER ((GrantLevel){{0}, {0}})
#define INFORMATION_SCHEMA STR("information_schema")

/* That database has no record. Everyone may use it, and nobody change it. */
static inline bool is_information_schema(Str database)
{
    return str_equal_fold(database, INFORMATION_SCHEMA);
}

bool account_name_equal(AccountName a, AccountName b);

static inline bool account_is_role(AccountName name)
{
    return name.host.length == 0;
}

bool access_has_root(const Snapshot *snapshot);

/* The account of `user` whose host pattern matches the client most exactly, or NULL. */
const Account *access_login(const Snapshot *snapshot, Str user, Str client_host);

/* What `who` holds on all of `level`, by grants on it or above it, their own or their roles'. */
Privileges access_privileges(const Snapshot *snapshot, AccountName who, GrantLevel level);

bool access_is_admin(const Snapshot *snapshot, AccountName who);

/* Fails with MySQL's code for that level unless `who` holds one of `wanted` there. */
MUST_USE Status access_require(const Snapshot *snapshot, AccountName who, Privileges wanted, GrantLevel level,
                               Error *err);

/* Whether `who` holds anything on `level` or inside it, and so may know that it exists. */
bool access_can_see(const Snapshot *snapshot, AccountName who, GrantLevel level);

/* Lookups that check no rights, and fail with MySQL's errors. */
MUST_USE Status require_known_database(const Snapshot *snapshot, Str name, const Database **out, Error *err);
MUST_USE Status require_known_table(const Snapshot *snapshot, GrantLevel name, const CatalogTable **out,
                                    Error *err);

MUST_USE Status require_compute_group(const Snapshot *snapshot, Str name, Error *err);

/* For choosing one: `who` may use it, and it has a backend. Only those who may are told whether it has. */
MUST_USE Status access_use_compute_group(const Snapshot *snapshot, AccountName who, Str name, Error *err);

/* For USE: fails with ERR_DATABASE_DENIED or ERR_UNKNOWN_DATABASE. */
MUST_USE Status access_use_database(const Snapshot *snapshot, AccountName who, Str database, Error *err);

/* A table or view on which `who` holds one of `wanted`. Whether it exists is told only to those who do. */
MUST_USE Status access_table(const Snapshot *snapshot, AccountName who, Privileges wanted, Str database,
                             Str name, const CatalogTable **out, Error *err);

/* An administrator who has been given none may use all, and then there are none. */
Tags access_resource_tags(const Snapshot *snapshot, AccountName who, Arena *arena);

/* In lower case: "workload group". */
const char *usage_kind_name(UsageKind kind);

/* Those that are granted to an account or to its roles. */
Names access_usages(const Snapshot *snapshot, const Account *account, UsageKind kind, Arena *arena);

/* No grant is needed for `normal`, one's resource tags or the default vault, nor by an administrator. */
bool access_may_use(const Snapshot *snapshot, AccountName who, UsageKind kind, Str name);
MUST_USE Status access_require_usage(const Snapshot *snapshot, AccountName who, UsageKind kind, Str name,
                                     Error *err);

/* Whether `who` holds all that `other`, a user or a role, does. */
bool access_covers(const Snapshot *snapshot, AccountName who, const Account *other);

/* By Doris's name or MySQL's, in any case; 0 if there is no such privilege. */
Privileges privileges_named(Str name);

/* "Select_priv,Load_priv" */
Str privileges_format(Privileges privileges, Arena *arena);
