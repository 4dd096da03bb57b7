#include "fe/upkeep/sweep.h"
#include "fe/catalog/vaults.h"
#include "fe/ensemble/leadership.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"

#define RETRY_MICROS (2 * MICROS_PER_SECOND)

/* An upload that was given up may still land, so its key is deleted again, ever more seldom, for so long. */
#define LATE_UPLOAD_MICROS (MICROS_PER_SECOND * 3600 * 24)
enum { PAUSE_GROWTH = 3 };

enum { DELETIONS_AT_ONCE = 1000 };

bool sweep_is_due(const StoredObject *object, int64_t now)
{
    int64_t pause = RETRY_MICROS + MAX(object->deleted - object->condemned, 0) * PAUSE_GROWTH;
    return object->condemned && (!object->deleted || now >= object->deleted + pause);
}

static Ids due_objects(const Sweep *sweep, const Snapshot *snapshot, Arena *arena)
{
    StoredObjects loose = snapshot_loose_objects(snapshot, arena);
    int64_t now = clock_wall();
    Ids due = {0};
    FOR_EACH (object, loose)
        if ((*object)->vault == sweep->vault && sweep_is_due(*object, now))
            LIST_PUSH(arena, &due, (*object)->id);
    return due;
}

static Status change_record_deletions(Edit *edit, void *argument, Error *err)
{
    (void)err;
    const Ids *ids = argument;
    edit_describe(edit, "%zu objects were deleted", ids->count);
    FOR_EACH (id, *ids) {
        const StoredObject *stored = snapshot_object(edit_state(edit), *id);
        if (!stored) /* its stock gave it back meanwhile */
            continue;
        StoredObject object = *stored;
        object.deleted = clock_wall();
        if (object.landed || object.deleted - object.condemned > LATE_UPLOAD_MICROS)
            edit_remove(edit, RECORD_OBJECT, &object);
        else
            edit_put(edit, RECORD_OBJECT, &object);
    }
    edit_forget_dropped_vaults(edit);
    return OK;
}

static Status delete_due(const Sweep *sweep, Vault *vault, Arena *arena, Error *err)
{
    Frontend *frontend = sweep->frontend;
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    Str folder = vault_cluster_folder(snapshot_cluster_id(snapshot), arena);
    Ids due = due_objects(sweep, snapshot, arena);
    snapshot_release(snapshot);
    for (size_t done = 0; done < due.count && leadership_may_delete(frontend->leadership);
         done += DELETIONS_AT_ONCE) {
        Ids some = {due.items + done, MIN(due.count - done, DELETIONS_AT_ONCE), 0};
        Str *keys = arena_array(arena, Str, some.count);
        for (size_t i = 0; i < some.count; i++)
            keys[i] = vault_object_key(folder, some.items[i], arena);
        TRY(vault_delete(vault, keys, some.count, err));
        TRY(catalog_change(frontend->catalog, change_record_deletions, &some, err));
    }
    return OK;
}

static Status run(VaultJob *job, Vault *vault, Error *err)
{
    const Sweep *sweep = CONTAINER_OF(job, Sweep, job);
    Arena arena = arena_make(&sweep->frontend->budget);
    Status status = delete_due(sweep, vault, &arena, err);
    arena_free(&arena);
    return status;
}

static void ended(Post *post)
{
    Sweep *sweep = CONTAINER_OF(post, Sweep, job.done);
    bool failed = sweep->job.error.status != OK;
    if (failed && !sweep->failed_at && !sweep->job.cancelled)
        log_warning("unused objects are kept for now: %s", sweep->job.error.message);
    sweep->failed_at = failed ? clock_monotonic() : 0;
    sweep->running = false;
}

void sweep_start(Sweep *sweep)
{
    if (sweep->running || (sweep->failed_at && clock_monotonic() < sweep->failed_at + RETRY_MICROS))
        return;
    const Snapshot *snapshot = catalog_snapshot(sweep->frontend->catalog);
    const StorageVault *vault = snapshot_vault(snapshot, sweep->vault);
    sweep->running = vault != NULL;
    sweep->job.run = run;
    sweep->job.done.run = ended;
    if (vault)
        vault_job_start(sweep->frontend->vault_jobs, &vault->settings, &sweep->job);
    snapshot_release(snapshot);
}
