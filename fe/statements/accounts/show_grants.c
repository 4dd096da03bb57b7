/* SHOW GRANTS and SHOW ROLES, in Doris's columns. */
#include "fe/statements/accounts/accounts.h"

typedef enum { LEVEL_CLUSTER, LEVEL_DATABASE, LEVEL_TABLE } LevelKind;

static void append_grants(Buffer *text, const Snapshot *snapshot, const Account *account, LevelKind kind,
                          Arena *arena)
{
    FOR_EACH (grant, account->grants) {
        GrantLevel level = grant->level;
        if (kind != (LevelKind)((level.database.length > 0) + (level.table.length > 0)))
            continue;
        buffer_append_str(text, text->length > 0 ? STR("; ") : STR(""));
        if (kind != LEVEL_CLUSTER)
            buffer_printf(text, "internal.%.*s%s%.*s: ", STR_ARG(level.database),
                          kind == LEVEL_TABLE ? "." : "", STR_ARG(level.table));
        buffer_append_str(text, privileges_format(grant->privileges, arena));
    }
    FOR_EACH (role, account->roles)
        append_grants(text, snapshot, snapshot_account(snapshot, (AccountName){.user = *role}), kind, arena);
}

static void list_level(Listing *listing, const Snapshot *snapshot, const Account *account, LevelKind kind)
{
    Buffer text = {0};
    append_grants(&text, snapshot, account, kind, listing->arena);
    if (text.length > 0)
        listing_text(listing, buffer_finish(&text, listing->arena));
    else
        listing_null(listing);
}

/* GlobalPrivs CatalogPrivs DatabasePrivs TablePrivs */
static void list_privileges(Listing *listing, const Snapshot *snapshot, const Account *account)
{
    list_level(listing, snapshot, account, LEVEL_CLUSTER);
    listing_null(listing);
    list_level(listing, snapshot, account, LEVEL_DATABASE);
    list_level(listing, snapshot, account, LEVEL_TABLE);
}

/* Doris has these in another order. Those that it added later come last, so that no column moves. */
#define USAGE_TITLES "WorkloadGroupPrivs ComputeGroupPrivs StorageVaultPrivs"

static void list_usages(Listing *listing, const Snapshot *snapshot, const Account *account)
{
    for (UsageKind kind = 0; kind < USAGE_KIND_COUNT; kind++) {
        Names names = access_usages(snapshot, account, kind, listing->arena);
        FOR_EACH (name, names)
            *name = str_format(listing->arena, "%.*s: Usage_priv", STR_ARG(*name));
        if (names.count > 0)
            listing_joined(listing, names, "; ");
        else
            listing_null(listing);
    }
}

static Status send_grants(Command *command, Accounts accounts, Error *err)
{
    Listing listing =
        listing_make(command->arena, "UserIdentity Comment Password Roles GlobalPrivs CatalogPrivs "
                                     "DatabasePrivs TablePrivs ColPrivs ResourcePrivs " USAGE_TITLES);
    FOR_EACH (item, accounts) {
        const Account *account = *item;
        if (account_is_role(account->name))
            continue;
        listing_text(&listing, format_account(account->name, command->arena));
        listing_text(&listing, account->comment);
        listing_constants(&listing, password_is_empty(&account->password) ? "No" : "Yes");
        listing_joined(&listing, account->roles, ",");
        list_privileges(&listing, command->snapshot, account);
        listing_constants(&listing, "\\N|\\N");
        list_usages(&listing, command->snapshot, account);
    }
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

Status show_grants(Command *command, Error *err)
{
    AccountName name = parser_accept(command->parser, "FOR") ? parse_user(command) : command->who;
    TRY(parser_finish(command->parser));
    if (!account_name_equal(name, command->who))
        TRY(command_require(command, PRIV_GRANT, WHOLE_CLUSTER, err));
    const Account *account;
    TRY(require_account(command->snapshot, name, command->arena, &account, err));
    return send_grants(command, (Accounts){&account, 1, 1}, err);
}

Status show_all_grants(Command *command, Error *err)
{
    TRY(parser_finish(command->parser));
    return send_grants(command, snapshot_accounts(command->snapshot, (Str){0}, command->arena), err);
}

static Names holders_of(Accounts accounts, Str role, Arena *arena)
{
    Names holders = {0};
    FOR_EACH (account, accounts)
        FOR_EACH (held, (*account)->roles)
            if (str_equal(*held, role))
                LIST_PUSH(arena, &holders, format_account((*account)->name, arena));
    return holders;
}

Status show_roles(Command *command, Error *err)
{
    TRY(parser_finish(command->parser));
    Listing listing =
        listing_make(command->arena, "Name Comment Users GlobalPrivs CatalogPrivs DatabasePrivs "
                                     "TablePrivs ResourcePrivs " USAGE_TITLES);
    Accounts accounts = snapshot_accounts(command->snapshot, (Str){0}, command->arena);
    FOR_EACH (item, accounts) {
        const Account *role = *item;
        if (!account_is_role(role->name))
            continue;
        listing_text(&listing, role->name.user);
        listing_text(&listing, role->comment);
        listing_joined(&listing, holders_of(accounts, role->name.user, command->arena), ", ");
        list_privileges(&listing, command->snapshot, role);
        listing_null(&listing);
        list_usages(&listing, command->snapshot, role);
    }
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}
