#include "sql/types/wide.h"

typedef struct {
    u128 high, low;
} Wide;

static u128 magnitude(i128 value)
{
    return value < 0 ? 0 - (u128)value : (u128)value;
}

static Wide multiply(u128 a, u128 b)
{
    u128 a_low = (uint64_t)a, a_high = a >> 64, b_low = (uint64_t)b, b_high = b >> 64;
    u128 low = a_low * b_low, first = a_high * b_low + (low >> 64), second = a_low * b_high + (uint64_t)first;
    return (Wide){a_high * b_high + (first >> 64) + (second >> 64), second << 64 | (uint64_t)low};
}

/* The dividend's high half is less than the divisor, which is at most 2^127. */
static u128 divide(Wide dividend, u128 divisor, u128 *remainder)
{
    if (dividend.high == 0) {
        u128 quotient = dividend.low / divisor;
        *remainder = dividend.low - quotient * divisor;
        return quotient;
    }
    for (unsigned bit = 0; bit < 128; bit++) {
        dividend = (Wide){dividend.high << 1 | dividend.low >> 127, dividend.low << 1};
        if (dividend.high >= divisor)
            dividend = (Wide){dividend.high - divisor, dividend.low | 1};
    }
    *remainder = dividend.high;
    return dividend.low;
}

bool multiply_divide(i128 a, i128 b, i128 divisor, i128 *out)
{
    Wide product = multiply(magnitude(a), magnitude(b));
    u128 by = magnitude(divisor), remainder;
    if (product.high >= by)
        return false;
    u128 quotient = divide(product, by, &remainder);
    if (quotient >= (u128)I128_MAX)
        return false;
    quotient += remainder >= by - remainder;
    *out = ((a < 0) != (b < 0)) != (divisor < 0) ? -(i128)quotient : (i128)quotient;
    return true;
}
