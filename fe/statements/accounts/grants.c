/* GRANT and REVOKE, of privileges and of roles. Nobody hands out or takes away what they do not hold. */
#include "fe/statements/accounts/accounts.h"

enum { NAMES_MAX = 256 };

typedef struct {
    Command *command;
    bool granting;
    Names roles;
    UsageKind kind;
    Str used; /* the name of one of that kind. Without this or roles, it is `grant` */
    Grant grant;
    LIST(AccountName) accounts;
} GrantChange;

/* A name or, for a star, nothing. */
static Str parse_level_part(Parser *parser)
{
    if (parser_accept(parser, "*"))
        return (Str){0};
    Str name = parse_word(parser);
    check_name(parser, name, ERR_INVALID, "object");
    return str_is(name, "*") ? (Str){0} : name;
}

static GrantLevel parse_level(Command *command)
{
    Parser *parser = command->parser;
    if (parser_peek(parser, "RESOURCE") && !parser_peek(parser, "RESOURCE ."))
        parser_unsupported(parser, "GRANT ON RESOURCE");
    parser_accept(parser, "TABLE");

    GrantLevel level = {command->request->database, parse_level_part(parser)};
    if (!parser_accept(parser, ".")) {
        require_database(command, level.database);
        return level;
    }
    level = (GrantLevel){level.table, parse_level_part(parser)};
    if (parser_accept(parser, ".")) {
        require_internal_catalog(parser, level.database);
        level = (GrantLevel){level.table, parse_level_part(parser)};
    }
    if (level.database.length == 0 && level.table.length > 0)
        parser_fail(parser, ERR_INVALID, "A grant on a table must name its database");
    return level;
}

static Str parse_privilege_or_role(Parser *parser)
{
    static const struct {
        const char *keywords, *privilege;
    } phrases[] = {{"ALL PRIVILEGES", "ALL"}, {"SHOW VIEW", "SHOW VIEW"}, {"GRANT OPTION", "GRANT"}};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (parser_accept(parser, phrases[i].keywords))
            return str_of(phrases[i].privilege);
    Str name = parse_role(parser);
    if (parser_peek(parser, "("))
        parser_unsupported(parser, "A privilege on columns");
    return name;
}

static Grant parse_grant(Command *command, Names names)
{
    Grant grant = {.level = parse_level(command)};
    FOR_EACH (name, names) {
        Privileges privileges = privileges_named(*name);
        if (privileges == 0)
            parser_fail(command->parser, ERR_INVALID, "Unknown privilege '%.*s'", STR_ARG(*name));
        grant.privileges |= privileges;
    }
    if (grant.privileges & (PRIV_NODE | PRIV_ADMIN) && grant.level.database.length > 0)
        parser_fail(command->parser, ERR_INVALID, "NODE_PRIV and ADMIN_PRIV can only be granted on *.*.*");
    return grant;
}

static bool accept_usage_kind(Parser *parser, UsageKind *out)
{
    static const struct {
        const char *keywords;
        UsageKind kind;
    } phrases[] = {{"WORKLOAD GROUP", USAGE_WORKLOAD_GROUP},
                   {"COMPUTE GROUP", USAGE_COMPUTE_GROUP},
                   {"CLUSTER", USAGE_COMPUTE_GROUP},
                   {"STORAGE VAULT", USAGE_STORAGE_VAULT}};
    if (parser_peek(parser, "CLUSTER .") || parser_peek(parser, "CLUSTER TO") ||
        parser_peek(parser, "CLUSTER FROM"))
        return false; /* a database or a table of that name */
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (parser_accept(parser, phrases[i].keywords)) {
            *out = phrases[i].kind;
            return true;
        }
    return false;
}

static Str parse_used(Parser *parser, UsageKind kind, Names privileges)
{
    FOR_EACH (name, privileges)
        if (privileges_named(*name) != PRIV_USAGE)
            parser_fail(parser, ERR_INVALID, "Only USAGE_PRIV can be granted on a %s", usage_kind_name(kind));
    Str name = parser_accept(parser, "*") ? STR("*") : parse_word(parser);
    check_name(parser, name, ERR_INVALID, usage_kind_name(kind));
    return str_is(name, "*") ? USAGE_OF_ALL : name;
}

static GrantChange parse_change(Command *command, bool granting)
{
    Parser *parser = command->parser;
    GrantChange change = {.command = command, .granting = granting};
    Names names = {0};
    do
        LIST_PUSH(command->arena, &names, parse_privilege_or_role(parser));
    while (parser_accept(parser, ","));
    bool of_roles = !parser_accept(parser, "ON");
    if (of_roles)
        change.roles = names;
    else if (accept_usage_kind(parser, &change.kind))
        change.used = parse_used(parser, change.kind, names);
    else
        change.grant = parse_grant(command, names);

    parser_expect(parser, granting ? "TO" : "FROM");
    do {
        bool to_role = !of_roles && parser_accept(parser, "ROLE");
        LIST_PUSH(command->arena, &change.accounts,
                  to_role ? (AccountName){.user = parse_role(parser)} : parse_user(command));
    } while (parser_accept(parser, ","));
    if (names.count > NAMES_MAX || change.accounts.count > NAMES_MAX)
        parser_fail(parser, ERR_INVALID, "A statement may list at most %d roles, privileges or users",
                    NAMES_MAX);
    if (granting && change.grant.privileges && parser_accept(parser, "WITH GRANT OPTION"))
        change.grant.privileges |= PRIV_GRANT;
    return change;
}

static Status check_may_change(const GrantChange *change, const Snapshot *state, Error *err)
{
    const Command *command = change->command;
    TRY(access_require(state, command->who, PRIV_GRANT, change->grant.level, err));
    if (change->used.length > 0)
        return access_require_usage(state, command->who, change->kind, change->used, err);
    Privileges lacking =
        change->grant.privileges & ~access_privileges(state, command->who, change->grant.level);
    if (lacking)
        return fail(err, ERR_PRIVILEGE_NEEDED, "Access denied; you do not hold %s there yourself",
                    privileges_format(lacking, command->arena).data);
    return OK;
}

static Status no_such_grant(const Account *account, Arena *arena, Error *err)
{
    return fail(err, ERR_NO_SUCH_GRANT, "There is no such grant defined for %s",
                format_account(account->name, arena).data);
}

static Status set_usage(const GrantChange *change, Account *account, Error *err)
{
    Arena *arena = change->command->arena;
    Names *held = &account->usages[change->kind], others = {0};
    FOR_EACH (name, *held)
        if (!str_equal(*name, change->used))
            LIST_PUSH(arena, &others, *name);
    if (change->granting)
        LIST_PUSH(arena, &others, change->used);
    else if (others.count == held->count)
        return no_such_grant(account, arena, err);
    *held = others;
    return OK;
}

static Status set_privileges(const GrantChange *change, Account *account, Error *err)
{
    Arena *arena = change->command->arena;
    Account old = *account;
    Grant grant = {.level = change->grant.level};
    memset(&account->grants, 0, sizeof account->grants);
    FOR_EACH (other, old.grants)
        if (str_equal(other->level.database, grant.level.database) &&
            str_equal(other->level.table, grant.level.table))
            grant = *other;
        else
            LIST_PUSH(arena, &account->grants, *other);

    if (change->granting)
        grant.privileges |= change->grant.privileges;
    else if (grant.privileges & change->grant.privileges)
        grant.privileges &= ~change->grant.privileges;
    else
        return no_such_grant(account, arena, err);
    if (grant.privileges)
        LIST_PUSH(arena, &account->grants, grant);
    return OK;
}

static Status change_rights(Edit *edit, void *argument, Error *err)
{
    const GrantChange *change = argument;
    Command *command = change->command;
    const Snapshot *state = edit_state(edit);
    TRY(check_may_change(change, state, err));
    command_describe(command, edit);
    FOR_EACH (name, change->accounts) {
        const Account *old;
        TRY(require_account(state, *name, command->arena, &old, err));
        if (!change->granting || account_is_role(*name))
            TRY(refuse_built_in(*name, command->arena, err));
        Account account = *old;
        FOR_EACH (role, change->roles)
            TRY(account_set_role(command, state, &account, *role, change->granting, err));
        if (change->used.length > 0)
            TRY(set_usage(change, &account, err));
        else if (change->roles.count == 0)
            TRY(set_privileges(change, &account, err));
        edit_put(edit, RECORD_ACCOUNT, &account);
    }
    return OK;
}

static Status run(Command *command, bool granting, Error *err)
{
    GrantChange change = parse_change(command, granting);
    TRY(parser_finish(command->parser));
    return command_change(command, change_rights, &change, err);
}

Status grant_rights(Command *command, Error *err)
{
    return run(command, true, err);
}

Status revoke_rights(Command *command, Error *err)
{
    return run(command, false, err);
}

/* Rights are never cached, so there is nothing to flush. */
Status flush_privileges(Command *command, Error *err)
{
    (void)err;
    return parser_finish(command->parser);
}
