#include "fe/backup/restore_tables.h"
#include "fe/catalog/history.h"
#include "fe/router/router.h"
#include "fe/txn/load.h"

typedef struct {
    BackupJob job;
    ImageChoice choice;
    Restoration restoration;
    bool is_staged;

    const Snapshot *snapshot;  /* that has the pending tables; the load then keeps its records */
    const CatalogTable *first; /* of those; NULL if there are only views */
    uint64_t load_id, last_file;
    Load *load; /* it only keeps the new files from being taken for strays */
    Ids objects;
} Restore;

/* Files that are bound for one vault, or for backends' disks. */
typedef struct {
    uint64_t vault;
    Shipments shipments;
} Destination;
typedef LIST(Destination) Destinations;

static Restore *restore_of(BackupJob *job)
{
    return CONTAINER_OF(job, Restore, job);
}

/* A vault may hold anyone's backups, so the caller needs the right to read what they were made from. */
static Status name_tables(Restore *restore, Error *err)
{
    const Command *command = &restore->restoration.command;
    FOR_EACH (copy, restore->job.image.tables) {
        Table *table = &copy->table.schema;
        TRY(command_require(command, PRIV_SELECT, (GrantLevel){restore->job.image.database.name, table->name},
                            err));
        Str name = table->name;
        FOR_EACH (named, restore->choice.tables)
            if (named->alias.length > 0 && str_equal(named->table, name))
                table->name = named->alias;
    }
    return OK;
}

/* ---- Files ---- */

static Shipments *bound_for(Destinations *destinations, uint64_t vault, Arena *arena)
{
    FOR_EACH (destination, *destinations)
        if (destination->vault == vault)
            return &destination->shipments;
    LIST_PUSH(arena, destinations, (Destination){.vault = vault});
    return &destinations->items[destinations->count - 1].shipments;
}

static void send_to_replicas(const Command *command, const Tablet *tablet, FileRef source, NewFile *file,
                             Shipments *out)
{
    FOR_EACH (replica, tablet->replicas)
        if (command->liveness.is_alive(command->liveness.context, replica->backend)) {
            LIST_PUSH(command->arena, &file->holders, replica->backend);
            LIST_PUSH(command->arena, out, (Shipment){.backend = replica->backend, .file = source});
        }
}

/* A local table's replicas each fetch its files. A shared one's are copied by their owners in the caller's
 * group. */
static Status ship_partition(Restore *restore, const Partition *partition, FileImages files, NewFile *made,
                             Destinations *destinations, Error *err)
{
    const Command *command = &restore->restoration.command;
    Routing routing = command_routing(command);
    const TableGroup *group = snapshot_group(command->snapshot, partition->group);
    Backends owners = group->vault ? route_owners(&routing, group, WORK_LOAD) : (Backends){0};
    if (group->vault && owners.count == 0)
        return fail(err, ERR_INVALID, "No backend load available: none of your compute group is alive");
    Shipments *out = bound_for(destinations, group->vault, command->arena);
    for (size_t i = 0; i < files.count; i++) {
        const DataFile *file = &files.items[i];
        FileRef source = {made[i].id, file->bytes, file->checksum, file->place};
        source.place.vault = restore->job.vault.id;
        if (group->vault)
            LIST_PUSH(command->arena, out, (Shipment){owners.items[file->shard]->id, source, &made[i].place});
        else
            send_to_replicas(command, &partition->tablets.items[file->shard], source, &made[i], out);
    }
    return OK;
}

static Status plan_table(Restore *restore, const TableImage *copy, uint64_t id, LoadCommit *commit,
                         Destinations *destinations, Error *err)
{
    const Command *command = &restore->restoration.command;
    const CatalogTable *table = snapshot_table_by_id(command->snapshot, id);
    if (!table || table->schema.partitioning->partitions.count != copy->files.count)
        return fail(err, ERR_INVALID, "Table '%.*s' was changed during the restore",
                    STR_ARG(copy->table.schema.name));
    Routing routing = command_routing(command);
    const Backend *writer;
    TRY(route_load(&routing, &table->schema, &writer, err));
    size_t count = 0;
    FOR_EACH (files, copy->files)
        count += files->count;
    if ((restore->last_file + count) >> FILE_NUMBER_BITS != restore->load_id)
        return fail(err, ERR_TOO_LONG,
                    "That is too many files for one restore: choose some tables at a time");

    NewFile *made = arena_array(command->arena, NewFile, count);
    *commit = (LoadCommit){.table = table,
                           .files = {made, count, count},
                           .summaries = count > 0 ? copy->summaries : NULL,
                           .writer_tag = writer->tag,
                           .marked_version = UINT64_MAX};
    restore->first = restore->first ? restore->first : table;
    const TablePartition *defined = table->schema.partitioning->partitions.items;
    FOR_EACH (files, copy->files) {
        const Partition *partition = snapshot_partition(command->snapshot, defined++->id);
        image_renumber(*files, partition, &restore->last_file, made);
        TRY(ship_partition(restore, partition, *files, made, destinations, err));
        made += files->count;
    }
    return OK;
}

static Status plan_shipping(Restore *restore, const Destination *destination, Error *err)
{
    BackupJob *job = &restore->job;
    Arena *arena = job->request->arena;
    Crates crates = crates_pack(destination->shipments, arena);
    if (!destination->vault || crates.count == 0) {
        shipping_plan_fetches(&job->shipping, crates, job->stored.folder);
        return OK;
    }
    Consignment to = {.vault = destination->vault, .source_folder = job->stored.folder};
    TRY(objects_claim(&job->request->frontend->loads->objects, to.vault, crates.count, &to.first_object,
                      err));
    for (size_t i = 0; i < crates.count; i++)
        LIST_PUSH(arena, &restore->objects, to.first_object + i);
    shipping_plan_stores(&job->shipping, crates, to);
    return OK;
}

static Status plan_files(Restore *restore, Error *err)
{
    Restoration *restoration = &restore->restoration;
    Request *request = restore->job.request;
    Destinations destinations = {0};
    TRY(load_ids_take(&request->frontend->loads->ids, &restore->load_id, err));
    restore->last_file = restore->load_id << FILE_NUMBER_BITS;
    restoration->commits = arena_array(request->arena, LoadCommit, restoration->tables.count);
    for (size_t i = 0; i < restoration->tables.count; i++)
        if (restoration->tables.items[i])
            TRY(plan_table(restore, &restore->job.image.tables.items[i], restoration->tables.items[i],
                           &restoration->commits[i], &destinations, err));
    FOR_EACH (destination, destinations)
        TRY(plan_shipping(restore, destination, err));
    return OK;
}

/* ---- Steps ---- */

static void take_snapshot(Restore *restore)
{
    Request *request = restore->job.request;
    snapshot_release(restore->snapshot);
    restore->snapshot = catalog_snapshot(request->frontend->catalog);
    restore->restoration.command = command_make(request, restore->snapshot);
}

static Status prepare(BackupJob *job, Vault *vault, Error *err)
{
    Restore *restore = restore_of(job);
    Restoration *restoration = &restore->restoration;
    Arena *arena = job->request->arena;
    TRY(shelf_open(vault, job->status.name, restoration->options.timestamp, arena, &job->stored, &job->image,
                   err));
    take_snapshot(restore);
    TRY(image_choose(&job->image, restore->choice, arena, err));
    TRY(name_tables(restore, err));
    backup_job_describe_tables(job);
    TRY(catalog_change(job->request->frontend->catalog, change_stage_restore, restoration, err));
    restore->is_staged = true;
    take_snapshot(restore);
    job_choose_stand_ins(job, &restoration->command, WORK_LOAD);
    return plan_files(restore, err);
}

static void open_load(BackupJob *job)
{
    Restore *restore = restore_of(job);
    if (!restore->first)
        return;
    restore->load = load_begin(job->request->frontend->loads,
                               (LoadOptions){restore->load_id, restore->snapshot, .table = restore->first});
    snapshot_release(restore->snapshot);
    restore->snapshot = NULL;
}

static Status complete(BackupJob *job, Vault *vault, Error *err)
{
    (void)vault;
    Restore *restore = restore_of(job);
    for (size_t i = 0; i < restore->restoration.tables.count; i++)
        shipping_strike_lost(&job->shipping, restore->restoration.commits[i].files);
    take_snapshot(restore);
    return catalog_change_by(job->request->frontend->catalog, restore->restoration.command.who,
                             change_commit_restore, &restore->restoration, err);
}

static Status undo(BackupJob *job, Vault *vault, Error *err)
{
    (void)vault;
    Restore *restore = restore_of(job);
    if (!restore->is_staged)
        return OK;
    return catalog_change(job->request->frontend->catalog, change_abandon_restore, &restore->restoration,
                          err);
}

static void end(BackupJob *job)
{
    Restore *restore = restore_of(job);
    load_end(restore->load, job->status.error.status == OK);
    FOR_EACH (object, restore->objects)
        objects_let_go(&job->request->frontend->loads->objects, *object);
    snapshot_release(restore->snapshot);
}

void restore_start(Command *command, BackupOrder order, RestoreOptions options)
{
    static const BackupSteps steps = {"PENDING", "DOWNLOADING", "COMMITTING", prepare,
                                      open_load, complete,      undo,         end};
    Restore *restore = arena_new(command->arena, Restore);
    BackupJob *job = &restore->job;
    restore->choice = order.choice;
    restore->restoration = (Restoration){.image = &job->image,
                                         .database = order.database,
                                         .options = options,
                                         .source_vault = order.vault->id};
    job->status = (BackupStatus){.kind = JOB_RESTORE,
                                 .allocation = allocation_format(options.allocation, command->arena),
                                 .replicas = allocation_total(options.allocation),
                                 .reserves_replicas = options.reserves_replicas,
                                 .reserves_dynamic_rules = options.reserves_dynamic_rules};
    backup_job_launch(job, command, &steps, order);
}
