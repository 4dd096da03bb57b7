/* sql/exec/aggregate/aggregate_lane.inc: aggregate_kernels.h's loops for one lane. */

static void NAME(add_position)(const void *values, const uint8_t *nulls, uint32_t base, uint32_t stride,
                               uint32_t *restrict positions, size_t n)
{
    const T *v = values;
    if (nulls)
        for (size_t i = 0; i < n; i++)
            positions[i] += ((uint32_t)v[i] - base) * stride & ((uint32_t)nulls[i] - 1);
    else
        for (size_t i = 0; i < n; i++)
            positions[i] += ((uint32_t)v[i] - base) * stride;
}

static void NAME(mark_unequal)(const void *a, const void *b, uint8_t *restrict differs, size_t n)
{
    for (size_t i = 0; i < n; i++)
        differs[i] |= ((const T *)a)[i] != ((const T *)b)[i];
}

static int64_t NAME(total)(const void *values, size_t n)
{
    const T *v = values;
    if (sizeof *v <= 2) { /* a batch of these fits 32 bits */
        int32_t sum = 0;
        for (size_t i = 0; i < n; i++)
            sum += (int32_t)v[i];
        return sum;
    }
    int64_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += v[i];
    return sum;
}

static void NAME(add_to_groups)(const void *values, const uint32_t *groups, int64_t *restrict sums, size_t n)
{
    const T *v = values;
#pragma GCC unroll 4
    for (size_t i = 0; i < n; i++)
        sums[groups[i]] += v[i];
}

/* Group 3 has both of its bits set, 1 and 2 have one each, and 0 is what remains of the total. */
static void NAME(sum_few_in_32_bits)(const T *v, const uint32_t *groups, int64_t *sums, size_t n)
{
    int32_t all = 0, low = 0, high = 0, both = 0;
    for (size_t i = 0; i < n; i++) {
        int32_t value = (int32_t)v[i], is_low = -(int32_t)(groups[i] & 1),
                is_high = -(int32_t)(groups[i] > 1);
        all += value;
        low += value & is_low;
        high += value & is_high;
        both += value & is_low & is_high;
    }
    separate_few(all, low, high, both, sums);
}

static void NAME(sum_few_in_64_bits)(const T *v, const uint32_t *groups, int64_t *sums, size_t n)
{
    int64_t all = 0, low = 0, high = 0, both = 0;
    for (size_t i = 0; i < n; i++) {
        int64_t value = v[i], group = groups[i], is_low = -(group & 1),
                is_high = -(int64_t)((uint64_t)group >> 1);
        all += value;
        low += value & is_low;
        high += value & is_high;
        both += value & is_low & is_high;
    }
    separate_few(all, low, high, both, sums);
}

static void NAME(sum_few)(const void *values, uint64_t magnitude, const uint32_t *groups,
                          int64_t sums[static FEW_GROUPS], size_t n)
{
    const T *v = values;
    size_t stretch = INT32_MAX / MAX(magnitude, 1) / STRETCH_STEP * STRETCH_STEP;
    if (stretch == 0) {
        NAME(sum_few_in_64_bits)(v, groups, sums, n);
        return;
    }
    for (size_t at = 0; at < n; at += stretch)
        NAME(sum_few_in_32_bits)(v + at, groups + at, sums, MIN(stretch, n - at));
}
#undef T
#undef NAME
