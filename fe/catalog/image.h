/* fe/catalog/image.h: one database at one moment, in a form that needs no catalog around it. Its ids mean
 * something only among its own records. It lives in an arena; any thread. */
#pragma once
#include "fe/catalog/edit.h"
#include "sql/sketch/summary.h"

typedef struct {
    TableGroup group; /* its shards are only counted */
    Str vault;        /* by name; empty for a local one */
} GroupImage;

typedef LIST(DataFile) FileImages; /* by shard, and then by id */

FileImages image_partition_files(const Snapshot *snapshot, const Partition *partition, Arena *arena);

/* Makes new files of them for the partition, with the ids that follow *last_id. A local file must not go by
 * one id in two tables, nor other bytes by an id that this cluster has used. */
void image_renumber(FileImages files, const Partition *partition, uint64_t *last_id, NewFile *out);

/* Or a view's. */
typedef struct {
    CatalogTable table;
    LIST(FileImages) files;   /* of each partition */
    ColumnSummary *summaries; /* of each column; or NULL */
} TableImage;

typedef struct {
    Database database;
    LIST(GroupImage) groups;
    LIST(TableImage) tables;
} DatabaseImage;

/* It points into the snapshot, and has no summaries yet. */
DatabaseImage image_capture(const Snapshot *snapshot, const Database *database, Arena *arena);

/* Blocks, since the summaries are on disk. Fails if a table has since been dropped or altered. */
MUST_USE Status image_add_summaries(DatabaseImage *image, Catalog *catalog, Arena *arena, Error *err);

const GroupImage *image_group(const DatabaseImage *image, uint64_t id); /* or NULL */

typedef struct {
    Str table;
    Names partitions; /* none for all */
    Str alias;        /* the name that it is to have; or empty */
} TableChoice;

/* With no tables, it chooses the whole database. */
typedef struct {
    bool excludes;
    LIST(TableChoice) tables;
} ImageChoice;

/* Drops what is not chosen. Aliases are left to the caller. Fails on a name that the image lacks. */
MUST_USE Status image_choose(DatabaseImage *image, ImageChoice choice, Arena *arena, Error *err);

/* image_codec.c. This is a stored form. What is read has been checked to hang together. */
Buffer image_encode(const DatabaseImage *image);
MUST_USE Status image_decode(Str bytes, Arena *arena, DatabaseImage *out, Error *err);
