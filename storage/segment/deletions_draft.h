/* storage/segment/deletions_draft.h: a delete vector in the making. Only the row groups that lose a row are
 * unpacked; the others are copied from the vector before. One thread at a time. */
#pragma once
#include "storage/segment/deletions.h"
#include "storage/segment/writer.h"

typedef struct {
    Segment *before; /* or NULL */
    uint32_t rows;
    uint32_t added;   /* deleted here, and not before */
    uint8_t **groups; /* 1 for each row that lives; absent until needed */
    Arena *arena;
} DeletionsDraft;

DeletionsDraft draft_make(Segment *before, uint32_t rows, Arena *arena);
MUST_USE Status draft_delete(DeletionsDraft *draft, uint32_t row, Error *err);

/* Deletes what another vector of the same segment does, in one block. */
MUST_USE Status draft_unite(DeletionsDraft *draft, Segment *other, uint32_t block, Error *err);

/* Each group in order, to a writer of one column. */
MUST_USE Status draft_write_group(const DeletionsDraft *draft, uint32_t group, SegmentWriter *writer,
                                  Error *err);
