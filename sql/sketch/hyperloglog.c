#include "sql/sketch/hyperloglog.h"
#include <math.h>

enum { RANK_MAX = 64, SPARSE_ENTRY_BYTES = 3 };

void hll_merge(uint8_t *into, const uint8_t *from, unsigned precision)
{
    for (size_t i = 0; i < (size_t)1 << precision; i++)
        into[i] = MAX(into[i], from[i]);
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
    size_t count = (size_t)1 << precision, with_rank[RANK_MAX + 1] = {0};
    for (size_t i = 0; i < count; i++)
        with_rank[MIN(registers[i], RANK_MAX)]++;
    if (with_rank[0] == count)
        return 0;
    double size = (double)count, sum = 0;
    for (unsigned rank = RANK_MAX; rank >= 1; rank--)
        sum = (sum + (double)with_rank[rank]) / 2;
    sum += size * sigma((double)with_rank[0] / size);
    return size * size / (2 * M_LN2 * sum);
}

void hll_codec(Codec *codec, uint8_t *registers, unsigned precision)
{
    uint32_t count = 1u << precision, set = 0;
    if (codec_is_reading(codec))
        memset(registers, 0, count);
    for (uint32_t i = 0; i < count; i++)
        set += registers[i] != 0;
    codec_u32(codec, &set);
    if (set > count / SPARSE_ENTRY_BYTES) {
        codec_raw(codec, registers, count);
        return;
    }
    for (uint32_t at = 0; set > 0; set--, at++) {
        uint32_t gap = 0;
        while (!codec_is_reading(codec) && !registers[at + gap])
            gap++;
        codec_u32(codec, &gap);
        if (!codec_require(codec, gap < count - at))
            return;
        at += gap;
        codec_u8(codec, &registers[at]);
    }
}
