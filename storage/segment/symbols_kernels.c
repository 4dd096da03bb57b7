#include "storage/segment/symbols_kernels.h"
#include "sql/base/stripes.h"

enum { WINDOW_CODES = 4096, STEP = 32 };

#ifdef __AVX2__
/* A shuffle looks in 16 bytes, and gives zero for a negative index. So each slice of the table is held as its
 * difference from the one before, and a code collects those up to its own. A byte holds two lengths. */
static void look_up_lengths(const SymbolTable *table, const uint8_t *codes, size_t size, uint8_t *out)
{
    enum { SLICE = 16, HALF = 128, SLICES = HALF / SLICE };
    __m256i differences[SLICES];
    __m128i previous = _mm_setzero_si128();
    for (size_t i = 0; i < SLICES; i++) {
        __m128i low = _mm_loadu_si128((const void *)(table->lengths + i * SLICE));
        __m128i high = _mm_loadu_si128((const void *)(table->lengths + HALF + i * SLICE));
        __m128i slice = low | _mm_slli_epi16(high, 4);
        differences[i] = _mm256_broadcastsi128_si256(slice ^ previous);
        previous = slice;
    }
    for (size_t at = 0; at < size; at += STEP) {
        __m256i code = _mm256_loadu_si256((const void *)(codes + at));
        __m256i index = code & _mm256_set1_epi8(HALF - 1), both = _mm256_setzero_si256();
#pragma GCC unroll 8
        for (size_t i = 0; i < SLICES; i++) {
            both ^= _mm256_shuffle_epi8(differences[i], index);
            index = _mm256_sub_epi8(index, _mm256_set1_epi8(SLICE));
        }
        __m256i lengths = _mm256_blendv_epi8(both, _mm256_srli_epi16(both, 4), code) & _mm256_set1_epi8(15);
        _mm256_storeu_si256((void *)(out + at), lengths);
    }
}
#else
static void look_up_lengths(const SymbolTable *table, const uint8_t *codes, size_t size, uint8_t *out)
{
    for (size_t at = 0; at < size; at++)
        out[at] = table->lengths[codes[at]];
}
#endif

/* What each of at least `size` codes adds to the output, and then a word of zeros. Returns how many it took.
 */
static size_t measure_codes(const SymbolTable *table, const uint8_t *codes, size_t size, uint8_t *lengths)
{
    look_up_lengths(table, codes, size, lengths);
    size_t at = 0;
    for (const uint8_t *escape; at < size && (escape = memchr(codes + at, SYMBOL_ESCAPE, size - at));) {
        at = (size_t)(escape - codes);
        lengths[at++] = 0;
        lengths[at++] = 1;
    }
    size = MAX(size, at);
    memset(lengths + size, 0, WORD);
    return size;
}

static ALWAYS_INLINE uint32_t sum_of_bytes(uint64_t word)
{
    return (uint32_t)(word * EACH_BYTE(1) >> 56);
}

static size_t measure(const SymbolTable *table, const uint8_t *codes, const uint32_t *ends, size_t count,
                      uint32_t *out_ends)
{
    uint8_t lengths[WINDOW_CODES + STEP];
    uint32_t before[WINDOW_CODES / WORD + 1]; /* the length as each word of codes starts */
    size_t length = 0;
    for (size_t row = 0, from = 0; row < count;) {
        size_t taken = measure_codes(table, codes + from, MIN(ends[count - 1] - from, WINDOW_CODES), lengths);
        for (size_t word = 0; word <= taken / WORD; word++) {
            before[word] = (uint32_t)length;
            length += sum_of_bytes(load_word((const char *)lengths + word * WORD));
        }
        for (; row < count && ends[row] <= from + taken; row++) {
            size_t word = (ends[row] - from) / WORD, rest = (ends[row] - from) % WORD;
            out_ends[row] = before[word] + sum_of_bytes(load_word((const char *)lengths + word * WORD) &
                                                        first_bits(8 * rest));
        }
        from += taken;
    }
    return length;
}

const SymbolsKernels KERNELS_NAME(symbols_kernels) = {.measure = measure};
