/* sql/exec/spill.h: batches set aside on disk. The file has no name, so nothing outlives a crash.
 * Any number of slots may append at once, and later any number may read, each batch going to one of
 * them, in the order written. */
#pragma once
#include "sql/exec/operator.h"

typedef struct Spill Spill;

/* Opens no file until the first append. All of an operator's spills share one descriptor. */
Spill *spill_new(Operator *op);
void spill_free(Spill *spill); /* gives back its disk space; NULL is fine */

MUST_USE Status spill_append(Spill *spill, const Batch *batch, Error *err);

/* *out lives in `arena`, and has no rows at the end. */
MUST_USE Status spill_read(Spill *spill, Arena *arena, Batch *out, Error *err);
void spill_rewind(Spill *spill);

uint64_t spill_rows(const Spill *spill);
