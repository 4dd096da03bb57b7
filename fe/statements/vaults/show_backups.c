/* SHOW BACKUP, SHOW RESTORE and SHOW SNAPSHOT. */
#include "fe/backup/job_list.h"
#include "fe/backup/shelf.h"
#include "fe/statements/vaults/vaults.h"

typedef void JobRow(Listing *listing, const BackupStatus *job, Str time_zone);

static void list_outcome(Listing *listing, const BackupStatus *job, Str time_zone)
{
    bool has_failed = job->error.status != OK;
    listing_time(listing, job->copied, time_zone);
    listing_time(listing, job->finished, time_zone);
    listing_text(listing, STR(""));
    listing_printf(listing, "%" PRIu64 "/%" PRIu64 " bytes", job->bytes_copied, job->bytes);
    listing_printf(listing, "%s", has_failed ? job->error.message : "");
    if (has_failed)
        listing_printf(listing, "[COMMON_ERROR, msg: %s]", job->error.message);
    else
        listing_text(listing, STR("[OK]"));
    listing_number(listing, job->timeout);
}

static void list_backup(Listing *listing, const BackupStatus *job, Str time_zone)
{
    listing_number(listing, job->id);
    listing_text(listing, job->name);
    listing_text(listing, job->database);
    listing_text(listing, str_of(job->state));
    listing_text(listing, job->objects);
    listing_time(listing, job->created, time_zone);
    listing_time(listing, job->prepared, time_zone);
    list_outcome(listing, job, time_zone);
}

static void list_restore(Listing *listing, const BackupStatus *job, Str time_zone)
{
    listing_number(listing, job->id);
    listing_text(listing, job->name);
    listing_text(listing, job->timestamp);
    listing_text(listing, job->database);
    listing_text(listing, str_of(job->state));
    listing_bool(listing, false);
    listing_number(listing, job->replicas);
    listing_text(listing, job->allocation);
    listing_bool(listing, job->reserves_replicas);
    listing_bool(listing, job->reserves_dynamic_rules);
    listing_text(listing, job->objects);
    listing_time(listing, job->created, time_zone);
    listing_time(listing, job->prepared, time_zone);
    listing_time(listing, job->prepared, time_zone);
    list_outcome(listing, job, time_zone);
}

/* Of the database that is named, or else the current one, or else all. */
static Status show_jobs(Command *command, BackupJobKind kind, const char *titles, JobRow *row, Error *err)
{
    Parser *parser = command->parser;
    Request *request = command->request;
    Str database = parse_from_database(command);
    ListingFilter filter = parse_listing_filter(parser);
    TRY(parser_finish(parser));
    TRY(command_require(command, PRIV_LOAD, (GrantLevel){.database = database}, err));
    Listing listing = listing_make(command->arena, titles);
    BackupStatuses jobs = backups_list(request->frontend->backups, kind, command->arena);
    FOR_EACH (job, jobs)
        if (database.length == 0 || str_equal(database, job->database))
            row(&listing, job, request->settings->time_zone);
    return listing_send(&listing, filter, request, err);
}

Status show_backups(Command *command, Error *err)
{
    return show_jobs(command, JOB_BACKUP,
                     "JobId SnapshotName DbName State BackupObjs CreateTime SnapshotFinishedTime "
                     "UploadFinishedTime FinishedTime UnfinishedTasks Progress TaskErrMsg Status Timeout",
                     list_backup, err);
}

Status show_restores(Command *command, Error *err)
{
    return show_jobs(command, JOB_RESTORE,
                     "JobId Label Timestamp DbName State AllowLoad ReplicationNum ReplicaAllocation "
                     "ReserveReplica ReserveDynamicPartitionEnable RestoreObjs CreateTime MetaPreparedTime "
                     "SnapshotFinishedTime DownloadFinishedTime FinishedTime UnfinishedTasks Progress "
                     "TaskErrMsg Status Timeout",
                     list_restore, err);
}

typedef struct {
    Request *request;
    ListingFilter filter;
} Inquiry;

static Status list_snapshots(void *argument, Vault *vault, Error *err)
{
    const Inquiry *inquiry = argument;
    Arena *arena = inquiry->request->arena;
    StoredBackups backups;
    TRY(shelf_list(vault, (Str){0}, (Str){0}, arena, &backups, err));
    Listing listing = listing_make(arena, "Snapshot:exact Timestamp Status");
    FOR_EACH (backup, backups) {
        listing_text(&listing, backup->name);
        listing_text(&listing, backup->timestamp);
        listing_text(&listing, backup->manifest_bytes > 0 ? STR("OK") : STR("INCOMPLETE"));
    }
    return listing_send(&listing, inquiry->filter, inquiry->request, err);
}

Status show_snapshots(Command *command, Error *err)
{
    Parser *parser = command->parser;
    parser_expect(parser, "ON");
    parser_accept(parser, "STORAGE VAULT");
    Str name = parse_vault_name(parser);
    Inquiry *inquiry = arena_new(command->arena, Inquiry);
    *inquiry = (Inquiry){command->request, parse_listing_filter(parser)};
    const StorageVault *vault;
    TRY(parser_finish(parser));
    TRY(command_find_vault(command, name, &vault, err));
    command_continue_in_vault(command, vault->settings, list_snapshots, inquiry);
    return OK;
}
