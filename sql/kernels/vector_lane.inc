/* sql/kernels/vector_lane.inc: vector_kernels.h's loops for one lane. */

/* Reals and texts move through these too. */
typedef T __attribute__((may_alias, aligned(MIN(sizeof(T), 8)))) NAME(Slot);

static void NAME(convert)(const void *in, Lane to, void *restrict out, size_t n)
{
    const T *v = in;
    switch (to) {
    case LANE_I8:
        for (size_t i = 0; i < n; i++)
            ((int8_t *)out)[i] = (int8_t)v[i];
        break;
    case LANE_I16:
        for (size_t i = 0; i < n; i++)
            ((int16_t *)out)[i] = (int16_t)v[i];
        break;
    case LANE_I32:
        for (size_t i = 0; i < n; i++)
            ((int32_t *)out)[i] = (int32_t)v[i];
        break;
    case LANE_I64:
        for (size_t i = 0; i < n; i++)
            ((int64_t *)out)[i] = (int64_t)v[i];
        break;
    default:
        for (size_t i = 0; i < n; i++)
            ((i128 *)out)[i] = (i128)v[i];
    }
}

static void NAME(bounds)(const void *in, size_t n, i128 *min, i128 *max)
{
    const T *v = in;
    T low = v[0], high = v[0];
    for (size_t i = 0; i < n; i++) {
        low = MIN(low, v[i]);
        high = MAX(high, v[i]);
    }
    *min = (i128)low;
    *max = (i128)high;
}

static void NAME(hash_all)(const void *in, uint64_t *restrict out, size_t n)
{
    const T *v = in;
    for (size_t i = 0; i < n; i++)
        out[i] = sizeof(T) > sizeof(uint64_t) ? hash_i128(v[i]) : hash_u64((uint64_t)v[i]);
}

static void NAME(fill)(const void *value, void *restrict out, size_t n)
{
    T same;
    memcpy(&same, value, sizeof same);
    for (size_t i = 0; i < n; i++)
        ((NAME(Slot) *)out)[i] = same;
}

static void NAME(gather)(const void *in, const void *rows, Lane row_lane, void *restrict out, size_t n)
{
    const NAME(Slot) *v = in;
    NAME(Slot) *restrict to = out;
    if (row_lane == LANE_I8)
        for (size_t i = 0; i < n; i++)
            to[i] = v[((const uint8_t *)rows)[i]];
    else if (row_lane == LANE_I16)
        for (size_t i = 0; i < n; i++)
            to[i] = v[((const uint16_t *)rows)[i]];
    else
        for (size_t i = 0; i < n; i++)
            to[i] = v[((const uint32_t *)rows)[i]];
}

static void NAME(scatter)(const void *in, const uint32_t *rows, void *restrict out, size_t n)
{
    for (size_t i = 0; i < n; i++)
        ((NAME(Slot) *)out)[rows[i]] = ((const NAME(Slot) *)in)[i];
}

static void NAME(blend)(const void *in, const uint8_t *take, void *restrict out, size_t n)
{
    const NAME(Slot) *v = in;
    NAME(Slot) *restrict to = out;
    for (size_t i = 0; i < n; i++)
        to[i] = (T)(to[i] ^ ((to[i] ^ v[i]) & -(T)take[i]));
}

static void NAME(compact)(const void *in, const uint8_t *keep, void *restrict out, size_t n)
{
    const NAME(Slot) *v = in;
    NAME(Slot) *restrict to = out;
    for (size_t at = 0; at < n; at += 64) {
        uint64_t bits = mask_bits(keep + at, n - at);
#ifdef __AVX512VBMI2__
        if (sizeof(T) <= sizeof(uint64_t)) {
            enum { STEP = 64 / sizeof(T) };
            for (size_t part = 0; part < 64 && at + part < n; part += STEP) {
                uint64_t some = bits >> part & UINT64_MAX >> (64 - STEP);
                _mm512_storeu_si512(to, compress(sizeof(T), some, _mm512_loadu_si512(v + at + part)));
                to += __builtin_popcountll(some);
            }
            continue;
        }
#elif defined(__AVX2__)
        if (sizeof(T) <= sizeof(uint32_t) && n - at >= 64 && bits != 0 && bits != UINT64_MAX) {
#pragma GCC unroll 8
            for (size_t part = 0; part < 64; part += 8) {
                compress_eight(sizeof(T), (uint8_t)(bits >> part), v + at + part, to);
                to += __builtin_popcount((uint8_t)(bits >> part));
            }
            continue;
        }
#endif
        if (bits == UINT64_MAX) {
            memcpy(to, v + at, 64 * sizeof(T));
            to += 64;
            continue;
        }
        for (; bits; bits &= bits - 1)
            *to++ = v[at + (size_t)__builtin_ctzll(bits)];
    }
}
