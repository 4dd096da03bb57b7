#include "proto/http/load_routes.h"
#include "proto/http/server.h"
#include "sql/base/clock.h"
#include "sql/base/file.h"
#include "sql/base/log.h"
#include "storage/agent/exchange.h"
#include "storage/agent/http_proxy.h"
#include "storage/agent/peers.h"
#include "storage/agent/uplink/uplink.h"
#include "storage/segment/mapping.h"
#include <sys/statvfs.h>
#include <uv.h>

enum { DISK_THREADS = 8 };
#define HOUSEKEEPING_MICROS (2 * MICROS_PER_SECOND)
#define TIDYING_MICROS (200 * MICROS_PER_MILLI)

/* Of the memory limit, left for what no budget counts: code, stacks, sockets and the allocator's slack. */
#define UNCOUNTED_BYTES_MAX (512 * MIB)
enum { UNCOUNTED_SHARE = 8, CACHE_SHARE = 4, SMALL_FILES_SHARE = 16 };
#define SMALL_FILES_BYTES_MAX (256 * MIB)

typedef struct {
    Node node;
    Arena arena;
    HttpServer *http;
    TlsContext *http_tls;
    Timer timer;
    Errand housekeeping;
    struct statvfs disk;
    Timer tidying_due;
    Errand tidying;
    bool untidy;
} Agent;

static StreamHandler *const handlers[MESSAGE_TYPE_COUNT] = {
    [MESSAGE_RUN] = run_accept,         [MESSAGE_WRITE] = run_accept,   [MESSAGE_FETCH] = fetch_accept,
    [MESSAGE_DELETE] = delete_accept,   [MESSAGE_LIST] = list_accept,   [MESSAGE_EXCHANGE] = inlet_accept,
    [MESSAGE_READ] = upload_accept,     [MESSAGE_MARK] = mark_accept,   [MESSAGE_LOOK_UP] = lookup_accept,
    [MESSAGE_PROFILE] = profile_accept, [MESSAGE_SCRUB] = scrub_accept, [MESSAGE_DOUBT] = doubt_accept,
    [MESSAGE_VOUCH] = vouch_accept,     [MESSAGE_STORE] = store_accept, [MESSAGE_WARM] = warm_accept,
    [MESSAGE_EVICT] = evict_accept,     [MESSAGE_CLEAR] = clear_accept, [MESSAGE_CACHED] = cached_accept,
};

void node_dispatch(Node *node, Channel *channel, Message message)
{
    StreamHandler *handler = message.type < MESSAGE_TYPE_COUNT ? handlers[message.type] : NULL;
    Error err;
    if (handler && handler(node, channel, message.body, &err) != OK)
        message_refuse(channel, &err);
}

void node_note_write(Node *node, const Error *outcome)
{
    if (outcome->status == ERR_IO)
        node->write_failed_at = clock_monotonic();
}

static void keep_house(Errand *errand)
{
    Agent *agent = CONTAINER_OF(errand, Agent, housekeeping);
    memory_trim();
    if (statvfs(agent->node.options.directory, &agent->disk) != 0)
        agent->disk = (struct statvfs){0};
}

static void house_kept(Errand *errand)
{
    Agent *agent = CONTAINER_OF(errand, Agent, housekeeping);
    agent->node.disk_available = (uint64_t)agent->disk.f_bavail * agent->disk.f_frsize;
    agent->node.disk_total = (uint64_t)agent->disk.f_blocks * agent->disk.f_frsize;
}

static void on_timer(Timer *timer)
{
    Agent *agent = CONTAINER_OF(timer, Agent, timer);
    inlets_expire(&agent->node, clock_monotonic() - INLET_PATIENCE_MICROS);
    if (!agent->housekeeping.away)
        errand_send(&agent->housekeeping, agent->node.loop, agent->node.disk, keep_house, house_kept);
    timer_start(agent->node.loop, timer, HOUSEKEEPING_MICROS);
}

static void tidy_store(Errand *errand)
{
    Agent *agent = CONTAINER_OF(errand, Agent, tidying);
    Error err;
    bool failed = file_store_flush_aged(agent->node.store, &err) != OK;
    if (failed && !agent->untidy)
        log_error("small files stay in the log: %s", err.message);
    agent->untidy = failed;
    cache_tidy(agent->node.cache);
}

static void await_tidying(Errand *errand)
{
    Agent *agent = CONTAINER_OF(errand, Agent, tidying);
    if (!agent->node.stopping)
        timer_start(agent->node.loop, &agent->tidying_due, TIDYING_MICROS);
}

static void on_tidying_due(Timer *timer)
{
    Agent *agent = CONTAINER_OF(timer, Agent, tidying_due);
    errand_send(&agent->tidying, agent->node.loop, agent->node.disk, tidy_store, await_tidying);
}

static size_t default_memory_limit(void)
{
    uint64_t machine = uv_get_total_memory(), container = uv_get_constrained_memory();
    return (container && container < machine ? container : machine) / 5 * 4;
}

static void set_limits(Node *node)
{
    AgentOptions *options = &node->options;
    options->threads = options->threads ? options->threads : uv_available_parallelism();
    options->memory_limit = options->memory_limit ? options->memory_limit : default_memory_limit();
    size_t counted =
        options->memory_limit - MIN(options->memory_limit / UNCOUNTED_SHARE, UNCOUNTED_BYTES_MAX);
    budget_init(&node->budget, NULL, "the backend", counted);
    budget_init(&node->cache_budget, &node->budget, "the segment cache", counted / CACHE_SHARE);
    budget_init(&node->small_files_budget, &node->budget, "the small files",
                MIN(counted / SMALL_FILES_SHARE, SMALL_FILES_BYTES_MAX));
    memory_set_limit(counted);
    segment_cache_set_budget(&node->cache_budget);
}

static const HttpRoute ROUTES[] = {
    {"GET", "/health", http_answer_ok, NULL},
    {"GET", "/api/file_cache", http_proxy_open, NULL},
    LOAD_ROUTES(http_proxy_open),
    {0},
};

static Status start_http(Agent *agent, Error *err)
{
    Node *node = &agent->node;
    AgentOptions *given = &node->options;
    TRY(tls_context_for_server(&given->tls_cert, &given->tls_key, given->directory, given->host,
                               &agent->arena, &agent->http_tls, err));
    HttpOptions options = {.loop = node->loop,
                           .host = given->host,
                           .port = given->http_port,
                           .tls = agent->http_tls,
                           .routes = ROUTES,
                           .owner = node};
    return http_start(&options, &agent->http, err);
}

static Status open_cache(Agent *agent, Error *err)
{
    Node *node = &agent->node;
    const AgentOptions *given = &node->options;
    TRY(vaults_start(given->token, node->work, &node->vaults, err));
    CacheOptions options = {.directory = given->cache_directory,
                            .limit = given->cache_size,
                            .idle_micros = given->cache_idle_seconds * MICROS_PER_SECOND,
                            .budget = &node->budget,
                            .vaults = node->vaults,
                            .disk = node->disk,
                            .work = node->work};
    if (options.directory) {
        TRY(directory_make(options.directory, err));
        TRY(directory_lock(options.directory, err));
    } else {
        options.directory = str_format(&agent->arena, "%s/cache", given->directory).data;
    }
    return cache_open(&options, &node->cache, err);
}

static Status start(Agent *agent, Error *err)
{
    Node *node = &agent->node;
    const char *directory = node->options.directory;
    set_limits(node);
    node->spill_directory = str_format(&agent->arena, "%s/spill", directory).data;
    TRY(directory_make(node->spill_directory, err));
    TRY(directory_lock(directory, err));
    TRY(loop_new(&node->loop, err));
    StoreOptions store = {directory, &node->small_files_budget, MAPPINGS_MAX, &node->budget};
    TRY(file_store_open(&store, &node->store, err));
    mapping_set_rescuer(file_store_await_repair, node->store);
    TRY(tls_context_with_token(node->options.token, &node->tls, err));
    TRY(scheduler_start(node->options.threads, &node->workers, err));
    TRY(scheduler_start(DISK_THREADS, &node->disk, err));
    TRY(open_cache(agent, err));
    node->governor =
        governor_new(node->loop, node->workers, &node->budget, node->options.memory_limit, &node->scanned);
    keep_house(&agent->housekeeping);
    house_kept(&agent->housekeeping);
    timer_start(node->loop, &agent->timer, HOUSEKEEPING_MICROS);
    await_tidying(&agent->tidying);
    TRY(milestone_open(&node->milestone, directory, node->loop, node->disk, err));
    TRY(peers_start(node, err));
    TRY(start_http(agent, err));
    return uplink_start(node, err);
}

static bool is_quiet(void *context)
{
    const Agent *agent = context;
    const Node *node = &agent->node;
    return !agent->housekeeping.away && !agent->tidying.away && !node->milestone.saving.away &&
           node->runs + node->uploads + node->chores + node->transfers.count == 0 &&
           peers_are_quiet(node->peers) && uplink_is_quiet(node->uplink);
}

/* Closing the channels breaks every stream, and all work belongs to some stream. */
static void stop(Agent *agent)
{
    Node *node = &agent->node;
    if (node->loop) {
        node->stopping = true;
        file_store_wind_down(node->store);
        timer_stop(node->loop, &agent->timer);
        timer_stop(node->loop, &agent->tidying_due);
        http_stop(agent->http);
        uplink_stop(node->uplink);
        peers_stop(node->peers);
        loop_run_until(node->loop, is_quiet, agent);
        inlets_expire(node, INT64_MAX);
    }
    if (node->workers)
        scheduler_stop(node->workers);
    if (node->disk)
        scheduler_stop(node->disk);
    vaults_stop(node->vaults);
    if (node->loop)
        loop_free(node->loop);
    governor_free(node->governor);
    milestone_close(&node->milestone);
    uplink_free(node->uplink);
    peers_free(node->peers);
    id_map_free(&node->inlets);
    id_map_free(&node->transfers);
    cache_close(node->cache);
    file_store_close(node->store);
    id_map_free(&node->proxies);
    tls_context_free(agent->http_tls);
    tls_context_free(node->tls);
    arena_free(&agent->arena);
}

Status agent_run(const AgentOptions *options, Error *err)
{
    Agent agent = {.node.options = *options, .timer.fire = on_timer, .tidying_due.fire = on_tidying_due};
    Status status = start(&agent, err);
    if (status == OK) {
        log_info("backend serving on %s:%u with %u threads and %zu MB", options->host, options->port,
                 agent.node.options.threads, agent.node.options.memory_limit / MIB);
        loop_run(agent.node.loop);
    }
    stop(&agent);
    return status;
}
