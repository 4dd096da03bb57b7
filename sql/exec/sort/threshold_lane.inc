/* sql/exec/sort/threshold_lane.inc: threshold_kernels.h's loop for one lane. */

static void NAME(compare)(const void *values, i128 bound, int8_t *restrict signs, size_t n)
{
    const T *v = values, limit = (T)bound;
    for (size_t i = 0; i < n; i++)
        signs[i] = (int8_t)((v[i] > limit) - (v[i] < limit));
}
