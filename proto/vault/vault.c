#include "proto/vault/driver.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATH_BYTES_MAX = 1024 };

struct Vault {
    atomic_uint references;
    Arena arena;
    VaultSettings settings;
    const VaultDriver *driver;
    void *store;
};

static const VaultDriver *const drivers[VAULT_KIND_COUNT] = {
    [VAULT_S3] = &s3_driver,
    [VAULT_DIRECTORY] = &directory_driver,
};

/* A failure that was overcome on the way must not stay in *err. */
static Status named(const Vault *vault, Status status, Error *err)
{
    err->status = status;
    return status == OK ? OK : error_context(err, "Storage vault '%.*s'", STR_ARG(vault->settings.name));
}

Status vault_open(const VaultSettings *settings, Str token, Vault **out, Error *err)
{
    Vault *vault = heap_new(sizeof *vault);
    vault->references = 1;
    vault->settings = vault_settings_copy(settings, &vault->arena);
    vault->driver = drivers[settings->kind];
    VaultKeys keys = {0};
    if (settings->sealed_keys.length > 0 &&
        named(vault, keys_unseal(settings->sealed_keys, token, &vault->arena, &keys, err), err) != OK) {
        vault_release(vault);
        return err->status;
    }
    vault->store = vault->driver->open(&vault->settings, keys, &vault->arena);
    *out = vault;
    return OK;
}

Vault *vault_retain(Vault *vault)
{
    vault->references++;
    return vault;
}

void vault_release(Vault *vault)
{
    if (!vault || --vault->references > 0)
        return;
    if (vault->store && vault->driver->close)
        vault->driver->close(vault->store);
    arena_free(&vault->arena);
    free(vault);
}

VaultSettings vault_settings_copy(const VaultSettings *settings, Arena *arena)
{
    VaultSettings copy = *settings;
    Str *texts[] = {&copy.name, &copy.root, &copy.endpoint, &copy.region, &copy.bucket, &copy.sealed_keys};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(arena, *texts[i]);
    return copy;
}

Str vault_name(const Vault *vault)
{
    return vault->settings.name;
}

bool is_vault_path(Str path)
{
    if (path.length == 0 || path.length > PATH_BYTES_MAX || path.data[path.length - 1] == '/')
        return false;
    for (size_t i = 0; i < path.length; i++)
        if (iscntrl((uint8_t)path.data[i]))
            return false;
    for (Str name; str_split(&path, '/', &name);)
        if (name.length == 0 || str_is(name, ".") || str_is(name, ".."))
            return false;
    return true;
}

static Status check_key(const Vault *vault, Str key, Error *err)
{
    if (is_vault_path(key))
        return OK;
    return named(vault, fail(err, ERR_IO, "'%.*s' cannot name an object", STR_ARG(key)), err);
}

Status vault_put(Vault *vault, Str key, const Str *pieces, size_t count, Error *err)
{
    TRY(check_key(vault, key, err));
    return named(vault, vault->driver->put(vault->store, key, pieces, count, err), err);
}

Status vault_read(Vault *vault, const VaultRange *ranges, size_t count, Error *err)
{
    for (size_t i = 0; i < count; i++)
        TRY(check_key(vault, ranges[i].key, err));
    return named(vault, vault->driver->read(vault->store, ranges, count, err), err);
}

Status vault_delete(Vault *vault, const Str *keys, size_t count, Error *err)
{
    for (size_t i = 0; i < count; i++)
        TRY(check_key(vault, keys[i], err));
    return count == 0 ? OK : named(vault, vault->driver->remove(vault->store, keys, count, err), err);
}

static int by_key(const void *a, const void *b)
{
    return str_compare(((const VaultObject *)a)->key, ((const VaultObject *)b)->key);
}

Status vault_list(Vault *vault, Str folder, Arena *arena, VaultObjects *out, Error *err)
{
    *out = (VaultObjects){0};
    TRY(check_key(vault, folder, err));
    TRY(named(vault, vault->driver->list(vault->store, folder, arena, out, err), err));
    if (out->count > 1)
        qsort(out->items, out->count, sizeof *out->items, by_key);
    return OK;
}

/* The object's contents are its own key. */
static Status try_object(Vault *vault, Str key, Arena *arena, Error *err)
{
    TRY(vault_put(vault, key, &key, 1, err));
    VaultRange range = {.key = key, .into = {arena_alloc(arena, key.length), key.length}};
    Status status = vault_read(vault, &range, 1, err);
    if (status == OK && !str_equal(key, (Str){range.into.data, key.length}))
        status = named(vault, fail(err, ERR_IO, "an object does not read back as it was written"), err);
    Error later;
    Status deleted = vault_delete(vault, &key, 1, status == OK ? err : &later);
    return status == OK ? deleted : status;
}

Status vault_check(Vault *vault, Error *err)
{
    if (vault->driver->prepare)
        TRY(named(vault, vault->driver->prepare(vault->store, err), err));
    Arena arena = {0};
    uint64_t unique = hash_combine(hash_u64((uint64_t)clock_wall()), (uint64_t)gettid());
    Status status = try_object(vault, str_format(&arena, "check-%016" PRIx64, unique), &arena, err);
    arena_free(&arena);
    return status;
}
