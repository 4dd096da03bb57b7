/* fe/catalog/workloads.h: the records of workload groups and of workload policies. Any thread. */
#pragma once
#include "fe/catalog/snapshot.h"

/* The group that every resource group has and everyone may use. It has no record until it is altered. */
#define NORMAL_GROUP STR("normal")

/* Doris's properties. Their numbers are stored, so new ones come last. */
typedef enum {
    WORKLOAD_CPU_SHARE,
    WORKLOAD_MEMORY_LIMIT,
    WORKLOAD_OVERCOMMITS,
    WORKLOAD_MAX_CONCURRENCY,
    WORKLOAD_MAX_QUEUE_SIZE,
    WORKLOAD_QUEUE_TIMEOUT,
    WORKLOAD_CPU_HARD_LIMIT,
    WORKLOAD_SCAN_THREADS,
    WORKLOAD_MAX_REMOTE_SCAN_THREADS,
    WORKLOAD_MIN_REMOTE_SCAN_THREADS,
    WORKLOAD_LOW_WATERMARK,
    WORKLOAD_HIGH_WATERMARK,
    WORKLOAD_READ_RATE,
    WORKLOAD_REMOTE_READ_RATE,
    WORKLOAD_MIN_CPU,
    WORKLOAD_MAX_CPU,
    WORKLOAD_MIN_MEMORY,
    WORKLOAD_MAX_MEMORY,
    WORKLOAD_SETTING_COUNT
} WorkloadSetting;

typedef struct {
    uint64_t id, version;
    Str name;
    Str scope; /* the tag after FOR. The group of DEFAULT_TAG serves every tag that has none of that name */
    Tags tags; /* if there are any, it serves only those */
    double settings[WORKLOAD_SETTING_COUNT]; /* in Doris's units, where -1 is unset */
} WorkloadGroup;
typedef LIST(const WorkloadGroup *) WorkloadGroups;

/* With Doris's defaults, and no id. */
WorkloadGroup workload_group_make(Str name, Str scope);

const WorkloadGroup *snapshot_workload_group(const Snapshot *snapshot, Str name, Str scope); /* or NULL */

/* Those of one name or, if that is empty, all. */
WorkloadGroups snapshot_workload_groups(const Snapshot *snapshot, Str name, Arena *arena);

/* What one query has used of one backend. */
typedef enum { METRIC_MILLIS, METRIC_SCAN_ROWS, METRIC_SCAN_BYTES, METRIC_MEMORY, METRIC_COUNT } PolicyMetric;

enum { HOLDS_BELOW = 1, HOLDS_AT = 2, HOLDS_ABOVE = 4 };

typedef struct {
    PolicyMetric metric;
    uint32_t holds; /* where the metric must be, against the bound */
    uint64_t bound;
} PolicyCondition;

/* It cancels the queries that meet all of its conditions. */
typedef struct {
    uint64_t id, version;
    Str name;
    LIST(PolicyCondition) conditions;
    Str description; /* of those */
    Str group;       /* empty for all */
    uint32_t priority;
    bool enabled;
} WorkloadPolicy;
typedef LIST(const WorkloadPolicy *) WorkloadPolicies;

const WorkloadPolicy *snapshot_workload_policy(const Snapshot *snapshot, Str name); /* or NULL */
WorkloadPolicies snapshot_workload_policies(const Snapshot *snapshot, Arena *arena);
