/* sql/exec/sort/threshold.h: which rows of a batch can still enter a top-N. */
#pragma once
#include "sql/exec/sort/order.h"

/* The rows of `keys` that sort strictly before row `last` of `bounds`. They live in `scratch`. */
Selection rows_before(const OrderKey *keys, uint32_t rows, const OrderKey *bounds, size_t last,
                      size_t key_count, Arena *scratch);
