/* fe/txn/marks.h: the rows that one write to a UNIQUE KEY table deletes. It says what the writer must look
 * for, and keeps the answers, so that after a conflict only what others have changed is looked at again.
 * storage/unique/README.md argues the design. One thread at a time. */
#pragma once
#include "fe/catalog/segments.h"
#include "fe/txn/load.h"
#include "proto/rpc/marking.h"

/* Zeroed but for the first four fields. */
typedef struct {
    const LoadOptions *options;
    LoadCommit *commit; /* has all of the write's segments */
    Arena *arena;       /* the commit's */
    uint64_t next_file;

    IdMap known;       /* by segment */
    uint64_t new_from; /* the sequence from which the write's segments have not been searched for */
    uint64_t sequence_end;

    /* From marks_begin. */
    Arena layout;
    Ids tablets;
    LIST(struct MarkedShard) shards;

    /* The round. */
    Arena round;
    uint64_t version;
    LIST(struct Mark) asked;
} Marks;

/* Before each round. The commit may have gained later segments since the last, and lost files. */
void marks_begin(Marks *marks);

/* For a commit that has been cut back to some of its segments. */
void marks_forget(Marks *marks);
void marks_free(Marks *marks);

/* Starts a round against `table`, the write's table in a snapshot that is held until the next round. *out may
 * have no targets. */
MUST_USE Status marks_order(Marks *marks, const Snapshot *snapshot, const CatalogTable *table, MarkOrder *out,
                            Error *err);
MUST_USE Status marks_take(Marks *marks, Marked marked, Error *err);

/* One of the commit's files has been put in a vault, where a later round must look for it. */
void marks_note_place(Marks *marks, const NewFile *file);

/* Once the writer has answered in full: makes the commit right for the round's snapshot. */
void marks_settle(Marks *marks);
