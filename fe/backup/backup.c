#include "fe/backup/backup.h"
#include "fe/query/coordinator.h"
#include "fe/router/router.h"
#include "fe/txn/load.h"

enum { FIRST_OBJECT = 1 };

typedef struct {
    BackupJob job;
    const Snapshot *snapshot;
    Hold hold; /* keeps the files of its own tables from deletion, and no others */
    bool is_unique;
} Backup;

static Status require_unused_name(const BackupJob *job, Vault *vault, Error *err)
{
    StoredBackups namesakes;
    TRY(shelf_list(vault, job->status.name, (Str){0}, job->request->arena, &namesakes, err));
    FOR_EACH (other, namesakes)
        if (other->manifest_bytes > 0)
            return fail(err, ERR_INVALID, "Snapshot with name '%.*s' already exists in storage vault '%s'",
                        STR_ARG(other->name), job->vault.name.data);
    return OK;
}

static Status prepare(BackupJob *job, Vault *vault, Error *err)
{
    TRY(image_add_summaries(&job->image, job->request->frontend->catalog, job->request->arena, err));
    return CONTAINER_OF(job, Backup, job)->is_unique ? require_unused_name(job, vault, err) : OK;
}

static void narrow_hold(BackupJob *job)
{
    Backup *backup = CONTAINER_OF(job, Backup, job);
    Arena *arena = job->request->arena;
    Plans scans = {0};
    FOR_EACH (copy, job->image.tables) {
        Plan *scan = arena_new(arena, Plan);
        scan->scan.table = &copy->table.schema;
        LIST_PUSH(arena, &scans, scan);
    }
    hold_begin(&job->request->frontend->coordinator->holds, &backup->hold, backup->snapshot, scans);
}

static Status complete(BackupJob *job, Vault *vault, Error *err)
{
    return shelf_put_manifest(vault, &job->stored, &job->image, job->request->arena, err);
}

static Status undo(BackupJob *job, Vault *vault, Error *err)
{
    return job->status.prepared ? shelf_delete(vault, &job->stored, job->request->arena, err) : OK;
}

static void end(BackupJob *job)
{
    Backup *backup = CONTAINER_OF(job, Backup, job);
    hold_end(&job->request->frontend->coordinator->holds, &backup->hold);
    snapshot_release(backup->snapshot);
}

/* A file is sent by the backend that would read it for the caller's query. */
static Status ship_partition(Routing *routing, const Table *table, const TablePartition *partition,
                             FileImages files, Shipments *out, Error *err)
{
    LIST(uint32_t) shards = {0};
    FOR_EACH (file, files)
        if (shards.count == 0 || shards.items[shards.count - 1] != file->shard)
            LIST_PUSH(routing->arena, &shards, file->shard);
    if (shards.count == 0)
        return OK;
    ScanRoute scan = {table, {&partition, 1, 1}, shards.items, shards.count, NULL};
    routing->turn++;
    TRY(route_scans(routing, &scan, 1, err));
    FOR_EACH (file, files)
        LIST_PUSH(routing->arena, out,
                  (Shipment){scan.backends[file->shard]->id, file_ref(file), &file->place});
    return OK;
}

static Status list_shipments(const Command *command, const DatabaseImage *image, Shipments *out, Error *err)
{
    Routing routing = command_routing(command);
    FOR_EACH (copy, image->tables) {
        const Table *table = &copy->table.schema;
        TRY(command_require(command, PRIV_SELECT, (GrantLevel){table->database, table->name}, err));
        for (size_t i = 0; i < copy->files.count; i++)
            TRY(ship_partition(&routing, table, &table->partitioning->partitions.items[i],
                               copy->files.items[i], out, err));
    }
    return OK;
}

Status backup_start(Command *command, BackupOrder order, bool is_unique, Error *err)
{
    static const BackupSteps steps = {"SNAPSHOTING", "UPLOADING", "UPLOAD_INFO", prepare,
                                      narrow_hold,   complete,    undo,          end};
    Arena *arena = command->arena;
    const Database *database;
    TRY(require_known_database(command->snapshot, order.database, &database, err));
    Backup *backup = arena_new(arena, Backup);
    BackupJob *job = &backup->job;
    job->image = image_capture(command->snapshot, database, arena);
    Shipments shipments = {0};
    TRY(image_choose(&job->image, order.choice, arena, err));
    TRY(list_shipments(command, &job->image, &shipments, err));

    backup->snapshot = snapshot_retain(command->snapshot);
    backup->is_unique = is_unique;
    job->status.kind = JOB_BACKUP;
    job->stored = shelf_new_backup(order.name, arena);
    backup_job_launch(job, command, &steps, order);
    backup_job_describe_tables(job);
    job_choose_stand_ins(job, command, WORK_QUERY);
    Crates crates = crates_pack(shipments, arena);
    shipping_plan_stores(&job->shipping, crates,
                         (Consignment){job->vault.id, FIRST_OBJECT, .folder = job->stored.folder});
    for (size_t i = 0; i < crates.count; i++)
        LIST_PUSH(arena, &job->stored.objects,
                  (VaultObject){vault_object_key(job->stored.folder, FIRST_OBJECT + i, arena),
                                crates.items[i].bytes});
    return OK;
}
