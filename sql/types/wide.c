#include "sql/types/wide.h"
#include "sql/types/type.h"
#include <math.h>

typedef struct {
    u128 high, low;
} Wide;

static Wide multiply(u128 a, u128 b)
{
    u128 a_low = (uint64_t)a, a_high = a >> 64, b_low = (uint64_t)b, b_high = b >> 64;
    u128 low = a_low * b_low, first = a_high * b_low + (low >> 64), second = a_low * b_high + (uint64_t)first;
    return (Wide){a_high * b_high + (first >> 64) + (second >> 64), second << 64 | (uint64_t)low};
}

static unsigned wide_bit_width(u128 value)
{
    return value >> 64 ? 64 + bit_width((uint64_t)(value >> 64)) : bit_width((uint64_t)value);
}

/* One step of long division, in words (Knuth's algorithm D). The divisor's top bit is set, and *rest is less
 * than it. With a divisor of two words, the corrected guess is exact. */
static uint64_t next_quotient_word(u128 *rest, uint64_t next, u128 divisor)
{
    uint64_t high = (uint64_t)(divisor >> 64), low = (uint64_t)divisor;
    uint64_t guess = *rest >> 64 == high ? UINT64_MAX : (uint64_t)(*rest / high);
    for (u128 left = *rest - (u128)guess * high; !(left >> 64) && (u128)guess * low > (left << 64 | next);
         left += high)
        guess--;
    *rest = (*rest << 64 | next) - guess * divisor;
    return guess;
}

static Wide shift_down(Wide value, unsigned bits)
{
    return (Wide){value.high >> bits, value.low >> bits | value.high << 1 << (127 - bits)};
}

/* The dividend's high half is less than the divisor, which is at most 2^127. */
static u128 divide(Wide dividend, u128 divisor)
{
    if (dividend.high > 0) { /* a power of ten is a third shorter without its twos */
        unsigned twos = (unsigned)__builtin_ctzll((uint64_t)divisor | UINT64_C(1) << 63);
        dividend = shift_down(dividend, twos);
        divisor >>= twos;
    }
    if (dividend.high == 0)
        return dividend.low / divisor;
    if (divisor >> 64 == 0) {
        u128 upper = shift_down(dividend, 64).low, first = upper / divisor;
        return first << 64 | ((upper - first * divisor) << 64 | (uint64_t)dividend.low) / divisor;
    }
    unsigned shift = 128 - wide_bit_width(divisor);
    u128 rest = dividend.high << shift | dividend.low >> 1 >> (127 - shift), low = dividend.low << shift;
    u128 quotient = (u128)next_quotient_word(&rest, (uint64_t)(low >> 64), divisor << shift) << 64;
    return quotient | next_quotient_word(&rest, (uint64_t)low, divisor << shift);
}

bool multiply_divide(i128 a, i128 b, i128 divisor, i128 *out)
{
    Wide product = multiply(wide_magnitude(a), wide_magnitude(b));
    u128 by = wide_magnitude(divisor);
    product.high += __builtin_add_overflow(product.low, by / 2, &product.low);
    if (product.high >= by)
        return false;
    u128 quotient = divide(product, by);
    if (quotient > (u128)I128_MAX)
        return false;
    *out = ((a < 0) != (b < 0)) != (divisor < 0) ? -(i128)quotient : (i128)quotient;
    return true;
}

#define RECIPROCAL(power) \
    (uint64_t)((((u128)1 << (127 - __builtin_clzll((uint64_t)(power)))) - 1) / (uint64_t)(power))

const uint64_t word_reciprocals[WORD_DIGITS + 1] = {
    RECIPROCAL(1e0),  RECIPROCAL(1e1),  RECIPROCAL(1e2),  RECIPROCAL(1e3),  RECIPROCAL(1e4),
    RECIPROCAL(1e5),  RECIPROCAL(1e6),  RECIPROCAL(1e7),  RECIPROCAL(1e8),  RECIPROCAL(1e9),
    RECIPROCAL(1e10), RECIPROCAL(1e11), RECIPROCAL(1e12), RECIPROCAL(1e13), RECIPROCAL(1e14),
    RECIPROCAL(1e15), RECIPROCAL(1e16), RECIPROCAL(1e17), RECIPROCAL(1e18), RECIPROCAL(1e19)};

/* Divides by the fives alone, to a quotient of about 62 bits. Its last bit says whether anything was left
 * over, so that converting it rounds as the whole would. */
double scaled_to_real(i128 value, unsigned scale)
{
    uint64_t fives = (uint64_t)(power_of_ten(scale) >> scale);
    u128 whole = wide_magnitude(value);
    int shift = (int)(bit_width(fives) + 62) - (int)wide_bit_width(whole);
    u128 dividend = shift >= 0 ? whole << shift : whole >> -shift;
    uint64_t quotient = (uint64_t)(dividend / fives);
    quotient |= quotient * fives != (uint64_t)dividend;
    quotient |= shift < 0 && dividend << -shift != whole;
    return copysign((double)(int64_t)quotient * power_of_two(-shift - (int)scale),
                    (double)(int64_t)(value >> 64));
}
