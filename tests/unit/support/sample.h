/* tests/unit/support/sample.h: seeded rows for testing one operator against a naive model. They reach it
 * in batches of changing size, lane, bounds and dictionary. Column i has the id i + 1, and the last
 * column is the row's number. */
#pragma once
#include "sql/base/hash.h"
#include "sql/functions/aggregate.h"

typedef enum {
    SPREAD_DENSE,  /* a small range, in random order */
    SPREAD_WILD,   /* all over the type's range, with its extremes */
    SPREAD_RISING, /* in runs */
} Spread;

typedef struct {
    Type type;
    uint32_t distinct;
    Spread spread;
    unsigned null_percent;
} Shape;

typedef struct {
    Columns columns;
    Values cells; /* row by row */
    size_t rows;
} Rows;

typedef struct {
    Arena arena;
    uint64_t seed;
    Rows input;
    struct Domain *domains;
    size_t memory_limit;
    uint64_t spilled_bytes; /* by the last run */
} Sample;

Sample *sample_new(const Shape *shapes, size_t count, size_t rows, uint64_t seed);
void sample_free(Sample *sample);

static inline Value rows_cell(const Rows *rows, size_t row, ColumnId id)
{
    return rows->cells.items[row * rows->columns.count + columns_position(rows->columns, id)];
}

static inline Column sample_row_number(const Sample *sample)
{
    return sample->input.columns.items[sample->input.columns.count - 1];
}

/* Runs `node` over the sample, on an instruction set and a number of threads that the seed picks. */
MUST_USE Status sample_run(Sample *sample, Plan *node, Rows *out, Error *err);

/* The naive model. */

int rows_compare(const Rows *rows, size_t a, size_t b, SortKeys keys);
size_t *rows_sorted(const Rows *rows, SortKeys keys, Arena *arena); /* stable */

/* Resolves a call on the columns with these ids (0 for none), and perhaps a constant. */
AggregateCall sample_call(Sample *sample, const char *name, ColumnId first, ColumnId second, Expr *constant,
                          ColumnId result);

/* `members` are row numbers. An ordered call must be ordered by the row's number, descending. */
Value naive_aggregate(Sample *sample, const AggregateCall *call, const size_t *members, size_t count);

/* Reals need only be close. */
void assert_same_value(Column column, Value got, Value expected);
