/* storage/load/write_column.h: one column of the rows that wait to become a segment. Text is interned as
 * it arrives, for as long as enough of it repeats. One thread at a time. Failures are ERR_MEMORY. */
#pragma once
#include "sql/exec/sort/order.h"
#include "sql/sketch/summary.h"
#include "sql/vector/column_buffer.h"
#include "storage/load/write_intern.h"

typedef enum { SETTLE_DECIDE, SETTLE_SORT, SETTLE_JOIN, SETTLE_DONE } SettleStage;

/* Text waits as the interner's codes, or else as the lengths of bytes that lie end to end. */
typedef enum { PIECE_VALUES, PIECE_CODES, PIECE_LENGTHS } PieceKind;

/* At most a batch of rows. */
typedef struct {
    Vector vector;
    uint32_t rows;
    PieceKind kind;
} ColumnPiece;

typedef struct {
    Type type;
    Budget *budget;
    size_t rows;
    uint64_t nulls, text_bytes;

    Arena *shelf;
    LIST(ColumnPiece) pieces; /* on the shelf */
    ColumnBuffer newest;      /* the rows after those */
    PieceKind newest_kind;
    LIST(Str) stretches; /* of the bytes that lengths measure, on the shelf */
    Interner interner;

    SettleStage stage;
    bool has_dictionary;
    Order *entry_order;
    Bytes ranks, sorted_entries;
    Dictionary dictionary;
    size_t pieces_joined, stretches_joined;
    Str unjoined; /* the rest of the last of those */
    ColumnBuffer joined;
} WriteColumn;

/* `shelf` outlives it. Only appending allocates there, so a run's columns can share one. */
void write_column_init(WriteColumn *column, Type type, Arena *shelf);
void write_column_free(WriteColumn *column); /* may be called twice */

MUST_USE Status write_column_append(WriteColumn *column, const Vector *vector, uint32_t rows, Arena *scratch,
                                    Error *err);

/* About how much memory its rows have touched, apart from the shelf; it may have reserved far more. */
size_t write_column_bytes(const WriteColumn *column);

/* After the last row, one turn of: sorting the dictionary or dropping it, joining the pieces, and filling in
 * *summary, which starts empty. */
MUST_USE Status write_column_settle(WriteColumn *column, ColumnSummary *summary, Arena *scratch, bool *done,
                                    Error *err);

/* Once settled: every row, as an encoder takes them. */
Vector write_column_values(const WriteColumn *column);
