/* sql/types/wide.h: decimal arithmetic whose intermediate result may pass 128 bits. Any thread. */
#pragma once
#include "sql/base/base.h"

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
