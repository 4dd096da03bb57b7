/* sql/vector/batch_codec.h: a batch as bytes, for exchanges and spill files. Lanes stay narrow. */
#pragma once
#include "sql/vector/vector.h"

/* The length of all its texts together. */
size_t batch_text_bytes(const Batch *batch);

void batch_write(const Batch *batch, Buffer *out);

/* Takes one batch off the front of *in. It lives in `arena`, but long texts point into the input.
 * Fails with ERR_CORRUPT. */
MUST_USE Status batch_read(Str *in, Arena *arena, Batch *out, Error *err);
