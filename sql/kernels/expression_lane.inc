/* sql/kernels/expression_lane.inc: expression_kernels.h's loops for one integer lane. */
#include "sql/kernels/number_lane.inc"

static void NAME(between)(const void *in, i128 low, i128 high, uint8_t flip, uint8_t *restrict out, size_t n)
{
    const U *v = in, base = (U)low, span = (U)((U)high - base);
    for (size_t i = 0; i < n; i++)
        out[i] = ((U)(v[i] - base) <= span) ^ flip;
}

static void NAME(affine)(const void *in, i128 factor, i128 offset, Lane to, void *restrict out, size_t n)
{
    const T *v = in;
    switch (to) {
    case LANE_I8:
        for (size_t i = 0; i < n; i++)
            ((uint8_t *)out)[i] = (uint8_t)((uint32_t)v[i] * (uint8_t)factor + (uint8_t)offset);
        break;
    case LANE_I16:
        for (size_t i = 0; i < n; i++)
            ((uint16_t *)out)[i] = (uint16_t)((uint32_t)v[i] * (uint16_t)factor + (uint16_t)offset);
        break;
    case LANE_I32:
        for (size_t i = 0; i < n; i++)
            ((uint32_t *)out)[i] = (uint32_t)v[i] * (uint32_t)factor + (uint32_t)offset;
        break;
    case LANE_I64:
        for (size_t i = 0; i < n; i++)
            ((uint64_t *)out)[i] = (uint64_t)v[i] * (uint64_t)factor + (uint64_t)offset;
        break;
    default:
        for (size_t i = 0; i < n; i++)
            ((u128 *)out)[i] = (u128)v[i] * (u128)factor + (u128)offset;
    }
}

static void NAME(to_real)(const void *in, double divisor, double *restrict out, size_t n)
{
    const T *v = in;
    if (divisor == 1)
        for (size_t i = 0; i < n; i++)
            out[i] = (double)v[i];
    else
        for (size_t i = 0; i < n; i++)
            out[i] = (double)v[i] / divisor;
}
