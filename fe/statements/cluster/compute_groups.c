/* SHOW COMPUTE GROUPS and ALTER SYSTEM RENAME COMPUTE GROUP. A compute group is a resource group: the
 * backends that have one tag. */
#include "fe/admission/admission.h"
#include "fe/catalog/retag.h"
#include "fe/statements/command.h"
#include "sql/base/words.h"
#include <stdlib.h>

/* Administrators, who may use any, are left out. Only those who hand out rights see more than themselves. */
static Names users_of(const Command *command, Str group)
{
    const Snapshot *snapshot = command->snapshot;
    bool sees_all = access_privileges(snapshot, command->who, WHOLE_CLUSTER) & PRIV_GRANT;
    Names users = {0};
    Accounts accounts = snapshot_accounts(snapshot, (Str){0}, command->arena);
    FOR_EACH (account, accounts) {
        AccountName name = (*account)->name;
        bool is_listed = users.count > 0 && str_equal(users.items[users.count - 1], name.user);
        if (!account_is_role(name) && !is_listed && (sees_all || account_name_equal(name, command->who)) &&
            !access_is_admin(snapshot, name) && access_may_use(snapshot, name, USAGE_COMPUTE_GROUP, group))
            LIST_PUSH(command->arena, &users, name.user);
    }
    return users;
}

static Status show(Command *command, const char *titles, Error *err)
{
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    Tags tags = snapshot_tags(command->snapshot, command->arena);
    if (tags.count > 0)
        qsort(tags.items, tags.count, sizeof *tags.items, word_order);
    Routing routing = command_routing(command);
    Str current = route_compute_group(&routing);
    Listing listing = listing_make(command->arena, titles);
    FOR_EACH (tag, tags) {
        if (!access_may_use(command->snapshot, command->who, USAGE_COMPUTE_GROUP, *tag))
            continue;
        listing_text(&listing, *tag);
        listing_constants(&listing, str_equal(*tag, current) ? "TRUE" : "FALSE");
        listing_joined(&listing, users_of(command, *tag), ", ");
        listing_number(&listing, snapshot_tagged_backends(command->snapshot, *tag, command->arena).count);
    }
    return listing_send(&listing, filter, command->request, err);
}

Status show_compute_groups(Command *command, Error *err)
{
    return show(command, "Name:exact IsCurrent Users BackendNum:int", err);
}

Status show_clusters(Command *command, Error *err)
{
    return show(command, "cluster:exact is_current users backend_num:int", err);
}

typedef struct {
    Command *command;
    Str from, to;
} Rename;

static Status change_rename(Edit *edit, void *argument, Error *err)
{
    const Rename *rename = argument;
    TRY(require_compute_group(edit_state(edit), rename->from, err));
    command_describe(rename->command, edit);
    return edit_rename_tag(edit, rename->from, rename->to, err);
}

Status rename_compute_group(Command *command, Error *err)
{
    Rename rename = {.command = command, .from = parse_word(command->parser)};
    parser_accept(command->parser, "TO");
    rename.to = parse_word(command->parser);
    TRY(parser_finish(command->parser));
    TRY(tag_check(rename.to, err));
    if (str_equal(rename.from, DEFAULT_TAG) || str_equal(rename.to, DEFAULT_TAG))
        return fail(
            err, ERR_INVALID,
            "No compute group can be renamed from or to 'default', which is that of every user and table "
            "without a tag. Retag its backends with ALTER SYSTEM MODIFY BACKEND");
    TRY(command_change(command, change_rename, &rename, err));
    admission_follow_rules(command->request->frontend->admission);
    return OK;
}
