/* sql/vector/compute.h: comparisons and arithmetic on whole vectors. Bounds decide the lane of a
 * result, and often the answer itself. Results live in `arena`. */
#pragma once
#include "sql/kernels/expression_kernels.h"

/* These three give a mask and ignore NULLs. Operands are of comparable types. */
const uint8_t *vector_equal(const Vector *a, const Vector *b, bool flip, uint32_t rows, Arena *arena);
const uint8_t *vector_less(const Vector *a, const Vector *b, bool flip, uint32_t rows, Arena *arena);
uint8_t *vector_between(const Vector *integers, i128 low, i128 high, bool flip, uint32_t rows, Arena *arena);

/* Where both are NULL, or neither is and they are equal. */
const uint8_t *vector_same(const Vector *a, const Vector *b, uint32_t rows, Arena *arena);

/* A BOOLEAN vector over a mask. */
static inline Vector vector_of_mask(const uint8_t *mask, const uint8_t *nulls)
{
    return (Vector){.lane = LANE_I8, .values = mask, .nulls = nulls, .max = 1};
}

/* Where a BOOLEAN vector is true, rather than false or NULL. */
const uint8_t *vector_is_true(const Vector *vector, uint32_t rows, Arena *arena);

/* In the narrowest lane that its measured bounds allow. */
Vector vector_narrow(Lane lane, const void *values, const uint8_t *nulls, uint32_t rows, Arena *arena);

/* Integer arithmetic, if the operands' bounds prove that every result lies in [min, max]. */
bool vector_arithmetic(Arithmetic op, const Vector *a, const Vector *b, i128 min, i128 max, uint32_t rows,
                       Arena *arena, Vector *out);

/* Whether `a op b` overflows 128 bits. */
bool arithmetic_overflows(Arithmetic op, i128 a, i128 b, i128 *result);
