/* fe/catalog/records.h: what the catalog remembers of backends, tables and files. A record that came from a
 * snapshot never changes, so any thread may read it, for as long as that snapshot is held.
 * Ids are never 0 and never reused. */
#pragma once
#include "fe/placement/allocation.h"
#include "proto/vault/settings.h"
#include "sql/base/ids.h"
#include "sql/bind/star.h"
#include "sql/parse/parser.h"
#include "sql/plan/partitioning.h"
#include "sql/vector/key_range.h"

const Property *properties_find(Properties properties, const char *key); /* or NULL */

typedef struct {
    uint64_t id;
    Str host;
    uint16_t port, http_port;
    Str tag;
    uint64_t identity; /* of its data directory; 0 until it first registers */
    bool declared;     /* by ADD BACKEND */
    bool disable_query, disable_load;
    bool decommissioned; /* its replicas are to move away */
} Backend;
typedef LIST(const Backend *) Backends;

/* Which backends answer now. That is not recorded: fe/membership knows. */
typedef struct {
    bool (*is_alive)(void *context, uint64_t backend);
    void *context;
} Liveness;

typedef struct {
    uint64_t id;
    Str name;
    Allocation allocation; /* empty if none was given */
    Properties properties; /* the others */
} Database;
typedef LIST(const Database *) Databases;

typedef struct {
    Database database;
    int64_t time; /* clock_wall */
} DroppedDatabase;
typedef LIST(const DroppedDatabase *) DroppedDatabases;

typedef enum { GROUP_PRIVATE, GROUP_DEFAULT, GROUP_NAMED, GROUP_KIND_COUNT } GroupKind;

typedef struct {
    Ids backends;
    Ids leaving; /* those of them that are dropped once the others are complete */
} Shard;

/* Tables of one group keep equal shard numbers on the same backends. It ends with its last table. */
typedef struct {
    uint64_t id;
    GroupKind kind;
    uint64_t database; /* 0 for a __global__ group */
    Str name;          /* GROUP_NAMED */
    Allocation allocation;
    LIST(Type) hash_types; /* what its members must hash, if it was founded by colocate_with */
    LIST(Shard) shards;
    bool urgent; /* by ADMIN REPAIR TABLE, until it is repaired */
    uint32_t table_count;
    bool awaits_table;  /* CREATE TABLE GROUP made it, and it has had none yet */
    uint64_t bound_for; /* the group that its partitions join once they are on that one's backends; or 0 */
    uint64_t vault;     /* if not 0, its files are there: it has no allocation, and its shards no backends */
} TableGroup;
typedef LIST(const TableGroup *) TableGroups;

/* It is known to hold every file of its tablet up to `version`, and may hold later ones. */
typedef struct {
    uint64_t backend;
    uint64_t version;
    uint64_t missed; /* it was also given every file after this version */
    bool damaged;    /* a file that it had is corrupt or gone, and no other backend could supply it */
} Replica;

typedef struct {
    uint64_t id;
    uint64_t version; /* of the last commit that changed it, or 0 */
    uint64_t rows;    /* deleted ones aside */
    uint64_t bytes, file_count;
    LIST(Replica) replicas; /* on the backends of the group's shard */
} Tablet;

const Replica *tablet_replica(const Tablet *tablet, uint64_t backend); /* or NULL */

/* What a partition holds; its TablePartition, of the same id, says what it is for. TRUNCATE replaces it and
 * its tablets with new ones, under new ids. */
typedef struct {
    uint64_t id;
    uint64_t table, group;
    uint64_t origin;  /* in the recycle bin: the table that it left, whose older queries may still read it */
    uint64_t version; /* the table's, at the last commit that changed this partition */
    int64_t version_time; /* clock_wall */
    LIST(Tablet) tablets; /* one for each shard */
} Partition;
typedef LIST(const Partition *) Partitions;

/* The inverse of partition_tablet. */
static inline uint64_t tablet_shard(const Partition *partition, uint64_t tablet)
{
    return tablet - partition->id - 1;
}

/* Its tablets' rows, bytes and file_count, summed. */
Tablet partition_totals(const Partition *partition);

typedef struct {
    uint64_t id;
    uint64_t tablet;
    uint32_t shard;
    uint64_t version; /* of the table, when the file was committed */
    uint64_t rows, bytes, checksum;
    uint64_t deletes_from; /* for a delete vector: its segment, of which `rows` are deleted */
    KeyRange keys;         /* for a segment of a unique table */
    Str writer_tag;        /* the resource group that wrote it, and so merges it; empty if unknown */
    ObjectPlace place;
} DataFile;
typedef LIST(const DataFile *) DataFiles;

typedef struct {
    Str sql;      /* the query */
    Str database; /* what its unqualified names refer to */
    AccountName definer;
    SqlMode mode;
    StarMeanings stars;
} View;

/* For a view whose own database is renamed. */
void view_follow_database(View *view, Str from, Str to);

/* The database of every table in the recycle bin. No other name has a NUL in it. */
#define RECYCLE_BIN STR("recycle bin\0")

/* Likewise, that of every copy that a table is being resharded into. */
#define SHADOWS STR("shadows\0")

typedef enum {
    DROPPED_NOT,
    DROPPED_TABLE,
    DROPPED_WITH_DATABASE,
    DROPPED_ROWS,       /* it holds all the partitions that its origin had before TRUNCATE */
    DROPPED_PARTITIONS, /* it holds some */
    DROP_KIND_COUNT
} DropKind;

/* How a table came to be in the recycle bin, and what it was. */
typedef struct {
    DropKind kind;
    int64_t time; /* clock_wall */
    uint64_t database, origin;
    Str name;
} Dropped;

/* A table or a view. Of `schema`, a view has only the id, the names and the columns. */
typedef struct {
    Table schema;
    Str comment;
    int64_t created; /* clock_wall */
    bool is_view;
    View view;
    uint32_t pending;           /* the connection whose CREATE TABLE AS is filling it; no other sees it */
    uint32_t min_load_replicas; /* 0 for a majority */
    Properties properties;      /* those that have no field of their own */
    uint64_t version;           /* counts its commits, from 1 */
    int64_t version_time;       /* clock_wall */
    uint64_t bytes;
    uint64_t numbers_reserved; /* no AUTO_INCREMENT value from here on has been handed out */
    uint64_t alteration;       /* the id of the last change to its columns */
    int64_t altered;           /* clock_wall */
    Dropped dropped;
    int64_t rescheduled; /* clock_wall: when its dynamic rule last added or dropped a partition; or 0 */
} CatalogTable;
typedef LIST(const CatalogTable *) CatalogTables;

#define CACHE_TTL_PROPERTY "file_cache_ttl_seconds"

/* For how many seconds caches keep a shared table's files ahead of others; or 0. */
uint64_t table_cache_ttl(const CatalogTable *table);

static inline bool table_is_dropped(const CatalogTable *table)
{
    return table->dropped.kind != DROPPED_NOT;
}

static inline bool table_is_shadow(const CatalogTable *table)
{
    return str_equal(table->schema.database, SHADOWS);
}

/* For a Table that came from a snapshot, as every one in a frontend's plan does. */
static inline const CatalogTable *catalog_table_of(const Table *table)
{
    return (const CatalogTable *)table;
}

/* Files that one backend may delete once nobody reads their table as it was before `version`. */
typedef struct {
    uint64_t id;
    uint64_t version;
    uint64_t backend, table, tablet;
    Ids files;
    Ids objects;  /* that of each file, if `backend` is IN_VAULT (objects.h) */
    bool evicted; /* the tablet lives on elsewhere, and must not come back here until these are gone */
} Garbage;
typedef LIST(const Garbage *) GarbageList;

/* Whether the catalog may be an old copy. There is one. */
typedef struct {
    uint64_t run;         /* the first load id of the last run to open it */
    uint64_t kept_before; /* if so, no file of an earlier load is deleted; else 0 */
    uint64_t log;         /* the ensemble_log_id of that run */
} Lineage;

typedef struct {
    int64_t began;    /* clock_wall; 0 if there is no such pass */
    uint64_t reached; /* the last tablet that it has checked */
} ScrubPass;

typedef struct {
    uint64_t backend;
    ScrubPass current, finished;
} ScrubProgress;
