#include "storage/segment/pack_kernels.h"
#include "storage/segment/reals.h"

#ifdef __SSSE3__
#include <tmmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#ifdef __AVX512F__
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef uint64_t Words __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef uint64_t TwoWords __attribute__((vector_size(16)));
typedef uint8_t Sixteen __attribute__((vector_size(16), aligned(1), may_alias));

enum { STRIPE_VECTORS = STRIPE_BYTES / VECTOR_BYTES };
#define BYTE_POSITIONS ((Sixteen){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#define EVERY_BYTE UINT64_C(0x0101010101010101)

/* Byte i is bytes[from[i]], or 0 where from[i] is negative. */
static ALWAYS_INLINE Sixteen shuffle(Sixteen bytes, Sixteen from)
{
#ifdef __SSSE3__
    return (Sixteen)_mm_shuffle_epi8((__m128i)bytes, (__m128i)from);
#elif defined(__aarch64__)
    return (Sixteen)vqtbl1q_u8((uint8x16_t)bytes, (uint8x16_t)from);
#else
    Sixteen out;
    for (size_t i = 0; i < sizeof out; i++)
        out[i] = from[i] < sizeof out ? bytes[from[i]] : 0;
    return out;
#endif
}

static ALWAYS_INLINE uint64_t low_mask(unsigned bits) /* 1 to 64 */
{
    return UINT64_MAX >> (64 - bits);
}

/* Bit i becomes byte i. */
static ALWAYS_INLINE uint64_t spread_byte(uint8_t bits)
{
    return __builtin_bswap64(bits * UINT64_C(0x8040201008040201) >> 7 & EVERY_BYTE);
}

/* The address may lie outside the mapping, which a prefetch ignores. */
static ALWAYS_INLINE void prefetch_ahead(const void *at, size_t distance)
{
    __builtin_prefetch((const char *)at + distance, 0, 2);
}

#define BITS 8
#include "storage/segment/pack.inc"
#define BITS 16
#include "storage/segment/pack.inc"
#define BITS 32
#include "storage/segment/pack.inc"
#define BITS 64
#include "storage/segment/pack.inc"

static Shape measure(const int64_t *values, size_t count)
{
    int64_t min = values[0], max = values[0];
    size_t changes = 0, falls = 0;
    for (size_t i = 1; i < count; i++) {
        min = MIN(min, values[i]);
        max = MAX(max, values[i]);
        changes += values[i] != values[i - 1];
        falls += values[i] < values[i - 1];
    }
    return (Shape){.min = min, .max = max, .runs = changes + 1, .rising = falls == 0};
}

static void spread_bits(const uint8_t *restrict bitmap, size_t count, uint8_t *restrict mask)
{
    for (size_t i = 0; i * 8 < count; i++) {
        uint64_t bytes = spread_byte(bitmap[i]);
        memcpy(mask + i * 8, &bytes, 8);
    }
}

static void gather_bits(const uint8_t *restrict mask, size_t count, uint8_t *restrict bitmap)
{
    for (size_t i = 0; i * 8 < count; i++) {
        uint64_t bytes;
        memcpy(&bytes, mask + i * 8, 8);
        bitmap[i] = (uint8_t)(bytes * UINT64_C(0x0102040810204080) >> 56);
    }
}

static void decode_reals(const ColumnHeader *column, const int64_t *restrict stored, size_t count,
                         double *restrict out)
{
    bool single = column->type == TYPE_FLOAT;
    if (column->coding == CODING_REAL_BITS) {
        for (size_t i = 0; i < count; i++)
            out[i] = real_from_bits(stored[i], single);
    } else {
        double scale = real_scale(column->exponent);
        for (size_t i = 0; i < count; i++)
            out[i] = real_from_scaled(stored[i], scale, single);
    }
}

const PackKernels KERNELS_NAME(pack_kernels) = {
    .lanes = {&lane_8, &lane_16, &lane_32, &lane_64},
    .measure = measure,
    .spread_bits = spread_bits,
    .gather_bits = gather_bits,
    .decode_reals = decode_reals,
};
