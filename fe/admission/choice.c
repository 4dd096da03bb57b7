#include "fe/admission/choice.h"
#include "fe/admission/pools.h"
#include "fe/catalog/access.h"
#include "fe/router/router.h"
#include "fe/statements/registry.h"
#include "sql/base/clock.h"

static double fraction(double percent)
{
    return MAX(percent, 0) / 100;
}

/* Each guaranteed percent weighs as much as a whole group that has no guarantee. */
static CpuRule cpu_rule(const double *settings)
{
    double guaranteed = settings[WORKLOAD_MIN_CPU] * USUAL_CPU_WEIGHT;
    double limit = settings[WORKLOAD_CPU_HARD_LIMIT] > 0 ? settings[WORKLOAD_CPU_HARD_LIMIT]
                                                         : settings[WORKLOAD_MAX_CPU];
    return (CpuRule){(uint32_t)MAX(guaranteed > 0 ? guaranteed : settings[WORKLOAD_CPU_SHARE], 0),
                     limit < 100 ? fraction(limit) : 0};
}

Leaf leaf_of_group(const WorkloadGroup *group)
{
    const double *settings = group->settings;
    WorkloadRule rule = {.id = group->id,
                         .version = group->version,
                         .name = group->name,
                         .cpu = cpu_rule(settings),
                         .scan_bytes_per_second = (uint64_t)MAX(settings[WORKLOAD_READ_RATE], 0),
                         .vault_bytes_per_second = (uint64_t)MAX(settings[WORKLOAD_REMOTE_READ_RATE], 0),
                         .reserved_memory = fraction(settings[WORKLOAD_MIN_MEMORY])};
    if (settings[WORKLOAD_MAX_MEMORY] < 100) {
        rule.memory = fraction(settings[WORKLOAD_MAX_MEMORY]);
    } else {
        rule.overcommits = settings[WORKLOAD_OVERCOMMITS] != 0;
        bool takes_the_rest = rule.overcommits && str_equal(group->name, NORMAL_GROUP);
        rule.memory = takes_the_rest ? 0 : fraction(settings[WORKLOAD_MEMORY_LIMIT]);
    }
    return (Leaf){.rule = rule,
                  .queue = {.max_running = (uint64_t)settings[WORKLOAD_MAX_CONCURRENCY],
                            .max_waiting = (uint64_t)settings[WORKLOAD_MAX_QUEUE_SIZE],
                            .max_wait_micros = (int64_t)settings[WORKLOAD_QUEUE_TIMEOUT] * MICROS_PER_MILLI}};
}

static bool serves_any(const WorkloadGroup *group, Tags tags)
{
    FOR_EACH (tag, tags)
        if (tags_contain(group->tags, *tag))
            return true;
    return group->tags.count == 0 || tags.count == 0;
}

/* `tags` are the user's, as from route_tags. */
static const WorkloadGroup *find_group(const Snapshot *snapshot, Str name, Tags tags, Arena *arena)
{
    const WorkloadGroup *group = NULL;
    for (size_t i = 0; i < tags.count && !group; i++)
        group = snapshot_workload_group(snapshot, name, tags.items[i]);
    group = group ? group : snapshot_workload_group(snapshot, name, DEFAULT_TAG);
    if (group)
        return serves_any(group, tags) ? group : NULL;
    WorkloadGroups namesakes = snapshot_workload_groups(snapshot, name, arena);
    return tags.count == 0 && namesakes.count > 0 ? namesakes.items[0] : NULL;
}

bool find_pool(const Frontend *frontend, Str name, Arena *arena, Leaf *out)
{
    Leaves leaves = {0};
    pools_list_leaves(frontend->pools, arena, &leaves);
    FOR_EACH (leaf, leaves)
        if (str_equal(leaf->rule.name, name)) {
            *out = *leaf;
            return true;
        }
    return false;
}

static Status select_pool(const Request *request, const Snapshot *snapshot, uint64_t memory, Choice *out,
                          Error *err)
{
    const Account *account = snapshot_account(snapshot, request_account(request));
    Applicant applicant = {.user = request->identity.user,
                           .roles = account ? account->roles : (Names){0},
                           .tags = request->settings->query_tags,
                           .memory = memory};
    return pools_choose(request->frontend->pools, &applicant, request->arena, out, err);
}

static Status find_leaf(const Request *request, const Snapshot *snapshot, Str name, Leaf *out, Error *err)
{
    Routing routing = {.snapshot = snapshot,
                       .user = request_account(request),
                       .group = request->settings->compute_group,
                       .arena = request->arena};
    const WorkloadGroup *group = find_group(snapshot, name, route_tags(&routing), request->arena);
    if (group) {
        *out = leaf_of_group(group);
        out->rule.name = str_copy(request->arena, name);
        return OK;
    }
    if (find_pool(request->frontend, name, request->arena, out))
        return OK;
    bool is_elsewhere = snapshot_workload_groups(snapshot, name, request->arena).count > 0;
    return fail(err, ERR_INVALID, "Workload group %.*s does not exist%s", STR_ARG(name),
                is_elsewhere ? " in this user's resource groups" : "");
}

Status choose_leaf(const Request *request, const Snapshot *snapshot, uint64_t memory, Choice *out, Error *err)
{
    Str name = request->settings->workload_group;
    out->reason = STR("named by workload_group");
    if (name.length == 0) {
        name = snapshot_user_properties(snapshot, request->identity.user)->workload_group;
        out->reason = STR("the user's default_workload_group");
    }
    if (name.length == 0 && pools_are_enabled(request->frontend->pools))
        return select_pool(request, snapshot, memory, out, err);
    if (name.length == 0) {
        name = NORMAL_GROUP;
        out->reason = STR("no other is named");
    }
    TRY(find_leaf(request, snapshot, name, &out->leaf, err));
    return access_require_usage(snapshot, request_account(request), USAGE_WORKLOAD_GROUP, name, err);
}
