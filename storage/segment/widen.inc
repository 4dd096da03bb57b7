/* storage/segment/widen.inc: offsets of type T as integers of WIDE_BITS bits. */
#define WIDE PASTE(PASTE(uint, WIDE_BITS), _t)

static void PASTE(NAME(widen), PASTE(_to_, WIDE_BITS))(const void *offsets, size_t count, uint64_t base,
                                                       uint64_t factor, void *out)
{
    const T *restrict from = offsets;
    WIDE *restrict to = out;
    if (factor == 1) {
        for (size_t i = 0; i < count; i++)
            to[i] = (WIDE)((WIDE)base + from[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            to[i] = (WIDE)((WIDE)base + 1u * (WIDE)factor * from[i]);
    }
}
#undef WIDE
#undef WIDE_BITS
