/* proto/rpc/workload.h: what a backend must enforce for a workload group, and what it reports back. Plain
 * data; any thread. */
#pragma once
#include "sql/base/codec.h"
#include "sql/exec/scheduler.h"

/* Work that names no group, merges, and the built-in group. The catalog gives out none of these ids. */
enum { UNGROUPED_WORKLOAD = 0, BACKGROUND_WORKLOAD = 1, NORMAL_WORKLOAD = 2 };

/* A zero means no limit, or the usual weight. */
typedef struct {
    uint64_t id;
    uint64_t version; /* a backend keeps the greatest that it has seen */
    Str name;
    CpuRule cpu;
    double memory;    /* a fraction of the backend's limit */
    bool overcommits; /* it may take more while the backend has room, and is first to give way */
    uint64_t scan_bytes_per_second;
    uint64_t vault_bytes_per_second;
    double reserved_memory; /* a fraction too: while it uses less, it is last to give way */
} WorkloadRule;
typedef LIST(WorkloadRule) WorkloadRules;

void workload_rule_codec(Codec *codec, WorkloadRule *rule);

/* One query's use of one backend so far. */
typedef struct {
    uint64_t query, workload;
    bool writes;
    uint64_t micros, cpu_micros;
    uint64_t scan_rows, scan_bytes;
    uint64_t memory, peak_memory;
    uint64_t sent_bytes, sent_rows; /* to other backends */
} QueryUsage;

/* The rates are since the report before. */
typedef struct {
    uint64_t workload;
    uint64_t memory;
    uint64_t cpu_micros; /* since the backend started */
    double cpu_share;    /* of all its threads' time */
    double scan_bytes_per_second;
} WorkloadUsage;

typedef struct {
    LIST(QueryUsage) queries;
    LIST(WorkloadUsage) workloads;
} BackendUsage;

/* Each is a MessageCodec. */
void workload_rules_message(Codec *codec, void *message);
void usage_message(Codec *codec, void *message);
