/* Getting a load ready to commit: making its files durable, and having superseded rows marked. A file goes to
 * its tablet's replicas or to its vault, and the way that does not apply finds nothing to do. */
#include "fe/membership/membership.h"
#include "fe/router/router.h"
#include "fe/txn/load_state.h"
#include "fe/txn/staged.h"
#include "sql/base/clock.h"

/* How long a commit that has its quorum waits for the other replicas. */
#define GRACE_MICROS (250 * MICROS_PER_MILLI)

static void stop_copying(Load *load)
{
    timer_stop(load->loads->frontend->loop, &load->timer);
    replicate_stop(load);
    upload_stop(load);
}

void load_answer(Load *load, const Error *error)
{
    stop_copying(load);
    if (error->status != OK)
        load->files_offered = 0;
    load->state = LOAD_STILL;
    load->done(load->owner, error);
}

static SupersedeDone marked;

static void start_marking(Load *load)
{
    timer_stop(load->loads->frontend->loop, &load->timer);
    load->state = LOAD_MARKING;
    load->wants_marks = false;
    if (!load->supersede)
        load->supersede = supersede_new(load->loads, &load->options, &load->commit, load->next_file,
                                        &load->arena, marked, load);
    supersede_start(load->supersede, load->basis);
}

void load_decide(Load *load)
{
    if (load->state != LOAD_COPYING || upload_is_busy(load))
        return;
    Error error;
    bool copying = replicate_is_busy(load), is_short = replicate_check(load, &error) != OK;
    if (copying && !is_short && !timer_is_running(&load->timer) && !load->waited)
        timer_start(load->loads->frontend->loop, &load->timer, GRACE_MICROS);
    if (copying && (is_short || !load->waited))
        return;

    if (is_short)
        load_answer(load, &error);
    else if (load->wants_marks)
        start_marking(load);
    else
        load_answer(load, &NO_ERROR);
}

static void grace_ended(Timer *timer)
{
    Load *load = CONTAINER_OF(timer, Load, timer);
    load->waited = true;
    load_decide(load);
}

void load_offer_new_files(Load *load)
{
    for (; load->files_offered < load->commit.files.count; load->files_offered++) {
        replicate_offer(load, (uint32_t)load->files_offered);
        upload_offer(load, &load->commit.files.items[load->files_offered]);
    }
    replicate_send(load);
    upload_send(load);
}

void load_offer_written_files(Load *load)
{
    for (size_t i = load->files_offered; i < load->commit.files.count; i++)
        LIST_PUSH(&load->arena, &load->commit.files.items[i].holders, load->options.writer);
    load_offer_new_files(load);
}

static void marked(void *owner, const Error *error)
{
    Load *load = owner;
    if (error->status != OK) {
        load_answer(load, error);
        return;
    }
    FOR_EACH (file, load->commit.files)
        load->littered |= file->obsolete;
    load->state = LOAD_COPYING;
    load_offer_written_files(load);
    load_decide(load);
}

Status load_follow_catalog(Load *load, const Snapshot *latest, Error *err)
{
    const CatalogTable *table;
    TRY(load_find_table(latest, load->options.table, &table, err));
    FOR_EACH (file, load->commit.files)
        TRY(load_find_partition(latest, table, file->tablet, &(const Partition *){NULL}, err));
    if (replicate_is_outdated(load, latest)) {
        stop_copying(load);
        load->littered = true;
        load->waited = false;
        load->files_offered = 0;
    }
    snapshot_drop_records(load->snapshot);
    load->snapshot = snapshot_keep_records(latest);
    load->table = table;
    return OK;
}

/* A merge has no user, and fails with its backend. */
static Status ensure_writer(Load *load, AccountName user, Error *err)
{
    Frontend *frontend = load->loads->frontend;
    if (load_is_merge(load) || membership_is_alive(frontend->membership, load->options.writer))
        return OK;
    Routing routing = {.snapshot = load->snapshot,
                       .user = user,
                       .group = load->options.compute_group,
                       .liveness = membership_liveness(frontend->membership),
                       .arena = &load->arena};
    const Backend *writer;
    TRY(route_load(&routing, &load->table->schema, &writer, err));
    load->options.writer = writer->id;
    load->littered = true;
    return OK;
}

static void start(Load *load, AccountName user, LoadDone *done, void *owner)
{
    load->timer.fire = grace_ended;
    load->done = done;
    load->owner = owner;
    Error err;
    const Snapshot *latest = catalog_snapshot(load->loads->frontend->catalog);
    Status status = load_follow_catalog(load, load->basis ? load->basis : latest, &err);
    snapshot_release(latest);
    if (status != OK || (load->wants_marks && ensure_writer(load, user, &err) != OK)) {
        load_answer(load, &err);
        return;
    }
    if (load->supersede && upload_has_stranded_vectors(load))
        load_restore(load, load_written(load, &load->arena));
    load->state = LOAD_COPYING;
    load_offer_new_files(load);
    load_decide(load);
}

void load_copy(Load *load, LoadDone *done, void *owner)
{
    load->wants_marks = false;
    load->basis = NULL;
    start(load, (AccountName){0}, done, owner);
}

void load_settle(Load *load, const Snapshot *basis, AccountName user, LoadDone *done, void *owner)
{
    load->wants_marks = load_deletes_by_key(load);
    load->commit.outdated = false;
    load->basis = basis;
    start(load, user, done, owner);
}

void load_stop(Load *load)
{
    stop_copying(load);
    if (load->supersede)
        supersede_stop(load->supersede);
    if (load->state != LOAD_STILL)
        load->files_offered = 0;
    load->state = LOAD_STILL;
}
