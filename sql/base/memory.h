/* sql/base/memory.h: blocks charged to a budget. Large ones are huge-page backed and go back to a
 * process-wide pool, so queries reuse warm pages instead of faulting in fresh ones. Any thread.
 *
 * A block is cache-line aligned, not zeroed, and followed by MEMORY_PADDING readable bytes. */
#pragma once
#include "sql/base/budget.h"

enum { MEMORY_PADDING = 64 };

/* out->size is at least `size`, and all of it may be used. */
MUST_USE Status memory_acquire(Budget *budget, size_t size, Bytes *out, Error *err);

/* As memory_acquire, for small sizes: see budget_overdraw. */
Bytes memory_overdraw(Budget *budget, size_t size);

/* Makes *block (which may be empty) hold `size` bytes, at least doubling it; keeps the first `used`. */
MUST_USE Status memory_grow(Budget *budget, Bytes *block, size_t used, size_t size, Error *err);

/* Leaves *block empty. An empty block is fine. */
void memory_release(Budget *budget, Bytes *block);

/* Keeps live plus pooled blocks under `bytes`, by giving pooled ones back to the system. */
void memory_set_limit(size_t bytes);

/* Gives back the pooled blocks that were not used for the last ten calls. Call every few seconds. */
void memory_trim(void);

/* For small bookkeeping with no owner to fail: these abort where the C library would return NULL. */
void *heap_new(size_t size); /* zeroed */
void *heap_resize(void *memory, size_t size);
