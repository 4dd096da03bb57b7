#include "storage/cache/vaults.h"
#include "proto/vault/open_vaults.h"
#include "sql/base/hash.h"
#include "sql/base/log.h"
#include <stdlib.h>

enum { VAULT_THREADS = 32 };

/* Between files that are read whole. It is held in memory with them. */
#define FILE_GAP_BYTES_MAX (64 * KIB)

struct Vaults {
    OpenVaults *open;
    Scheduler *pool;
    _Atomic uint64_t cluster, *work;
};

Status vaults_start(Str token, _Atomic uint64_t *work, Vaults **out, Error *err)
{
    Scheduler *pool;
    TRY(scheduler_start(VAULT_THREADS, &pool, err));
    scheduler_keep_reserve(pool);
    *out = heap_new(sizeof **out);
    **out = (Vaults){.open = open_vaults_new(token), .pool = pool, .work = work};
    return OK;
}

void vaults_stop(Vaults *vaults)
{
    if (!vaults)
        return;
    scheduler_stop(vaults->pool);
    open_vaults_free(vaults->open);
    free(vaults);
}

Status vaults_take_message(Vaults *vaults, uint64_t cluster, Str body, Arena *arena, Error *err)
{
    VaultList list = {0};
    TRY(message_read(body, vaults_message, arena, &list, err));
    vaults->cluster = cluster;
    Error fault;
    FOR_EACH (settings, list)
        if (open_vaults_learn(vaults->open, settings, &fault) != OK)
            log_error("%s", fault.message);
    return OK;
}

Scheduler *vaults_pool(const Vaults *vaults)
{
    return vaults->pool;
}

CpuShare *vaults_share(const Vaults *vaults, uint64_t vault, bool writes)
{
    return scheduler_share(vaults->pool, vault * 2 + writes);
}

/* An object, ready to be used. Zeroed, it is closed. */
typedef struct {
    Arena arena;
    Vault *vault;
    Str key;
} Object;

static Str key_of(const Vaults *vaults, Str folder, ObjectPlace place, Arena *arena)
{
    return vault_object_key(folder.length ? folder : vault_cluster_folder(vaults->cluster, arena),
                            place.object, arena);
}

static Status object_open(Vaults *vaults, Str folder, ObjectPlace place, Object *object, Error *err)
{
    TRY(open_vaults_get(vaults->open, place.vault, &object->vault, err));
    object->key = key_of(vaults, folder, place, &object->arena);
    return OK;
}

static void object_close(Object *object)
{
    vault_release(object->vault);
    arena_free(&object->arena);
}

Status vaults_put(Vaults *vaults, Str folder, ObjectPlace place, const Str *pieces, size_t count, Error *err)
{
    Object object = {0};
    TRY(object_open(vaults, folder, place, &object, err));
    Status status = vault_put(object.vault, object.key, pieces, count, err);
    object_close(&object);
    vaults->work[WORK_VAULT_WRITES]++;
    for (size_t i = 0; i < count && status == OK; i++)
        vaults->work[WORK_VAULT_BYTES_WRITTEN] += pieces[i].length;
    return status;
}

static uint64_t end_of(FileRef file)
{
    return file.place.offset + file.bytes;
}

static bool follows(FileRef file, FileRef previous)
{
    return file.place.object == previous.place.object && file.place.offset >= end_of(previous) &&
           file.place.offset - end_of(previous) <= FILE_GAP_BYTES_MAX;
}

static Status read_ranges(Vaults *vaults, uint64_t id, const VaultRange *ranges, size_t count, Error *err)
{
    Vault *vault;
    TRY(open_vaults_get(vaults->open, id, &vault, err));
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += vault_range_bytes(&ranges[i]);
    Status status = vault_read(vault, ranges, count, err);
    vault_release(vault);
    vaults->work[WORK_VAULT_READS] += count;
    vaults->work[WORK_VAULT_BYTES_READ] += status == OK ? bytes : 0;
    return status;
}

Status vaults_read(Vaults *vaults, Str folder, FileRef file, VaultRange range, Error *err)
{
    Arena arena = {0};
    range.key = key_of(vaults, folder, file.place, &arena);
    range.offset += file.place.offset;
    Status status = read_ranges(vaults, file.place.vault, &range, 1, err);
    arena_free(&arena);
    return status;
}

Status vaults_read_files(Vaults *vaults, Str folder, const FileRef *files, size_t count, Arena *arena,
                         Str *out, Error *err)
{
    LIST(VaultRange) ranges = {0};
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && follows(files[end], files[end - 1]))
            end++;
        VaultRange range = {.key = key_of(vaults, folder, files[first].place, arena),
                            .offset = files[first].place.offset};
        size_t bytes = end_of(files[end - 1]) - range.offset;
        TRY(arena_bytes(arena, bytes, &range.into, err));
        range.into.size = bytes;
        for (size_t i = first; i < end; i++)
            out[i] = (Str){(char *)range.into.data + (files[i].place.offset - range.offset), files[i].bytes};
        LIST_PUSH(arena, &ranges, range);
    }
    TRY(read_ranges(vaults, files[0].place.vault, ranges.items, ranges.count, err));
    for (size_t i = 0; i < count; i++)
        if (hash_bytes(out[i].data, out[i].length) != files[i].checksum)
            return vaults_blame(vaults, folder, files[i], err);
    return OK;
}

Status vaults_blame(Vaults *vaults, Str folder, FileRef file, Error *err)
{
    Object object = {0};
    if (object_open(vaults, folder, file.place, &object, err) == OK)
        error_set(err, ERR_CORRUPT,
                  "Storage vault '%.*s': the object %.*s is corrupt: file %016" PRIx64 " has a bad checksum",
                  STR_ARG(vault_name(object.vault)), STR_ARG(object.key), file.id);
    object_close(&object);
    return err->status = ERR_CORRUPT;
}
