/* fe/backup/backup.h: copying a database to a vault, and back. README.md argues the design. Both calls are a
 * handler's last: once it has returned OK, the statement lasts until the job has ended. On a statement
 * thread. */
#pragma once
#include "fe/backup/job.h"

/* With `is_unique`, it fails if the vault has a complete backup of that name. */
MUST_USE Status backup_start(Command *command, BackupOrder order, bool is_unique, Error *err);

typedef struct {
    Str timestamp;          /* empty for the latest */
    Allocation allocation;  /* for all local tables; or empty */
    bool reserves_replicas; /* fails, rather than fall back on the default allocation */
    bool reserves_dynamic_rules;
    bool has_vault;
    Str vault; /* for all tables; empty for local disks */
} RestoreOptions;

void restore_start(Command *command, BackupOrder order, RestoreOptions options);
