/* fe/backup/job.h: how a backup or a restore runs, as the rest of its statement. The frontend prepares it,
 * backends copy the files, and the frontend completes it. A job is in one thread's hands at a time. */
#pragma once
#include "fe/backup/job_list.h"
#include "fe/backup/shelf.h"
#include "fe/backup/shipping.h"
#include "fe/router/router.h"
#include "fe/statements/command.h"
#include "fe/vault/vault_jobs.h"

typedef struct BackupJob BackupJob;
typedef Status BackupStep(BackupJob *job, Vault *vault, Error *err); /* on a vault thread */

typedef struct {
    const char *preparing, *copying, *completing; /* for SHOW */
    BackupStep *prepare;                          /* plans the shipping */
    void (*prepared)(BackupJob *job);             /* on the loop; may be NULL */
    BackupStep *complete;
    BackupStep *undo;            /* after any failure */
    void (*end)(BackupJob *job); /* on the loop, whatever has happened */
} BackupSteps;

/* It is embedded in something that lives in the request's arena. */
struct BackupJob {
    Request *request;
    const BackupSteps *steps;
    VaultSettings vault;
    BackupStatus status;
    StoredBackup stored;
    DatabaseImage image;
    Shipping shipping;

    BackupStep *step;
    VaultJob visit;
    Timer timer;
};

/* What both statements say. */
typedef struct {
    Str database, name;
    const VaultSettings *vault;
    ImageChoice choice;
    uint64_t timeout; /* seconds */
} BackupOrder;

/* The job starts once the handler has returned OK. */
void backup_job_launch(BackupJob *job, Command *command, const BackupSteps *steps, BackupOrder order);

/* Before the shipping is planned: any backend that may do the caller's work can take over from another. */
void job_choose_stand_ins(BackupJob *job, const Command *command, Work work);

/* Sets what SHOW says of the image's tables. */
void backup_job_describe_tables(BackupJob *job);
