/* proto/vault/vault.h: a store of objects that never change: an S3 bucket, or a directory that every node
 * has mounted. Keys are relative to its root. Any number of threads may use one Vault at once.
 *
 * Every call that takes a key blocks, for seconds if the store is in trouble, so none belongs on a loop or on
 * a pool that other work needs. Each retries with back-off, and stops soon after the thread is interrupted
 * (sql/base/interrupt.h). It fails with ERR_CORRUPT if the object is missing or too short, and otherwise with
 * ERR_IO. The message names the vault and the store's own reason, and never a secret. */
#pragma once
#include "proto/vault/settings.h"

typedef struct Vault Vault;

/* Copies the settings, and sends nothing. Fails if `token` is not the one that sealed the keys. The caller
 * holds the one reference. */
MUST_USE Status vault_open(const VaultSettings *settings, Str token, Vault **out, Error *err);
Vault *vault_retain(Vault *vault);
void vault_release(Vault *vault); /* NULL is fine */
Str vault_name(const Vault *vault);

/* Its strings are NUL-terminated. */
VaultSettings vault_settings_copy(const VaultSettings *settings, Arena *arena);

/* Makes a new vault ready for use, and tries it: puts an object, reads it back and deletes it. */
MUST_USE Status vault_check(Vault *vault, Error *err);

/* For a task that has waited for its thread since `at` (clock_monotonic): its next call fails at once if
 * another has meanwhile found the store down, and run out of retries. */
void vault_note_queued(int64_t at);

/* What a key must be: names between single slashes, none of them "." or "..", and no control characters. */
bool is_vault_path(Str path);

/* The object is the pieces, end to end. It appears whole or not at all, and is durable on return. */
MUST_USE Status vault_put(Vault *vault, Str key, const Str *pieces, size_t count, Error *err);

/* Passes a range through a series of windows, so that it needs little memory and is used as it comes. */
typedef struct VaultStream {
    uint64_t bytes; /* that are still to come */

    /* Called on the reading thread whenever a window is full, the last included. Returns the next,
     * which is empty after the last. */
    Bytes (*take)(struct VaultStream *stream);
} VaultStream;

typedef struct {
    Str key;
    uint64_t offset;
    Bytes into;
    VaultStream *stream; /* if set, `into` is its first window */
} VaultRange;

static inline uint64_t vault_range_bytes(const VaultRange *range)
{
    return range->stream ? range->stream->bytes : range->into.size;
}

/* Reads several at a time, and a long one in parts unless it is a stream. */
MUST_USE Status vault_read(Vault *vault, const VaultRange *ranges, size_t count, Error *err);

/* Also drops what an unfinished vault_put has left. One that is not there is fine. */
MUST_USE Status vault_delete(Vault *vault, const Str *keys, size_t count, Error *err);

typedef struct {
    Str key;
    uint64_t bytes;
} VaultObject;
typedef LIST(VaultObject) VaultObjects;

/* All that are in `folder` or below it, in order of key. */
MUST_USE Status vault_list(Vault *vault, Str folder, Arena *arena, VaultObjects *out, Error *err);
