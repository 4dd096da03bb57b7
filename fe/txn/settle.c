/* Getting a load ready to commit: copying its files to a quorum, and having superseded rows marked. */
#include "fe/membership/membership.h"
#include "fe/router/router.h"
#include "fe/txn/load_state.h"
#include "sql/base/clock.h"

/* How long a commit that has its quorum waits for the other replicas. */
#define GRACE_MICROS (250 * MICROS_PER_MILLI)

typedef LIST(uint32_t) FileNumbers; /* positions in the commit */

/* Gets one backend its files, with one request out at a time. */
typedef struct Copier {
    Load *load;
    uint64_t backend;
    RpcStream stream;
    FileNumbers queued, asked;
} Copier;

static Status fail_quorum(const CatalogTable *table, uint64_t tablet, size_t alive, uint32_t quorum,
                          const Error *cause, Error *err)
{
    return fail(err, ERR_UNAVAILABLE,
                "tablet %" PRIu64
                " of table %.*s.%.*s: alive replica num %zu < load required replica num %u%s%s",
                tablet, STR_ARG(table->schema.database), STR_ARG(table->schema.name), alive, quorum,
                cause ? ": " : "", cause ? cause->message : "");
}

Status load_check_quorum(Frontend *frontend, const Snapshot *snapshot, const CatalogTable *table, Error *err)
{
    const Partitioning *partitioning = table->schema.partitioning;
    FOR_EACH (partition, partitioning->partitions)
        if (partition->group != partitioning->partitions.items[0].group)
            return OK;
    if (partitioning->partitions.count == 0)
        return OK;
    const Partition *typical = snapshot_partition(snapshot, partitioning->partitions.items[0].id);
    uint32_t quorum = load_quorum(snapshot, table, typical->group);
    FOR_EACH (tablet, typical->tablets) {
        size_t alive = 0;
        FOR_EACH (replica, tablet->replicas)
            alive += membership_is_alive(frontend->membership, replica->backend);
        if (alive < quorum) {
            fail_quorum(table, tablet->id, alive, quorum, NULL, err);
            return err->status = ERR_INVALID;
        }
    }
    return OK;
}

/* A backend carries on with the file that it has begun, and the upkeep brings it the rest. */
static void stop_copying(Load *load)
{
    timer_stop(load->loads->frontend->loop, &load->timer);
    FOR_EACH (copier, load->copiers) {
        rpc_close(&(*copier)->stream);
        (*copier)->queued.count = 0;
    }
}

static uint32_t file_quorum(const Load *load, const NewFile *file)
{
    return load_quorum(load->snapshot, load->table,
                       snapshot_tablet_partition(load->snapshot, file->tablet)->group);
}

static const NewFile *find_short_file(const Load *load)
{
    FOR_EACH (file, load->commit.files)
        if (!file->obsolete && file->holders.count < file_quorum(load, file))
            return file;
    return NULL;
}

static void answer(Load *load, const Error *error)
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

static void decide(Load *load)
{
    if (load->state != LOAD_COPYING)
        return;
    Frontend *frontend = load->loads->frontend;
    bool copying = false;
    FOR_EACH (copier, load->copiers)
        copying |= rpc_is_open(&(*copier)->stream);
    const NewFile *short_file = find_short_file(load);
    if (copying && !short_file && !load->timer.slot && !load->waited)
        timer_start(frontend->loop, &load->timer, GRACE_MICROS);
    if (copying && (short_file || !load->waited))
        return;

    if (short_file) {
        Error error;
        fail_quorum(load->table, short_file->tablet, short_file->holders.count, file_quorum(load, short_file),
                    load->copy_error.status == OK ? NULL : &load->copy_error, &error);
        answer(load, &error);
    } else if (load->wants_marks) {
        start_marking(load);
    } else {
        answer(load, &NO_ERROR);
    }
}

static void grace_ended(Timer *timer)
{
    Load *load = CONTAINER_OF(timer, Load, timer);
    load->waited = true;
    decide(load);
}

static void copy_queued(Copier *copier);

static void on_copied(RpcStream *stream, Message message)
{
    Copier *copier = CONTAINER_OF(stream, Copier, stream);
    Load *load = copier->load;
    Outcome outcome;
    outcome_read(message, &load->arena, &outcome);
    rpc_close(stream);
    if (outcome.error.status != OK)
        load->copy_error = outcome.error;
    FOR_EACH (number, copier->asked) {
        NewFile *file = &load->commit.files.items[*number];
        if (outcome_has_fetched(&outcome, file->id))
            LIST_PUSH(&load->arena, &file->holders, copier->backend);
    }
    copy_queued(copier);
    decide(load);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    Copier *copier = CONTAINER_OF(stream, Copier, stream);
    copier->load->copy_error = *reason;
    decide(copier->load);
}

static void copy_queued(Copier *copier)
{
    static const StreamEvents events = {.received = on_copied, .broken = on_broken};
    Load *load = copier->load;
    Channel *channel = membership_channel(load->loads->frontend->membership, copier->backend);
    if (!channel || rpc_is_open(&copier->stream) || copier->queued.count == 0)
        return;
    copier->asked = copier->queued;
    copier->queued = (FileNumbers){0};
    const Backend *replica = snapshot_backend(load->snapshot, copier->backend);
    FileSet set = {.foreign = replica && !str_equal(replica->tag, load->commit.writer_tag)};
    FOR_EACH (source, load->sources)
        if (*source != copier->backend)
            LIST_PUSH(&load->arena, &set.holders, *source);
    FOR_EACH (number, copier->asked) {
        const NewFile *file = &load->commit.files.items[*number];
        LIST_PUSH(&load->arena, &set.files, new_file_ref(file));
    }
    message_open(&copier->stream, channel, &events, MESSAGE_FETCH, file_sets_message,
                 &(FileSets){&set, 1, 1});
}

static Copier *copier_for(Load *load, uint64_t backend)
{
    FOR_EACH (copier, load->copiers)
        if ((*copier)->backend == backend)
            return *copier;
    Copier *copier = arena_new(&load->arena, Copier);
    *copier = (Copier){.load = load, .backend = backend};
    LIST_PUSH(&load->arena, &load->copiers, copier);
    return copier;
}

void load_add_source(Load *load, uint64_t backend)
{
    FOR_EACH (source, load->sources)
        if (*source == backend)
            return;
    LIST_PUSH(&load->arena, &load->sources, backend);
}

/* Asks each of the tablet's replicas that is not known to hold the file. Other holders do not count. */
static void replicate(Load *load, uint32_t number)
{
    NewFile *file = &load->commit.files.items[number];
    const Tablet *tablet = snapshot_tablet(load->snapshot, file->tablet);
    Ids known = file->holders;
    file->holders = (Ids){0};
    FOR_EACH (holder, known) {
        load_add_source(load, *holder);
        load->littered |= !tablet_replica(tablet, *holder);
    }
    FOR_EACH (replica, tablet->replicas)
        if (ids_contain(known, replica->backend))
            LIST_PUSH(&load->arena, &file->holders, replica->backend);
        else
            LIST_PUSH(&load->arena, &copier_for(load, replica->backend)->queued, number);
}

void load_offer_new_files(Load *load)
{
    while (load->files_offered < load->commit.files.count)
        replicate(load, (uint32_t)load->files_offered++);
    FOR_EACH (copier, load->copiers)
        copy_queued(*copier);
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
        answer(load, error);
        return;
    }
    FOR_EACH (file, load->commit.files)
        load->littered |= file->obsolete;
    load->state = LOAD_COPYING;
    load_offer_written_files(load);
    decide(load);
}

static bool has_other_replicas(const Load *load, const Snapshot *latest)
{
    FOR_EACH (file, load->commit.files) {
        const Tablet *now = snapshot_tablet(latest, file->tablet);
        const Tablet *before = snapshot_tablet(load->snapshot, file->tablet);
        for (size_t i = 0; now && i < now->replicas.count; i++)
            if (!before || before->replicas.count != now->replicas.count ||
                !tablet_replica(before, now->replicas.items[i].backend))
                return true;
    }
    return false;
}

bool load_has_moved(const Load *load)
{
    const Snapshot *latest = catalog_snapshot(load->loads->frontend->catalog);
    bool moved = has_other_replicas(load, latest);
    snapshot_release(latest);
    return moved;
}

Status load_follow_catalog(Load *load, const Snapshot *latest, Error *err)
{
    const CatalogTable *table;
    TRY(load_find_table(latest, load->options.table, &table, err));
    FOR_EACH (file, load->commit.files)
        TRY(load_find_partition(latest, table, file->tablet, &(const Partition *){NULL}, err));
    if (has_other_replicas(load, latest)) {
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
        answer(load, &err);
        return;
    }
    load->state = LOAD_COPYING;
    load_offer_new_files(load);
    decide(load);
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
