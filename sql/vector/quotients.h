/* sql/vector/quotients.h: dividing and scaling whole vectors of integers. Results live in `arena`; *out may
 * be an operand. Those that give false have found that the bounds prove too little, and leave the work to a
 * caller who checks each row. */
#pragma once
#include "sql/kernels/rounding_kernels.h"
#include "sql/types/wide.h"
#include "sql/vector/compute.h"

/* One integer in every row. */
Vector vector_filled(i128 value, uint32_t rows, Arena *arena);

/* Whether it is one integer in every row, and never NULL. */
static inline bool vector_is_filled(const Vector *integers)
{
    return integers->min == integers->max && !integers->nulls;
}

/* Small integers are divided as doubles, many at a time. */
static inline bool vector_is_small(const Vector *integers)
{
    return integers->min >= -SMALL_INTEGER_MAX && integers->max <= SMALL_INTEGER_MAX;
}

/* a * factor, if `type` holds it. */
bool vector_scale(const Vector *a, i128 factor, Type type, uint32_t rows, Arena *arena, Vector *out);

/* a / b, where b is not 0 and the quotient fits. No branch depends on a sign or a remainder. */
static ALWAYS_INLINE i128 divide_rounded(i128 a, i128 b, Rounding mode)
{
    u128 sign = (u128)((a ^ b) >> 127), dividend = wide_magnitude(a), divisor = wide_magnitude(b);
    if (mode == ROUND_HALF_AWAY || mode == ROUND_HALF_EVEN)
        dividend += divisor / 2;
    else if (mode != ROUND_TO_ZERO)
        dividend += (divisor - 1) & (mode == ROUND_DOWN ? sign : ~sign);
    u128 quotient = (dividend | divisor) >> 64 ? dividend / divisor : (uint64_t)dividend / (uint64_t)divisor;
    if (mode == ROUND_HALF_EVEN)
        quotient -= quotient & ~divisor & (quotient * divisor == dividend);
    return (i128)((quotient ^ sign) - sign);
}

/* a / b; NULL where b is 0. */
bool vector_divide(const Vector *a, const Vector *b, Rounding mode, uint32_t rows, Arena *arena, Vector *out);

/* What is left of `a` after such a division. */
bool vector_remainder(const Vector *a, const Vector *b, Rounding mode, uint32_t rows, Arena *arena,
                      Vector *out);

/* a / divisor rounded down, and what is left, for any 64-bit values and a positive divisor. */
Vector vector_floor_divide(const Vector *a, int64_t divisor, uint32_t rows, Arena *arena);
Vector vector_floor_modulo(const Vector *a, int64_t divisor, uint32_t rows, Arena *arena);
