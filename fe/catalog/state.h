/* fe/catalog/state.h: the inside of a snapshot, and the stored form of its records. For this folder. */
#pragma once
#include "fe/catalog/edit.h"
#include "fe/catalog/map.h"

/* Says that a table, or some partition of it, is in a group, so that a group's tables are found without
 * reading all. */
typedef struct {
    uint64_t group, table;
} Member;

/* A table's partitions are listed apart from it, so that a commit need not store the list again. In memory,
 * a table points at the layout that was stored when it was put. */
typedef struct {
    uint64_t table;
    Str database, name; /* by which the table is found from its id */
    Partitioning partitioning;
} Layout;

/* The encoded ColumnSummary of each column. Being large, these stay on disk until a commit needs them. */
typedef struct {
    uint64_t table;
    Str encoded;
} Summaries;

/* The two families of stored objects, so that those without references are found without reading all. */
enum { OBJECTS_LOOSE, OBJECTS_USED };

typedef struct {
    const char *table; /* in SQLite */
    size_t size;
    void (*codec)(Codec *codec, void *record);
    MapKey (*key)(const void *record);
    bool on_disk_only;
} RecordType;

extern const RecordType *const record_types[RECORD_KIND_COUNT];

#define RETYPED(List, records) ((List){(void *)(records).items, (records).count, (records).capacity})

/* A codec skips the fields that its `format` lacks, which then read as zero. */
enum { CATALOG_FORMAT_1 = 1, CATALOG_FORMAT_3 = 3, CATALOG_FORMAT = CATALOG_FORMAT_3 };

static inline bool codec_since(const Codec *codec, unsigned format)
{
    return codec->format == 0 || codec->format >= format;
}

/* The entry has one reference. Fails with ERR_CORRUPT. */
MUST_USE Status record_decode(RecordKind kind, Str bytes, unsigned format, MapEntry **out, Error *err);

/* Stores the table that a record of format 1 holds, and the partition that is inside that record. */
void edit_put_format_1_table(Edit *edit, Str bytes);

typedef struct {
    uint64_t cluster_id, version, next_id;
} Counters;

struct Snapshot {
    Counters counters;
    Map *maps[RECORD_KIND_COUNT];
};

/* A Snapshot value owns one reference to each of its maps. */
Snapshot state_copy(const Snapshot *state);
void state_free(Snapshot *state);
void state_put(Snapshot *state, RecordKind kind, MapEntry *entry);
void state_remove(Snapshot *state, RecordKind kind, const MapKey *key);

/* One row to store or, with no record, to delete. */
typedef struct {
    RecordKind kind;
    Str key, record;
} RowChange;

struct Edit {
    Snapshot state;
    struct Store *store;
    const Liveness *liveness;
    Arena *arena;
    LIST(RowChange) rows;
    LIST(MapEntry *) made; /* kept until the change ends, since it may still point at replaced records */
    Str description;
    bool wants_repair;
    const AccountName *author; /* NULL for loads and upkeep */
};

/* Makes the edit's state agree with a row. Fails with ERR_CORRUPT. */
MUST_USE Status edit_replay(Edit *edit, const RowChange *row, Error *err);

/* Empty if there are none. They include those of earlier changes, but not this one's. */
MUST_USE Status edit_read_summaries(Edit *edit, uint64_t table, Str *encoded, Error *err);

void edit_free(Edit *edit);
