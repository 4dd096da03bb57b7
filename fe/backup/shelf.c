#include "fe/backup/shelf.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include <stdlib.h>
#include <time.h>

#define SHELF "backups"
#define MANIFEST "manifest"
#define MANIFEST_BYTES_MAX GIB

bool is_backup_name(Str name)
{
    return is_vault_path(name) && !memchr(name.data, '/', name.length);
}

/* What follows the dot orders those of one second, and keeps two clusters out of one folder. */
StoredBackup shelf_new_backup(Str name, Arena *arena)
{
    int64_t now = clock_wall();
    char stamp[32];
    (void)strftime(stamp, sizeof stamp, "%F-%H-%M-%S",
                   gmtime_r(&(time_t){now / MICROS_PER_SECOND}, &(struct tm){0}));
    Str folder = str_format(arena, SHELF "/%.*s/%s.%06" PRId64 "%08x", STR_ARG(name), stamp,
                            now % MICROS_PER_SECOND, (unsigned)hash_u64((uint64_t)clock_monotonic()));
    return (StoredBackup){.name = name, .timestamp = str_copy(arena, str_of(stamp)), .folder = folder};
}

static Str manifest_key(const StoredBackup *backup, Arena *arena)
{
    return str_format(arena, "%.*s/" MANIFEST, STR_ARG(backup->folder));
}

/* False for a key that is not backups/NAME/TIMESTAMP.NUMBER/FILE. */
static bool parse_key(Str key, StoredBackup *backup, Str *file)
{
    Str shelf, version;
    *file = key;
    if (!str_split(file, '/', &shelf) || !str_split(file, '/', &backup->name) ||
        !str_split(file, '/', &version) || !is_backup_name(*file))
        return false;
    backup->folder = str_slice(key, 0, key.length - file->length - 1);
    return str_split(&version, '.', &backup->timestamp) && version.length > 0;
}

Status shelf_list(Vault *vault, Str name, Str timestamp, Arena *arena, StoredBackups *out, Error *err)
{
    VaultObjects objects;
    Str folder = name.length > 0 ? str_format(arena, SHELF "/%.*s", STR_ARG(name)) : STR(SHELF);
    TRY(vault_list(vault, folder, arena, &objects, err));
    *out = (StoredBackups){0};
    FOR_EACH (object, objects) {
        StoredBackup named = {0};
        Str file;
        if (!parse_key(object->key, &named, &file) ||
            (timestamp.length > 0 && !str_equal(timestamp, named.timestamp)))
            continue;
        if (out->count == 0 || !str_equal(out->items[out->count - 1].folder, named.folder))
            LIST_PUSH(arena, out, named);
        StoredBackup *backup = &out->items[out->count - 1];
        LIST_PUSH(arena, &backup->objects, *object);
        if (str_equal(file, STR(MANIFEST)))
            backup->manifest_bytes = object->bytes;
    }
    return OK;
}

Status fail_unknown_backup(Str name, Str timestamp, Error *err)
{
    return fail(err, ERR_INVALID, "Snapshot '%.*s'%s%.*s does not exist in that vault. See SHOW SNAPSHOT",
                STR_ARG(name), timestamp.length > 0 ? " of " : "", STR_ARG(timestamp));
}

static int compare_with_key(const void *key, const void *object)
{
    return str_compare(*(const Str *)key, ((const VaultObject *)object)->key);
}

static Status require_file(Str folder, VaultObjects objects, const DataFile *file, Arena *scratch, Error *err)
{
    arena_reset(scratch);
    Str key = vault_object_key(folder, file->place.object, scratch);
    const VaultObject *found =
        objects.count > 0 ? bsearch(&key, objects.items, objects.count, sizeof *found, compare_with_key)
                          : NULL;
    if (!found || file->bytes > found->bytes || file->place.offset > found->bytes - file->bytes)
        return fail(err, ERR_CORRUPT, "the object %.*s is %s", STR_ARG(key), found ? "too short" : "missing");
    return OK;
}

static Status require_files(Str folder, VaultObjects objects, const DatabaseImage *image, Error *err)
{
    Arena scratch = {0};
    Status status = OK;
    FOR_EACH (table, image->tables)
        FOR_EACH (files, table->files)
            for (size_t i = 0; i < files->count && status == OK; i++)
                status = require_file(folder, objects, &files->items[i], &scratch, err);
    arena_free(&scratch);
    return status;
}

Status shelf_put_manifest(Vault *vault, const StoredBackup *backup, const DatabaseImage *image, Arena *arena,
                          Error *err)
{
    VaultObjects objects;
    TRY(vault_list(vault, backup->folder, arena, &objects, err));
    TRY(require_files(backup->folder, objects, image, err));
    Buffer manifest = image_encode(image);
    Str contents = buffer_str(&manifest);
    Status status = contents.length > MANIFEST_BYTES_MAX
                        ? fail(err, ERR_TOO_LONG, "The database has too many files for one backup")
                        : vault_put(vault, manifest_key(backup, arena), &contents, 1, err);
    buffer_free(&manifest);
    return status;
}

static Status read_manifest(Vault *vault, const StoredBackup *backup, Arena *arena, DatabaseImage *image,
                            Error *err)
{
    if (backup->manifest_bytes > MANIFEST_BYTES_MAX)
        return fail(err, ERR_CORRUPT, "its manifest is damaged: it is too long");
    Bytes contents;
    TRY(arena_bytes(arena, backup->manifest_bytes, &contents, err));
    contents.size = backup->manifest_bytes;
    TRY(vault_read(vault, &(VaultRange){.key = manifest_key(backup, arena), .into = contents}, 1, err));
    TRY(image_decode((Str){contents.data, contents.size}, arena, image, err));
    return require_files(backup->folder, backup->objects, image, err);
}

Status shelf_open(Vault *vault, Str name, Str timestamp, Arena *arena, StoredBackup *found,
                  DatabaseImage *image, Error *err)
{
    StoredBackups backups;
    TRY(shelf_list(vault, name, timestamp, arena, &backups, err));
    *found = (StoredBackup){0};
    FOR_EACH (backup, backups)
        if (backup->manifest_bytes > 0)
            *found = *backup;
    if (backups.count == 0)
        return fail_unknown_backup(name, timestamp, err);
    if (found->manifest_bytes == 0)
        return fail(err, ERR_INVALID, "Snapshot '%.*s' is incomplete: it has no manifest", STR_ARG(name));
    if (read_manifest(vault, found, arena, image, err) != OK)
        return error_context(err, "Snapshot '%.*s' cannot be restored", STR_ARG(name));
    return OK;
}

Status shelf_delete(Vault *vault, const StoredBackup *backup, Arena *arena, Error *err)
{
    Str manifest = manifest_key(backup, arena);
    TRY(vault_delete(vault, &manifest, 1, err));
    Names keys = {0};
    FOR_EACH (object, backup->objects)
        LIST_PUSH(arena, &keys, object->key);
    return vault_delete(vault, keys.items, keys.count, err);
}
