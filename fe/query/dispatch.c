#include "fe/query/dispatch.h"
#include "fe/catalog/objects.h"
#include "fe/catalog/segments.h"
#include "fe/membership/membership.h"
#include "sql/plan/footprint.h"
#include "sql/plan/plan_codec.h"
#include "sql/plan/reached_partitions.h"

/* A query that generates more rows than this is real work, and goes to the caller's backends. */
enum { FRONTEND_ROWS_MAX = 100000 };

static bool touches_tables(const JobSpec *work)
{
    return work->plan.scans.count > 0 || job_spec_target(work);
}

bool job_spec_suits_frontend(const JobSpec *work)
{
    if (touches_tables(work))
        return false;
    PlanWeight weight = plan_weight(&work->plan);
    return !weight.generates || weight.rows <= FRONTEND_ROWS_MAX;
}

bool job_spec_is_trivial(const JobSpec *work)
{
    if (touches_tables(work))
        return false;
    PlanWeight weight = plan_weight(&work->plan);
    return !weight.generates && !weight.is_volatile && weight.rows <= FRONTEND_ROWS_MAX + weight.given_rows;
}

const CatalogTable *job_spec_target(const JobSpec *work)
{
    const Plan *root = work->plan.root;
    if (work->deferred.count > 0)
        return snapshot_table_by_id(work->snapshot, root->write.table->id);
    return root->kind == PLAN_WRITE ? catalog_table_of(root->write.table) : NULL;
}

static uint32_t number_backend(Dispatch *dispatch, const Backend *backend, Arena *arena)
{
    for (uint32_t i = 0; i < dispatch->backends.count; i++)
        if (dispatch->backends.items[i]->id == backend->id)
            return i;
    LIST_PUSH(arena, &dispatch->backends, backend);
    return (uint32_t)dispatch->backends.count - 1;
}

static ScanRoute route_of_span(const ScanPlan *scan, const ScanSpan *span, Arena *arena)
{
    LIST(uint32_t) shards = {0};
    FOR_EACH (shard, scan->shards)
        if (*shard - span->first_shard < span->shard_count)
            LIST_PUSH(arena, &shards, *shard - span->first_shard);
    return (ScanRoute){scan->table, span->partitions, shards.items, shards.count, NULL};
}

static Status place_scans(const JobSpec *work, const Routing *routing, Dispatch *dispatch, Error *err)
{
    Arena *arena = routing->arena;
    LIST(ScanRoute) routes = {0};
    FOR_EACH (plan, work->plan.scans)
        FOR_EACH (span, (*plan)->scan.spans)
            LIST_PUSH(arena, &routes, route_of_span(&(*plan)->scan, span, arena));
    if (routes.count > 0)
        TRY(route_scans(routing, routes.items, routes.count, err));

    uint32_t **numbers = dispatch->shards = arena_array(arena, uint32_t *, work->plan.scans.count);
    const ScanRoute *route = routes.items;
    FOR_EACH (plan, work->plan.scans) {
        *numbers = arena_array(arena, uint32_t, scan_shard_count(&(*plan)->scan));
        FOR_EACH (span, (*plan)->scan.spans) {
            for (const uint32_t *shard = route->shards; shard < route->shards + route->shard_count; shard++)
                (*numbers)[span->first_shard + *shard] =
                    number_backend(dispatch, route->backends[*shard], arena);
            route++;
        }
        numbers++;
    }
    return OK;
}

static Status choose_home(const JobSpec *work, const Routing *routing, Dispatch *dispatch, Error *err)
{
    const CatalogTable *target = job_spec_target(work);
    const Backend *home;
    if (target) {
        TRY(route_load(routing, &target->schema, &home, err));
        if (work->plan.root->write.reads_target && dispatch->backends.count == 1)
            home = dispatch->backends.items[0]; /* it has the files that the write deletes from */
        TRY(load_check_quorum(work->coordinator->frontend, work->snapshot, target, err));
    } else if (dispatch->backends.count > 0) {
        home = dispatch->backends.items[hash_u64(routing->turn) % dispatch->backends.count];
    } else {
        TRY(route_any(routing, &home, err));
    }
    dispatch->home = number_backend(dispatch, home, routing->arena);
    return OK;
}

/* Everything is on backend 0, which fetches what it lacks. */
static Status place_on_one(const JobSpec *work, const Backend *backend, Arena *arena, Dispatch *dispatch,
                           Error *err)
{
    Plans scans = work->plan.scans;
    dispatch->home = number_backend(dispatch, backend, arena);
    dispatch->shards = arena_array(arena, uint32_t *, scans.count);
    for (size_t i = 0; i < scans.count; i++)
        dispatch->shards[i] = arena_array(arena, uint32_t, scan_shard_count(&scans.items[i]->scan));
    return load_check_quorum(work->coordinator->frontend, work->snapshot, job_spec_target(work), err);
}

/* The stored files that it reads are those that its writer must fetch anyway, to search them for its keys. */
static Status place_completion(const JobSpec *work, Routing routing, Dispatch *dispatch, Error *err)
{
    const Backend *writer;
    routing.entry = work->given->writer;
    TRY(route_load(&routing, &job_spec_target(work)->schema, &writer, err));
    return place_on_one(work, writer, routing.arena, dispatch, err);
}

Routing job_spec_caller(const JobSpec *work, Arena *arena)
{
    return (Routing){.snapshot = work->snapshot,
                     .user = work->user,
                     .group = work->compute_group,
                     .liveness = membership_liveness(work->coordinator->frontend->membership),
                     .arena = arena};
}

Routing job_spec_routing(const JobSpec *work, Ids avoid, Arena *arena)
{
    Routing routing = job_spec_caller(work, arena);
    routing.avoid = avoid;
    routing.entry = work->copying ? work->copying->writer : work->settings.entry.backend;
    routing.turn = work->coordinator->turn++;
    return routing;
}

/* A writer is told only the partitions that its rows are known to fall in. A merge's stay where they are. */
static OptimisedPlan narrow_write(const JobSpec *work, Arena *arena, Dispatch *dispatch)
{
    OptimisedPlan plan = work->plan;
    if (plan.root->kind != PLAN_WRITE)
        return plan;
    dispatch->reached =
        work->merger ? plan.scans.items[0]->scan.partitions : partitions_reached(plan.root, arena);
    if (dispatch->reached.count > 0)
        plan.root = write_within(plan.root, dispatch->reached, arena);
    return plan;
}

Status dispatch_place(const JobSpec *work, Ids avoid, Arena *arena, Dispatch *out, Error *err)
{
    *out = (Dispatch){0};
    if (work->merger) {
        TRY(place_on_one(work, work->merger, arena, out, err));
    } else if (work->given) {
        TRY(place_completion(work, job_spec_routing(work, avoid, arena), out, err));
    } else if (!job_spec_suits_frontend(work)) {
        Routing routing = job_spec_routing(work, avoid, arena);
        TRY(place_scans(work, &routing, out, err));
        TRY(choose_home(work, &routing, out, err));
    }
    ScanPlacement placement = {(const uint32_t *const *)out->shards, out->home};
    OptimisedPlan plan = narrow_write(work, arena, out);
    out->fragments = plan_distribute(&plan, placement, arena);
    return OK;
}

FileSet job_spec_files(const JobSpec *work, const Tablet *tablet, uint64_t reader, Arena *arena)
{
    StoredSegments segments = work->given ? given_files_meet(work->given, work->snapshot, tablet, arena)
                                          : snapshot_segments(work->snapshot, tablet, arena);
    if (work->copying || work->replaced.count > 0)
        segments = segments_among(segments, work->copying ? work->copying->segments : work->replaced, arena);
    FileSet set = {.holders = tablet_holders(work->snapshot, tablet, reader, arena)};
    FOR_EACH (segment, segments) {
        if (segment->deletions)
            LIST_PUSH(arena, &set.masked, (uint32_t)set.files.count);
        LIST_PUSH(arena, &set.files, file_ref(segment->file));
    }
    FOR_EACH (position, set.masked)
        LIST_PUSH(arena, &set.files, file_ref(segments.items[*position].deletions));
    return set;
}

typedef LIST(const Tablet *) ScannedTablets;

/* One for each partition that the scan reads in this shard. */
static ScannedTablets shard_tablets(const JobSpec *work, const ScanPlan *scan, uint32_t shard, Arena *arena)
{
    const ScanSpan *span = scan->spans.items;
    while (shard >= span->first_shard + span->shard_count)
        span++;
    ScannedTablets tablets = {0};
    FOR_EACH (partition, span->partitions)
        LIST_PUSH(arena, &tablets,
                  snapshot_tablet(work->snapshot, partition_tablet(*partition, shard - span->first_shard)));
    return tablets;
}

static void add_removable(const JobSpec *work, const Tablet *tablet, Dispatch *dispatch, Arena *arena,
                          Removables *out)
{
    StoredSegments segments = snapshot_segments(work->snapshot, tablet, arena);
    FileSet vectors = {.holders = tablet_holders(work->snapshot, tablet,
                                                 dispatch->backends.items[dispatch->home]->id, arena)};
    FOR_EACH (segment, segments) {
        FileRef deletions = segment->deletions ? file_ref(segment->deletions) : (FileRef){0};
        if (segment->deletions)
            LIST_PUSH(arena, &vectors.files, deletions);
        LIST_PUSH(arena, &dispatch->removable, *segment);
        LIST_PUSH(arena, &out->segments,
                  (Removable){segment->file->id, (uint32_t)segment->file->rows,
                              (uint32_t)segment_deleted_rows(*segment), deletions});
    }
    if (vectors.files.count > 0)
        LIST_PUSH(arena, &out->vectors, vectors);
}

static bool reads_addresses(const ScanPlan *scan)
{
    FOR_EACH (position, scan->positions)
        if (*position == address_position(scan->table))
            return true;
    return false;
}

/* The segments whose addresses can reach a WRITE that deletes by them. A deep page reads addresses too. */
static Removables order_removal(const JobSpec *work, Dispatch *dispatch, Arena *arena)
{
    const WritePlan *write = &work->plan.root->write;
    Removables removable = {0};
    if (!write->has_actions || table_is_unique(write->table))
        return removable;
    FOR_EACH (plan, work->plan.scans) {
        const ScanPlan *scan = &(*plan)->scan;
        if (scan->table->id != write->table->id || !reads_addresses(scan))
            continue;
        FOR_EACH (shard, scan->shards) {
            ScannedTablets tablets = shard_tablets(work, scan, *shard, arena);
            FOR_EACH (tablet, tablets)
                add_removable(work, *tablet, dispatch, arena, &removable);
        }
    }
    segments_sort(dispatch->removable);
    return removable;
}

static FileSet scanned_files(const JobSpec *work, const ScanPlan *scan, const Tablet *tablet, uint64_t reader,
                             Arena *arena)
{
    if (scan->table->id == GIVEN_TABLE)
        return given_files_in(work->given, tablet->id, reader, arena);
    return tablet->file_count > 0 ? job_spec_files(work, tablet, reader, arena) : (FileSet){0};
}

static ScanOrder order_scan(const JobSpec *work, const Dispatch *dispatch, FragmentScan scan,
                            uint32_t backend, Arena *arena)
{
    ScanOrder order = {.plan_id = scan.plan->id};
    FOR_EACH (shard, scan.plan->scan.shards) {
        if (dispatch->shards[scan.index][*shard] != backend)
            continue;
        ScannedTablets tablets = shard_tablets(work, &scan.plan->scan, *shard, arena);
        FOR_EACH (tablet, tablets) {
            FileSet set =
                scanned_files(work, &scan.plan->scan, *tablet, dispatch->backends.items[backend]->id, arena);
            if (set.files.count > 0)
                LIST_PUSH(arena, &order.shards, set);
        }
    }
    return order;
}

static Ids backend_ids(const Dispatch *dispatch, BackendNumbers numbers, Arena *arena)
{
    Ids ids = {0};
    FOR_EACH (number, numbers)
        LIST_PUSH(arena, &ids, dispatch->backends.items[*number]->id);
    return ids;
}

/* What all of each fragment's backends are told alike. `link` is the first of its links. */
static FragmentOrder *order_fragments(const JobSpec *work, const Dispatch *dispatch, Arena *arena)
{
    Fragments fragments = dispatch->fragments;
    FragmentOrder *orders = arena_array(arena, FragmentOrder, fragments.count);
    for (size_t i = 0; i < fragments.count; i++) {
        Fragment *fragment = &fragments.items[i];
        Buffer plan = {0};
        Codec codec = codec_writer(&plan);
        plan_codec(&codec, &fragment->root);
        orders[i].plan = buffer_finish(&plan, arena);
        if (fragment->root->kind != PLAN_SEND)
            continue;
        orders[i].link = atomic_fetch_add(&work->coordinator->next_link, fragment->backends.count);
        orders[i].receivers = backend_ids(dispatch, fragments.items[fragment->receiver].backends, arena);
        ReceiveOrder receive = {fragment->root->exchange.id, orders[i].link,
                                backend_ids(dispatch, fragment->backends, arena)};
        LIST_PUSH(arena, &orders[fragment->receiver].receives, receive);
    }
    return orders;
}

Status dispatch_write_orders(const JobSpec *work, Arena *arena, Dispatch *dispatch, Error *err)
{
    size_t count = dispatch->backends.count;
    if (count == 0)
        return OK;
    if (job_spec_target(work) && !work->only_explained)
        TRY(transaction_take_load_id(&work->coordinator->loads, work->transaction, &dispatch->load, err));

    RunOrder *runs = arena_array(arena, RunOrder, count);
    const FragmentOrder *common = order_fragments(work, dispatch, arena);
    FOR_EACH (fragment, dispatch->fragments) {
        FragmentOrder next = *common++;
        FOR_EACH (backend, fragment->backends) {
            FragmentOrder order = next;
            next.link++;
            FOR_EACH (scan, fragment->scans)
                LIST_PUSH(arena, &order.scans, order_scan(work, dispatch, *scan, *backend, arena));
            LIST_PUSH(arena, &runs[*backend].fragments, order);
        }
    }

    dispatch->orders = arena_array(arena, Buffer, count);
    for (uint32_t i = 0; i < count; i++) {
        RunOrder run = work->settings;
        run.replaces = work->replaced.count > 0;
        run.fragments = runs[i].fragments;
        run.load = i == dispatch->home ? dispatch->load : 0;
        run.transient = run.load && table_is_shared(work->snapshot, &job_spec_target(work)->schema);
        if (run.load)
            run.removable = order_removal(work, dispatch, arena);
        if (run.fragments.count > 0)
            dispatch->orders[i] = message_write(run_message, &run);
        if (dispatch->orders[i].length > RPC_MESSAGE_MAX)
            return fail(err, ERR_PACKET_TOO_LARGE, "the plan takes more than %zu bytes", RPC_MESSAGE_MAX);
    }
    return OK;
}

void dispatch_free_orders(Dispatch *dispatch)
{
    for (size_t i = 0; dispatch->orders && i < dispatch->backends.count; i++)
        buffer_free(&dispatch->orders[i]);
}
