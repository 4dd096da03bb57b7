#include "sql/exec/sort/radix.h"
#include <string.h>

enum { DIGIT_BITS_MAX = 13, INSERTION_ROWS = 24 };

static void insertion_sort(uint64_t *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t entry = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1] > entry; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/* Radix passes from the top, until no entry is more than INSERTION_ROWS from its place. */
static void nearly_sort(uint64_t *entries, uint64_t *spare, size_t count)
{
    uint64_t differing = 0;
    bool descends = false;
    for (size_t i = 1; i < count; i++) {
        differing |= entries[i] ^ entries[0];
        descends |= entries[i] < entries[i - 1];
    }
    if (!descends)
        return;
    unsigned bits = MIN(bit_width(count), DIGIT_BITS_MAX);
    unsigned shift = digit_shift(differing, bits);
    size_t digits = (size_t)1 << bits;
    uint32_t offsets[1 << DIGIT_BITS_MAX];
    memset(offsets, 0, digits * sizeof *offsets);
    count_digits(entries, count, shift, digits, offsets);
    bool crowded = counts_to_offsets(offsets, digits, 0) > INSERTION_ROWS;
    scatter(entries, count, shift, digits, offsets, spare);
    memcpy(entries, spare, count * sizeof *entries);
    for (size_t digit = 0, from = 0; crowded && digit < digits; from = offsets[digit++])
        if (offsets[digit] - from > INSERTION_ROWS)
            nearly_sort(entries + from, spare + from, offsets[digit] - from);
}

void radix_sort(uint64_t *entries, uint64_t *spare, size_t count)
{
    if (count > INSERTION_ROWS)
        nearly_sort(entries, spare, count);
    insertion_sort(entries, count);
}
