/* storage/load/write.h: the operator for a WRITE node. It splits rows by partition and shard, sorts and
 * encodes them, and writes segment files. A shard may get any number of files; no rows make no file. For a
 * unique table, a file keeps only the last row to arrive for each key. */
#pragma once
#include "sql/exec/operator.h"
#include "sql/plan/partitioning.h"
#include "sql/sketch/summary.h"
#include "sql/vector/key_range.h"
#include "storage/load/numbering.h"
#include "storage/segment/segment.h"

typedef struct {
    uint64_t id;
    uint32_t partition, shard; /* the first is numbered as in partition_index.h */
    uint64_t rows, bytes;
    uint64_t checksum;   /* hash_bytes of the whole file */
    uint64_t rows_taken; /* with those that a later row of the same key pushed out */
    uint64_t sequence;   /* orders a shard's files as their rows arrived */
    KeyRange keys;       /* only for a unique table */
    Str unwritten;       /* the contents of a small file, valid during file_written */

    /* Rows that are there only to delete their key; the column DELETIONS_FIELD tells which. */
    uint64_t erased;

    /* Makes it this segment's delete vector, of `rows` rows. No bytes if that is all. */
    uint64_t deletes_from;
} WrittenFile;

typedef struct {
    uint32_t rows, deleted;
    Segment *deletions; /* or NULL */
} RemovableSegment;

/* Rows that no partition takes. */
typedef struct {
    bool tolerated; /* if not, the first fails the write */
    uint64_t count;
    Error first;
    Buffer report; /* a line for each of the first few */
} Strays;

/* The host embeds this, and it outlives the execution. Calls come on workers, one at a time, except that
 * `file_written` may come on `disk` during another. */
typedef struct WriteHost {
    /* Names a file that does not exist yet. *path lives in `arena`. */
    Status (*name_file)(struct WriteHost *host, uint32_t shard, Arena *arena, uint64_t *id, const char **path,
                        Error *err);

    /* The file is complete, and fsynced (its directory is not) or else `unwritten`. From here on it is the
     * host's, to keep or to delete; the operator deletes only the files that it has not reported. */
    Status (*file_written)(struct WriteHost *host, const WrittenFile *file, Error *err);

    /* After the last file: a summary for each of the table's columns, valid during the call. Each
     * one's `rows` is the number of rows written. */
    Status (*summarise)(struct WriteHost *host, const ColumnSummary *summaries, size_t count, Error *err);

    Numbering *numbering; /* for a table with an AUTO_INCREMENT column */

    bool transient;  /* its segments need not be synced */
    Scheduler *disk; /* optional: where to wait while they are */

    /* Only for a WRITE with actions. This finds the segment of an address, whose `deletions` the operator
     * releases. */
    Status (*open_removable)(struct WriteHost *host, uint64_t segment, RemovableSegment *out, Error *err);
    ActionCounts actions; /* the operator's to fill in */

    /* The operator fills these in before `summarise`, and the host frees them. */
    Strays strays;
    Buffer partitions_made; /* by partitioning_codec; empty for none */
} WriteHost;

/* As an OperatorBuilder for a root. */
MUST_USE Status write_build(Operator *op, WriteHost *host, Error *err);

/* How many of the client's rows a batch of the plan's input stands for. */
uint64_t write_rows_given(const WritePlan *plan, const Batch *batch, Arena *scratch);
