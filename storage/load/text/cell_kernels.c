#include "storage/load/text/cell_kernels.h"
#include "sql/base/stripes.h"
#include "sql/types/calendar.h"
#include "sql/types/number_text.h"
#include "sql/types/wide.h"
#include "sql/vector/padded_text.h"
#include "sql/vector/vector.h"

static ALWAYS_INLINE uint64_t short_number(const char *digits, size_t count, uint64_t *bad)
{
    uint64_t word = digit_word(digits, count);
    *bad |= non_digits(word);
    return digit_word_value(word);
}

enum { LONG_DIGITS = WORD_DIGITS + 1, NO_POINT = 64 };

/* The word at `text`, as if the byte at `point` were not there. */
static ALWAYS_INLINE uint64_t word_without(const char *text, ptrdiff_t point)
{
    uint64_t before = first_bits(8 * (size_t)MAX(point, 0));
    return (load_word(text) & before) | (load_word(text + 1) & ~before);
}

/* Of one to sixteen digits, which leave out the byte at `point`. */
#ifdef __x86_64__
static ALWAYS_INLINE uint64_t double_word_number(const char *text, size_t count, ptrdiff_t point,
                                                 uint64_t *bad)
{
    __m128i places = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m128i digits =
        _mm_blendv_epi8(_mm_loadu_si128((const void *)(text + 1)), _mm_loadu_si128((const void *)text),
                        _mm_sub_epi8(places, _mm_set1_epi8((char)point)));
    __m128i ones = _mm_shuffle_epi8(_mm_xor_si128(digits, _mm_set1_epi8('0')),
                                    _mm_add_epi8(places, _mm_set1_epi8((char)(count - DOUBLE_WORD))));
    *bad |= (uint64_t)_mm_movemask_epi8(_mm_adds_epu8(ones, _mm_set1_epi8(0x76)));
    __m128i twos = _mm_maddubs_epi16(ones, _mm_set1_epi16(10 | 1 << 8));
    __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(100 | 1 << 16));
    uint64_t eights = (uint64_t)_mm_cvtsi128_si64(
        _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(10000 | 1 << 16)));
    return (eights & UINT32_MAX) * 100000000 + (eights >> 32);
}
#else
static ALWAYS_INLINE uint64_t double_word_number(const char *text, size_t count, ptrdiff_t point,
                                                 uint64_t *bad)
{
    uint64_t words[] = {word_without(text, point), word_without(text + WORD, point - WORD)};
    const char *digits = (const char *)words;
    if (count <= WORD)
        return short_number(digits, count, bad);
    return short_number(digits, count - WORD, bad) * 100000000 +
           short_number(digits + count - WORD, WORD, bad);
}
#endif

/* The same, for up to WORD_DIGITS after at most one more zero. Long ones vary too much for a second branch.
 */
static ALWAYS_INLINE uint64_t number(const char *text, size_t count, size_t point, uint64_t *bad)
{
    if (count - 1 < WORD) {
        uint64_t word = word_without(text, (ptrdiff_t)point);
        return short_number((const char *)&word, count, bad);
    }
    if (UNLIKELY(count - 1 >= LONG_DIGITS))
        return *bad = 1;
    size_t rest = MIN(count, DOUBLE_WORD), first = count - rest;
    uint32_t lead = (uint32_t)((word_without(text, (ptrdiff_t)point) ^ EACH_BYTE('0')) << 8 * (4 - first));
    *bad |= non_digits(lead) | (lead & 0xFF);
    lead = (lead * 10 + (lead >> 8)) & 0x00FF00FF;
    return ((lead * 100 + (lead >> 16)) & 0xFFFF) * UINT64_C(10000000000000000) +
           double_word_number(text + first, rest, (ptrdiff_t)(point - first), bad);
}

/* [-]digits[.digits] */
typedef struct {
    uint64_t digits;
    size_t places;
    bool negative;
} Decimal;

/* It is quickest if it has `likely_places`, and no more than a word on either side of the point. */
static ALWAYS_INLINE Decimal read_decimal(Str cell, size_t likely_places, uint64_t *bad)
{
    bool negative = (cell.length > 0) & (cell.data[0] == '-');
    const char *text = cell.data + negative;
    size_t length = cell.length - negative, point = length - likely_places - 1;
    if (likely_places - 1 < WORD && point - 1 < WORD && text[point] == '.')
        return (Decimal){short_number(text, point, bad) * word_powers[likely_places] +
                             short_number(text + point + 1, likely_places, bad),
                         likely_places, negative};
    uint64_t points = stripe_matches(text, '.') & first_bits(length);
    if (!points)
        return (Decimal){number(text, length, NO_POINT, bad), 0, negative};
    point = (size_t)__builtin_ctzll(points);
    return (Decimal){number(text, length - 1, point, bad), length - 1 - point, negative};
}

static ALWAYS_INLINE Decimal read_integer(Str cell, uint64_t *bad)
{
    bool negative = (cell.length > 0) & (cell.data[0] == '-');
    return (Decimal){number(cell.data + negative, cell.length - negative, NO_POINT, bad), 0, negative};
}

static ALWAYS_INLINE int64_t read_exact(Str cell, unsigned scale, uint64_t *bad)
{
    Decimal read = scale == 0 ? read_integer(cell, bad) : read_decimal(cell, scale, bad);
    if (read.places != scale)
        *bad |= scale - read.places > WORD_DIGITS ||
                __builtin_mul_overflow(read.digits, word_powers[scale - read.places], &read.digits);
    *bad |= read.digits >> 63;
    return (int64_t)(read.negative ? -read.digits : read.digits);
}

/* Most numbers have no sign, fit a word and show all of their places. Only fetching those is scalar:
 * the second loop vectorises. Any other gives -1. Returns whether all were such, and at most `max`. */
static bool to_short_exact(const Cells *cells, unsigned scale, int64_t max, int64_t *restrict out)
{
    size_t rows = cells->rows;
    for (size_t row = 0; row < rows; row++) {
        Str cell = cell_at(cells, row);
        out[row] = (int64_t)(digit_word(cell.data, cell.length) | -(uint64_t)(cell.length - 1 >= WORD));
    }
    uint64_t point_bit = scale > 0 ? UINT64_C(1) << 8 * (WORD - 1 - scale) : 0;
    uint64_t whole_bytes = scale > 0 ? point_bit - 1 : 0;
    int64_t any_other = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t word = (uint64_t)out[row] ^ point_bit * ('.' ^ '0');
        uint64_t bad = non_digits(word) | (word & point_bit * 0xFF);
        int64_t value = (int64_t)digit_word_value((word & ~whole_bytes) | (word & whole_bytes) << 8);
        any_other |= out[row] = value | -(int64_t)((bad != 0) | (value > max));
    }
    return any_other >= 0;
}

static uint32_t to_exact(Cells cells, unsigned scale, int64_t min, int64_t max, int64_t *restrict out,
                         uint16_t *restrict missed)
{
    bool likely_short = scale < WORD - 1 && cell_at(&cells, 0).length <= WORD + 1;
    if (likely_short && to_short_exact(&cells, scale, max, out))
        return 0;
    uint32_t left = 0, misses = 0;
    for (uint32_t row = 0; row < cells.rows; row++) {
        missed[left] = (uint16_t)row;
        left += !likely_short || out[row] < 0;
    }
    for (uint32_t i = 0; i < left; i++) {
        uint16_t row = missed[i];
        uint64_t bad = 0;
        int64_t value = out[row] = read_exact(cell_at(&cells, row), scale, &bad);
        if (UNLIKELY(bad || value < min || value > max))
            missed[misses++] = row;
    }
    return misses;
}

static uint32_t to_truth(Cells cells, int64_t *restrict out, uint16_t *restrict missed)
{
    uint32_t misses = 0;
    for (uint32_t row = 0; row < cells.rows; row++) {
        Str cell = cell_at(&cells, row);
        uint64_t word = load_word(cell.data) & first_bits(8 * cell.length);
        bool is_true =
            (word == '1' && cell.length == 1) | (word == load_word("true\0\0\0") && cell.length == 4);
        bool is_false =
            (word == '0' && cell.length == 1) | (word == load_word("false\0\0") && cell.length == 5);
        out[row] = is_true;
        missed[misses] = (uint16_t)row;
        misses += !(is_true | is_false);
    }
    return misses;
}

/* A decimal, then e[+-]digits */
static Decimal read_scientific(Str cell, uint64_t *bad)
{
    uint64_t marks =
        (stripe_matches(cell.data, 'e') | stripe_matches(cell.data, 'E')) & first_bits(cell.length);
    size_t mark = marks ? (size_t)__builtin_ctzll(marks) : cell.length;
    if (mark + 1 >= cell.length)
        return (Decimal){.digits = *bad = 1};
    char sign = cell.data[mark + 1];
    size_t at = mark + 1 + (sign == '-' || sign == '+');
    uint64_t exponent = number(cell.data + at, cell.length - at, NO_POINT, bad);
    Decimal read = read_decimal(str_slice(cell, 0, mark), 0, bad);
    read.places += sign == '-' ? exponent : -exponent;
    *bad |= exponent > SCALED_TO_REAL_MAX || read.places > SCALED_TO_REAL_MAX;
    return read;
}

/* In two loops, each short enough for the processor to overlap several rows. */
static uint32_t to_real(Cells cells, bool single, double *restrict out, uint16_t *restrict missed)
{
    uint64_t digits[BATCH_ROWS];
    uint8_t places[BATCH_ROWS];
    uint32_t misses = 0;
    for (uint32_t row = 0; row < cells.rows; row++) {
        Str cell = cell_at(&cells, row);
        uint64_t not_plain = 0, bad = 0;
        Decimal read = read_decimal(cell, 0, &not_plain);
        if (UNLIKELY(not_plain))
            read = read_scientific(cell, &bad);
        if (UNLIKELY(bad)) {
            missed[misses++] = (uint16_t)row;
            read = (Decimal){0};
        }
        digits[row] = read.digits;
        places[row] = (uint8_t)read.places;
        out[row] = 1 - 2 * read.negative;
    }
    for (uint32_t row = 0; row < cells.rows; row++) {
        double value = out[row] * scaled_word_to_real(digits[row], places[row]);
        out[row] = (single ? (float)value : value) + 0.0; /* which turns -0.0 into 0.0 */
    }
    return misses;
}

/* "12:34:56" or "24-01-31", as three numbers in bytes 0, 3 and 6. */
static ALWAYS_INLINE uint64_t read_three_pairs(uint64_t word, const char pattern[static WORD], uint64_t *bad)
{
    word ^= load_word(pattern);
    *bad |= non_digits(word) | (word & UINT64_C(0x0000FF0000FF0000));
    return word * 10 + (word >> 8);
}

enum { DATE_LENGTH = sizeof "2024-01-31" - 1, TIME_AT = DATE_LENGTH + 1, POINT_AT = TIME_AT + WORD };
#define NO_MOMENT INT64_MIN

/* The days that the cells begin with, or NO_MOMENT. Again, only fetching them is scalar. */
static ALWAYS_INLINE void read_dates(const Cells *cells, bool nothing_follows, int64_t *restrict days)
{
    uint32_t centuries[BATCH_ROWS];
    size_t rows = cells->rows;
    for (size_t row = 0; row < rows; row++) {
        Str cell = cell_at(cells, row);
        centuries[row] = (uint32_t)load_word(cell.data) | -(nothing_follows && cell.length != DATE_LENGTH);
        days[row] = (int64_t)load_word(cell.data + 2);
    }
    for (size_t row = 0; row < rows; row++) {
        int thousands = (centuries[row] & 0xFF) ^ '0', hundreds = (centuries[row] >> 8 & 0xFF) ^ '0';
        uint64_t bad = 0, pairs = read_three_pairs((uint64_t)days[row], "00-00-00", &bad);
        uint32_t low = (uint32_t)pairs, high = (uint32_t)(pairs >> 32);
        Civil date = {thousands * 1000 + hundreds * 100 + (low & 0xFF), low >> 24, high >> 16 & 0xFF};
        bool valid = civil_is_valid(date) & (hundreds <= 9) & ((uint32_t)(bad | bad >> 32) == 0);
        int64_t day = days_from_civil(date);
        days[row] = valid ? day : NO_MOMENT;
    }
}

static uint32_t list_missed_moments(const int64_t *moments, uint32_t rows, uint16_t *restrict missed)
{
    uint64_t any_missed = 0;
    for (size_t row = 0; row < rows; row++)
        any_missed |= moments[row] == NO_MOMENT;
    uint32_t misses = 0;
    for (uint32_t row = 0; any_missed && row < rows; row++) {
        missed[misses] = (uint16_t)row;
        misses += moments[row] == NO_MOMENT;
    }
    return misses;
}

static uint32_t to_date(Cells cells, int64_t *restrict out, uint16_t *restrict missed)
{
    read_dates(&cells, true, out);
    return list_missed_moments(out, cells.rows, missed);
}

/* The microseconds after the time of day, or -1 if anything around that is amiss. */
static ALWAYS_INLINE int32_t read_fraction(Str cell, unsigned scale)
{
    char between = cell.data[TIME_AT - 1];
    if (between != ' ' && between != 'T')
        return -1;
    if (cell.length == POINT_AT)
        return 0;
    size_t places = cell.length - POINT_AT - 1;
    if (places - 1 >= scale || cell.data[POINT_AT] != '.')
        return -1;
    uint64_t bad = 0, digits = short_number(cell.data + POINT_AT + 1, places, &bad);
    return bad ? -1 : (int32_t)(digits * word_powers[FRACTION_DIGITS - places]);
}

static uint32_t to_datetime(Cells cells, unsigned scale, int64_t *restrict out, uint16_t *restrict missed)
{
    uint64_t clocks[BATCH_ROWS];
    int32_t fractions[BATCH_ROWS];
    read_dates(&cells, false, out);
    for (size_t row = 0; row < cells.rows; row++) {
        Str cell = cell_at(&cells, row);
        clocks[row] = load_word(cell.data + TIME_AT);
        fractions[row] = read_fraction(cell, scale);
    }
    for (size_t row = 0; row < cells.rows; row++) {
        uint64_t bad = 0, pairs = read_three_pairs(clocks[row], "00:00:00", &bad);
        Clock clock = {pairs & 0xFF, pairs >> 24 & 0xFF, pairs >> 48 & 0xFF, fractions[row]};
        bool valid = (bad == 0) & (out[row] != NO_MOMENT) & (clock.hour <= 23) & (clock.minute <= 59) &
                     (clock.second <= 59) & (clock.micro >= 0);
        int64_t moment = (int32_t)out[row] * MICROS_PER_DAY + micros_from_clock(clock);
        out[row] = valid ? moment : NO_MOMENT;
    }
    return list_missed_moments(out, cells.rows, missed);
}

static uint32_t to_text(Cells cells, size_t bytes_max, Text *restrict out, uint16_t *restrict missed)
{
    uint32_t misses = 0;
    uint64_t null_head = text_of("\\N", 2).head;
    for (uint32_t row = 0; row < cells.rows; row++) {
        Str cell = cell_at(&cells, row);
        Text text = out[row] = padded_text(cell.data, (uint32_t)cell.length);
        if (UNLIKELY(text.length > bytes_max || text.head == null_head))
            missed[misses++] = (uint16_t)row;
    }
    return misses;
}

static Cells without_nulls(Cells cells, uint32_t *restrict starts, uint8_t *restrict nulls,
                           uint16_t *restrict nearest)
{
    uint32_t kept = 0;
    for (size_t row = 0; row < cells.rows; row++) {
        Str cell = cell_at(&cells, row);
        bool null = (cell.length == 0) | ((cell.length == 2) & (memcmp(cell.data, "\\N", 2) == 0));
        memcpy(starts + 2 * (size_t)kept, cells.starts + row * cells.stride, 2 * sizeof *starts);
        kept += !null;
        nulls[row] = null;
        nearest[row] = (uint16_t)(kept - (kept > 0));
    }
    return (Cells){cells.text, starts, 2, kept, cells.gap, cells.quote};
}

const CellKernels KERNELS_NAME(cell_kernels) = {
    .without_nulls = without_nulls,
    .to_exact = to_exact,
    .to_truth = to_truth,
    .to_real = to_real,
    .to_date = to_date,
    .to_datetime = to_datetime,
    .to_text = to_text,
};
