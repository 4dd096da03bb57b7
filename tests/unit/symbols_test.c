/* tests/unit/symbols_test.c: text comes back from compression as it went in. */
#include "sql/base/hash.h"
#include "storage/segment/symbols_kernels.h"
#include "tests/unit/test.h"

enum { ROWS = 3000, ROW_BYTES_MAX = 200 };

/* Mostly words, some rows empty, and now and then a byte below `stray_limit`. */
static void make_texts(uint64_t *seed, unsigned stray_limit, char *text, uint32_t *ends)
{
    static const char *const words[] = {"a", "to ", "quickly ", "https://www.", "новости"};
    for (uint32_t row = 0, size = 0; row < ROWS; ends[row++] = size)
        for (uint64_t left = random_next(seed) % 12; left > 0; left--) {
            Str word = str_of(words[random_next(seed) % COUNT_OF(words)]);
            memcpy(text + size, word.data, word.length);
            size += (uint32_t)word.length;
            if (random_next(seed) % 8 == 0)
                text[size++] = (char)(random_next(seed) % stray_limit);
        }
}

static void check_round_trip(const SymbolEncoder *encoder, const char *text, const uint32_t *ends,
                             size_t count)
{
    Arena arena = {0};
    uint32_t bytes = ends[count - 1], code_ends[ROWS], decoded_ends[ROWS];
    uint8_t *codes = arena_alloc(&arena, symbols_room(bytes, count));
    char *decoded = arena_alloc(&arena, bytes + SYMBOL_BYTES);
    symbols_encode(encoder, text, ends, count, codes, code_ends);
    symbols_decode(symbols_table(encoder), codes, code_ends, count, decoded, decoded_ends);
    assert_memory_equal(decoded_ends, ends, count * sizeof *ends);
    assert_memory_equal(decoded, text, bytes);
    for (Isa isa = ISA_BASE; isa <= isa_supported(); isa++) {
        isa_active = isa;
        memset(decoded_ends, 0xAA, sizeof decoded_ends);
        assert_int_equal(
            symbols_kernels()->measure(symbols_table(encoder), codes, code_ends, count, decoded_ends), bytes);
        assert_memory_equal(decoded_ends, ends, count * sizeof *ends);
    }
    assert_true(count < ROWS || code_ends[count - 1] < bytes / 2);
    arena_free(&arena);
}

static void any_bytes_round_trip_in_any_number_of_rows(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned stray_limit = 255; stray_limit <= 256; stray_limit++) { /* 256 leaves no byte unused */
        Arena arena = {0};
        char *text = arena_zeroed(&arena, (size_t)ROWS * ROW_BYTES_MAX);
        uint32_t ends[ROWS];
        make_texts(&seed, stray_limit, text, ends);
        const SymbolEncoder *encoder = symbols_train(text, ends, ROWS, &arena);
        assert_non_null(encoder);
        for (size_t count = 1; count < 40; count++)
            check_round_trip(encoder, text, ends, count);
        check_round_trip(encoder, text, ends, ROWS);
        arena_free(&arena);
    }
}

static void every_code_is_measured_and_an_escape_may_end_a_window(void **state)
{
    (void)state;
    enum { WINDOW = 4096, CODES = WINDOW + 20 };
    SymbolTable table = {0};
    uint64_t seed = 2;
    for (size_t code = 0; code < SYMBOL_ESCAPE; code++)
        table.lengths[code] = (uint8_t)(1 + random_next(&seed) % SYMBOL_BYTES);
    for (uint32_t escape = WINDOW - 10; escape < WINDOW + 10; escape++) {
        uint8_t codes[CODES + SYMBOLS_OVERREAD];
        for (size_t i = 0; i < sizeof codes; i++)
            codes[i] = i == escape || i == escape + 1 ? SYMBOL_ESCAPE : (uint8_t)(i % SYMBOL_ESCAPE);
        uint32_t ends[] = {0, 7, escape, escape + 2, escape + 2, CODES}, expected[COUNT_OF(ends)],
                 measured[COUNT_OF(ends)];
        char decoded[(CODES + 1) * SYMBOL_BYTES];
        symbols_decode(&table, codes, ends, COUNT_OF(ends), decoded, expected);
        for (Isa isa = ISA_BASE; isa <= isa_supported(); isa++) {
            isa_active = isa;
            symbols_kernels()->measure(&table, codes, ends, COUNT_OF(ends), measured);
            assert_memory_equal(measured, expected, sizeof expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_round_trip_in_any_number_of_rows),
        cmocka_unit_test(every_code_is_measured_and_an_escape_may_end_a_window)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
