/* fe/catalog/load_records.h: what the catalog remembers of loads: their ids, their labels, and those that are
 * prepared. They last as in records.h. */
#pragma once
#include "fe/catalog/records.h"

/* One run of the frontend gave loads the ids from `first` up to `end`. This is the record on which the files
 * of a failed load are deleted: those of a load in no span may be data that a restored catalog never knew. */
typedef struct {
    uint64_t first, end;
    uint64_t version; /* of the catalog, that began the run; 0 if unknown */
} LoadSpan;
typedef LIST(const LoadSpan *) LoadSpans;

/* A name under which a load has committed, and which no other in its database may use for a time. */
typedef struct {
    uint64_t database;
    Str name;
    uint64_t load;
    int64_t committed; /* clock_wall */
} Label;

/* A file that a load has written, and that is not committed yet. */
typedef struct {
    uint64_t id;
    uint64_t tablet;
    uint64_t rows, bytes, checksum;
    Ids holders;           /* the backends that have it on disk */
    uint64_t deletes_from; /* this and `keys` are as in DataFile */
    KeyRange keys;
    uint64_t sequence; /* a tablet's later rows are in files with greater ones */
    uint64_t erased;   /* rows that only delete their key, and must not stay */
    bool obsolete;     /* it turned out not to be needed, and is left out */
    ObjectPlace place; /* once it is in a vault */
} NewFile;
typedef LIST(NewFile) NewFiles;

/* What the second step of a deferred write must know of the first. Other writes have no columns. */
typedef struct {
    ColumnIds columns; /* as in the binder's Deferred */
    Str time_zone;
    uint64_t workload;
} Deferral;

/* A transaction between the two phases of its commit. */
typedef struct {
    uint64_t id;
    Str database, label;
    AccountName user;
    int64_t began, expires; /* clock_wall */
    NewFiles files;

    /* If there are any files. */
    CatalogTable table; /* as it was then, without its partitions */
    Str writer_tag, compute_group;
    Str summaries; /* encoded */
    Deferral deferral;
} PreparedWrite;
typedef LIST(const PreparedWrite *) PreparedWrites;
