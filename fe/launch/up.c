#include "fe/auth/client_file.h"
#include "fe/catalog/catalog.h"
#include "fe/launch/commands.h"
#include "fe/launch/demo.h"
#include "fe/membership/membership.h"
#include "fe/session/sessions.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

enum { BACKENDS_MAX = 64 };

#define START_MICROS (5 * MICROS_PER_SECOND)

typedef struct {
    const UpOptions *options;
    Frontend *frontend;
    Arena arena;
    pid_t children[BACKENDS_MAX]; /* 0 once reaped */
    bool one_exited;
    int64_t deadline;
    Timer watch;
} Cluster;

/* The backends share what one alone would take. */
static uint64_t memory_share(unsigned backends)
{
    uint64_t total = uv_get_total_memory(), allowed = uv_get_constrained_memory();
    return (allowed ? MIN(allowed, total) : total) / 5 * 4 / backends;
}

static Status start_backend(Cluster *cluster, unsigned index, const char *program, Error *err)
{
    const UpOptions *options = cluster->options;
    const FrontendOptions *frontend = &cluster->frontend->options;
    const char *host = local_host_for(frontend->host);
    Arena *arena = &cluster->arena;
    const char *arguments[] = {
        program,
        "be",
        str_format(arena, "--dir=%s/be%u", options->frontend.directory, index + 1).data,
        str_format(arena, "--fe=%s:%u", host, frontend->rpc_port).data,
        str_format(arena, "--token-file=%s", frontend->token_file).data,
        str_format(arena, "--host=%s", host).data,
        str_format(arena, "--port=%u", options->backend_port + index).data,
        str_format(arena, "--http-port=%u", (frontend->http_port + 9 + index) % UINT16_MAX + 1).data,
        str_format(arena, "--memory-limit=%" PRIu64, memory_share(options->backends)).data,
        options->demo ? str_format(arena, "--tag=%s", demo_tag(index, options->backends)).data : NULL,
        NULL,
    };
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        return fail_errno(err, "cannot start a backend");
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            execv(program, (char *const *)arguments);
        _exit(1);
    }
    cluster->children[index] = child;
    return OK;
}

static void reap(Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->options->backends; i++)
        if (cluster->children[i] && waitpid(cluster->children[i], NULL, WNOHANG) > 0) {
            log_warning("the backend on port %u has exited", cluster->options->backend_port + i);
            cluster->children[i] = 0;
            cluster->one_exited = true;
        }
}

/* The cluster outlives a backend, as any cluster does. */
static void watch_children(Timer *timer)
{
    Cluster *cluster = CONTAINER_OF(timer, Cluster, watch);
    reap(cluster);
    timer_start(cluster->frontend->loop, timer, MICROS_PER_SECOND);
}

static void stop_children(const Cluster *cluster)
{
    for (unsigned i = 0; i < cluster->options->backends; i++)
        if (cluster->children[i]) {
            kill(cluster->children[i], SIGTERM);
            kill(cluster->children[i], SIGCONT);
        }
    for (unsigned i = 0; i < cluster->options->backends; i++)
        if (cluster->children[i])
            waitpid(cluster->children[i], NULL, 0);
}

static bool all_alive(const Cluster *cluster)
{
    Frontend *frontend = cluster->frontend;
    Str host = str_of(local_host_for(frontend->options.host));
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    bool alive = true;
    for (unsigned i = 0; alive && i < cluster->options->backends; i++) {
        const Backend *backend =
            snapshot_backend_at(snapshot, host, (uint16_t)(cluster->options->backend_port + i));
        alive = backend && membership_is_alive(frontend->membership, backend->id);
    }
    snapshot_release(snapshot);
    return alive;
}

static bool start_is_over(void *context)
{
    Cluster *cluster = context;
    reap(cluster);
    return all_alive(cluster) || cluster->one_exited || clock_monotonic() > cluster->deadline ||
           loop_is_stopping(cluster->frontend->loop);
}

static Status serve(Cluster *cluster, Error *err)
{
    const UpOptions *options = cluster->options;
    Loop *loop = cluster->frontend->loop;
    char program[4096];
    if (uv_exepath(program, &(size_t){sizeof program}) != 0)
        return fail(err, ERR_IO, "cannot find this program's own path");
    for (unsigned i = 0; i < options->backends; i++)
        TRY(start_backend(cluster, i, program, err));

    /* So that a script's first CREATE TABLE finds all the backends. */
    sessions_hold(cluster->frontend->sessions, true);
    cluster->deadline = clock_monotonic() + START_MICROS;
    loop_run_until(loop, start_is_over, cluster);
    if (loop_is_stopping(loop))
        return OK;
    if (cluster->one_exited)
        return fail(err, ERR_UNAVAILABLE, "a backend did not start: its message is above");
    if (!all_alive(cluster))
        log_warning("not every backend has joined yet: see SHOW BACKENDS");
    if (options->demo)
        TRY(demo_prepare(cluster->frontend, options->frontend.directory, &cluster->arena, err));
    sessions_hold(cluster->frontend->sessions, false);
    printf("\nBulkhead is up with %u backends; Ctrl-C stops it. Its console is at http://%s:%u/\n"
           "To connect as root, whose password is in this file:\n\n"
           "  mysql --defaults-file=%s/root.cnf\n\n",
           options->backends, local_host_for(options->frontend.host), options->frontend.http_port,
           options->frontend.directory);
    (void)fflush(stdout);

    watch_children(&cluster->watch);
    loop_run(loop);
    timer_stop(loop, &cluster->watch);
    return OK;
}

Status up_run(const UpOptions *options, Error *err)
{
    if (options->backends > BACKENDS_MAX || options->backend_port + options->backends - 1 > UINT16_MAX)
        return fail(err, ERR_INVALID, "--backends is at most %d, and their ports at most 65535",
                    BACKENDS_MAX);
    if (options->demo && options->backends < 2)
        return fail(err, ERR_INVALID, "--demo needs at least two backends, one for each group");
    Cluster cluster = {.options = options, .watch.fire = watch_children};
    TRY(frontend_start(&options->frontend, &cluster.frontend, err));
    Status status = serve(&cluster, err);
    stop_children(&cluster);
    frontend_stop(cluster.frontend);
    arena_free(&cluster.arena);
    return status;
}
