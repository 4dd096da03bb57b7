/* storage/segment/reals.h: FLOAT and DOUBLE values as integers in the same order. Most reals began as
 * short decimals, and a correctly rounded division gives those back exactly. `single` means FLOAT. */
#pragma once
#include "sql/types/type.h"
#include <math.h>

enum { REAL_EXPONENT_MAX = 18 };
#define REAL_SCALED_LIMIT 0x1p51

static inline double real_scale(unsigned exponent)
{
    return (double)(int64_t)power_of_ten(exponent);
}

static inline double real_from_scaled(int64_t stored, double scale, bool single)
{
    /* Exact below REAL_SCALED_LIMIT, and unlike a cast it vectorises without AVX-512. */
    uint64_t bits = (uint64_t)stored + UINT64_C(0x4338000000000000);
    double shifted;
    memcpy(&shifted, &bits, sizeof shifted);
    double value = (shifted - 0x1.8p52) / scale;
    return single ? (float)value : value;
}

/* False if real_from_scaled would not give the same bits back. */
static inline bool real_to_scaled(double value, double scale, bool single, int64_t *stored)
{
    double scaled = __builtin_rint(value * scale);
    if (!(fabs(scaled) < (single ? INT32_MAX : REAL_SCALED_LIMIT))) /* or a FLOAT's own bits are fewer */
        return false;
    *stored = (int64_t)scaled;
    double back = real_from_scaled(*stored, scale, single);
    return back == value && !signbit(back) == !signbit(value);
}

static inline double real_from_bits(int64_t stored, bool single)
{
    if (single) {
        int32_t bits = (int32_t)stored < 0 ? (int32_t)stored ^ INT32_MAX : (int32_t)stored;
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    int64_t bits = stored < 0 ? stored ^ INT64_MAX : stored;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline int64_t real_to_bits(double value, bool single)
{
    if (single) {
        float narrow = (float)value;
        int32_t bits;
        memcpy(&bits, &narrow, sizeof bits);
        return bits < 0 ? bits ^ INT32_MAX : bits;
    }
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}
