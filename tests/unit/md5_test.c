/* Lanes that finish at different times, on every length around the ends of the first blocks. */
#include "sql/kernels/md5_kernels.h"
#include "tests/unit/test.h"
#include <openssl/evp.h>

static void digests_agree_with_openssl(void **state)
{
    (void)state;
    enum { LENGTHS = 200, STRIDE = 37 };
    char bytes[2 * LENGTHS];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)random_next(&seed);
    Text texts[LENGTHS];
    for (size_t row = 0; row < LENGTHS; row++)
        texts[row] = text_of(bytes + row, row * STRIDE % LENGTHS);

    for (isa_active = ISA_BASE; isa_active <= isa_supported(); isa_active++)
        for (size_t rows = 1; rows <= LENGTHS; rows += rows < 40 ? 1 : 40) {
            Md5 digests[LENGTHS];
            md5_kernels()->digest(texts, digests, rows);
            for (size_t row = 0; row < rows; row++) {
                uint8_t expected[EVP_MAX_MD_SIZE];
                assert_true(
                    EVP_Digest(text_data(&texts[row]), texts[row].length, expected, NULL, EVP_md5(), NULL));
                assert_memory_equal(digests[row].bytes, expected, sizeof(Md5));
            }
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(digests_agree_with_openssl)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
