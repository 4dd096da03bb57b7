/* fe/query/lookup.c: the short path for key lookups, all on the loop. Rights, tags and files are read from
 * the latest catalog each time; only the meaning of the text is remembered. Whatever goes wrong, the
 * statement is left to the ordinary path, which knows how to retry and what to tell the client. */
#include "fe/catalog/access.h"
#include "fe/membership/membership.h"
#include "fe/query/admit.h"
#include "fe/query/statement.h"
#include "fe/router/router.h"
#include "fe/statements/registry.h"
#include "fe/statements/resolver.h"

enum { LOOKUP_FILES_MAX = 256 };

/* It lives in its request's arena. */
typedef struct {
    Request *request;
    JobSpec work; /* its snapshot keeps the files from being deleted */
    Channel *channel;
    LookupOrder order;
    RpcStream stream;
} LookupRun;

static bool find_key(const Request *request, QueryShape *shape, Str *key)
{
    if (request->text.length > SHORT_STATEMENT_BYTES ||
        !query_shape(request->text, request->settings->sql_mode, request->parameters, request->arena, shape))
        return false;
    *key = lookup_cache_key(request, shape->text);
    return true;
}

/* A cheap test, which spares most queries a second parsing. */
static const Table *table_of_plain_scan(const Plan *plan)
{
    while (plan->kind == PLAN_RESULT || plan->kind == PLAN_PROJECT || plan->kind == PLAN_LIMIT)
        plan = plan->inputs.items[0];
    return plan->kind == PLAN_SCAN && plan->scan.shards.count == 1 ? plan->scan.table : NULL;
}

void query_remember_lookup(const Query *query)
{
    const Request *request = query->request;
    const JobSpec *work = &query->job.work;
    LookupCache *cache = &work->coordinator->lookups;
    uint64_t version = snapshot_version(work->snapshot);
    const Table *table = table_of_plain_scan(work->plan.root);
    QueryShape shape;
    Str key;
    if (!table || !find_key(request, &shape, &key) || lookup_cache_find(cache, version, key))
        return;
    CachedLookup found = {.database = table->database, .table = table->name, .columns = query->columns};
    if (lookup_of_shape(shape.text, request->settings->sql_mode, request->database, query->bound.outputs,
                        table, request->arena, &found.lookup))
        lookup_cache_add(cache, version, key, &found);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    LookupRun *run = CONTAINER_OF(stream, LookupRun, stream);
    rpc_close(stream);
    snapshot_release(run->work.snapshot);
    request_restart(run->request);
}

static void finish(void *owner, const Error *error)
{
    LookupRun *run = owner;
    rpc_close(&run->stream);
    snapshot_release(run->work.snapshot);
    request_finish(run->request, error);
}

static void on_received(RpcStream *stream, Message message)
{
    LookupRun *run = CONTAINER_OF(stream, LookupRun, stream);
    if (message.type != MESSAGE_DATA) {
        on_broken(stream, NULL);
        return;
    }
    request_send_rows(run->request, message.body);
    finish(run, NULL);
}

static void start(void *owner)
{
    static const StreamEvents events = {.received = on_received, .broken = on_broken};
    LookupRun *run = owner;
    message_open(&run->stream, run->channel, &events, MESSAGE_LOOK_UP, lookup_message, &run->order);
}

static bool route(LookupRun *run, const Table *table, const TablePartition *partition, uint32_t shard)
{
    Frontend *frontend = run->request->frontend;
    Routing routing = job_spec_routing(&run->work, (Ids){0}, run->request->arena);

    const Tablet *tablet = snapshot_tablet(run->work.snapshot, partition_tablet(partition, shard));
    ScanRoute scan = {table, {&partition, 1, 1}, &shard, 1, NULL};
    Error ignored;
    if (tablet->file_count > LOOKUP_FILES_MAX || route_scans(&routing, &scan, 1, &ignored) != OK)
        return false;
    uint64_t backend = scan.backends[shard]->id;
    run->order.shard = job_spec_files(&run->work, tablet, backend, routing.arena);
    run->channel = membership_channel(frontend->membership, backend);
    return run->channel != NULL;
}

static bool write_order(LookupRun *run, const CachedLookup *cached, Exprs given)
{
    const Request *request = run->request;
    const Lookup *lookup = &cached->lookup;
    const CatalogTable *table;
    LookupValues values = {.limit = request->settings->sql_select_limit};
    Error ignored;
    if (access_table(run->work.snapshot, run->work.user, PRIV_SELECT, cached->database, cached->table, &table,
                     &ignored) != OK ||
        !lookup_take_values(lookup, &table->schema, given, request->arena, &values))
        return false;
    LookupOrder *order = &run->order;
    *order = (LookupOrder){.format = request->format, .limit = values.limit};
    FOR_EACH (condition, lookup->conditions)
        LIST_PUSH(request->arena, &order->keys,
                  (LookupKey){table->schema.columns.items[condition->position], *values.keys++});
    if (table_sequence_column(&table->schema))
        LIST_PUSH(request->arena, &order->keys,
                  (LookupKey){*table_find_column(&table->schema, STR(DELETE_SIGN_NAME)), {.integer = false}});
    FOR_EACH (position, lookup->outputs)
        LIST_PUSH(request->arena, &order->outputs, table->schema.columns.items[*position]);
    return route(run, &table->schema, values.partition, values.shard);
}

static bool admit(LookupRun *run, bool *waits)
{
    Error ignored;
    if (admit_choose(run->request, &run->work, &ignored) != OK)
        return false;
    run->order.workload = run->work.settings.workload;
    return ticket_try_enter(run->request->ticket, waits);
}

bool query_try_lookup(Request *request)
{
    static const RequestEvents events = {.start = start, .cancel = finish};
    Coordinator *coordinator = request->frontend->coordinator;
    QueryShape shape;
    Str key;
    if (coordinator->lookups.entries.count == 0 || !request_sees_only_catalog(request) ||
        !find_key(request, &shape, &key))
        return false;
    const Snapshot *snapshot = catalog_snapshot(request->frontend->catalog);
    const CachedLookup *cached = lookup_cache_find(&coordinator->lookups, snapshot_version(snapshot), key);
    LookupRun *run = arena_new(request->arena, LookupRun);
    run->request = request;
    run->work = (JobSpec){.coordinator = coordinator,
                          .snapshot = snapshot,
                          .user = request_account(request),
                          .compute_group = request->settings->compute_group};
    bool waits = false;
    if (!cached || !write_order(run, cached, shape.values) || !admit(run, &waits) || waits) {
        snapshot_release(snapshot);
        return waits;
    }
    request_table(request, cached->columns);
    request_continue(request, &events, run);
    return true;
}
