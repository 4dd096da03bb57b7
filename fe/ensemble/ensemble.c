#include "fe/auth/root.h"
#include "fe/ensemble/ensemble_state.h"
#include "sql/base/file.h"
#include "sql/base/interrupt.h"
#include "sql/base/waiting.h"
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define PASSWORD_VARIABLE "BULKHEAD_ETCD_PASSWORD"

/* ---- What is known ---- */

Colleague colleague_copy(Colleague colleague, Arena *arena)
{
    colleague.host = str_copy(arena, colleague.host);
    colleague.reserved_for = LIST_COPY(arena, colleague.reserved_for);
    FOR_EACH (tag, colleague.reserved_for)
        *tag = str_copy(arena, *tag);
    return colleague;
}

Roster ensemble_roster(Ensemble *ensemble, Arena *arena)
{
    Roster roster = {0};
    if (!ensemble)
        return roster;
    pthread_mutex_lock(&ensemble->lock);
    FOR_EACH (seat, ensemble->survey.seats)
        LIST_PUSH(arena, &roster, colleague_copy(seat->colleague, arena));
    pthread_mutex_unlock(&ensemble->lock);
    return roster;
}

uint32_t ensemble_own_id(const Ensemble *ensemble)
{
    return ensemble ? ensemble->self.id : 0;
}

uint64_t ensemble_cluster_id(const Ensemble *ensemble)
{
    return ensemble ? ensemble->cluster_id : 0;
}

uint64_t ensemble_log_id(const Ensemble *ensemble)
{
    return ensemble ? ensemble->log_id : 0;
}

uint32_t ensemble_leader(const Ensemble *ensemble)
{
    return ensemble ? ensemble->leader : 0;
}

bool ensemble_leads(const Ensemble *ensemble)
{
    return !ensemble || ensemble->epoch != 0;
}

uint64_t ensemble_epoch(const Ensemble *ensemble)
{
    return ensemble ? ensemble->epoch : 0;
}

int64_t ensemble_sole_until(const Ensemble *ensemble)
{
    return ensemble ? ensemble->sole_until : INT64_MAX;
}

static Status recall(Ensemble *ensemble, const Error *kept, Error *err)
{
    pthread_mutex_lock(&ensemble->lock);
    Status status = kept->status == OK ? OK : (*err = *kept).status;
    pthread_mutex_unlock(&ensemble->lock);
    return status;
}

Status ensemble_check_quorum(Ensemble *ensemble, Error *err)
{
    if (!ensemble || !ensemble->cut_off || recall(ensemble, &ensemble->trouble, err) == OK)
        return OK;
    return err->status = ERR_NOT_LEADER;
}

Status ensemble_verdict(Ensemble *ensemble, Error *err)
{
    return ensemble ? recall(ensemble, &ensemble->verdict, err) : OK;
}

/* ---- Watchers ---- */

void ensemble_watch(Ensemble *ensemble, EnsembleWatcher *watcher)
{
    if (ensemble)
        watchers_add(&ensemble->watchers, watcher);
}

void ensemble_unwatch(Ensemble *ensemble, EnsembleWatcher *watcher)
{
    if (ensemble)
        watchers_remove(&ensemble->watchers, watcher);
}

static void tell_watchers(Post *notice)
{
    Ensemble *ensemble = CONTAINER_OF(notice, Ensemble, notice);
    ensemble->notice_queued = false;
    if (ensemble->stopping)
        return;
    Error verdict;
    if (ensemble_verdict(ensemble, &verdict) != OK)
        loop_stop(ensemble->frontend->loop);
    watchers_tell(ensemble->watchers);
}

void ensemble_notify(Ensemble *ensemble)
{
    if (!ensemble->stopping && !atomic_exchange(&ensemble->notice_queued, true))
        loop_post(ensemble->frontend->loop, &ensemble->notice);
}

/* ---- Threads ---- */

void chore_wake(Ensemble *ensemble, ChoreKind kind)
{
    sem_post(&ensemble->chores[kind].wake);
}

void chore_interrupt(Ensemble *ensemble, ChoreKind kind)
{
    ensemble->chores[kind].interrupted = true;
    chore_wake(ensemble, kind);
}

static void rest(Chore *chore, int64_t micros)
{
    struct timespec until = timespec_of(clock_monotonic() + micros);
    sem_clockwait(&chore->wake, CLOCK_MONOTONIC, &until);
    while (sem_trywait(&chore->wake) == 0)
        continue;
}

static void *run_chore(void *argument)
{
    Chore *chore = argument;
    interrupt_watch(&chore->interrupted);
    for (;;) {
        chore->interrupted = false; /* first, so that a stop is never missed */
        if (chore->ensemble->stopping)
            return NULL;
        rest(chore, chore->step(chore->ensemble));
    }
}

static Status start_chore(Ensemble *ensemble, ChoreKind kind, Error *err)
{
    Chore *chore = &ensemble->chores[kind];
    chore->running = pthread_create(&chore->thread, NULL, run_chore, chore) == 0;
    return chore->running ? OK : fail(err, ERR_MEMORY, "cannot start a thread for etcd");
}

/* ---- The catalog's side ---- */

static Status admit_changes(void *ensemble, Error *err)
{
    if (ensemble_leads(ensemble))
        return OK;
    TRY(ensemble_check_quorum(ensemble, err));
    return fail(err, ERR_NOT_LEADER, "This frontend is not the leader, and the write was not committed");
}

static void on_fell_behind(void *ensemble)
{
    ensemble_resign(ensemble);
}

static void on_published(void *context)
{
    Ensemble *ensemble = context;
    if (ensemble->awaits_root && root_exists(ensemble->frontend) &&
        atomic_exchange(&ensemble->awaits_root, false))
        root_write_given_password(ensemble->frontend);
    ensemble_notify(ensemble);
}

/* ---- Its life ---- */

static Status read_password(const EtcdOptions *options, Arena *arena, const char **out, Error *err)
{
    *out = getenv(PASSWORD_VARIABLE);
    if (options->password_file) {
        Str text;
        TRY(file_read_whole(options->password_file, arena, &text, err));
        *out = str_copy(arena, (Str){text.data, strcspn(text.data, "\r\n")}).data;
    }
    if (options->user && !*out)
        return fail(err, ERR_INVALID, "--etcd-user needs --etcd-password-file or " PASSWORD_VARIABLE);
    if (options->password_file && !options->user)
        return fail(err, ERR_INVALID, "--etcd-password-file needs --etcd-user");
    return OK;
}

static Status open_etcd(Ensemble *ensemble, const EtcdOptions *options, Error *err)
{
    Str prefix = str_of(options->prefix);
    bool has_slash = prefix.length > 0 && prefix.data[prefix.length - 1] == '/';
    EtcdAccess access = {.endpoints = options->endpoints,
                         .prefix =
                             str_format(&ensemble->arena, "%s%s", prefix.data, has_slash ? "" : "/").data,
                         .authority_file = options->authority_file,
                         .certificate_file = options->certificate_file,
                         .key_file = options->key_file,
                         .user = options->user};
    TRY(read_password(options, &ensemble->arena, &access.password, err));
    return etcd_open(&access, &ensemble->etcd, err);
}

static Status describe_self(Ensemble *ensemble, const FrontendOptions *options, Error *err)
{
    char name[HOST_NAME_MAX + 1] = "";
    const char *host = options->advertise_host ? options->advertise_host : options->host;
    if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0) {
        if (gethostname(name, sizeof name) != 0)
            return fail_errno(err, "--advertise-host is needed, as this machine's name is unknown");
        host = name;
    }
    ensemble->self = (Colleague){.host = str_copy(&ensemble->arena, str_of(host)),
                                 .mysql_port = options->mysql_port,
                                 .http_port = options->http_port,
                                 .rpc_port = options->rpc_port,
                                 .started = ensemble->frontend->started};
    return tags_parse(str_of(options->reserved_for ? options->reserved_for : ""), &ensemble->arena,
                      &ensemble->self.reserved_for, err);
}

static Ensemble *ensemble_new(Frontend *frontend)
{
    static ChoreStep *const STEPS[CHORE_COUNT] = {[CHORE_KEEP] = keep_seat,
                                                  [CHORE_FOLLOW] = follow_log,
                                                  [CHORE_TRIM] = trim_log,
                                                  [CHORE_ASK] = answer_questions};
    Ensemble *ensemble = heap_new(sizeof *ensemble);
    *ensemble =
        (Ensemble){.frontend = frontend, .notice.run = tell_watchers, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (ChoreKind kind = 0; kind < CHORE_COUNT; kind++) {
        ensemble->chores[kind] = (Chore){.ensemble = ensemble, .step = STEPS[kind]};
        sem_init(&ensemble->chores[kind].wake, 0, 0);
    }
    ensemble->follower.copy_path =
        str_format(&ensemble->arena, "%s/catalog-copy" PARTIAL_SUFFIX, frontend->options.directory).data;
    return ensemble;
}

static bool has_settled(void *context)
{
    const Ensemble *ensemble = context;
    return ensemble->serves || loop_is_stopping(ensemble->frontend->loop);
}

Status ensemble_start(Frontend *frontend, Error *err)
{
    const FrontendOptions *options = &frontend->options;
    Credentials credentials;
    TRY(credentials_load(options, &credentials, err));
    if (!options->etcd.endpoints)
        return OK;
    Ensemble *ensemble = frontend->ensemble = ensemble_new(frontend);
    ensemble->keeper.credentials = credentials;
    ensemble->awaits_root = !root_exists(frontend);
    TRY(describe_self(ensemble, options, err));
    TRY(open_etcd(ensemble, &options->etcd, err));
    CatalogLog log = {admit_changes, log_append, on_fell_behind, on_published, ensemble};
    TRY(catalog_replicate(frontend->catalog, log, err));
    TRY(catalog_sync(frontend->catalog, &ensemble->durable, err));
    ensemble->trimmer.mark = ensemble->durable;

    TRY(start_chore(ensemble, CHORE_KEEP, err));
    loop_run_until(frontend->loop, has_settled, ensemble);
    TRY(ensemble_verdict(ensemble, err));
    if (!ensemble->serves)
        return fail(err, ERR_SHUTDOWN, "stopped while waiting for etcd");
    for (ChoreKind kind = CHORE_KEEP + 1; kind < CHORE_COUNT; kind++)
        TRY(start_chore(ensemble, kind, err));
    return OK;
}

void ensemble_stop(Ensemble *ensemble)
{
    if (!ensemble)
        return;
    ensemble->stopping = true;
    for (ChoreKind kind = 0; kind < CHORE_COUNT; kind++)
        chore_interrupt(ensemble, kind);
    for (ChoreKind kind = 0; kind < CHORE_COUNT; kind++)
        if (ensemble->chores[kind].running)
            pthread_join(ensemble->chores[kind].thread, NULL);
    leave_seat(ensemble);
}

void ensemble_free(Ensemble *ensemble)
{
    if (!ensemble)
        return;
    etcd_close(ensemble->etcd);
    questions_free(ensemble->questions);
    arena_free(&ensemble->survey.arena);
    arena_free(&ensemble->arena);
    free(ensemble);
}
