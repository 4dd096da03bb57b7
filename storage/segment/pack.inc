/* storage/segment/pack.inc: the LaneKernels for offsets of BITS bits.
 *
 * A stripe is PER_STRIPE words side by side. Number i belongs to word column i % PER_STRIPE, where it is
 * the (i / PER_STRIPE)th run of bits; so one shift and mask yields a whole stripe of numbers, in order. */
#define T PASTE(PASTE(uint, BITS), _t)
#define NAME(name) PASTE(name##_, BITS)
#define LANE PASTE(LANE_I, BITS)
#define PER_STRIPE (STRIPE_BYTES / sizeof(T))

typedef T NAME(Wide) __attribute__((vector_size(sizeof(Words)), aligned(1), may_alias));
typedef T NAME(Short) __attribute__((vector_size(sizeof(Sixteen)), aligned(1), may_alias));

static void NAME(pack)(const uint64_t *numbers, size_t count, unsigned bits, void *packed)
{
    memset(packed, 0, packed_bytes(LANE, count, bits));
    for (size_t first = 0, bit = 0; bits > 0 && first < count; first += PER_STRIPE, bit += bits) {
        T *restrict words = (T *)packed + bit / BITS * PER_STRIPE;
        const uint64_t *restrict from = numbers + first;
        size_t width = MIN(PER_STRIPE, count - first), shift = bit % BITS;
        for (size_t i = 0; i < width; i++)
            words[i] |= (T)(from[i] << shift);
        if (shift + bits > BITS)
            for (size_t i = 0; i < width; i++)
                words[PER_STRIPE + i] |= (T)(from[i] >> (BITS - shift));
    }
}

/* The shifts repeat every BITS stripes of output, so each is set up once and used for all of its turns.
 * Shifting whole 64-bit words and masking afterwards serves every lane, even bytes. Meanwhile the next
 * block is prefetched at the same pace, but in address order, which memory serves faster. */
static void NAME(unpack)(const void *packed, size_t count, unsigned bits, uint64_t add, void *out)
{
    size_t stripes = (count + PER_STRIPE - 1) / PER_STRIPE;
    size_t next_block = round_up(count * bits, 8 * STRIPE_BYTES) / 8, bits_done = 0;
    NAME(Wide) addend = (NAME(Wide)){0} + (T)add;
    if (bits == 0) {
        for (size_t i = 0; i < stripes * STRIPE_VECTORS; i++)
            ((NAME(Wide) *)out)[i] = addend;
        return;
    }
    for (size_t phase = 0; phase < MIN(stripes, BITS); phase++) {
        unsigned shift = phase * bits % BITS, low_bits = MIN(bits, BITS - shift);
        Words low = (Words)((NAME(Wide)){0} + (T)low_mask(low_bits));
        Words high = (Words)((NAME(Wide)){0} + (T)low_mask(bits)) ^ low;
        const Words *from = (const Words *)packed + phase * bits / BITS * STRIPE_VECTORS;
        for (size_t stripe = phase; stripe < stripes; stripe += BITS, from += (size_t)bits * STRIPE_VECTORS) {
            NAME(Wide) *to = (NAME(Wide) *)out + stripe * STRIPE_VECTORS;
            prefetch_ahead(packed, next_block + bits_done * PER_STRIPE / 8);
            bits_done += bits;
            for (size_t i = 0; i < STRIPE_VECTORS; i++) {
                Words numbers = from[i] >> shift & low;
                if (low_bits < bits)
                    numbers |= from[STRIPE_VECTORS + i] << low_bits & high;
                to[i] = (NAME(Wide))numbers + addend;
            }
        }
    }
}

static void NAME(fetch)(const void *packed, unsigned bits, const uint16_t *positions, size_t count, void *out)
{
    T *restrict to = out;
    uint64_t mask = bits ? low_mask(bits) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t bit = positions[i] / PER_STRIPE * bits, shift = bit % BITS;
        const T *word = (const T *)packed + bit / BITS * PER_STRIPE + positions[i] % PER_STRIPE;
        uint64_t rest = word[(shift + bits - (bits > 0)) / BITS * PER_STRIPE]; /* or the same word again */
        to[i] = (T)(((uint64_t)*word >> shift | rest << 1 << (BITS - 1 - shift)) & mask);
    }
}

static void NAME(pick)(const void *offsets, const uint16_t *positions, size_t count, void *out)
{
    const T *restrict from = offsets;
    T *restrict to = out;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        to[i] = from[positions[i]];
}

static void NAME(accumulate)(void *numbers, size_t count, uint64_t start)
{
    NAME(Short) *vectors = numbers, carry = (NAME(Short)){0} + (T)start;
    Sixteen last = BYTE_POSITIONS % sizeof(T) + (uint8_t)(sizeof(Sixteen) - sizeof(T));
    for (size_t i = 0; i * sizeof(Sixteen) < count * sizeof(T); i++) {
        NAME(Short) sums = vectors[i];
#pragma GCC unroll 4
        for (size_t bytes = sizeof(T); bytes < sizeof(Sixteen); bytes *= 2)
            sums += (NAME(Short))shuffle((Sixteen)sums, BYTE_POSITIONS - (uint8_t)bytes);
        vectors[i] = sums + carry;
        carry += (NAME(Short))shuffle((Sixteen)sums, last);
    }
}

/* The runs of a few neighbouring rows lie within one vector, so a shuffle puts them in place. */
static void NAME(expand_runs)(const void *runs, const uint64_t *starts, size_t count, void *out)
{
    enum { AT_ONCE = BITS == 8 ? 8 : sizeof(Sixteen) / sizeof(T) };
    const RunShuffle *shuffles = run_shuffles[LANE];
    size_t started = 0;
    for (size_t first = 0; first < count; first += 64) {
        uint64_t word = starts[first / 64];
#pragma GCC unroll 16
        for (size_t row = 0; row < 64; row += AT_ONCE) {
            size_t bits = word >> row & low_mask(AT_ONCE);
            const T *window = (const T *)runs + (started + (bits & 1) - 1);
            *(Sixteen *)((T *)out + first + row) =
                shuffle(*(const Sixteen *)window, *(const Sixteen *)shuffles[bits / 2]);
            started += (size_t)__builtin_popcountll(bits);
        }
    }
}

static void NAME(test_range)(const void *offsets, size_t count, uint64_t low, uint64_t span,
                             uint8_t *restrict pass)
{
    const T *restrict from = offsets;
    for (size_t i = 0; i < count; i++)
        pass[i] = (T)(from[i] - (T)low) <= (T)span;
}

#if BITS <= 8
#define WIDE_BITS 8
#include "storage/segment/widen.inc"
#endif
#if BITS <= 16
#define WIDE_BITS 16
#include "storage/segment/widen.inc"
#endif
#if BITS <= 32
#define WIDE_BITS 32
#include "storage/segment/widen.inc"
#endif
#define WIDE_BITS 64
#include "storage/segment/widen.inc"

static const LaneKernels NAME(lane) = {
    .pack = NAME(pack),
    .unpack = NAME(unpack),
    .fetch = NAME(fetch),
    .pick = NAME(pick),
    .accumulate = NAME(accumulate),
    .expand_runs = NAME(expand_runs),
    .test_range = NAME(test_range),
#if BITS <= 8
    .widen[LANE_I8] = PASTE(NAME(widen), _to_8),
#endif
#if BITS <= 16
    .widen[LANE_I16] = PASTE(NAME(widen), _to_16),
#endif
#if BITS <= 32
    .widen[LANE_I32] = PASTE(NAME(widen), _to_32),
#endif
    .widen[LANE_I64] = PASTE(NAME(widen), _to_64),
};

#undef PER_STRIPE
#undef LANE
#undef NAME
#undef T
#undef BITS
