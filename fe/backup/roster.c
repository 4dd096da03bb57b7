#include "fe/backup/roster.h"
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

Backups *roster_new(void)
{
    Backups *roster = heap_new(sizeof *roster);
    pthread_mutex_init(&roster->lock, NULL);
    return roster;
}

void roster_free(Backups *roster)
{
    if (!roster)
        return;
    for (size_t i = 0; i < roster->count; i++)
        arena_free(&roster->entries[i].arena);
    pthread_mutex_destroy(&roster->lock);
    free(roster);
}

static BackupStatus copy_status(BackupStatus status, Arena *arena)
{
    Str *texts[] = {&status.name, &status.database, &status.timestamp, &status.objects, &status.allocation};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(arena, *texts[i]);
    return status;
}

static const Entry *find_running(const Backups *roster, Str database)
{
    for (const Entry *entry = roster->entries; entry < roster->entries + roster->count; entry++)
        if (entry->request && str_equal(entry->status.database, database))
            return entry;
    return NULL;
}

static bool forget_oldest(Backups *roster)
{
    for (size_t i = 0; i < roster->count; i++)
        if (!roster->entries[i].request) {
            arena_free(&roster->entries[i].arena);
            memmove(&roster->entries[i], &roster->entries[i + 1], (--roster->count - i) * sizeof(Entry));
            return true;
        }
    return false;
}

Status roster_enter(Backups *roster, Request *request, BackupStatus *status, Error *err)
{
    if (find_running(roster, status->database))
        return fail(err, ERR_INVALID, "Can only run one backup or restore job of a database at same time");
    /* Ids follow the clock, so that a restart does not repeat them. */
    status->id = roster->last_id = MAX(roster->last_id + 1, (uint64_t)(status->created / MICROS_PER_MILLI));
    pthread_mutex_lock(&roster->lock);
    bool has_room = roster->count < ENTRIES_MAX || forget_oldest(roster);
    if (has_room) {
        Entry *entry = &roster->entries[roster->count++];
        *entry = (Entry){.request = request};
        entry->status = copy_status(*status, &entry->arena);
    }
    pthread_mutex_unlock(&roster->lock);
    return has_room ? OK : fail(err, ERR_USER_LIMIT, "At most %d backups and restores may run", ENTRIES_MAX);
}

void roster_update(Backups *roster, const BackupStatus *status)
{
    pthread_mutex_lock(&roster->lock);
    for (Entry *entry = roster->entries; entry < roster->entries + roster->count; entry++)
        if (entry->status.id == status->id) {
            arena_reset(&entry->arena);
            entry->status = copy_status(*status, &entry->arena);
            entry->request = status->finished ? NULL : entry->request;
        }
    pthread_mutex_unlock(&roster->lock);
}

Request *roster_find_running(Backups *roster, BackupJobKind kind, Str database)
{
    const Entry *entry = find_running(roster, database);
    return entry && entry->status.kind == kind ? entry->request : NULL;
}

BackupStatuses roster_list(Backups *roster, BackupJobKind kind, Arena *arena)
{
    BackupStatuses list = {0};
    pthread_mutex_lock(&roster->lock);
    for (const Entry *entry = roster->entries; entry < roster->entries + roster->count; entry++)
        if (entry->status.kind == kind)
            LIST_PUSH(arena, &list, copy_status(entry->status, arena));
    pthread_mutex_unlock(&roster->lock);
    return list;
}
