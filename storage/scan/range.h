/* storage/scan/range.h: a range of a column's values, and the same among the integers that one segment
 * stores for them. Every coding keeps the order, so a comparison never needs the values themselves. */
#pragma once
#include "storage/cache/visit.h"
#include "storage/segment/reader.h"

typedef struct {
    Value value; /* NULL for no bound */
    bool open;   /* the value itself is excluded */
} RangeEnd;

typedef struct {
    RangeEnd low, high;
    bool outside; /* the values that pass are those not between the ends */
    bool keeps_nulls;
} ValueRange;

#define ANY_VALUE ((ValueRange){.low.value.null = true, .high.value.null = true, .keeps_nulls = true})

/* Neither range is `outside`. */
void range_intersect(ValueRange *range, const ValueRange *other, Type type);

/* Inclusive, and empty if low > high. */
typedef struct {
    i128 low, high;
    bool outside, keeps_nulls;
    bool of_rows;    /* it holds row numbers, for plain text that leads the sort key */
    bool loose;      /* rows that it lets through need not pass */
    bool unfinished; /* its search needs a chunk that has yet to come, and it says nothing */
} StoredRange;

/* Adds the chunks that a search needs before it starts. If there will be searches `often`, that is all that
 * they may read. `sorted` says that the column leads the sort key. */
void range_want_searched(const ColumnReader *reader, bool sorted, bool often, Lease *lease);

/* By binary search, except on integers. It adds to `lease` the row groups that it looks at, and stops at one
 * that is lacking. That may be NULL if they are all held. */
MUST_USE Status range_translate(const ValueRange *range, Type type, bool sorted, ColumnReader *reader,
                                Lease *lease, Arena *scratch, StoredRange *out, Error *err);

/* What a header tells of a segment, a row group or a block. */
typedef struct {
    i128 min, max;
    uint32_t first_row, rows, null_count;
} Zone;

typedef enum { PASS_NONE, PASS_SOME, PASS_ALL } Outlook;

Outlook range_judge(const StoredRange *range, Zone zone);

/* Fills `pass`, which has BLOCK_OVERRUN to spare, from the packed offsets. Not for LAYOUT_WIDE. */
void range_test(const StoredRange *range, BlockRows rows, uint32_t first_row, uint8_t *pass);

/* Fills `pass` likewise for a block of compressed text, from the first symbol of each row. Those that pass
 * may still be beyond the ends. The range is not `outside`. */
void range_screen(const ValueRange *range, const BlockHeader *block, const SymbolTable *symbols,
                  uint8_t *pass);

/* Gives NULL rows the same answer as each other. */
void settle_nulls(uint8_t *pass, const uint8_t *nulls, uint32_t count, bool keeps_nulls);
