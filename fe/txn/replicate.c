/* Making files durable on their tablets' replicas, which are told to fetch them. */
#include "fe/membership/membership.h"
#include "fe/txn/load_state.h"

/* Gets one backend its files, with one request out at a time. */
typedef struct Copier {
    Load *load;
    uint64_t backend;
    RpcCall call;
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

static uint32_t file_quorum(const Load *load, const NewFile *file)
{
    return load_quorum(load->snapshot, load->table,
                       snapshot_tablet_partition(load->snapshot, file->tablet)->group);
}

Status replicate_check(const Load *load, Error *err)
{
    FOR_EACH (file, load->commit.files)
        if (!file->obsolete && file->holders.count < file_quorum(load, file))
            return fail_quorum(load->table, file->tablet, file->holders.count, file_quorum(load, file),
                               load->copy_error.status == OK ? NULL : &load->copy_error, err);
    return OK;
}

static void copy_queued(Copier *copier);

static void on_copied(RpcCall *call, const Outcome *outcome)
{
    Copier *copier = CONTAINER_OF(call, Copier, call);
    Load *load = copier->load;
    if (outcome->error.status != OK)
        load->copy_error = outcome->error;
    FOR_EACH (number, copier->asked) {
        NewFile *file = &load->commit.files.items[*number];
        if (outcome_has_fetched(outcome, file->id))
            LIST_PUSH(&load->arena, &file->holders, copier->backend);
    }
    if (call->answered)
        copy_queued(copier);
    load_decide(load);
}

static void copy_queued(Copier *copier)
{
    Load *load = copier->load;
    Channel *channel = membership_channel(load->loads->frontend->membership, copier->backend);
    if (!channel || call_is_out(&copier->call) || copier->queued.count == 0)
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
    call_start(&copier->call, channel, MESSAGE_FETCH, file_sets_message, &(FileSets){&set, 1, 1});
}

static Copier *copier_for(Load *load, uint64_t backend)
{
    FOR_EACH (copier, load->copiers)
        if ((*copier)->backend == backend)
            return *copier;
    Copier *copier = arena_new(&load->arena, Copier);
    *copier = (Copier){.load = load, .backend = backend, .call.ended = on_copied};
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
void replicate_offer(Load *load, uint32_t number)
{
    NewFile *file = &load->commit.files.items[number];
    const Tablet *tablet = snapshot_tablet(load->snapshot, file->tablet);
    Ids known = file->holders;
    file->holders = (Ids){0};
    FOR_EACH (holder, known) {
        load_add_source(load, *holder);
        load->littered |= tablet->replicas.count > 0 && !tablet_replica(tablet, *holder);
    }
    FOR_EACH (replica, tablet->replicas)
        if (ids_contain(known, replica->backend))
            LIST_PUSH(&load->arena, &file->holders, replica->backend);
        else
            LIST_PUSH(&load->arena, &copier_for(load, replica->backend)->queued, number);
}

void replicate_send(Load *load)
{
    FOR_EACH (copier, load->copiers)
        copy_queued(*copier);
}

bool replicate_is_busy(const Load *load)
{
    FOR_EACH (copier, load->copiers)
        if (call_is_out(&(*copier)->call))
            return true;
    return false;
}

/* A backend carries on with the file that it has begun, and the upkeep brings it the rest. */
void replicate_stop(Load *load)
{
    FOR_EACH (copier, load->copiers) {
        call_cancel(&(*copier)->call);
        (*copier)->queued.count = 0;
    }
}

bool replicate_is_outdated(const Load *load, const Snapshot *latest)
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
    bool moved = replicate_is_outdated(load, latest);
    snapshot_release(latest);
    return moved;
}
