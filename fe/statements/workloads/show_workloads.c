/* SHOW WORKLOAD GROUPS, and information_schema's tables of groups, of grants on them and of policies. */
#include "fe/admission/census.h"
#include "fe/statements/workloads/workload_properties.h"
#include "fe/statements/workloads/workloads.h"
#include "sql/base/clock.h"

static WorkloadGroup group_of_pool(const Leaf *leaf)
{
    WorkloadGroup group = workload_group_make(leaf->rule.name, DEFAULT_TAG);
    group.id = leaf->rule.id;
    if (leaf->rule.cpu.weight > 0)
        group.settings[WORKLOAD_CPU_SHARE] = leaf->rule.cpu.weight;
    if (leaf->rule.cpu.limit > 0)
        group.settings[WORKLOAD_CPU_HARD_LIMIT] = 100 * leaf->rule.cpu.limit;
    group.settings[WORKLOAD_MEMORY_LIMIT] = leaf->rule.memory > 0 ? 100 * leaf->rule.memory : -1;
    group.settings[WORKLOAD_OVERCOMMITS] = leaf->rule.overcommits;
    group.settings[WORKLOAD_MAX_CONCURRENCY] = (double)leaf->queue.max_running;
    group.settings[WORKLOAD_MAX_QUEUE_SIZE] = (double)leaf->queue.max_waiting;
    group.settings[WORKLOAD_QUEUE_TIMEOUT] = (double)leaf->queue.max_wait_micros / MICROS_PER_MILLI;
    return group;
}

/* The leaves of the pool tree are among them. */
static WorkloadGroups usable_groups(const Command *command)
{
    Arena *arena = command->arena;
    WorkloadGroups all = snapshot_workload_groups(command->snapshot, (Str){0}, arena), usable = {0};
    Leaves leaves = admission_leaves(command->request->frontend, arena);
    FOR_EACH (leaf, leaves) {
        WorkloadGroup pool = group_of_pool(leaf);
        if (leaf_is_pool(leaf))
            LIST_PUSH(arena, &all, arena_copy(arena, &pool, sizeof pool));
    }
    FOR_EACH (group, all)
        if (access_may_use(command->snapshot, command->who, USAGE_WORKLOAD_GROUP, (*group)->name))
            LIST_PUSH(arena, &usable, *group);
    return usable;
}

/* The columns are those from before Doris 4.0, so its limits show in the ones that they replace. */
static void list_group(Listing *listing, WorkloadGroup group)
{
    double *settings = group.settings;
    if (settings[WORKLOAD_MAX_CPU] < 100)
        settings[WORKLOAD_CPU_HARD_LIMIT] = settings[WORKLOAD_MAX_CPU];
    if (settings[WORKLOAD_MAX_MEMORY] < 100) {
        settings[WORKLOAD_MEMORY_LIMIT] = settings[WORKLOAD_MAX_MEMORY];
        settings[WORKLOAD_OVERCOMMITS] = false;
    }
    if (group.tags.count == 0 && !str_equal(group.scope, DEFAULT_TAG))
        group.tags = (Tags){&group.scope, 1, 1};

    listing_number(listing, group.id);
    listing_text(listing, group.name);
    for (WorkloadSetting setting = 0; setting <= WORKLOAD_REMOTE_READ_RATE; setting++) {
        if (setting == WORKLOAD_READ_RATE)
            listing_joined(listing, (Names){group.tags.items, group.tags.count, 0}, ",");
        listing_text(listing, workload_property_format(setting, settings[setting], listing->arena));
    }
}

void list_workload_groups(Listing *listing, const Command *command)
{
    WorkloadGroups groups = usable_groups(command);
    FOR_EACH (group, groups)
        list_group(listing, **group);
}

Status show_workload_groups(Command *command, Error *err)
{
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    Listing listing = listing_make(
        command->arena,
        "Id Name cpu_share memory_limit enable_memory_overcommit max_concurrency max_queue_size "
        "queue_timeout "
        "cpu_hard_limit scan_thread_num max_remote_scan_thread_num min_remote_scan_thread_num "
        "memory_low_watermark memory_high_watermark tag read_bytes_per_second remote_read_bytes_per_second "
        "running_query_num waiting_query_num");
    QueueStatuses queues = cluster_queues(command->request->frontend, command->arena);
    WorkloadGroups groups = usable_groups(command);
    FOR_EACH (group, groups) {
        if (!listing_filter_matches(filter, (*group)->name, command->arena))
            continue;
        QueueCounts counts = queues_total(queues, (*group)->id);
        list_group(&listing, **group);
        listing_number(&listing, counts.running);
        listing_number(&listing, counts.waiting);
    }
    filter.has_pattern = false;
    return listing_send(&listing, filter, command->request, err);
}

void list_workload_group_privileges(Listing *listing, const Command *command)
{
    const Snapshot *snapshot = command->snapshot;
    bool sees_all = access_privileges(snapshot, command->who, WHOLE_CLUSTER) & PRIV_GRANT;
    Accounts accounts = snapshot_accounts(snapshot, (Str){0}, command->arena);
    FOR_EACH (account, accounts) {
        AccountName grantee = (*account)->name;
        if (account_is_role(grantee) || (!sees_all && !account_name_equal(grantee, command->who)))
            continue;
        Names groups = access_usages(snapshot, *account, USAGE_WORKLOAD_GROUP, command->arena);
        FOR_EACH (group, groups) {
            listing_text(listing, format_account(grantee, command->arena));
            listing_text(listing, *group);
            listing_constants(listing, access_privileges(snapshot, grantee, WHOLE_CLUSTER) & PRIV_GRANT
                                           ? "Usage_priv|YES"
                                           : "Usage_priv|NO");
        }
    }
}

void list_workload_policies(Listing *listing, const Command *command)
{
    if (!access_is_admin(command->snapshot, command->who))
        return;
    WorkloadPolicies policies = snapshot_workload_policies(command->snapshot, command->arena);
    FOR_EACH (item, policies) {
        const WorkloadPolicy *policy = *item;
        listing_number(listing, policy->id);
        listing_text(listing, policy->name);
        listing_text(listing, policy->description);
        listing_constants(listing, "cancel_query");
        listing_number(listing, policy->priority);
        listing_number(listing, policy->enabled);
        listing_number(listing, policy->version);
        listing_text(listing, policy->group);
    }
}
