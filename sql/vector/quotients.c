#include "sql/vector/quotients.h"
#include "sql/types/calendar.h"

Vector vector_filled(i128 value, uint32_t rows, Arena *arena)
{
    return vector_constant(type_of(TYPE_LARGEINT), (Value){.integer = value}, rows, arena);
}

bool vector_scale(const Vector *a, i128 factor, Type type, uint32_t rows, Arena *arena, Vector *out)
{
    i128 min = type_min(type), max = type_max(type);
    if (factor == 1 && a->min >= min && a->max <= max) {
        *out = *a;
        return true;
    }
    Vector by = vector_filled(factor, rows, arena);
    return vector_arithmetic(ARITHMETIC_MULTIPLY, a, &by, min, max, rows, arena, out);
}

static bool is_small(const Vector *integers)
{
    return integers->min >= -SMALL_INTEGER_MAX && integers->max <= SMALL_INTEGER_MAX;
}

static const int64_t *as_words(const Vector *integers, uint32_t rows, Arena *arena)
{
    return vector_in_lane(integers, LANE_I64, rows, arena).values;
}

Vector vector_floor_divide(const Vector *a, int64_t divisor, uint32_t rows, Arena *arena)
{
    const int64_t *values = as_words(a, rows, arena);
    int64_t *quotients = arena_alloc(arena, rows * sizeof *quotients);
    int64_t first = floor_divide((int64_t)a->min, divisor), last = floor_divide((int64_t)a->max, divisor);

    /* Counting from the least quotient, and shifting out the divisor's twos, makes any DATETIME small. */
    i128 origin = (i128)first * divisor;
    unsigned shift = (unsigned)__builtin_ctzll((uint64_t)divisor);
    if (origin >= INT64_MIN && (a->max - origin) >> shift <= SMALL_INTEGER_MAX &&
        divisor <= SMALL_INTEGER_MAX)
        rounding_kernels()->count_steps(values, (int64_t)origin, shift, divisor >> shift, first, quotients,
                                        rows);
    else
        for (size_t row = 0; row < rows; row++)
            quotients[row] = floor_divide(values[row], divisor);
    Vector wide = {.lane = LANE_I64, .values = quotients, .nulls = a->nulls, .min = first, .max = last};
    return vector_in_lane(&wide, lane_for_range(first, last), rows, arena);
}

bool vector_divide(const Vector *a, const Vector *b, Rounding mode, uint32_t rows, Arena *arena, Vector *out)
{
    bool floors = mode == ROUND_DOWN || (mode == ROUND_TO_ZERO && a->min >= 0);
    if (floors && vector_is_filled(b) && b->min > 0 && MAX(a->lane, b->lane) <= LANE_I64) {
        *out = vector_floor_divide(a, (int64_t)b->min, rows, arena);
        return true;
    }
    if (!is_small(a) || !is_small(b))
        return false;
    const uint8_t *nulls = mask_union(a->nulls, b->nulls, rows, arena);
    if (b->min <= 0 && b->max >= 0)
        nulls = mask_union(nulls, vector_between(b, 0, 0, false, rows, arena), rows, arena);
    int64_t *quotients = arena_alloc(arena, rows * sizeof *quotients);
    rounding_kernels()->divide_integers(as_words(a, rows, arena), as_words(b, rows, arena), mode, quotients,
                                        rows);
    *out = vector_narrow(LANE_I64, quotients, nulls && mask_count(nulls, rows) ? nulls : NULL, rows, arena);
    return true;
}

bool vector_remainder(const Vector *a, const Vector *b, Rounding mode, uint32_t rows, Arena *arena,
                      Vector *out)
{
    Vector part;
    if (!vector_divide(a, b, mode, rows, arena, &part) ||
        !vector_arithmetic(ARITHMETIC_MULTIPLY, &part, b, I128_MIN, I128_MAX, rows, arena, &part) ||
        !vector_arithmetic(ARITHMETIC_SUBTRACT, a, &part, I128_MIN, I128_MAX, rows, arena, &part))
        return false;
    *out = vector_narrow(part.lane, part.values, part.nulls, rows, arena);
    return true;
}
