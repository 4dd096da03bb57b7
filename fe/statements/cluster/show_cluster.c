/* SHOW BACKENDS, FRONTENDS and PROC, in Doris's columns and formats. */
#include "fe/catalog/replicas.h"
#include "fe/membership/membership.h"
#include "fe/statements/command.h"
#include <stdlib.h>

#define VERSION_TEXT "bulkhead-" BULKHEAD_VERSION

static int compare_addresses(const void *a, const void *b)
{
    const Backend *first = *(const Backend *const *)a, *second = *(const Backend *const *)b;
    int order = str_compare(first->host, second->host);
    return order != 0 ? order : first->port - second->port;
}

static Backends backends_by_address(const Command *command)
{
    Backends backends = snapshot_backends(command->snapshot, command->arena);
    if (backends.count > 0)
        qsort(backends.items, backends.count, sizeof(const Backend *), compare_addresses);
    return backends;
}

/* BackendId Host HeartbeatPort */
static BackendStatus list_identity(Listing *listing, const Command *command, const Backend *backend)
{
    listing_number(listing, backend->id);
    listing_text(listing, backend->host);
    listing_number(listing, backend->port);
    return membership_status(command->request->frontend->membership, backend->id);
}

/* DataUsedCapacity to RemoteUsedCapacity */
static void list_capacity(Listing *listing, const BackendReport *report)
{
    double used =
        report->disk_total ? 100 - 100.0 * (double)report->disk_available / (double)report->disk_total : 0;
    listing_size(listing, report->data_bytes);
    listing_size(listing, 0);
    listing_size(listing, report->disk_available);
    listing_size(listing, report->disk_total);
    listing_printf(listing, "%.2f %%", used);
    listing_printf(listing, "%.2f %%", used);
    listing_size(listing, 0);
}

static void list_backend(Listing *listing, const Command *command, const Backend *backend, uint64_t tablets)
{
    Str zone = command->request->context.time_zone;
    BackendStatus status = list_identity(listing, command, backend);
    int port = backend->identity ? backend->port : -1;
    listing_printf(listing, "%d", port);
    listing_printf(listing, "%d", backend->http_port ? backend->http_port : -1);
    listing_printf(listing, "%d", port);
    listing_constants(listing, "-1");
    listing_time(listing, status.started_at, zone);
    listing_time(listing, status.last_heartbeat, zone);
    listing_bool(listing, status.alive);
    listing_bool(listing, backend->decommissioned);
    listing_number(listing, tablets);
    list_capacity(listing, &status.report);
    listing_text(listing, tag_format(backend->tag, listing->arena));
    listing_printf(listing, "%s", status.alive ? "" : status.error);
    listing_constants(listing, status.started_at ? VERSION_TEXT : "");
    Str reported =
        status.last_heartbeat ? format_time(status.last_heartbeat, zone, listing->arena) : STR("N/A");
    listing_printf(
        listing,
        "{\"lastSuccessReportTabletsTime\":\"%.*s\",\"lastStreamLoadTime\":-1,\"isQueryDisabled\":%s,"
        "\"isLoadDisabled\":%s}",
        STR_ARG(reported), backend->disable_query ? "true" : "false",
        backend->disable_load ? "true" : "false");
    listing_number(listing, status.missed_heartbeats);
    listing_constants(listing, status.alive ? "mix" : "");
}

/* By the backend's place among the sites. */
static const uint64_t *count_tablets(const Command *command, Sites sites)
{
    uint64_t *counts = arena_array(command->arena, uint64_t, sites.count);
    Partitions partitions = snapshot_partitions(command->snapshot, command->arena);
    FOR_EACH (partition, partitions)
        FOR_EACH (tablet, (*partition)->tablets)
            FOR_EACH (replica, tablet->replicas)
                counts[sites_find(sites, replica->backend) - sites.items]++;
    return counts;
}

Listing list_backends(Command *command)
{
    Listing listing = listing_make(
        command->arena,
        "BackendId Host HeartbeatPort BePort HttpPort BrpcPort ArrowFlightSqlPort LastStartTime "
        "LastHeartbeat Alive SystemDecommissioned TabletNum DataUsedCapacity TrashUsedCapacity "
        "AvailCapacity TotalCapacity UsedPct MaxDiskUsedPct RemoteUsedCapacity Tag ErrMsg Version "
        "Status HeartbeatFailureCounter NodeRole");
    Sites sites = replicas_sites(command->snapshot, NULL, command->arena);
    const uint64_t *tablets = count_tablets(command, sites);
    Backends backends = backends_by_address(command);
    FOR_EACH (backend, backends)
        list_backend(&listing, command, *backend, tablets[sites_find(sites, (*backend)->id) - sites.items]);
    return listing;
}

static Listing list_backend_counters(Command *command)
{
    Listing listing =
        listing_make(command->arena, "BackendId Host HeartbeatPort Tag Heartbeats RunningQueries MemoryUsed");
    for (WorkCounter counter = 0; counter < WORK_COUNTER_COUNT; counter++)
        listing_add_column(&listing, str_of(work_counter_names[counter]));
    listing_add_column(&listing, STR("CacheBytes"));
    listing_add_column(&listing, STR("CacheLimit"));
    Backends backends = backends_by_address(command);
    FOR_EACH (backend, backends) {
        BackendReport report = list_identity(&listing, command, *backend).report;
        listing_text(&listing, tag_format((*backend)->tag, command->arena));
        listing_number(&listing, report.sequence);
        listing_number(&listing, report.running_queries);
        listing_number(&listing, report.memory_used);
        for (WorkCounter counter = 0; counter < WORK_COUNTER_COUNT; counter++)
            listing_number(&listing, report.work[counter]);
        listing_number(&listing, report.cache_bytes);
        listing_number(&listing, report.cache_limit);
    }
    return listing;
}

static Status answer(Command *command, Listing listing, Error *err)
{
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    return listing_send(&listing, filter, command->request, err);
}

Status show_backends(Command *command, Error *err)
{
    return answer(command, list_backends(command), err);
}

Status show_backend_counters(Command *command, Error *err)
{
    return answer(command, list_backend_counters(command), err);
}

Status show_frontends(Command *command, Error *err)
{
    return answer(command, list_frontends(command), err);
}

Status show_proc(Command *command, Error *err)
{
    static const struct {
        const char *path;
        Listing (*list)(Command *command);
    } paths[] = {{"/backends", list_backends},
                 {"/frontends", list_frontends},
                 {"/colocation_group", list_colocation_groups}};

    Str path = parse_string(command->parser);
    TRY(parser_finish(command->parser));
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (str_is(path, paths[i].path))
            return answer(command, paths[i].list(command), err);
    Str groups = STR("/colocation_group/");
    Listing shards;
    if (str_starts_with(path, groups) &&
        list_group_shards(command, str_slice(path, groups.length, path.length), &shards))
        return answer(command, shards, err);
    return fail(err, ERR_INVALID, "Proc path '%.*s' doesn't exist", STR_ARG(path));
}
