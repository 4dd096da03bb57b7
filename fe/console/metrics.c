#include "fe/console/metrics.h"
#include "fe/admission/admission.h"
#include "fe/admission/pools.h"
#include "fe/admission/usage.h"
#include "fe/catalog/catalog.h"
#include "fe/console/api.h"
#include "fe/ensemble/colleagues/colleagues.h"
#include "fe/ensemble/freshness/freshness.h"
#include "fe/membership/membership.h"
#include "fe/session/activity.h"
#include "sql/base/clock.h"

typedef struct {
    Str labels;
    uint64_t up, cores;
    BackendReport report;
    uint64_t scrubbed_at, cut_off, cannot_write;
    QueueCounts queue;
    WorkloadUsage usage;
} Sample;
typedef LIST(Sample) Samples;

#define FIELD(name) offsetof(Sample, name)

typedef struct {
    const char *name;
    size_t offset; /* of a uint64_t, which holds microseconds for a _seconds_total */
    const char *help;
} Metric;

static const Metric BACKEND_METRICS[] = {
    {"backend_up", FIELD(up), "Whether the backend is alive."},
    {"backend_cores", FIELD(cores), "Its cores."},
    {"backend_running_queries", FIELD(report.running_queries), "Queries with work on it now."},
    {"backend_memory_used_bytes", FIELD(report.memory_used), "Memory held by its queries and caches."},
    {"backend_memory_limit_bytes", FIELD(report.memory_limit), "Its memory limit."},
    {"backend_data_bytes", FIELD(report.data_bytes), "The size of its data files."},
    {"backend_disk_available_bytes", FIELD(report.disk_available), "Free space on its disk."},
    {"backend_disk_size_bytes", FIELD(report.disk_total), "The size of its disk."},
    {"backend_damaged_files", FIELD(report.damaged_files), "Damaged files that are yet to be replaced."},
    {"backend_damaged_files_found_total", FIELD(report.damage_found), "Files found damaged or gone."},
    {"backend_scrubbed_bytes_total", FIELD(report.scrubbed_bytes), "Bytes that scrubs have read."},
    {"backend_last_scrub_time_seconds", FIELD(scrubbed_at), "When its last complete scrub began."},
    {"backend_cut_off", FIELD(cut_off), "Whether it cannot reach most of the other backends."},
    {"backend_cannot_write", FIELD(cannot_write), "Whether its disk is full, or has just failed a write."},
    {"backend_fragments_total", FIELD(report.work[WORK_FRAGMENTS_RUN]), "Plan fragments run."},
    {"backend_scanned_rows_total", FIELD(report.work[WORK_ROWS_SCANNED]), "Rows scanned."},
    {"backend_scanned_bytes_total", FIELD(report.work[WORK_BYTES_SCANNED]), "Bytes scanned."},
    {"backend_exchanged_bytes_total", FIELD(report.work[WORK_BYTES_EXCHANGED]), "Bytes between backends."},
    {"backend_loaded_rows_total", FIELD(report.work[WORK_ROWS_LOADED]), "Rows that it encoded for loads."},
    {"backend_received_files_total", FIELD(report.work[WORK_FILES_RECEIVED]), "Files copied to it."},
    {"backend_cache_bytes", FIELD(report.cache_bytes), "The disk that its cache of shared tables takes."},
    {"backend_cache_limit_bytes", FIELD(report.cache_limit), "The most that it may take."},
    {"backend_cache_hits_total", FIELD(report.work[WORK_CACHE_HITS]), "Column ranges found in that cache."},
    {"backend_cache_misses_total", FIELD(report.work[WORK_CACHE_MISSES]), "Column ranges not found there."},
    {"backend_vault_reads_total", FIELD(report.work[WORK_VAULT_READS]), "Reads from storage vaults."},
    {"backend_vault_read_bytes_total", FIELD(report.work[WORK_VAULT_BYTES_READ]), "Their bytes."},
    {"backend_vault_writes_total", FIELD(report.work[WORK_VAULT_WRITES]), "Objects put in storage vaults."},
    {"backend_vault_written_bytes_total", FIELD(report.work[WORK_VAULT_BYTES_WRITTEN]), "Their bytes."},
};

static const Metric QUEUE_METRICS[] = {
    {"queue_running_queries", FIELD(queue.running), "Queries that hold a place in the queue now."},
    {"queue_waiting_queries", FIELD(queue.waiting), "Queries that wait for one."},
    {"queue_admitted_total", FIELD(queue.admitted), "Queries that were given a place."},
    {"queue_refused_total", FIELD(queue.refused), "Queries that found the queue full."},
    {"queue_timed_out_total", FIELD(queue.timed_out), "Queries that waited too long."},
    {"queue_wait_seconds_total", FIELD(queue.waited_micros), "Time that queries spent waiting."},
};

static const Metric WORKLOAD_METRICS[] = {
    {"workload_memory_used_bytes", FIELD(usage.memory), "Memory that a group or pool holds on a backend."},
    {"workload_cpu_seconds_total", FIELD(usage.cpu_micros), "CPU time that it has used there."},
};

static void describe(Buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP bulkhead_%s %s\n# TYPE bulkhead_%s %s\n", name, help, name,
                  strstr(name, "_total") ? "counter" : "gauge");
}

static void add_single(Buffer *out, const char *name, uint64_t value, const char *help)
{
    describe(out, name, help);
    buffer_printf(out, "bulkhead_%s %" PRIu64 "\n", name, value);
}

static void add_frontend(Buffer *out, const Frontend *frontend, Arena *arena)
{
    SessionCounts counts = sessions_count(frontend->sessions);
    add_single(out, "start_time_seconds", (uint64_t)(frontend->started / MICROS_PER_SECOND),
               "When the frontend started.");
    add_single(out, "memory_used_bytes", frontend->budget.used, "Memory held by the frontend's statements.");
    add_single(out, "connections", counts.open, "Open MySQL connections.");
    add_single(out, "connections_total", counts.accepted, "MySQL connections accepted.");
    add_single(out, "refused_connections_total", counts.refused, "MySQL connections that never logged in.");
    add_single(out, "running_statements", counts.running, "Statements running now.");
    add_single(out, "statements_total", counts.statements, "Statements begun.");
    add_single(out, "pool_reload_failed", pools_view(frontend->pools, arena).refusal.length > 0,
               "Whether the last reload of the pool tree was refused.");
    const Ingest *ingest = &frontend->console->ingest;
    add_single(out, "stream_loads_total", ingest->loads, "Stream Loads that have ended.");
    add_single(out, "failed_stream_loads_total", ingest->failures, "Those that failed.");
    add_single(out, "stream_load_rows_total", ingest->rows_loaded, "Rows that they loaded.");
    add_single(out, "stream_load_filtered_rows_total", ingest->rows_filtered, "Bad rows that they met.");
    add_single(out, "stream_load_bytes_total", ingest->bytes, "Bytes of their bodies that were read.");
}

static void add_ensemble(Buffer *out, const Frontend *frontend, Arena *arena)
{
    Roster roster = ensemble_roster(frontend->ensemble, arena);
    uint64_t reached = 1;
    FOR_EACH (colleague, roster)
        reached += colleagues_channel(frontend->colleagues, colleague->id) != NULL;
    GateCounts gate = freshness_counts(frontend->freshness);
    Error ignored;
    add_single(out, "frontends", roster.count, "Frontends that have joined and were not dropped.");
    add_single(out, "frontends_up", reached, "Those that this one reaches, with itself.");
    add_single(out, "leader", ensemble_leads(frontend->ensemble), "Whether this frontend leads.");
    add_single(out, "etcd_up", ensemble_check_quorum(frontend->ensemble, &ignored) == OK,
               "Whether it reaches a quorum of etcd.");
    add_single(out, "catalog_version", catalog_version(frontend->catalog), "The last change that it has.");
    add_single(out, "read_lease", freshness_holds(frontend->freshness),
               "Whether it reads without asking anyone.");
    add_single(out, "unleased_reads_total", gate.waited,
               "Reads for which it had to ask for the latest version.");
    add_single(out, "refused_reads_total", gate.refused, "Those for which it could not learn or reach that.");
}

/* Returns `labels` with one more. */
static Str with_label(Str labels, const char *name, Str value, Arena *arena)
{
    Buffer out = {0};
    buffer_printf(&out, "%.*s%s%s=\"", STR_ARG(labels), labels.length ? "," : "", name);
    for (size_t i = 0; i < value.length; i++) {
        char byte = value.data[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            buffer_append_byte(&out, '\\');
        buffer_append_byte(&out, byte == '\n' ? 'n' : byte);
    }
    buffer_append_byte(&out, '"');
    return buffer_finish(&out, arena);
}

static Str backend_labels(const Backend *backend, Arena *arena)
{
    return with_label(with_label((Str){0}, "resource_group", backend->tag, arena), "backend",
                      str_format(arena, "%.*s:%u", STR_ARG(backend->host), backend->port), arena);
}

/* Groups of different scopes may share a name. */
static Str with_leaf_labels(Str labels, uint64_t id, Str name, Arena *arena)
{
    return with_label(with_label(labels, "workload_group", name, arena), "id",
                      str_format(arena, "%" PRIu64, id), arena);
}

static Samples sample_backends(const Frontend *frontend, const Snapshot *snapshot, Arena *arena)
{
    Backends backends = snapshot_backends(snapshot, arena);
    Samples samples = {0};
    FOR_EACH (backend, backends) {
        BackendStatus status = membership_status(frontend->membership, (*backend)->id);
        int64_t scrubbed_at = snapshot_scrub_progress(snapshot, (*backend)->id).finished.began;
        LIST_PUSH(arena, &samples,
                  (Sample){.labels = backend_labels(*backend, arena),
                           .up = status.alive,
                           .cores = status.cores,
                           .report = status.report,
                           .scrubbed_at = (uint64_t)(scrubbed_at / MICROS_PER_SECOND),
                           .cut_off = status.report.cut_off,
                           .cannot_write = status.report.cannot_write});
    }
    return samples;
}

static Samples sample_queues(const Frontend *frontend, Arena *arena)
{
    QueueStatuses queues = admission_queues(frontend->admission, arena);
    Samples samples = {0};
    FOR_EACH (queue, queues) {
        Str labels = with_label((Str){0}, "resource_group", queue->resource_group, arena);
        LIST_PUSH(arena, &samples,
                  (Sample){with_leaf_labels(labels, queue->leaf, queue->name, arena), true,
                           .queue = queue->counts});
    }
    return samples;
}

static Samples sample_workloads(const Frontend *frontend, const Snapshot *snapshot, Arena *arena)
{
    Leaves leaves = admission_leaves(frontend, arena);
    UsageReports reports = usage_reports(frontend, snapshot, arena);
    Samples samples = {0};
    FOR_EACH (report, reports) {
        Str labels = backend_labels(report->backend, arena);
        FOR_EACH (leaf, leaves) {
            WorkloadUsage usage = usage_of_leaf(report, leaf);
            if (usage.workload == leaf->rule.id)
                LIST_PUSH(arena, &samples,
                          (Sample){with_leaf_labels(labels, leaf->rule.id, leaf->rule.name, arena), true,
                                   .usage = usage});
        }
    }
    return samples;
}

static void add_sample(Buffer *out, const Metric *metric, const Sample *sample)
{
    uint64_t value = *(const uint64_t *)((const char *)sample + metric->offset);
    buffer_printf(out, "bulkhead_%s{%s} ", metric->name, sample->labels.data);
    if (strstr(metric->name, "_seconds_total"))
        buffer_printf(out, "%.6f\n", (double)value / MICROS_PER_SECOND);
    else
        buffer_printf(out, "%" PRIu64 "\n", value);
}

/* A backend that is down has only `up`: its last report would pass for the present. */
static void add_metrics(Buffer *out, const Metric *metrics, size_t count, Samples samples)
{
    for (const Metric *metric = metrics; metric < metrics + count; metric++) {
        describe(out, metric->name, metric->help);
        FOR_EACH (sample, samples)
            if (sample->up || metric->offset == FIELD(up))
                add_sample(out, metric, sample);
    }
}

Str metrics_text(Frontend *frontend, Arena *arena)
{
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    Buffer out = {0};
    add_frontend(&out, frontend, arena);
    if (frontend->ensemble)
        add_ensemble(&out, frontend, arena);
    add_single(&out, "catalog_awaits_confirmation", snapshot_lineage(snapshot).kept_before != 0,
               "Whether older files are kept until ADMIN CONFIRM RESTORED CATALOG.");
    add_metrics(&out, BACKEND_METRICS, COUNT_OF(BACKEND_METRICS), sample_backends(frontend, snapshot, arena));
    add_metrics(&out, QUEUE_METRICS, COUNT_OF(QUEUE_METRICS), sample_queues(frontend, arena));
    add_metrics(&out, WORKLOAD_METRICS, COUNT_OF(WORKLOAD_METRICS),
                sample_workloads(frontend, snapshot, arena));
    snapshot_release(snapshot);
    return buffer_finish(&out, arena);
}
