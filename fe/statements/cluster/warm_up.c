/* WARM UP, SHOW WARM UP JOB and CANCEL WARM UP JOB. */
#include "fe/membership/membership.h"
#include "fe/session/session.h"
#include "fe/statements/command.h"
#include "fe/txn/load.h"
#include "fe/warm/warm_ups.h"

enum { ITEMS_MAX = 1024 };

typedef struct {
    GrantLevel table;
    Names partitions; /* none for all */
} Item;

typedef struct {
    Command *command;
    WarmOrder order;
    LIST(Item) items;
    bool force;
    IdMap partitions; /* that are in the order */
    IdMap bytes;      /* by backend: what it would have to hold */
} Warming;

static bool accept_group_keyword(Parser *parser)
{
    return parser_accept(parser, "COMPUTE GROUP") || parser_accept(parser, "CLUSTER");
}

static void parse_items(Warming *warming)
{
    Command *command = warming->command;
    Parser *parser = command->parser;
    do {
        parser_expect(parser, "TABLE");
        Item item = {.table = parse_table(command)};
        item.partitions = accept_partition_names(parser);
        LIST_PUSH(command->arena, &warming->items, item);
        if (warming->items.count > ITEMS_MAX)
            parser_fail(parser, ERR_INVALID, "WARM UP may name at most %d tables", ITEMS_MAX);
    } while (parser_accept(parser, "AND"));
}

static Warming parse_warming(Command *command)
{
    Parser *parser = command->parser;
    Warming warming = {.command = command};
    if (!accept_group_keyword(parser))
        parser_expected(parser, "COMPUTE GROUP");
    warming.order.group = parse_word(parser);
    parser_expect(parser, "WITH");
    if (accept_group_keyword(parser))
        warming.order.source = parse_word(parser);
    else
        parse_items(&warming);
    warming.force = parser_accept(parser, "FORCE");
    return warming;
}

/* A routing with no user, since the work is the group's own. */
static Routing routing_in(const Command *command, Str group)
{
    return (Routing){command->snapshot, .group = group, .liveness = command->liveness,
                     .arena = command->arena};
}

static Status require_live_group(const Command *command, Str group, Backends *out, Error *err)
{
    TRY(require_compute_group(command->snapshot, group, err));
    Routing routing = routing_in(command, group);
    *out = route_backends(&routing, WORK_QUERY);
    if (out->count == 0)
        return fail(err, ERR_INVALID, "No backend of compute group '%.*s' is alive and enabled",
                    STR_ARG(group));
    return OK;
}

static BackendReport report_of(const Command *command, const Backend *backend)
{
    return membership_status(command->request->frontend->membership, backend->id).report;
}

static Status check_fit(const Warming *warming, uint64_t wanted, uint64_t room, Error *err)
{
    if (wanted <= room || warming->force)
        return OK;
    return fail(err, ERR_INVALID,
                "The cache of compute group '%.*s' is not enough: %" PRIu64 " bytes would go where %" PRIu64
                " fit. With FORCE, later ones push out earlier ones",
                STR_ARG(warming->order.group), wanted, room);
}

static void add_tablets(Warming *warming, const Partition *partition)
{
    FOR_EACH (tablet, partition->tablets)
        if (tablet->file_count > 0)
            LIST_PUSH(warming->command->arena, &warming->order.tablets, tablet->id);
}

static void count_bytes(Warming *warming, const Partition *partition)
{
    const Command *command = warming->command;
    Routing routing = routing_in(command, warming->order.group);
    Backends owners = route_owners(&routing, snapshot_group(command->snapshot, partition->group), WORK_QUERY);
    for (size_t shard = 0; shard < owners.count; shard++) {
        uint64_t *bytes = id_map_get(&warming->bytes, owners.items[shard]->id);
        if (!bytes)
            id_map_put(&warming->bytes, owners.items[shard]->id, bytes = arena_new(command->arena, uint64_t));
        *bytes += partition->tablets.items[shard].bytes;
    }
}

static Status add_item(Warming *warming, const Item *item, Error *err)
{
    const Command *command = warming->command;
    const CatalogTable *table;
    TablePartitions chosen;
    TRY(require_known_table(command->snapshot, item->table, &table, err));
    TRY(require_kind(table, false, err));
    if (!snapshot_group(command->snapshot, table->schema.group)->vault)
        return fail(err, ERR_INVALID, "Table '%.*s' is not in a storage vault, so it is never cached",
                    STR_ARG(table->schema.name));
    TRY(chosen_partitions(&table->schema, item->partitions, command->arena, &chosen, err));
    FOR_EACH (defined, chosen) {
        if (id_map_get(&warming->partitions, (*defined)->id))
            continue;
        id_map_put(&warming->partitions, (*defined)->id, warming);
        const Partition *partition = snapshot_partition(command->snapshot, (*defined)->id);
        add_tablets(warming, partition);
        count_bytes(warming, partition);
    }
    return OK;
}

static Status order_tables(Warming *warming, Backends backends, Error *err)
{
    FOR_EACH (item, warming->items)
        TRY(add_item(warming, item, err));
    FOR_EACH (backend, backends) {
        const uint64_t *bytes = id_map_get(&warming->bytes, (*backend)->id);
        TRY(check_fit(warming, bytes ? *bytes : 0, report_of(warming->command, *backend).cache_limit, err));
    }
    return OK;
}

/* Any shared tablet may be in it. The job asks the source which are. */
static Status order_hot_set(Warming *warming, Backends backends, Error *err)
{
    const Command *command = warming->command;
    if (str_equal(warming->order.source, warming->order.group))
        return fail(err, ERR_INVALID, "A compute group cannot be warmed up with itself");
    Backends sources;
    TRY(require_live_group(command, warming->order.source, &sources, err));
    uint64_t held = 0, room = 0;
    FOR_EACH (source, sources)
        held += report_of(command, *source).cache_bytes;
    FOR_EACH (backend, backends)
        room += report_of(command, *backend).cache_limit;
    Partitions partitions = snapshot_partitions(command->snapshot, command->arena);
    FOR_EACH (partition, partitions)
        if (snapshot_group(command->snapshot, (*partition)->group)->vault &&
            !table_is_dropped(snapshot_table_by_id(command->snapshot, (*partition)->table)))
            add_tablets(warming, *partition);
    return check_fit(warming, held, room, err);
}

static Status add_on_loop(Session *session, void *order, Error *err)
{
    return warm_ups_add(session->frontend, order, err);
}

Status warm_up(Command *command, Error *err)
{
    Request *request = command->request;
    Warming warming = parse_warming(command);
    Backends backends;
    TRY(parser_finish(command->parser));
    TRY(require_live_group(command, warming.order.group, &backends, err));
    Status status = (warming.items.count > 0 ? order_tables : order_hot_set)(&warming, backends, err);
    id_map_free(&warming.partitions);
    id_map_free(&warming.bytes);
    TRY(status);
    TRY(load_ids_take(&request->frontend->loads->ids, &warming.order.id, err));
    TRY(session_call_loop(request->session, add_on_loop, &warming.order, err));
    Listing listing = listing_make(command->arena, "JobId:int");
    listing_number(&listing, warming.order.id);
    return listing_send(&listing, (ListingFilter){0}, request, err);
}

/* Doris finds a job by its ID, though the column is JobId. */
static bool accept_job_id(Parser *parser, uint64_t *out)
{
    bool given = parser_accept(parser, "WHERE ID =") || parser_accept(parser, "WHERE JobId =");
    *out = given ? parse_unsigned(parser) : 0;
    return given;
}

typedef struct {
    Arena *arena;
    WarmReports reports;
} Reporting;

static Status report_on_loop(Session *session, void *argument, Error *err)
{
    (void)err;
    Reporting *reporting = argument;
    reporting->reports = warm_ups_report(session->frontend, reporting->arena);
    return OK;
}

static void list_job(Listing *listing, const WarmReport *job, Str time_zone)
{
    static const char *const STATES[] = {"PENDING", "RUNNING", "FINISHED", "CANCELLED"};
    listing_number(listing, job->id);
    listing_text(listing, job->group);
    listing_constants(listing, STATES[job->state]);
    listing_constants(listing, job->has_source ? "CLUSTER" : "TABLE");
    listing_time(listing, job->created, time_zone);
    listing_number(listing, job->tablets_done);
    listing_number(listing, job->tablets);
    listing_time(listing, job->ended, time_zone);
    listing_text(listing, job->message);
}

Status show_warm_up_jobs(Command *command, Error *err)
{
    Request *request = command->request;
    uint64_t id;
    bool has_id = accept_job_id(command->parser, &id);
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    Reporting reporting = {.arena = command->arena};
    TRY(session_call_loop(request->session, report_on_loop, &reporting, err));
    Listing listing = listing_make(
        command->arena,
        "JobId:int ComputeGroup:exact Status Type CreateTime FinishBatch:int AllBatch:int FinishTime ErrMsg");
    FOR_EACH (job, reporting.reports)
        if (!has_id || job->id == id)
            list_job(&listing, job, request->context.time_zone);
    return listing_send(&listing, filter, request, err);
}

static Status cancel_on_loop(Session *session, void *id, Error *err)
{
    return warm_ups_cancel(session->frontend, *(const uint64_t *)id, err);
}

Status cancel_warm_up_job(Command *command, Error *err)
{
    uint64_t id;
    parser_accept(command->parser, "JOB");
    if (!accept_job_id(command->parser, &id))
        parser_expected(command->parser, "WHERE id =");
    TRY(parser_finish(command->parser));
    return session_call_loop(command->request->session, cancel_on_loop, &id, err);
}
