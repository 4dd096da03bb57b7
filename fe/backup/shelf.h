/* fe/backup/shelf.h: the backups that a vault holds, each in a folder of its own. The calls that take a Vault
 * block, as in proto/vault/vault.h. Results live in the arena. */
#pragma once
#include "fe/catalog/image.h"
#include "proto/vault/vault.h"

typedef struct {
    Str name;
    Str timestamp; /* "2027-01-02-15-04-05", in UTC */
    Str folder;
    VaultObjects objects;    /* with the manifest */
    uint64_t manifest_bytes; /* 0 until it is complete */
} StoredBackup;
typedef LIST(StoredBackup) StoredBackups;

bool is_backup_name(Str name);

/* One that is yet to be written. */
StoredBackup shelf_new_backup(Str name, Arena *arena);

/* By name, and then oldest first. An empty name or timestamp matches any. */
MUST_USE Status shelf_list(Vault *vault, Str name, Str timestamp, Arena *arena, StoredBackups *out,
                           Error *err);

Status fail_unknown_backup(Str name, Str timestamp, Error *err);

/* Completes it. Fails unless the folder has every object that the image names. */
MUST_USE Status shelf_put_manifest(Vault *vault, const StoredBackup *backup, const DatabaseImage *image,
                                   Arena *arena, Error *err);

/* Reads the latest complete backup that matches, and likewise checks that its objects are there. */
MUST_USE Status shelf_open(Vault *vault, Str name, Str timestamp, Arena *arena, StoredBackup *found,
                           DatabaseImage *image, Error *err);

/* Deletes its manifest first, so that what a failure leaves cannot be taken for a backup. */
MUST_USE Status shelf_delete(Vault *vault, const StoredBackup *backup, Arena *arena, Error *err);
