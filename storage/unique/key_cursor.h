/* storage/unique/key_cursor.h: walks forward through the sorted keys of one segment, decoding only the blocks
 * that it stops in. One thread at a time. Fails with ERR_CORRUPT or ERR_MEMORY. */
#pragma once
#include "sql/plan/table.h"
#include "storage/segment/reader.h"

typedef struct {
    const TableColumn *columns;
    size_t count;
    bool sequenced; /* the sequence column follows these */
} KeyColumns;

/* It must stay put while it is open. */
typedef struct {
    KeyColumns key;
    uint32_t row, rows;
    uint32_t block_end; /* the row after those in `keys`; 0 until the first move */
    Vector *keys;
    ColumnReader *readers;
    DictionaryPins pins;
    Arena arena, block_arena;
} KeyCursor;

/* The segment outlives the cursor, which is before its first row. Close it even if this fails. */
MUST_USE Status key_cursor_open(KeyCursor *cursor, Segment *segment, KeyColumns key, Budget *budget,
                                Error *err);
void key_cursor_close(KeyCursor *cursor); /* leaves it zeroed; a zeroed one is fine */

static inline bool key_cursor_is_done(const KeyCursor *cursor)
{
    return cursor->row == cursor->rows;
}

MUST_USE Status key_cursor_next(KeyCursor *cursor, Error *err);
MUST_USE Status key_cursor_skip_to(KeyCursor *cursor, uint32_t row,
                                   Error *err); /* not back, nor past the end */

/* Moves on to the first row whose key is not below that of `other`. */
MUST_USE Status key_cursor_seek(KeyCursor *cursor, const KeyCursor *other, Error *err);

/* Bounds on the first column of some keys. They are the widest possible unless a footer gives better. */
typedef struct {
    i128 min, max;
} KeySpan;

KeySpan key_span_of(const ColumnReader *leading);

/* The only row groups that a cursor reads if it seeks keys within `sought`, and steps past those that it
 * finds. */
void key_span_groups(const ColumnReader *leading, KeySpan sought, uint32_t *first, uint32_t *end);

/* NULLs are equal, and come first. */
int key_cursor_compare(const KeyCursor *a, const KeyCursor *b);
int key_cursor_compare_sequence(const KeyCursor *a, const KeyCursor *b); /* 0 without such a column */
