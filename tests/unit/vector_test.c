/* tests/unit/vector_test.c: vectors against row-by-row answers, in every lane and instruction set, and
 * at lengths around those where vector loops go wrong. */
#include "sql/exec/key_set.h"
#include "sql/vector/batch_codec.h"
#include "sql/vector/column_buffer.h"
#include "sql/vector/compute.h"
#include "tests/unit/test.h"

typedef struct {
    Arena *arena;
    uint64_t seed;
    uint32_t rows;
    Lane lane;
} Case;

static void for_every_case(void (*check)(Case *test))
{
    static const uint32_t lengths[] = {1, 2, 15, 16, 17, 63, 64, 65, 130, 1000, BATCH_ROWS};
    Arena arena = {0};
    Isa usual = isa_active;
    for (isa_active = ISA_BASE; isa_active <= isa_supported(); isa_active++) {
        for (size_t i = 0; i < COUNT_OF(lengths) * INTEGER_LANES; i++) {
            check(&(Case){&arena, i, lengths[i / INTEGER_LANES], (Lane)(i % INTEGER_LANES)});
            arena_reset(&arena);
        }
    }
    isa_active = usual;
    arena_free(&arena);
}

static uint8_t *random_mask(Case *test)
{
    uint8_t *mask = arena_alloc(test->arena, test->rows);
    uint64_t share = random_next(&test->seed) % 9;
    for (size_t row = 0; row < test->rows; row++)
        mask[row] = random_next(&test->seed) % 8 < share;
    return mask;
}

/* Of up to `bits` bits with the sign, and with NULLs. */
static Vector random_integers(Case *test, unsigned bits)
{
    void *values = arena_alloc(test->arena, test->rows * lane_size(test->lane));
    bits = MIN(bits, 8 * (unsigned)lane_size(test->lane));
    for (size_t row = 0; row < test->rows; row++)
        lane_set(test->lane, values, row,
                 (i128)((u128)random_next(&test->seed) << 64 | test->seed) >> (128 - bits));
    return vector_wrap(test->lane, values, random_mask(test), test->rows);
}

static Vector random_texts(Case *test)
{
    static const char source[] =
        "abcabdabeabcabcabdabeabfabcabdabcabcabdabeabcabcabdabeabfabcabdabcabcabdabeabcxyz";
    Text *texts = arena_array(test->arena, Text, test->rows);
    for (size_t row = 0; row < test->rows; row++) {
        size_t length = random_next(&test->seed) % sizeof source;
        texts[row] = text_of(source + random_next(&test->seed) % (sizeof source - length), length);
    }
    return vector_wrap(LANE_TEXT, texts, random_mask(test), test->rows);
}

static i128 slot(const Vector *vector, size_t row)
{
    return lane_get(vector->lane, vector->values, row);
}

static void assert_same_row(const Vector *a, size_t a_row, const Vector *b, size_t b_row)
{
    Type type = type_of(vector_is_text(a) ? TYPE_STRING : TYPE_LARGEINT);
    assert_int_equal(value_compare(type, vector_value(a, a_row), vector_value(b, b_row)), 0);
}

static void check_compaction(Case *test)
{
    Vector columns[] = {random_integers(test, 128), random_texts(test)};
    const uint8_t *keep = random_mask(test);
    Batch kept = batch_compact(&(Batch){columns, 2, test->rows}, keep, test->arena);
    Selection selection = mask_select(keep, test->rows, test->arena);
    size_t next = 0;
    for (size_t row = 0; row < test->rows; row++) {
        if (!keep[row])
            continue;
        assert_int_equal(selection.rows[next], row);
        assert_same_row(&columns[0], row, &kept.columns[0], next);
        assert_same_row(&columns[1], row, &kept.columns[1], next++);
    }
    assert_int_equal(kept.rows, next);
    assert_int_equal(selection.count, next);
}

static void check_arithmetic(Case *test)
{
    Vector a = random_integers(test, 60),
           constant = vector_constant(type_of(TYPE_INT), (Value){.integer = -77}, test->rows, test->arena);
    Vector operands[] = {random_integers(test, 30), constant};
    for (unsigned i = 0; i < 12; i++) {
        Arithmetic op = (Arithmetic)(i % 3);
        const Vector *left = i / 6 ? &a : &operands[i / 3 % 2], *right = i / 6 ? &operands[i / 3 % 2] : &a;
        Vector result;
        assert_true(vector_arithmetic(op, left, right, I128_MIN, I128_MAX, test->rows, test->arena, &result));
        const uint8_t *less = vector_less(left, right, false, test->rows, test->arena);
        const uint8_t *different = vector_equal(left, right, true, test->rows, test->arena);
        for (size_t row = 0; row < test->rows; row++) {
            i128 x = slot(left, row), y = slot(right, row), got = slot(&result, row);
            assert_true(got == (op == ARITHMETIC_ADD ? x + y : op == ARITHMETIC_SUBTRACT ? x - y : x * y));
            assert_true(got >= result.min && got <= result.max && less[row] == (x < y) &&
                        different[row] == (x != y));
        }
    }
}

static void check_hashes(Case *test)
{
    Vector narrow = random_integers(test, 128),
           wide = vector_in_lane(&narrow, LANE_I128, test->rows, test->arena);
    uint64_t *hashes = arena_array(test->arena, uint64_t, 2 * (size_t)test->rows);
    vector_hash(&narrow, test->rows, hashes, test->arena);
    vector_hash(&wide, test->rows, hashes + test->rows, test->arena);
    assert_memory_equal(hashes, hashes + test->rows, test->rows * sizeof *hashes);
}

static void check_real_hashes(Case *test)
{
    double *values = arena_array(test->arena, double, test->rows);
    uint64_t *hashes = arena_array(test->arena, uint64_t, test->rows);
    for (size_t row = 0; row < test->rows; row++)
        values[row] = (double[]){-0.0, 0.0, -2.0}[row % 3];
    vector_hash(&(Vector){.values = values, .lane = LANE_F64}, test->rows, hashes, test->arena);
    for (size_t row = 0; row < test->rows; row++)
        assert_int_equal(hashes[row], hash_u64(row % 3 < 2 ? 0 : UINT64_C(0xC000000000000000)));
}

static void check_codec_and_buffer(Case *test)
{
    Vector columns[] = {random_integers(test, 128), random_texts(test)};
    Buffer bytes = {0};
    batch_write(&(Batch){columns, 2, test->rows}, &bytes);
    Batch read;
    Error err;
    assert_int_equal(batch_read(&(Str){bytes.data, bytes.length - 1}, test->arena, &read, &err), ERR_CORRUPT);
    assert_ok(batch_read(&(Str){bytes.data, bytes.length}, test->arena, &read, &err));
    for (size_t c = 0; c < COUNT_OF(columns); c++) {
        Type type = type_of(c ? TYPE_STRING : TYPE_LARGEINT);
        Vector first = vector_constant(type, (Value){.null = true}, 1, test->arena);
        ColumnBuffer buffer;
        column_buffer_init(&buffer, type, NULL);
        assert_ok(column_buffer_append(&buffer, &first, 1, &err));
        assert_ok(column_buffer_append(&buffer, &read.columns[c], read.rows, &err));
        for (size_t row = 0; row < test->rows; row++)
            assert_same_row(&columns[c], row, &buffer.vector, row + 1);
        column_buffer_free(&buffer);
    }
    buffer_free(&bytes);
}

static void check_search(Case *test)
{
    static const char *const needles[] = {"x", "abf", "bcabcabd", "cxyz"};
    const Text *texts = random_texts(test).values;
    Str needle = str_of(needles[test->lane % COUNT_OF(needles)]);
    for (size_t row = 0; row < test->rows; row++) {
        Str text = text_str(&texts[row]);
        assert_ptr_equal(expression_kernels()->find(text, needle),
                         memmem(text.data, text.length, needle.data, needle.length));
    }
}

static void check_key_set(Case *test)
{
    Vector keys = random_integers(test, 12 * (test->lane + 1));
    KeySet set;
    Error err;
    assert_ok(key_set_init(&set, &keys, test->rows, NULL, &err));
    memset(set.memory.data, 0, set.memory.size);
    key_set_add(&set, &keys, test->rows, test->rows % 2, test->arena);
    uint8_t *keep = mask_filled(true, test->rows, test->arena);
    key_set_test(&set, &keys, test->rows, keep, test->arena);
    for (size_t row = 0; row < test->rows; row++)
        assert_true(keys.nulls[row] ||
                    (keep[row] && key_set_overlaps(&set, slot(&keys, row), slot(&keys, row))));
    key_set_free(&set, NULL);
}

static void run(void **state)
{
    for_every_case(*(void (**)(Case *)) * state);
}

#define CASES(name, check)                         \
    {                                              \
        name, run, NULL, NULL, &(void (*)(Case *)) \
        {                                          \
            check                                  \
        }                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASES("compaction_keeps_exactly_the_marked_rows", check_compaction),
        CASES("arithmetic_is_exact_and_within_its_bounds", check_arithmetic),
        CASES("equal_values_hash_alike_in_any_lane", check_hashes),
        CASES("reals_hash_as_their_bits_and_both_zeros_alike", check_real_hashes),
        CASES("batches_survive_the_codec_and_a_buffer", check_codec_and_buffer),
        CASES("substring_search_agrees_with_memmem", check_search),
        CASES("a_key_set_never_loses_a_key", check_key_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
