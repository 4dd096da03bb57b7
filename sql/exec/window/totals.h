/* sql/exec/window/totals.h: running totals of an aggregate's partial columns, so that the sum over any frame
 * is a difference. One thread fills them; then any number may read. */
#pragma once
#include "sql/exec/aggregate/recipe.h"
#include "sql/exec/window/frames.h"
#include <float.h>

typedef struct {
    double least, greatest; /* the magnitudes of the reals, zero aside */
    void **sums;            /* for each column, its sum before each place; absent until totals_extend */
    size_t rows;
} Totals;

#define NO_TOTALS ((Totals){.least = DBL_MAX})

/* To be shown every batch that goes into `rows` below. */
void totals_survey(Totals *totals, const Batch *partial);

/* Whether the recipe needs only sums, and every total of these rows would be exact. */
bool totals_would_serve(const Totals *totals, const Recipe *recipe, const RowBuffer *rows);

/* Adds one more batch of the rows. The sums live in `arena`. Fails with ERR_MEMORY. */
MUST_USE Status totals_extend(Totals *totals, const RowBuffer *rows, Arena *arena, Arena *scratch,
                              Error *err);

/* A vector for each column of `rows`, with its sum over each frame. */
Vector *totals_of_frames(const Totals *totals, const RowBuffer *rows, const Frame *frames, uint32_t count,
                         Arena *arena);
