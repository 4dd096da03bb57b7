/* fe/catalog/history.h: who changed the catalog, and copies of it. Every call blocks. Those that take the
 * frontend's directory read through a connection of their own, and so hold up no commit. */
#pragma once
#include "fe/catalog/catalog.h"

/* As catalog_change, and keeps its description in the history, which loads and upkeep do not crowd. */
MUST_USE Status catalog_change_by(Catalog *catalog, AccountName author, ChangeFunction *change,
                                  void *argument, Error *err);

typedef struct {
    uint64_t version;
    int64_t time; /* clock_wall() */
    AccountName author;
    Str description;
} HistoryEntry;
typedef LIST(HistoryEntry) History;

MUST_USE Status catalog_history(const char *directory, Arena *arena, History *out,
                                Error *err); /* oldest first */

/* Writes a consistent, durable copy of catalog.db in `directory`/backups. */
MUST_USE Status catalog_back_up(const char *directory, Arena *arena, Str *path, Error *err);

/* Opens such a copy for reading. It has no name, and so goes when it is closed. Callers that run at the same
 * time give different `slot`s. */
MUST_USE Status catalog_copy_unnamed(const char *directory, unsigned slot, int *fd, uint64_t *size,
                                     Error *err);
