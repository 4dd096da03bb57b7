/* storage/cache/vaults.h: the storage vaults that a backend has been told of, and the threads that wait for
 * them. Any thread. An empty `folder` is the cluster's own. */
#pragma once
#include "proto/rpc/sharing.h"
#include "proto/vault/vault.h"

typedef struct Vaults Vaults;

/* `work`, which it counts in by WorkCounter, outlives it. */
MUST_USE Status vaults_start(Str token, _Atomic uint64_t *work, Vaults **out, Error *err);
void vaults_stop(Vaults *vaults); /* runs what is queued; NULL is fine */

/* A MESSAGE_VAULTS. Never blocks. Calls that are under way finish with the settings that they began with. */
MUST_USE Status vaults_take_message(Vaults *vaults, uint64_t cluster, Str body, Arena *arena, Error *err);

/* The calls below block, and belong on this pool. Each vault has a share for reading and one for writing, and
 * no share can take all the threads. A task begins with vault_note_queued. */
Scheduler *vaults_pool(const Vaults *vaults);
CpuShare *vaults_share(const Vaults *vaults, uint64_t vault, bool writes);

/* These two fail as in proto/vault/vault.h. The range has no key, and its offset is within the file. */
MUST_USE Status vaults_read(Vaults *vaults, Str folder, FileRef file, VaultRange range, Error *err);
MUST_USE Status vaults_put(Vaults *vaults, Str folder, ObjectPlace place, const Str *pieces, size_t count,
                           Error *err);

/* As vaults_read, of whole files of one vault, whose checksums it verifies. Near neighbours share a request
 * if they are listed in order. */
MUST_USE Status vaults_read_files(Vaults *vaults, Str folder, const FileRef *files, size_t count,
                                  Arena *arena, Str *out, Error *err);

/* For bytes that arrived, but are not the file's. Returns ERR_CORRUPT. */
Status vaults_blame(Vaults *vaults, Str folder, FileRef file, Error *err);
