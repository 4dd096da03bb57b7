/* tests/unit/base_test.c: budgets, arenas, hashes and the codec. */
#include "sql/base/codec.h"
#include "sql/base/hash.h"
#include "sql/kernels/isa.h"
#include "sql/types/wide.h"
#include "tests/unit/test.h"
#include <xxhash.h>

static void a_refused_charge_leaves_every_level_as_it_was(void **state)
{
    (void)state;
    Budget backend, query;
    budget_init(&backend, NULL, "the backend", 1000);
    budget_init(&query, &backend, "the query", 5000);
    Error err;
    assert_ok(budget_charge(&query, 900, &err));
    assert_fails(budget_charge(&query, 101, &err), ERR_MEMORY, "the backend");
    assert_int_equal(query.used, 900);
    assert_int_equal(budget_available(&query), 100);
    budget_refund(&query, 900);
    assert_int_equal(backend.used, 0);
    assert_int_equal(backend.peak, 900);
}

static void an_overdraft_is_blamed_on_the_large_holder(void **state)
{
    (void)state;
    Budget backend, large, small;
    budget_init(&backend, NULL, "the backend", 16 * MIB);
    budget_init(&large, &backend, "the query", SIZE_MAX);
    budget_init(&small, &backend, "the query", SIZE_MAX);
    budget_overdraw(&small, KIB);
    budget_overdraw(&large, 17 * MIB);
    Error err;
    assert_ok(budget_check(&small, &err));
    assert_fails(budget_check(&large, &err), ERR_MEMORY, "the backend");
}

static Budget cached;

static bool evict_a_hundred(void)
{
    budget_refund(&cached, 100);
    cached.parent->reclaimable -= 100;
    return true;
}

static void a_cache_gives_up_only_as_much_as_is_needed(void **state)
{
    (void)state;
    Budget backend, query;
    budget_init(&backend, NULL, "the backend", 1000);
    budget_init(&cached, &backend, "the cache", 500);
    budget_init(&query, &backend, "the query", SIZE_MAX);
    budget_overdraw(&cached, 500);
    backend.reclaimable = 400;
    backend.reclaim = evict_a_hundred;
    assert_int_equal(budget_available(&query), 900);

    Error err;
    assert_ok(budget_charge(&query, 650, &err));
    assert_int_equal(cached.used, 300);
    budget_overdraw(&query, 100);
    assert_ok(budget_check(&query, &err));
    assert_int_equal(cached.used, 200);
    assert_fails(budget_charge(&query, 200, &err), ERR_MEMORY, "the backend");
}

static void an_arena_reuses_its_chunks_and_gives_all_back(void **state)
{
    (void)state;
    Budget budget;
    budget_init(&budget, NULL, "the query", 64 * MIB);
    Arena arena = arena_make(&budget);
    size_t settled = 0;
    for (int round = 0; round < 6; round++) {
        for (size_t size = 1; size < MIB; size = size * 3 + 1) {
            char *memory = memset(arena_alloc(&arena, size), round, size);
            assert_int_equal((uintptr_t)memory % 16, 0);
        }
        arena_reset(&arena);
        if (round > 2)
            assert_int_equal(budget.used, settled);
        settled = budget.used;
    }
    Bytes bytes;
    Error err;
    assert_fails(arena_bytes(&arena, 65 * MIB, &bytes, &err), ERR_MEMORY, "the query");
    assert_fails(arena_bytes(&arena, SIZE_MAX, &bytes, &err), ERR_MEMORY, "out of memory");
    arena_free(&arena);
    assert_int_equal(budget.used, 0);
}

typedef struct {
    i128 large;
    int64_t negative;
    Str name;
    LIST(uint32_t) numbers;
} Sample;

static void sample_codec(Codec *codec, Sample *sample)
{
    codec_i128(codec, &sample->large);
    codec_i64(codec, &sample->negative);
    codec_str(codec, &sample->name);
    CODEC_LIST(codec, &sample->numbers);
    FOR_EACH (number, sample->numbers)
        codec_u32(codec, number);
}

static void the_codec_round_trips_and_refuses_every_prefix(void **state)
{
    (void)state;
    Sample written = {I128_MIN, INT64_MIN, STR("name"), {(uint32_t[]){0, 300, UINT32_MAX}, 3, 3}};
    Buffer bytes = {0};
    Codec writer = codec_writer(&bytes);
    sample_codec(&writer, &written);

    Arena arena = {0};
    Sample read = {0};
    for (size_t length = 0; length <= bytes.length; length++) {
        Codec reader = codec_reader((Str){bytes.data, length}, &arena);
        sample_codec(&reader, &read);
        Error err;
        assert_int_equal(codec_finish(&reader, "sample", &err), length == bytes.length ? OK : ERR_CORRUPT);
    }
    assert_true(read.large == I128_MIN && read.negative == INT64_MIN && str_equal(read.name, written.name));
    assert_memory_equal(read.numbers.items, written.numbers.items, 3 * sizeof(uint32_t));
    arena_free(&arena);
    buffer_free(&bytes);
}

static void wide_division_rounds_and_reports_overflow(void **state)
{
    (void)state;
    i128 result, large = (i128)1 << 120;
    assert_true(multiply_divide(-7, 1, 2, &result) && result == -4);
    assert_true(multiply_divide(large + 1, large, large, &result) && result == large + 1);
    assert_true(multiply_divide(large + 1, -large, 2 * large, &result) && result == -(large / 2 + 1));
    assert_false(multiply_divide(large, large, 1000, &result));
    assert_false(multiply_divide(large, 128, 1, &result));

    /* a * (k * b + 1) / b is a * k + a / b, whose parts need no wide product. */
    uint64_t seed = 1;
    for (unsigned trial = 0; trial < 20000; trial++) {
        i128 operands[2], k = 1 + trial % 7, small;
        for (size_t i = 0; i < COUNT_OF(operands); i++) {
            uint64_t high = trial % 3 ? random_next(&seed) : UINT64_MAX;
            operands[i] =
                1 + (i128)(((u128)high << 64 | random_next(&seed)) >> (6 + random_next(&seed) % 122));
        }
        i128 a = operands[0], b = operands[1];
        assert_true(multiply_divide(a, 1, b, &small) && multiply_divide(a, k * b + 1, b, &result));
        assert_true(result == a * k + small);
    }
}

/* Checksums are stored, and nodes with different processors exchange files. */
static void bytes_hash_alike_with_every_instruction_set(void **state)
{
    (void)state;
    uint8_t bytes[2500];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)hash_u64(i);
    for (isa_active = ISA_BASE; isa_active <= isa_supported(); isa_active++)
        for (size_t start = 0; start < sizeof bytes; start++)
            assert_int_equal(hash_bytes(bytes + start, sizeof bytes - start),
                             XXH3_64bits(bytes + start, sizeof bytes - start));
    isa_active = isa_supported();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refused_charge_leaves_every_level_as_it_was),
        cmocka_unit_test(an_overdraft_is_blamed_on_the_large_holder),
        cmocka_unit_test(a_cache_gives_up_only_as_much_as_is_needed),
        cmocka_unit_test(an_arena_reuses_its_chunks_and_gives_all_back),
        cmocka_unit_test(the_codec_round_trips_and_refuses_every_prefix),
        cmocka_unit_test(bytes_hash_alike_with_every_instruction_set),
        cmocka_unit_test(wide_division_rounds_and_reports_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
