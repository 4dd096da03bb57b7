#include "sql/exec/sort/threshold.h"
#include "sql/exec/sort/threshold_kernels.h"

static void compare_integers(const Vector *vector, i128 bound, int8_t *signs, uint32_t rows)
{
    if (bound < vector->min || bound > vector->max)
        memset(signs, bound < vector->min ? 1 : -1, rows);
    else
        threshold_kernels()->compare[vector->lane](vector->values, bound, signs, rows);
}

/* With sorted entries, one search turns the text into a code. */
static void compare_codes(const Vector *vector, const Text *bound, int8_t *signs, uint32_t rows)
{
    const Dictionary *dictionary = vector->dictionary;
    uint32_t low = 0, high = dictionary->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (text_compare(&dictionary->entries[middle], bound) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    compare_integers(vector, low, signs, rows);
    if (low == dictionary->count || !text_equal(&dictionary->entries[low], bound))
        for (size_t row = 0; row < rows; row++)
            signs[row] |= (int8_t)(signs[row] == 0);
}

static void compare_values(const Vector *vector, Value bound, int8_t *signs, uint32_t rows)
{
    if (vector->lane == LANE_F64) {
        const double *values = vector->values;
        for (size_t row = 0; row < rows; row++)
            signs[row] = (int8_t)((values[row] > bound.real) - (values[row] < bound.real));
        return;
    }
    if (!vector_is_text(vector)) {
        compare_integers(vector, bound.integer, signs, rows);
        return;
    }
    Text text = text_of(bound.text.data, bound.text.length);
    if (vector->dictionary && vector->dictionary->sorted) {
        compare_codes(vector, &text, signs, rows);
        return;
    }
    for (size_t row = 0; row < rows; row++) {
        int order = text_compare(vector_text(vector, row), &text);
        signs[row] = (int8_t)((order > 0) - (order < 0));
    }
}

/* -1, 0 or 1 as each row is less than, equal to or greater than the bound, with NULL at the key's end. */
static int8_t *compare_key(const OrderKey *key, Value bound, uint32_t rows, Arena *scratch)
{
    int8_t *signs = arena_alloc(scratch, rows), null_sign = key->nulls_first == key->descending ? 1 : -1;
    if (bound.null)
        memset(signs, -null_sign, rows);
    else
        compare_values(&key->vector, bound, signs, rows);
    for (size_t row = 0; key->vector.nulls && row < rows; row++)
        if (key->vector.nulls[row])
            signs[row] = (int8_t)(bound.null ? 0 : null_sign);
    return signs;
}

Selection rows_before(const OrderKey *keys, uint32_t rows, const OrderKey *bounds, size_t last,
                      size_t key_count, Arena *scratch)
{
    uint8_t *before = arena_zeroed(scratch, rows), *tied = memset(arena_alloc(scratch, rows), 1, rows);
    size_t key = 0;
    for (uint32_t ties = rows; key < key_count && ties > rows / 32; key++) {
        const int8_t *signs = compare_key(&keys[key], vector_value(&bounds[key].vector, last), rows, scratch);
        threshold_kernels()->decide(signs, keys[key].descending ? 1 : -1, before, tied, rows);
        ties = mask_count(tied, rows);
    }
    Selection rest = key < key_count ? mask_select(tied, rows, scratch) : (Selection){0};
    for (size_t i = 0; i < rest.count; i++)
        before[rest.rows[i]] =
            order_compare(keys + key, rest.rows[i], bounds + key, last, key_count - key) < 0;
    return mask_select(before, rows, scratch);
}
