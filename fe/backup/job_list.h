/* fe/backup/job_list.h: the backups and restores that this frontend is running, and the latest that it has
 * run. It is Frontend's `backups`, and is kept in memory only. Any thread, unless it says otherwise. */
#pragma once
#include "fe/session/request.h"

typedef struct Backups Backups;

typedef enum { JOB_BACKUP, JOB_RESTORE } BackupJobKind;

typedef struct {
    uint64_t id;
    BackupJobKind kind;
    Str name, database, timestamp, objects;
    const char *state;                           /* Doris's word; static */
    int64_t created, prepared, copied, finished; /* clock_wall; 0 until then */
    uint64_t bytes, bytes_copied;
    uint64_t timeout; /* seconds */
    Error error;

    /* For a restore. */
    Str allocation;
    uint64_t replicas;
    bool reserves_replicas, reserves_dynamic_rules;
} BackupStatus;
typedef LIST(BackupStatus) BackupStatuses;

Backups *backups_new(void);
void backups_free(Backups *backups); /* NULL is fine */

/* These three are for the loop. Entering gives it an id, and fails if its database has a job running. */
MUST_USE Status backups_enter(Backups *backups, Request *request, BackupStatus *status, Error *err);
void backups_update(Backups *backups, const BackupStatus *status);
Request *backups_find_running(Backups *backups, BackupJobKind kind, Str database); /* or NULL */

/* Oldest first. */
BackupStatuses backups_list(Backups *backups, BackupJobKind kind, Arena *arena);
