#include "sql/vector/compute.h"
#include "sql/kernels/vector_kernels.h"

static bool is_single_integer(const Vector *vector)
{
    return lane_is_integer(vector->lane) && !vector->dictionary && vector->min == vector->max;
}

uint8_t *vector_between(const Vector *integers, i128 low, i128 high, bool flip, uint32_t rows, Arena *arena)
{
    uint8_t *mask = arena_alloc(arena, rows);
    low = MAX(low, integers->min);
    high = MIN(high, integers->max);
    if (low > high || (low == integers->min && high == integers->max))
        return memset(mask, (low <= high) != flip, rows);
    expression_kernels()->between[integers->lane](integers->values, low, high, flip, mask, rows);
    return mask;
}

static const uint8_t *compare_numbers(CompareKernel *const *kernels, const Vector *a, const Vector *b,
                                      bool flip, uint32_t rows, Arena *arena)
{
    Lane lane = MAX(a->lane, b->lane);
    uint8_t *mask = arena_alloc(arena, rows);
    kernels[lane](vector_in_lane(a, lane, rows, arena).values, vector_in_lane(b, lane, rows, arena).values,
                  flip, mask, rows);
    return mask;
}

static bool share_dictionary(const Vector *a, const Vector *b)
{
    return a->dictionary && b->dictionary && a->dictionary->id == b->dictionary->id;
}

const uint8_t *vector_equal(const Vector *a, const Vector *b, bool flip, uint32_t rows, Arena *arena)
{
    if (is_single_integer(b))
        return vector_between(a, b->min, b->min, flip, rows, arena);
    if (is_single_integer(a))
        return vector_between(b, a->min, a->min, flip, rows, arena);
    if (!vector_is_text(a) || (share_dictionary(a, b) && a->dictionary->distinct))
        return compare_numbers(expression_kernels()->equal, a, b, flip, rows, arena);

    const Text *left = vector_flatten(a, rows, arena).values, *right = vector_flatten(b, rows, arena).values;
    uint8_t *mask = arena_alloc(arena, rows);
    for (size_t row = 0; row < rows; row++)
        mask[row] = text_equal(&left[row], &right[row]) != flip;
    return mask;
}

const uint8_t *vector_less(const Vector *a, const Vector *b, bool flip, uint32_t rows, Arena *arena)
{
    if (is_single_integer(b))
        return vector_between(a, b->min, I128_MAX, !flip, rows, arena);
    if (is_single_integer(a))
        return vector_between(b, I128_MIN, a->min, !flip, rows, arena);
    if (!vector_is_text(a) || (share_dictionary(a, b) && a->dictionary->sorted))
        return compare_numbers(expression_kernels()->less, a, b, flip, rows, arena);

    const Text *left = vector_flatten(a, rows, arena).values, *right = vector_flatten(b, rows, arena).values;
    uint8_t *mask = arena_alloc(arena, rows);
    for (size_t row = 0; row < rows; row++)
        mask[row] = (text_compare(&left[row], &right[row]) < 0) != flip;
    return mask;
}

const uint8_t *vector_same(const Vector *a, const Vector *b, uint32_t rows, Arena *arena)
{
    const uint8_t *equal = vector_equal(a, b, false, rows, arena);
    if (!a->nulls && !b->nulls)
        return equal;
    uint8_t *same = arena_alloc(arena, rows);
    for (size_t row = 0; row < rows; row++) {
        bool left = vector_is_null(a, row), right = vector_is_null(b, row);
        same[row] = left || right ? left && right : equal[row];
    }
    return same;
}

const uint8_t *vector_is_true(const Vector *vector, uint32_t rows, Arena *arena)
{
    const uint8_t *values = vector_in_lane(vector, LANE_I8, rows, arena).values;
    if (!vector->nulls)
        return values;
    uint8_t *mask = arena_alloc(arena, rows);
    vector_kernels()->mask_and_not(values, vector->nulls, mask, rows);
    return mask;
}

Vector vector_narrow(Lane lane, const void *values, const uint8_t *nulls, uint32_t rows, Arena *arena)
{
    Vector out = vector_wrap(lane, values, nulls, rows);
    return lane_is_integer(lane) ? vector_in_lane(&out, lane_for_range(out.min, out.max), rows, arena) : out;
}

bool arithmetic_overflows(Arithmetic op, i128 a, i128 b, i128 *result)
{
    if (op == ARITHMETIC_MULTIPLY && a == (int64_t)a && b == (int64_t)b) {
        *result = a * b;
        return false;
    }
    return op == ARITHMETIC_ADD        ? __builtin_add_overflow(a, b, result)
           : op == ARITHMETIC_SUBTRACT ? __builtin_sub_overflow(a, b, result)
                                       : __builtin_mul_overflow(a, b, result);
}

/* Each of the three operations has its extremes at corners of the operands' ranges. */
static bool result_bounds(Arithmetic op, const Vector *a, const Vector *b, Vector *out)
{
    out->min = I128_MAX;
    out->max = I128_MIN;
    for (unsigned corner = 0; corner < 4; corner++) {
        i128 value;
        if (arithmetic_overflows(op, corner & 1 ? a->max : a->min, corner & 2 ? b->max : b->min, &value))
            return false;
        out->min = MIN(out->min, value);
        out->max = MAX(out->max, value);
    }
    out->lane = lane_for_range(out->min, out->max);
    return true;
}

static void with_constant(Arithmetic op, const Vector *vector, i128 constant, bool constant_first, Lane lane,
                          void *values, uint32_t rows)
{
    i128 factor = op == ARITHMETIC_MULTIPLY ? constant : 1, offset = op == ARITHMETIC_MULTIPLY ? 0 : constant;
    if (op == ARITHMETIC_SUBTRACT && constant_first)
        factor = -1;
    else if (op == ARITHMETIC_SUBTRACT)
        offset = (i128)(0 - (u128)constant);
    expression_kernels()->affine[vector->lane](vector->values, factor, offset, lane, values, rows);
}

static void with_vector(Arithmetic op, const Vector *a, const Vector *b, Lane lane, void *values,
                        uint32_t rows, Arena *arena)
{
    bool widening = op == ARITHMETIC_MULTIPLY && lane == LANE_I64 && MAX(a->lane, b->lane) <= LANE_I32;
    ArenaMark mark = arena_mark(arena);
    const void *left = vector_in_lane(a, widening ? LANE_I32 : lane, rows, arena).values;
    const void *right = vector_in_lane(b, widening ? LANE_I32 : lane, rows, arena).values;
    if (widening)
        expression_kernels()->multiply_wide(left, right, values, rows);
    else
        expression_kernels()->arithmetic[lane](op, left, right, values, rows);
    arena_rewind(arena, mark);
}

bool vector_arithmetic(Arithmetic op, const Vector *a, const Vector *b, i128 min, i128 max, uint32_t rows,
                       Arena *arena, Vector *out)
{
    Vector result = {0}, left = *a, right = *b;
    if (!result_bounds(op, a, b, &result) || result.lane == LANE_I128 || result.min < min ||
        result.max > max) {
        /* Measuring is cheap beside either 128-bit lanes or checking each row. */
        left = vector_wrap(a->lane, a->values, a->nulls, rows);
        right = vector_wrap(b->lane, b->values, b->nulls, rows);
        if (!result_bounds(op, &left, &right, &result) || result.min < min || result.max > max)
            return false;
    }
    void *values = arena_alloc(arena, rows * lane_size(result.lane));
    if (right.min == right.max)
        with_constant(op, &left, right.min, false, result.lane, values, rows);
    else if (left.min == left.max)
        with_constant(op, &right, left.min, true, result.lane, values, rows);
    else
        with_vector(op, &left, &right, result.lane, values, rows, arena);
    result.values = values;
    result.nulls = mask_union(a->nulls, b->nulls, rows, arena);
    *out = result;
    return true;
}
