/* sql/types/wide.h: decimal arithmetic whose intermediate result may pass 128 bits. Any thread. */
#pragma once
#include "sql/types/number_text.h"
#include <float.h>

static inline u128 wide_magnitude(i128 value)
{
    u128 sign = (u128)(value >> 127);
    return ((u128)value ^ sign) - sign;
}

/* a * b / divisor (not 0), rounded half away from zero. False if that does not fit 128 bits. */
bool multiply_divide(i128 a, i128 b, i128 divisor, i128 *out);

/* The double nearest to value / 10^scale. */
enum { SCALED_TO_REAL_MAX = 27 }; /* of the scale */
double scaled_to_real(i128 value, unsigned scale);

static inline double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1);
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* The same for a word, mostly without dividing. A product with the reciprocal falls a little short, so it is
 * right if a little more would round alike. */
static ALWAYS_INLINE double scaled_word_to_real(uint64_t value, unsigned scale)
{
    extern const uint64_t word_reciprocals[WORD_DIGITS + 1]; /* of word_powers: the first 64 bits of each */
    if (UNLIKELY(scale > WORD_DIGITS))
        return scaled_to_real(value, scale);
    int zeros = __builtin_clzll(value | 1);
    int64_t least = (int64_t)((u128)(value << zeros) * word_reciprocals[scale] >> 66);
    if (UNLIKELY((double)least != (double)(least + (least >> 59))))
        return scaled_to_real(value, scale);
    return (double)least * power_of_two(3 - zeros - (int)bit_width(word_powers[scale]));
}
