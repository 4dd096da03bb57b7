/* CREATE, ALTER and DROP WORKLOAD GROUP. */
#include "fe/admission/admission.h"
#include "fe/admission/choice.h"
#include "fe/statements/workloads/workload_properties.h"
#include "fe/statements/workloads/workloads.h"
#include "sql/base/clock.h"

enum { GROUPS_MAX = 1024 };

typedef struct {
    Command *command;
    bool tolerant; /* IF [NOT] EXISTS */
    Str name, scope;
    Properties given;
} GroupChange;

Str parse_workload_name(Parser *parser, const char *kind)
{
    Str name = parse_word(parser);
    check_name(parser, name, ERR_INVALID, kind);
    return name;
}

static Status unknown_group(Str name, Error *err)
{
    return fail(err, ERR_INVALID, "Workload group %.*s does not exist", STR_ARG(name));
}

Status require_workload_group(const Command *command, const Snapshot *state, Str name, Error *err)
{
    bool exists = snapshot_workload_groups(state, name, command->arena).count > 0 ||
                  find_pool(command->request->frontend, name, command->arena, &(Leaf){0});
    return exists ? OK : unknown_group(name, err);
}

static Status require_no_pool(const GroupChange *change, Error *err)
{
    const Command *command = change->command;
    if (!find_pool(command->request->frontend, change->name, command->arena, &(Leaf){0}))
        return OK;
    return fail(
        err, ERR_INVALID,
        "workload group %.*s already exists as a leaf of the pool tree: change it in the --pools files",
        STR_ARG(change->name));
}

/* The version follows the clock, so that backends heed a catalog that was restored from an older copy. */
static Status store(Edit *edit, const GroupChange *change, WorkloadGroup group, Error *err)
{
    TRY(workload_properties_set(change->command, change->given, &group, err));
    group.id = group.id ? group.id : edit_new_ids(edit, 1);
    group.version = MAX(group.version + 1, (uint64_t)clock_wall());
    command_describe(change->command, edit);
    edit_put(edit, RECORD_WORKLOAD_GROUP, &group);
    return workload_properties_check_sums(edit_state(edit), &group, edit_arena(edit), err);
}

static Status change_create(Edit *edit, void *argument, Error *err)
{
    const GroupChange *change = argument;
    const Snapshot *state = edit_state(edit);
    if (snapshot_workload_group(state, change->name, change->scope) ||
        str_equal(change->name, NORMAL_GROUP)) {
        error_set(err, ERR_INVALID, "workload group %.*s already exists", STR_ARG(change->name));
        return command_tolerate(change->command, change->tolerant, err);
    }
    if (require_no_pool(change, err) != OK)
        return command_tolerate(change->command, change->tolerant, err);
    if (str_equal(change->name, USAGE_OF_ALL))
        return fail(err, ERR_INVALID, "Incorrect workload group name '%%'");
    if (snapshot_workload_groups(state, (Str){0}, edit_arena(edit)).count >= GROUPS_MAX)
        return fail(err, ERR_INVALID, "There may be at most %d workload groups", GROUPS_MAX);
    return store(edit, change, workload_group_make(change->name, change->scope), err);
}

/* A resource group's own `normal` begins as a copy of the common one. */
static Status change_alter(Edit *edit, void *argument, Error *err)
{
    const GroupChange *change = argument;
    const WorkloadGroup *old = snapshot_workload_group(edit_state(edit), change->name, change->scope);
    if (old)
        return store(edit, change, *old, err);
    if (!str_equal(change->name, NORMAL_GROUP)) {
        TRY(require_no_pool(change, err));
        return unknown_group(change->name, err);
    }
    WorkloadGroup own = *snapshot_workload_group(edit_state(edit), NORMAL_GROUP, DEFAULT_TAG);
    own.id = 0;
    own.scope = change->scope;
    return store(edit, change, own, err);
}

static Status require_unused(const Snapshot *state, Str name, Arena *arena, Error *err)
{
    Accounts accounts = snapshot_accounts(state, (Str){0}, arena);
    FOR_EACH (account, accounts) {
        Str user = (*account)->name.user;
        if (str_equal(snapshot_user_properties(state, user)->workload_group, name))
            return fail(err, ERR_INVALID,
                        "workload group %.*s is set for user %.*s: change that default_workload_group first",
                        STR_ARG(name), STR_ARG(user));
    }
    WorkloadPolicies policies = snapshot_workload_policies(state, arena);
    FOR_EACH (policy, policies)
        if (str_equal((*policy)->group, name))
            return fail(err, ERR_INVALID,
                        "workload group %.*s can't be dropped, because it has related policy %.*s",
                        STR_ARG(name), STR_ARG((*policy)->name));
    return OK;
}

static Status change_drop(Edit *edit, void *argument, Error *err)
{
    const GroupChange *change = argument;
    const Snapshot *state = edit_state(edit);
    if (str_equal(change->name, NORMAL_GROUP))
        return fail(err, ERR_INVALID, "Dropping default workload group normal is not allowed");
    const WorkloadGroup *group = snapshot_workload_group(state, change->name, change->scope);
    if (!group) {
        TRY(require_no_pool(change, err));
        (void)unknown_group(change->name, err);
        return command_tolerate(change->command, change->tolerant, err);
    }
    if (snapshot_workload_groups(state, change->name, edit_arena(edit)).count == 1)
        TRY(require_unused(state, change->name, edit_arena(edit), err));
    command_describe(change->command, edit);
    edit_remove(edit, RECORD_WORKLOAD_GROUP, group);
    return OK;
}

static Status run(Command *command, bool tolerant, ChangeFunction *apply, Error *err)
{
    Parser *parser = command->parser;
    GroupChange change = {command, tolerant, .name = parse_workload_name(parser, "workload group")};
    change.scope = parser_accept(parser, "FOR") ? parse_word(parser) : DEFAULT_TAG;
    if (apply != change_drop && parser_accept(parser, "PROPERTIES"))
        change.given = parse_properties(parser);
    TRY(parser_finish(parser));
    TRY(tag_check(change.scope, err));
    TRY(command_change(command, apply, &change, err));
    admission_follow_rules(command->request->frontend->admission);
    return OK;
}

Status create_workload_group(Command *command, Error *err)
{
    return run(command, parser_accept(command->parser, "IF NOT EXISTS"), change_create, err);
}

Status alter_workload_group(Command *command, Error *err)
{
    return run(command, false, change_alter, err);
}

Status drop_workload_group(Command *command, Error *err)
{
    return run(command, parser_accept(command->parser, "IF EXISTS"), change_drop, err);
}
