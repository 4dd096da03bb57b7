#include "fe/admission/pools.h"
#include "fe/admission/admission.h"
#include "fe/ensemble/colleagues/canvass.h"
#include "proto/rpc/errand.h"
#include "sql/base/clock.h"
#include "sql/base/file.h"
#include "sql/base/hash.h"
#include "sql/base/log.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct Pools {
    Frontend *frontend;
    _Atomic uint64_t choices;

    pthread_mutex_t reloading; /* held while files are read */
    uint64_t version;

    pthread_rwlock_t lock; /* for these three */
    PoolTree tree;
    Arena arena;
    Error refusal;

    /* The loop's. */
    Post hangup;
    Errand reload;
    bool reload_again, stopped;
};

/* ---- Files ---- */

static Status add_file(Str path, Arena *arena, HoconFiles *files, Error *err)
{
    struct stat file;
    if (stat(path.data, &file) != 0)
        return fail_errno(err, "cannot open %s", path.data);
    if (!S_ISREG(file.st_mode) || (size_t)file.st_size > HOCON_BYTES_MAX)
        return fail(err, ERR_INVALID, "%s must be a file of at most %zu bytes", path.data, HOCON_BYTES_MAX);
    Str text;
    TRY(file_read_whole(path.data, arena, &text, err));
    LIST_PUSH(arena, files, (HoconFile){path, text});
    return OK;
}

/* Drill's directory need not hold the first of its layers, which ships inside Drill. */
static Status add_directory(Str directory, Arena *arena, HoconFiles *files, Error *err)
{
    static const char *const LAYERS[] = {"drill-rm-default.conf", "drill-rm-distrib.conf",
                                         "drill-rm-override.conf"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(LAYERS); i++) {
        Str path = str_format(arena, "%s/%s", directory.data, LAYERS[i]);
        bool exists = access(path.data, F_OK) == 0;
        if (exists)
            TRY(add_file(path, arena, files, err));
        else if (files->count == 0)
            LIST_PUSH(
                arena, files,
                (HoconFile){STR("Drill's defaults"),
                            STR("drill.exec.rm { pool_name: root, queue.max_query_memory_per_node: 8G }")});
        found |= exists;
    }
    return found ? OK
                 : fail(err, ERR_INVALID, "%s has no %s, %s or %s", directory.data, LAYERS[0], LAYERS[1],
                        LAYERS[2]);
}

static Status read_tree(Pools *pools, Arena *arena, PoolTree *out, Error *err)
{
    HoconFiles files = {0};
    FOR_EACH (path, pools->frontend->options.pools) {
        struct stat file;
        bool is_directory = stat(path->data, &file) == 0 && S_ISDIR(file.st_mode);
        TRY((is_directory ? add_directory : add_file)(*path, arena, &files, err));
    }
    /* Backends outlive a frontend, and keep the greatest version that they have seen. */
    pools->version = MAX(pools->version + 1, (uint64_t)clock_wall());
    return pool_tree_read(files, pools->version, arena, out, err);
}

/* ---- Loading ---- */

static Status load(Pools *pools, Error *err)
{
    Arena arena = arena_make(&pools->frontend->budget);
    PoolTree tree;
    pthread_mutex_lock(&pools->reloading);
    Status status = read_tree(pools, &arena, &tree, err);
    pthread_rwlock_wrlock(&pools->lock);
    pools->refusal = status == OK ? NO_ERROR : *err;
    if (status == OK) {
        Arena old = pools->arena;
        pools->tree = tree;
        pools->arena = arena;
        arena = old;
    }
    pthread_rwlock_unlock(&pools->lock);
    pthread_mutex_unlock(&pools->reloading);
    arena_free(&arena);
    return status;
}

Status pools_reload(Pools *pools, Error *err)
{
    if (!pools)
        return fail(err, ERR_INVALID, "There is no pool tree: the frontend was started without --pools");
    if (load(pools, err) != OK) {
        error_context(err, "The pool tree is unchanged");
        log_error("%s", err->message);
        return err->status;
    }
    log_info("the pool tree has been reloaded");
    admission_follow_rules(pools->frontend->admission);
    return OK;
}

static void reload_off_loop(Errand *errand)
{
    Error logged;
    pools_reload(CONTAINER_OF(errand, Pools, reload), &logged);
}

static void on_hangup(Post *hangup);

static void reload_ended(Errand *errand)
{
    Pools *pools = CONTAINER_OF(errand, Pools, reload);
    if (pools->reload_again)
        on_hangup(&pools->hangup);
}

static void on_hangup(Post *hangup)
{
    Pools *pools = CONTAINER_OF(hangup, Pools, hangup);
    pools->reload_again = pools->reload.away;
    if (!pools->reload.away && !pools->stopped)
        errand_send(&pools->reload, pools->frontend->loop, pools->frontend->statements, reload_off_loop,
                    reload_ended);
}

/* A reload that another frontend has asked for. */
typedef struct {
    Pools *pools;
    RpcStream stream;
    Errand errand;
    Error error;
} AskedReload;

static void reload_as_asked(Errand *errand)
{
    AskedReload *asked = CONTAINER_OF(errand, AskedReload, errand);
    asked->error.status = pools_reload(asked->pools, &asked->error);
}

static void answer_asker(Errand *errand)
{
    AskedReload *asked = CONTAINER_OF(errand, AskedReload, errand);
    canvass_answer(&asked->stream, &asked->error, (Str){0});
    free(asked);
}

Status pools_serve_reload(void *owner, const ColleagueCall *call, Error *err)
{
    /* The reload goes on if its asker has gone. */
    static const StreamEvents EVENTS = {0};
    (void)err;
    Frontend *frontend = owner;
    AskedReload *asked = heap_new(sizeof *asked);
    *asked = (AskedReload){.pools = frontend->pools};
    rpc_accept(&asked->stream, call->channel, &EVENTS);
    errand_send(&asked->errand, frontend->loop, frontend->statements, reload_as_asked, answer_asker);
    return OK;
}

Status pools_start(Frontend *frontend, Pools **out, Error *err)
{
    if (frontend->options.pools.count == 0)
        return OK;
    Pools *pools = *out = heap_new(sizeof *pools);
    *pools = (Pools){.frontend = frontend,
                     .choices = (uint64_t)clock_wall(),
                     .reloading = PTHREAD_MUTEX_INITIALIZER,
                     .lock = PTHREAD_RWLOCK_INITIALIZER,
                     .hangup.run = on_hangup};
    loop_on_hangup(frontend->loop, &pools->hangup);
    return load(pools, err);
}

void pools_stop(Pools *pools)
{
    if (pools)
        pools->stopped = true;
}

void pools_free(Pools *pools)
{
    if (pools)
        arena_free(&pools->arena);
    free(pools);
}

/* ---- Reading ---- */

bool pools_are_enabled(Pools *pools)
{
    if (!pools)
        return false;
    pthread_rwlock_rdlock(&pools->lock);
    bool enabled = pools->tree.enabled;
    pthread_rwlock_unlock(&pools->lock);
    return enabled;
}

Status pools_choose(Pools *pools, const Applicant *applicant, Arena *arena, Choice *out, Error *err)
{
    pthread_rwlock_rdlock(&pools->lock);
    Status status = pool_tree_choose(&pools->tree, applicant, hash_u64(pools->choices++), arena, out, err);
    pthread_rwlock_unlock(&pools->lock);
    return status;
}

static Pool copy_pool(Pool pool, Arena *arena)
{
    pool.name = pool.leaf.rule.name = str_copy(arena, pool.name);
    pool.path = str_copy(arena, pool.path);
    pool.place.file = str_copy(arena, pool.place.file);
    pool.selector_text = str_copy(arena, pool.selector_text);
    pool.selector = NULL;
    return pool;
}

PoolsView pools_view(Pools *pools, Arena *arena)
{
    PoolsView view = {0};
    if (!pools)
        return view;
    pthread_rwlock_rdlock(&pools->lock);
    if (pools->tree.enabled)
        FOR_EACH (pool, pools->tree.pools)
            LIST_PUSH(arena, &view.pools, copy_pool(*pool, arena));
    view.policy = selection_policy_name(pools->tree.policy);
    view.refusal = str_copy(arena, str_of(pools->refusal.message));
    pthread_rwlock_unlock(&pools->lock);
    return view;
}

void pools_list_leaves(Pools *pools, Arena *arena, Leaves *append_to)
{
    PoolList all = pools_view(pools, arena).pools;
    FOR_EACH (pool, all)
        if (pool->descendants == 0)
            LIST_PUSH(arena, append_to, pool->leaf);
}
