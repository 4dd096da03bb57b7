#include "fe/backup/job_list.h"
#include "sql/base/clock.h"
#include <pthread.h>
#include <stdlib.h>

enum { ENTRIES_MAX = 128 };

typedef struct {
    Arena arena;
    BackupStatus status;
    Request *request; /* NULL once it has finished */
} Entry;

struct Backups {
    pthread_mutex_t lock; /* only the loop writes */
    Entry entries[ENTRIES_MAX];
    size_t count;
    uint64_t last_id;
};

Backups *backups_new(void)
{
    Backups *backups = heap_new(sizeof *backups);
    pthread_mutex_init(&backups->lock, NULL);
    return backups;
}

void backups_free(Backups *backups)
{
    if (!backups)
        return;
    for (size_t i = 0; i < backups->count; i++)
        arena_free(&backups->entries[i].arena);
    pthread_mutex_destroy(&backups->lock);
    free(backups);
}

static BackupStatus copy_status(BackupStatus status, Arena *arena)
{
    Str *texts[] = {&status.name, &status.database, &status.timestamp, &status.objects, &status.allocation};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(arena, *texts[i]);
    return status;
}

static const Entry *find_running(const Backups *backups, Str database)
{
    for (const Entry *entry = backups->entries; entry < backups->entries + backups->count; entry++)
        if (entry->request && str_equal(entry->status.database, database))
            return entry;
    return NULL;
}

static bool forget_oldest(Backups *backups)
{
    for (size_t i = 0; i < backups->count; i++)
        if (!backups->entries[i].request) {
            arena_free(&backups->entries[i].arena);
            memmove(&backups->entries[i], &backups->entries[i + 1], (--backups->count - i) * sizeof(Entry));
            return true;
        }
    return false;
}

Status backups_enter(Backups *backups, Request *request, BackupStatus *status, Error *err)
{
    if (find_running(backups, status->database))
        return fail(err, ERR_INVALID, "Can only run one backup or restore job of a database at same time");
    /* Ids follow the clock, so that a restart does not repeat them. */
    status->id = backups->last_id = MAX(backups->last_id + 1, (uint64_t)(status->created / MICROS_PER_MILLI));
    pthread_mutex_lock(&backups->lock);
    bool has_room = backups->count < ENTRIES_MAX || forget_oldest(backups);
    if (has_room) {
        Entry *entry = &backups->entries[backups->count++];
        *entry = (Entry){.request = request};
        entry->status = copy_status(*status, &entry->arena);
    }
    pthread_mutex_unlock(&backups->lock);
    return has_room ? OK : fail(err, ERR_USER_LIMIT, "At most %d backups and restores may run", ENTRIES_MAX);
}

void backups_update(Backups *backups, const BackupStatus *status)
{
    pthread_mutex_lock(&backups->lock);
    for (Entry *entry = backups->entries; entry < backups->entries + backups->count; entry++)
        if (entry->status.id == status->id) {
            arena_reset(&entry->arena);
            entry->status = copy_status(*status, &entry->arena);
            entry->request = status->finished ? NULL : entry->request;
        }
    pthread_mutex_unlock(&backups->lock);
}

Request *backups_find_running(Backups *backups, BackupJobKind kind, Str database)
{
    const Entry *entry = find_running(backups, database);
    return entry && entry->status.kind == kind ? entry->request : NULL;
}

BackupStatuses backups_list(Backups *backups, BackupJobKind kind, Arena *arena)
{
    BackupStatuses list = {0};
    pthread_mutex_lock(&backups->lock);
    for (const Entry *entry = backups->entries; entry < backups->entries + backups->count; entry++)
        if (entry->status.kind == kind)
            LIST_PUSH(arena, &list, copy_status(entry->status, arena));
    pthread_mutex_unlock(&backups->lock);
    return list;
}
