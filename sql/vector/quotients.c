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

/* The operands may wrap in the lane of what is left, which does not change it. */
Vector vector_floor_modulo(const Vector *a, int64_t divisor, uint32_t rows, Arena *arena)
{
    Vector quotients = vector_floor_divide(a, divisor, rows, arena);
    Lane lane = lane_for_range(0, divisor - 1);
    size_t size = rows * lane_size(lane);
    void *whole = arena_alloc(arena, size), *multiples = arena_alloc(arena, size),
         *rest = arena_alloc(arena, size);
    const ExpressionKernels *kernels = expression_kernels();
    kernels->affine[a->lane](a->values, 1, 0, lane, whole, rows);
    kernels->affine[quotients.lane](quotients.values, divisor, 0, lane, multiples, rows);
    kernels->arithmetic[lane](ARITHMETIC_SUBTRACT, whole, multiples, rest, rows);
    return (Vector){.lane = lane, .values = rest, .nulls = a->nulls, .max = divisor - 1};
}

/* A divisor of 0 counts as 1. */
static ALWAYS_INLINE void *divide_in(Lane lane, const Vector *a, const Vector *b, Rounding mode,
                                     uint32_t rows, Arena *arena)
{
    const void *dividends = vector_in_lane(a, lane, rows, arena).values,
               *divisors = vector_in_lane(b, lane, rows, arena).values;
    void *quotients = arena_alloc(arena, rows * lane_size(lane));
    for (size_t row = 0; row < rows; row++) {
        i128 divisor = lane_get(lane, divisors, row);
        lane_set(lane, quotients, row,
                 divide_rounded(lane_get(lane, dividends, row), divisor | !divisor, mode));
    }
    return quotients;
}

static void *divide_words(const Vector *a, const Vector *b, Rounding mode, uint32_t rows, Arena *arena)
{
    bool small = vector_is_small(a) && vector_is_small(b);
    if (!small && (b->min < INT32_MIN || b->max > INT32_MAX))
        return divide_in(LANE_I64, a, b, mode, rows, arena);
    int64_t *quotients = arena_alloc(arena, rows * sizeof *quotients);
    (small ? rounding_kernels()->divide_integers : rounding_kernels()->divide_words)(
        as_words(a, rows, arena), as_words(b, rows, arena), mode, quotients, rows);
    return quotients;
}

static bool floors_by_word(const Vector *a, const Vector *b, Rounding mode)
{
    return (mode == ROUND_DOWN || (mode == ROUND_TO_ZERO && a->min >= 0)) && vector_is_filled(b) &&
           b->min > 0 && MAX(a->lane, b->lane) <= LANE_I64;
}

bool vector_divide(const Vector *a, const Vector *b, Rounding mode, uint32_t rows, Arena *arena, Vector *out)
{
    if (floors_by_word(a, b, mode)) {
        *out = vector_floor_divide(a, (int64_t)b->min, rows, arena);
        return true;
    }
    if (a->min == I128_MIN && b->min < 0)
        return false;
    const uint8_t *nulls = mask_union(a->nulls, b->nulls, rows, arena);
    if (b->min <= 0 && b->max >= 0)
        nulls = mask_union(nulls, vector_between(b, 0, 0, false, rows, arena), rows, arena);
    bool in_words = a->min > INT64_MIN && a->max <= INT64_MAX && b->min >= INT64_MIN && b->max <= INT64_MAX;
    const void *quotients =
        in_words ? divide_words(a, b, mode, rows, arena) : divide_in(LANE_I128, a, b, mode, rows, arena);
    *out = vector_narrow(in_words ? LANE_I64 : LANE_I128, quotients,
                         nulls && mask_count(nulls, rows) ? nulls : NULL, rows, arena);
    return true;
}

bool vector_remainder(const Vector *a, const Vector *b, Rounding mode, uint32_t rows, Arena *arena,
                      Vector *out)
{
    if (floors_by_word(a, b, mode)) {
        *out = vector_floor_modulo(a, (int64_t)b->min, rows, arena);
        return true;
    }
    Vector part;
    if (!vector_divide(a, b, mode, rows, arena, &part) ||
        !vector_arithmetic(ARITHMETIC_MULTIPLY, &part, b, I128_MIN, I128_MAX, rows, arena, &part) ||
        !vector_arithmetic(ARITHMETIC_SUBTRACT, a, &part, I128_MIN, I128_MAX, rows, arena, &part))
        return false;
    *out = vector_narrow(part.lane, part.values, part.nulls, rows, arena);
    return true;
}
