/* The search through texts that lie end to end finds nothing across their boundaries, and misses nothing. */
#include "sql/kernels/expression_kernels.h"
#include "tests/unit/test.h"

static void contains_agrees_with_memmem(void **state)
{
    (void)state;
    enum { ROWS = 300, LENGTH_MAX = 150 };
    static char bytes[ROWS * (LENGTH_MAX + 1)];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = "ab"[random_next(&seed) % 2];
    for (size_t trial = 0; trial < 300; trial++) {
        Text texts[ROWS + MEMORY_PADDING / sizeof(Text)] = {0};
        size_t at = 0, longest = trial % 2 ? 16 : LENGTH_MAX;
        for (size_t row = 0; row < ROWS; at += texts[row++].length + (random_next(&seed) % 50 == 0))
            texts[row] = text_of(bytes + at, random_next(&seed) % longest);
        Str needle = {bytes + random_next(&seed) % 1000, 1 + random_next(&seed) % (trial % 5 ? 12 : 80)};
        for (isa_active = ISA_BASE; isa_active <= isa_supported(); isa_active++) {
            uint8_t found[ROWS];
            expression_kernels()->contains(texts, needle, found, ROWS);
            for (size_t row = 0; row < ROWS; row++)
                assert_int_equal(found[row], memmem(text_data(&texts[row]), texts[row].length, needle.data,
                                                    needle.length) != NULL);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(contains_agrees_with_memmem)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
