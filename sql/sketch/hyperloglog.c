#include "sql/sketch/hyperloglog.h"
#include <math.h>

enum { SPARSE_ENTRY_BYTES = 3 };

/* Every commit goes over each column's registers several times, so the loops take this many at once, which
 * the compiler does in one instruction. */
enum { STRIDE = 16 };

void hll_merge(uint8_t *restrict into, const uint8_t *restrict from, unsigned precision)
{
    assert((size_t)1 << precision >= STRIDE);
    for (size_t at = 0; at < (size_t)1 << precision; at += STRIDE)
        for (size_t i = 0; i < STRIDE; i++)
            into[at + i] = MAX(into[at + i], from[at + i]);
}

static uint32_t count_above(const uint8_t *registers, size_t count, uint8_t rank)
{
    enum { RUN = 8 * STRIDE }; /* whose count fits a byte */
    assert(count % RUN == 0);
    uint32_t above = 0;
    for (size_t at = 0; at < count; at += RUN) {
        uint8_t some = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < RUN; i++)
            some += registers[at + i] > rank;
        above += some;
    }
    return above;
}

/* How many are empty before the next that is set, of which there is one among `count`. */
static uint32_t count_empty(const uint8_t *registers, uint32_t count)
{
    static const uint8_t empty[STRIDE];
    uint32_t gap = 0;
    while (gap + STRIDE <= count && memcmp(registers + gap, empty, STRIDE) == 0)
        gap += STRIDE;
    while (!registers[gap])
        gap++;
    return gap;
}

/* The correction for registers that are still empty, of which there is a share `x`. */
static double sigma(double x)
{
    double sum = x, weight = 1, before;
    do {
        before = sum;
        x *= x;
        sum += x * weight;
        weight *= 2;
    } while (sum != before);
    return sum;
}

/* Ertl's estimator (arXiv:1702.01284), which is unbiased over the whole range without tables. With
 * 64-bit hashes no register saturates, so its term for those is left out. */
double hll_estimate(const uint8_t *registers, unsigned precision)
{
    size_t count = (size_t)1 << precision;
    uint32_t above = count_above(registers, count, 0);
    if (above == 0)
        return 0;
    double size = (double)count, sum = size * sigma((size - above) / size);
    for (uint8_t rank = 1; above > 0; rank++) { /* a pass for each rank is quicker than one that tallies */
        uint32_t higher = count_above(registers, count, rank);
        sum += ldexp(above - higher, -rank);
        above = higher;
    }
    return size * size / (2 * M_LN2 * sum);
}

void hll_codec(Codec *codec, uint8_t *registers, unsigned precision)
{
    uint32_t count = 1u << precision, set = 0;
    if (codec_is_reading(codec))
        memset(registers, 0, count);
    else
        set = count_above(registers, count, 0);
    codec_u32(codec, &set);
    if (set > count / SPARSE_ENTRY_BYTES) {
        codec_raw(codec, registers, count);
        return;
    }
    for (uint32_t at = 0; set > 0; set--, at++) {
        uint32_t gap = codec_is_reading(codec) ? 0 : count_empty(registers + at, count - at);
        codec_u32(codec, &gap);
        if (!codec_require(codec, gap < count - at))
            return;
        at += gap;
        codec_u8(codec, &registers[at]);
    }
}
