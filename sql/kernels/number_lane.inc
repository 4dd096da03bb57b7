/* sql/kernels/number_lane.inc: expression_kernels.h's loops that integers and reals share.
 * WRAPPING(x) is x in a type whose overflow is defined. */

static void NAME(equal)(const void *a, const void *b, uint8_t flip, uint8_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (((const T *)a)[i] == ((const T *)b)[i]) ^ flip;
}

static void NAME(less)(const void *a, const void *b, uint8_t flip, uint8_t *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (((const T *)a)[i] < ((const T *)b)[i]) ^ flip;
}

static void NAME(arithmetic)(Arithmetic op, const void *a, const void *b, void *restrict out, size_t n)
{
    const U *left = a, *right = b;
    U *restrict result = out;
    if (op == ARITHMETIC_ADD)
        for (size_t i = 0; i < n; i++)
            result[i] = (U)(WRAPPING(left[i]) + right[i]);
    else if (op == ARITHMETIC_SUBTRACT)
        for (size_t i = 0; i < n; i++)
            result[i] = (U)(WRAPPING(left[i]) - right[i]);
    else
        for (size_t i = 0; i < n; i++)
            result[i] = (U)(WRAPPING(left[i]) * right[i]);
}
