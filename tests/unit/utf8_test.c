/* Counting a word at a time agrees with counting bytes, on any bytes, and reads nothing outside the text. */
#include "sql/base/hash.h"
#include "sql/types/utf8.h"
#include "tests/unit/test.h"
#include <stdlib.h>

enum { LENGTH_MAX = 140 };

static void check(Str text)
{
    size_t starts[LENGTH_MAX], count = 0;
    bool ascii = true;
    for (size_t at = 0; at < text.length; at++) {
        ascii &= (uint8_t)text.data[at] < 0x80;
        if (!utf8_is_continuation(text.data[at]))
            starts[count++] = at;
    }
    assert_int_equal(utf8_is_ascii(text), ascii);
    assert_int_equal(utf8_length(text), count);
    for (size_t n = 0; n <= text.length + 1; n++) {
        assert_int_equal(utf8_skip(text, n), n < count ? starts[n] : text.length);
        assert_int_equal(utf8_skip_back(text, n), n == 0 ? text.length : n <= count ? starts[count - n] : 0);
    }
}

static void words_agree_with_bytes(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t length = 1; length < LENGTH_MAX; length++)
        for (uint64_t rarity = 1; rarity <= 256; rarity *= 2) {
            char *bytes = heap_new(length);
            for (size_t at = 0; at < length; at++)
                bytes[at] = "a\xC3\xA9\x80"[random_next(&seed) % rarity == 0 ? random_next(&seed) % 4 : 0];
            check((Str){bytes, length});
            free(bytes);
        }
    check((Str){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(words_agree_with_bytes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
