#include "fe/console/workloads.h"
#include "fe/admission/census.h"
#include "fe/admission/pools.h"
#include "fe/admission/usage.h"
#include "fe/membership/membership.h"

typedef struct {
    Frontend *frontend;
    QueueStatuses queues;
    UsageReports reports;
} Survey;

/* Limits hold on each backend, so the one to watch is that where the leaf uses most. */
static void describe_usage(json_t *out, const Survey *survey, const Leaf *leaf)
{
    double cpu = 0, fraction = 0;
    uint64_t bytes = 0;
    FOR_EACH (report, survey->reports) {
        WorkloadUsage usage = usage_of_leaf(report, leaf);
        uint64_t limit =
            membership_status(survey->frontend->membership, report->backend->id).report.memory_limit;
        cpu = MAX(cpu, usage.cpu_share);
        bytes = MAX(bytes, usage.memory);
        fraction = MAX(fraction, (double)usage.memory / (double)MAX(limit, 1));
    }
    set_real(out, "cpu", cpu);
    set_number(out, "memoryBytes", bytes);
    set_real(out, "memory", fraction);
}

static void describe_queues(json_t *out, const Survey *survey, const Leaf *leaf)
{
    QueueCounts total = queues_total(survey->queues, leaf->rule.id);
    set_number(out, "admitted", total.admitted);
    set_number(out, "refused", total.refused);
    set_number(out, "timedOut", total.timed_out);
    json_t *list = set_array(out, "queues");
    FOR_EACH (queue, survey->queues) {
        if (queue->leaf != leaf->rule.id)
            continue;
        json_t *entry = add_object(list);
        set_text(entry, "group", queue->resource_group);
        set_number(entry, "running", queue->counts.running);
        set_number(entry, "waiting", queue->counts.waiting);
    }
}

static void describe_leaf(json_t *out, const Survey *survey, const Leaf *leaf)
{
    set_text(out, "name", leaf->rule.name);
    set_number(out, "maxRunning", leaf->queue.max_running);
    set_number(out, "maxWaiting", leaf->queue.max_waiting);
    set_number(out, "weight", leaf->rule.cpu.weight ? leaf->rule.cpu.weight : USUAL_CPU_WEIGHT);
    set_real(out, "cpuLimit", leaf->rule.cpu.limit);
    set_real(out, "memoryLimit", leaf->rule.memory);
    set_number(out, "queryMemory", leaf->query_memory);
    describe_queues(out, survey, leaf);
    describe_usage(out, survey, leaf);
}

static void describe_pool(json_t *out, const Survey *survey, const Pool *pool)
{
    set_text(out, "name", pool->name);
    set_number(out, "depth", pool->depth);
    set_text(out, "selector", pool->selector_text);
    set_real(out, "memoryLimit", pool->share);
    if (pool->descendants == 0)
        describe_leaf(out, survey, &pool->leaf);
}

json_t *workloads_json(const Overview *overview)
{
    Frontend *frontend = overview->frontend;
    Survey survey = {frontend, cluster_queues(frontend, overview->arena),
                     usage_reports(frontend, overview->snapshot, overview->arena)};
    PoolsView view = pools_view(frontend->pools, overview->arena);
    json_t *out = json_object(), *list = set_array(out, "pools");
    FOR_EACH (pool, view.pools)
        describe_pool(add_object(list), &survey, pool);
    set_text(out, "policy", str_of(view.policy ? view.policy : ""));
    set_text(out, "refusal", view.refusal);

    Leaves leaves = admission_leaves(frontend, overview->arena);
    list = set_array(out, "groups");
    FOR_EACH (leaf, leaves)
        if (!leaf_is_pool(leaf))
            describe_leaf(add_object(list), &survey, leaf);
    return out;
}
