/* fe/catalog/edit.h: what a ChangeFunction works with, on the writer thread. To alter a record, copy it,
 * change the copy (LIST_COPY any list first) and put that. */
#pragma once
#include "fe/catalog/catalog.h"

typedef enum {
    RECORD_BACKEND,
    RECORD_DROPPED_BACKEND, /* keeps its address from registering again */
    RECORD_DATABASE,
    RECORD_GROUP,
    RECORD_PARTITION,
    RECORD_LAYOUT, /* before RECORD_TABLE, which refers to it */
    RECORD_TABLE,
    RECORD_MEMBER,
    RECORD_SUMMARIES,
    RECORD_FILE,
    RECORD_GARBAGE,
    RECORD_ACCOUNT,
    RECORD_USER_PROPERTIES,
    RECORD_LOAD_SPAN,
    RECORD_LINEAGE,
    RECORD_SCRUB_PROGRESS,
    RECORD_LABEL,
    RECORD_PREPARED,
    RECORD_VARIABLE, /* a Property, from SET GLOBAL */
    RECORD_DROPPED_DATABASE,
    RECORD_WORKLOAD_GROUP,
    RECORD_WORKLOAD_POLICY,
    RECORD_VAULT,
    RECORD_OBJECT,
    RECORD_KIND_COUNT
} RecordKind;

/* The catalog as this change has left it so far. It must not be retained. Records read from it, and
 * memory from the arena, last until the change returns. */
const Snapshot *edit_state(const Edit *edit);
Arena *edit_arena(const Edit *edit);
const Liveness *edit_liveness(const Edit *edit); /* NULL until catalog_set_liveness */

/* The first of `count` consecutive ids. */
uint64_t edit_new_ids(Edit *edit, uint64_t count);

/* The change's line in the edit log. It must hold no secret. */
PRINTF_LIKE(2) void edit_describe(Edit *edit, const char *format, ...);

/* Stores a deep copy of `record`, in place of any with the same key. */
void edit_put(Edit *edit, RecordKind kind, const void *record);
void edit_remove(Edit *edit, RecordKind kind, const void *record);

/* Whether a record with the same key is stored. */
bool edit_has(const Edit *edit, RecordKind kind, const void *record);
