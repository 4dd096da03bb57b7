#include "sql/sketch/summary.h"
#include "tests/unit/test.h"
#include <math.h>

static void estimates_are_close_at_every_size(void **state)
{
    (void)state;
    enum { PRECISION = 12 };
    uint8_t registers[1 << PRECISION] = {0};
    assert_true(hll_estimate(registers, PRECISION) == 0);
    for (uint64_t count = 1, next_check = 1; count <= 1000000; count++) {
        hll_add(registers, PRECISION, hash_u64(count));
        if (count < next_check)
            continue;
        assert_true(fabs(hll_estimate(registers, PRECISION) / (double)count - 1) < 0.05);
        next_check *= 3;
    }
}

/* Of the integers [first, first + rows), with every fourth NULL. */
static ColumnSummary summarise(Type type, int first, uint32_t rows, Arena *arena)
{
    Value *values = arena_array(arena, Value, rows);
    for (uint32_t i = 0; i < rows; i++) {
        int number = first + (int)i;
        values[i] = type_is_text(type)   ? (Value){.text = str_format(arena, "%05d%35s", number, "")}
                    : type_is_real(type) ? (Value){.real = number}
                                         : (Value){.integer = number};
        values[i].null = number % 4 == 0;
    }
    ColumnSummary summary = {0};
    Vector vector = vector_of_values(type, values, 1, rows, arena);
    summary_add(&summary, type, &vector, rows, arena);
    return summary;
}

static ColumnSummary through_codec(ColumnSummary summary, Type type, size_t size_max, Arena *arena)
{
    Error err;
    Buffer bytes = {0};
    Codec codec = codec_writer(&bytes);
    summary_codec(&codec, type, &summary);
    assert_true(bytes.length <= size_max);
    ColumnSummary copy = {0};
    codec = codec_reader(buffer_finish(&bytes, arena), arena);
    summary_codec(&codec, type, &copy);
    assert_ok(codec_finish(&codec, "summary", &err));
    assert_memory_equal(copy.distinct, summary.distinct, sizeof copy.distinct);
    return copy;
}

static void summaries_travel_and_merge(void **state)
{
    (void)state;
    static const TypeId ids[] = {TYPE_INT, TYPE_DOUBLE, TYPE_STRING};
    Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        Type type = type_of(ids[i]);
        ColumnSummary all = through_codec(summarise(type, 8000, 1, &arena), type, 8, &arena);
        assert_true(summary_statistics(&all, type, &arena).min.null);
        ColumnSummary few = through_codec(summarise(type, 5001, 3, &arena), type, 100, &arena);
        ColumnSummary many = through_codec(summarise(type, 1000, 4000, &arena), type, 4200, &arena);
        summary_merge(&all, &few, type);
        summary_merge(&all, &many, type);

        ColumnStatistics statistics = summary_statistics(&all, type, &arena);
        assert_true(statistics.null_fraction == 0.25);
        assert_true(fabs(statistics.distinct / 3003 - 1) < 0.05);
        if (type_is_text(type)) {
            assert_true(statistics.width == 40);
            assert_true(str_starts_with(statistics.min.text, STR("01001 ")) &&
                        str_starts_with(statistics.max.text, STR("05003 ")));
        } else if (type_is_real(type)) {
            assert_true(statistics.min.real == 1001 && statistics.max.real == 5003);
        } else {
            assert_true(statistics.min.integer == 1001 && statistics.max.integer == 5003);
        }
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_are_close_at_every_size),
        cmocka_unit_test(summaries_travel_and_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
