#include "fe/catalog/access.h"
#include "fe/catalog/vaults.h"
#include "fe/catalog/workloads.h"
#include "sql/functions/like.h"

enum {
    READ_WRITE = PRIV_SELECT | PRIV_LOAD | PRIV_ALTER | PRIV_CREATE | PRIV_DROP,
    ALL_BUT_NODE = PRIV_ADMIN | PRIV_GRANT | READ_WRITE | PRIV_USAGE | PRIV_SHOW_VIEW,
};

static const struct {
    Privileges privileges;
    const char *name, *mysql_name;
} privilege_names[] = {
    {PRIV_NODE, "Node_priv", "NODE"},       {PRIV_ADMIN, "Admin_priv", "ADMIN"},
    {PRIV_GRANT, "Grant_priv", "GRANT"},    {PRIV_SELECT, "Select_priv", "SELECT"},
    {PRIV_LOAD, "Load_priv", "INSERT"},     {PRIV_ALTER, "Alter_priv", "ALTER"},
    {PRIV_CREATE, "Create_priv", "CREATE"}, {PRIV_DROP, "Drop_priv", "DROP"},
    {PRIV_USAGE, "Usage_priv", "USAGE"},    {PRIV_SHOW_VIEW, "Show_view_priv", "SHOW VIEW"},
    {PRIV_SELECT, "READ_ONLY", "SELECT"},   {READ_WRITE, "READ_WRITE", "ALL"},
};

Privileges privileges_named(Str name)
{
    for (size_t i = 0; i < COUNT_OF(privilege_names); i++)
        if (str_is(name, privilege_names[i].name) || str_is(name, privilege_names[i].mysql_name))
            return privilege_names[i].privileges;
    return 0;
}

Str privileges_format(Privileges privileges, Arena *arena)
{
    Buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(privilege_names); i++)
        if (privileges & privilege_names[i].privileges) {
            buffer_printf(&text, "%s%s", text.length ? "," : "", privilege_names[i].name);
            privileges &= ~privilege_names[i].privileges;
        }
    return buffer_finish(&text, arena);
}

bool account_name_equal(AccountName a, AccountName b)
{
    return str_equal(a.user, b.user) && str_equal(a.host, b.host);
}

bool access_has_root(const Snapshot *snapshot)
{
    return snapshot_account(snapshot, ROOT_ACCOUNT) != NULL;
}

static bool host_matches(Str pattern, Str client, Arena *scratch)
{
    if (str_is(pattern, "localhost"))
        return str_is(client, "localhost") || str_is(client, "127.0.0.1") || str_is(client, "::1");
    return like_matches(client, pattern, scratch);
}

/* A pattern with no wildcard beats all others; then the one with more that must match. */
static size_t exactness(Str pattern)
{
    size_t fixed = 0;
    for (size_t i = 0; i < pattern.length; i++)
        fixed += pattern.data[i] != '%' && pattern.data[i] != '_';
    return fixed == pattern.length ? SIZE_MAX : fixed;
}

const Account *access_login(const Snapshot *snapshot, Str user, Str client_host)
{
    if (user.length == 0)
        return NULL;
    Arena scratch = {0};
    const Account *best = NULL;
    Accounts accounts = snapshot_accounts(snapshot, user, &scratch);
    FOR_EACH (account, accounts) {
        AccountName name = (*account)->name;
        if (!account_is_role(name) && host_matches(name.host, client_host, &scratch) &&
            (!best || exactness(name.host) > exactness(best->name.host)))
            best = *account;
    }
    arena_free(&scratch);
    return best;
}

static bool level_contains(GrantLevel outer, GrantLevel inner)
{
    return (outer.database.length == 0 || str_equal(outer.database, inner.database)) &&
           (outer.table.length == 0 || str_equal(outer.table, inner.table));
}

static const Account *role_named(const Snapshot *snapshot, Str name)
{
    return snapshot_account(snapshot, (AccountName){.user = name});
}

/* What is granted on all of `level` and, if `or_inside`, on any part of it. */
static Privileges granted(const Snapshot *snapshot, const Account *account, GrantLevel level, bool or_inside)
{
    if (!account)
        return 0;
    Privileges held = 0;
    FOR_EACH (grant, account->grants)
        if (level_contains(grant->level, level) || (or_inside && level_contains(level, grant->level)))
            held |= grant->privileges;
    FOR_EACH (role, account->roles)
        held |= granted(snapshot, role_named(snapshot, *role), level, or_inside);
    return held;
}

Privileges access_privileges(const Snapshot *snapshot, AccountName who, GrantLevel level)
{
    Privileges held = granted(snapshot, snapshot_account(snapshot, who), level, false);
    return held & PRIV_ADMIN ? held | ALL_BUT_NODE : held;
}

bool access_is_admin(const Snapshot *snapshot, AccountName who)
{
    return access_privileges(snapshot, who, WHOLE_CLUSTER) & PRIV_ADMIN;
}

bool access_can_see(const Snapshot *snapshot, AccountName who, GrantLevel level)
{
    return granted(snapshot, snapshot_account(snapshot, who), level, true) & ALL_BUT_NODE & ~PRIV_USAGE;
}

static bool names_contain(Names names, Str name)
{
    return tags_contain((Tags){names.items, names.count, 0}, name);
}

Tags access_resource_tags(const Snapshot *snapshot, AccountName who, Arena *arena)
{
    Tags tags = snapshot_user_properties(snapshot, who.user)->tags;
    if (tags.count > 0 || access_is_admin(snapshot, who))
        return tags;
    return (Tags){arena_copy(arena, &DEFAULT_TAG, sizeof(Str)), 1, 1};
}

static bool is_normal_group(const Snapshot *snapshot, AccountName who, Str name)
{
    (void)snapshot, (void)who;
    return str_equal(name, NORMAL_GROUP);
}

static bool is_resource_tag(const Snapshot *snapshot, AccountName who, Str name)
{
    Tags tags = snapshot_user_properties(snapshot, who.user)->tags;
    return tags.count > 0 ? tags_contain(tags, name) : str_equal(name, DEFAULT_TAG);
}

static bool is_default_vault(const Snapshot *snapshot, AccountName who, Str name)
{
    (void)who;
    const StorageVault *vault = snapshot_default_vault(snapshot);
    return vault && str_equal(vault->settings.name, name);
}

static const struct {
    const char *name;
    bool (*needs_no_grant)(const Snapshot *snapshot, AccountName who, Str name);
} usage_kinds[USAGE_KIND_COUNT] = {
    [USAGE_WORKLOAD_GROUP] = {"workload group", is_normal_group},
    [USAGE_COMPUTE_GROUP] = {"compute group", is_resource_tag},
    [USAGE_STORAGE_VAULT] = {"storage vault", is_default_vault},
};

const char *usage_kind_name(UsageKind kind)
{
    return usage_kinds[kind].name;
}

Names access_usages(const Snapshot *snapshot, const Account *account, UsageKind kind, Arena *arena)
{
    Names names = LIST_COPY(arena, account->usages[kind]);
    FOR_EACH (role, account->roles)
        FOR_EACH (name, role_named(snapshot, *role)->usages[kind])
            if (!names_contain(names, *name))
                LIST_PUSH(arena, &names, *name);
    return names;
}

static bool is_granted_usage(const Snapshot *snapshot, const Account *account, UsageKind kind, Str name)
{
    if (!account)
        return false;
    FOR_EACH (role, account->roles)
        if (is_granted_usage(snapshot, role_named(snapshot, *role), kind, name))
            return true;
    return names_contain(account->usages[kind], name) || names_contain(account->usages[kind], USAGE_OF_ALL);
}

bool access_may_use(const Snapshot *snapshot, AccountName who, UsageKind kind, Str name)
{
    return usage_kinds[kind].needs_no_grant(snapshot, who, name) ||
           is_granted_usage(snapshot, snapshot_account(snapshot, who), kind, name) ||
           access_is_admin(snapshot, who);
}

Status access_require_usage(const Snapshot *snapshot, AccountName who, UsageKind kind, Str name, Error *err)
{
    if (access_may_use(snapshot, who, kind, name))
        return OK;
    return fail(err, ERR_PRIVILEGE_NEEDED,
                "Access denied; you need (at least one of) the USAGE/ADMIN privilege(s) to use %s '%.*s'",
                usage_kind_name(kind), STR_ARG(name));
}

bool access_covers(const Snapshot *snapshot, AccountName who, const Account *other)
{
    for (UsageKind kind = 0; kind < USAGE_KIND_COUNT; kind++)
        FOR_EACH (name, other->usages[kind])
            if (!access_may_use(snapshot, who, kind, *name))
                return false;
    FOR_EACH (grant, other->grants)
        if (grant->privileges & ~access_privileges(snapshot, who, grant->level))
            return false;
    FOR_EACH (role, other->roles)
        if (!access_covers(snapshot, who, role_named(snapshot, *role)))
            return false;
    return true;
}

static Status deny_database(AccountName who, Str database, Error *err)
{
    return fail(err, ERR_DATABASE_DENIED, "Access denied for user '%.*s'@'%.*s' to database '%.*s'",
                STR_ARG(who.user), STR_ARG(who.host), STR_ARG(database));
}

Status access_require(const Snapshot *snapshot, AccountName who, Privileges wanted, GrantLevel level,
                      Error *err)
{
    if (access_privileges(snapshot, who, level) & wanted)
        return OK;
    Arena scratch = {0};
    Str names = privileges_format(wanted, &scratch);
    if (level.table.length > 0)
        error_set(err, ERR_TABLE_DENIED,
                  "Access denied for user '%.*s'@'%.*s' to table '%.*s.%.*s': it takes %.*s",
                  STR_ARG(who.user), STR_ARG(who.host), STR_ARG(level.database), STR_ARG(level.table),
                  STR_ARG(names));
    else if (level.database.length > 0)
        (void)deny_database(who, level.database, err);
    else
        error_set(err, ERR_PRIVILEGE_NEEDED,
                  "Access denied; you need (at least one of) the (%.*s) privilege(s) for this operation",
                  STR_ARG(names));
    arena_free(&scratch);
    return err->status;
}

Status require_known_database(const Snapshot *snapshot, Str name, const Database **out, Error *err)
{
    *out = snapshot_database(snapshot, name);
    if (is_information_schema(name))
        return fail(err, ERR_DATABASE_DENIED, "Access denied: information_schema can only be queried");
    return *out ? OK : fail(err, ERR_UNKNOWN_DATABASE, "Unknown database '%.*s'", STR_ARG(name));
}

Status require_known_table(const Snapshot *snapshot, GrantLevel name, const CatalogTable **out, Error *err)
{
    *out = snapshot_table(snapshot, name.database, name.table);
    if (*out && !(*out)->pending && !table_is_dropped(*out))
        return OK;
    const Database *database;
    TRY(require_known_database(snapshot, name.database, &database, err));
    return fail(err, ERR_UNKNOWN_TABLE, "Table '%.*s.%.*s' doesn't exist", STR_ARG(name.database),
                STR_ARG(name.table));
}

Status require_compute_group(const Snapshot *snapshot, Str name, Error *err)
{
    Arena scratch = {0};
    bool exists = snapshot_tagged_backends(snapshot, name, &scratch).count > 0;
    arena_free(&scratch);
    if (!exists)
        return fail(err, ERR_INVALID, "Compute group '%.*s' does not exist: no backend has that tag",
                    STR_ARG(name));
    return OK;
}

Status access_use_compute_group(const Snapshot *snapshot, AccountName who, Str name, Error *err)
{
    TRY(access_require_usage(snapshot, who, USAGE_COMPUTE_GROUP, name, err));
    return require_compute_group(snapshot, name, err);
}

Status access_use_database(const Snapshot *snapshot, AccountName who, Str database, Error *err)
{
    if (is_information_schema(database))
        return OK;
    if (!access_can_see(snapshot, who, (GrantLevel){.database = database}))
        return deny_database(who, database, err);
    const Database *found;
    return require_known_database(snapshot, database, &found, err);
}

Status access_table(const Snapshot *snapshot, AccountName who, Privileges wanted, Str database, Str name,
                    const CatalogTable **out, Error *err)
{
    if (database.length == 0)
        return fail(err, ERR_NO_DATABASE, "No database selected");
    TRY(access_require(snapshot, who, wanted, (GrantLevel){database, name}, err));
    return require_known_table(snapshot, (GrantLevel){database, name}, out, err);
}
