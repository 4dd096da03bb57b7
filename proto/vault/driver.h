/* proto/vault/driver.h: what each kind of vault provides. The calls are those of vault.h, with keys that have
 * been checked. They block. */
#pragma once
#include "proto/vault/sealing.h"
#include "proto/vault/vault.h"

typedef struct {
    /* The settings and keys outlive the store, which lives in `arena`. */
    void *(*open)(const VaultSettings *settings, VaultKeys keys, Arena *arena);
    void (*close)(void *store);                 /* may be NULL */
    Status (*prepare)(void *store, Error *err); /* before its first use; may be NULL */
    Status (*put)(void *store, Str key, const Str *pieces, size_t count, Error *err);
    Status (*read)(void *store, const VaultRange *ranges, size_t count, Error *err);
    Status (*remove)(void *store, const Str *keys, size_t count, Error *err);
    Status (*list)(void *store, Str folder, Arena *arena, VaultObjects *out, Error *err); /* in any order */
} VaultDriver;

/* For a driver's own copy of a range, once it has put `bytes` at the start of `into`. */
static inline void vault_range_advance(VaultRange *range, size_t bytes)
{
    range->offset += bytes;
    range->into = (Bytes){(char *)range->into.data + bytes, range->into.size - bytes};
    if (!range->stream)
        return;
    range->stream->bytes -= bytes;
    if (range->into.size == 0)
        range->into = range->stream->take(range->stream);
}

extern const VaultDriver s3_driver, directory_driver;
