#include "storage/load/text/cell_kernels.h"
#include "sql/base/stripes.h"
#include "sql/types/calendar.h"
#include "sql/types/number_text.h"
#include "sql/types/wide.h"
#include "sql/vector/padded_text.h"
#include "sql/vector/vector.h"
#include <float.h>

static ALWAYS_INLINE uint64_t short_number(const char *digits, size_t count, uint64_t *bad)
{
    uint64_t word = digit_word(digits, count);
    *bad |= non_digits(word);
    return digit_word_value(word);
}

static ALWAYS_INLINE uint64_t number(const char *digits, size_t count, uint64_t *bad)
{
    if (UNLIKELY(count - 1 >= WORD_DIGITS))
        return *bad = 1;
    size_t at = (count - 1) % WORD + 1;
    uint64_t value = short_number(digits, at, bad);
    for (; at < count; at += WORD)
        value = value * word_powers[WORD] + short_number(digits + at, WORD, bad);
    return value;
}

/* [-]digits[.digits] */
typedef struct {
    uint64_t digits;
    size_t places;
    bool negative;
} Decimal;

static ALWAYS_INLINE Decimal read_decimal(Str cell, size_t likely_places, uint64_t *bad)
{
    bool negative = cell.length > 0 && cell.data[0] == '-';
    const char *text = cell.data + negative;
    size_t length = cell.length - negative, whole = length - likely_places - 1;
    if (whole >= length || text[whole] != '.') {
        uint64_t points = stripe_matches(text, '.') & first_bits(length);
        if (!points)
            return (Decimal){number(text, length, bad), 0, negative};
        whole = (size_t)__builtin_ctzll(points);
    }
    size_t places = length - whole - 1;
    uint64_t units = number(text, whole, bad);
    if (UNLIKELY(places + (units ? whole : 0) > WORD_DIGITS))
        return (Decimal){.digits = *bad = 1};
    return (Decimal){units * word_powers[places] + number(text + whole + 1, places, bad), places, negative};
}

static ALWAYS_INLINE Decimal read_integer(Str cell, uint64_t *bad)
{
    bool negative = cell.length > 0 && cell.data[0] == '-';
    return (Decimal){number(cell.data + negative, cell.length - negative, bad), 0, negative};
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
    uint64_t exponent = number(cell.data + at, cell.length - at, bad);
    Decimal read = read_decimal(str_slice(cell, 0, mark), 0, bad);
    read.places += sign == '-' ? exponent : -exponent;
    *bad |= exponent > SCALED_TO_REAL_MAX || read.places > SCALED_TO_REAL_MAX;
    return read;
}

/* Correctly rounded: most by one division of exact doubles. */
static ALWAYS_INLINE double quotient(uint64_t digits, size_t places)
{
    return digits >> DBL_MANT_DIG == 0 && places <= WORD_DIGITS
               ? (double)(int64_t)digits / (double)word_powers[places]
               : scaled_to_real(digits, (unsigned)places);
}

static uint32_t to_real(Cells cells, bool single, double *restrict out, uint16_t *restrict missed)
{
    uint32_t misses = 0;
    for (uint32_t row = 0; row < cells.rows; row++) {
        Str cell = cell_at(&cells, row);
        uint64_t not_plain = 0, bad = 0;
        Decimal read = read_decimal(cell, 0, &not_plain);
        if (UNLIKELY(not_plain))
            read = read_scientific(cell, &bad);
        if (UNLIKELY(bad)) {
            missed[misses++] = (uint16_t)row;
            continue;
        }
        double value = quotient(read.digits, read.places) * (1 - 2 * read.negative);
        out[row] = (single ? (float)value : value) + 0.0; /* which turns -0.0 into 0.0 */
    }
    return misses;
}

/* "12:34:56" or "24-01-31", as three numbers in bytes 0, 3 and 6. */
static ALWAYS_INLINE uint64_t read_three_pairs(const char *text, const char pattern[static WORD],
                                               uint64_t *bad)
{
    uint64_t word = load_word(text) ^ load_word(pattern);
    *bad |= non_digits(word) | (word & UINT64_C(0x0000FF0000FF0000));
    return word * 10 + (word >> 8);
}

enum { DATE_LENGTH = sizeof "2024-01-31" - 1, NO_DATE = INT32_MIN };

/* The dates that the cells begin with, or NO_DATE. Again, only fetching them is scalar. */
static ALWAYS_INLINE void read_dates(const Cells *cells, bool nothing_follows, int32_t *restrict days)
{
    size_t rows = cells->rows;
    for (size_t row = 0; row < rows; row++) {
        Str cell = cell_at(cells, row);
        unsigned thousands = (uint8_t)cell.data[0] ^ '0', hundreds = (uint8_t)cell.data[1] ^ '0';
        uint64_t bad = (thousands > 9) | (hundreds > 9) | (nothing_follows && cell.length != DATE_LENGTH);
        uint64_t pairs = read_three_pairs(cell.data + 2, "00-00-00", &bad);
        uint32_t year = thousands * 1000 + hundreds * 100 + (uint8_t)pairs;
        days[row] = bad ? 0 : (int32_t)(year << 16 | (pairs >> 16 & 0xFF00) | (pairs >> 48 & 0xFF));
    }
    for (size_t row = 0; row < rows; row++) {
        Civil date = {days[row] >> 16, days[row] >> 8 & 0xFF, days[row] & 0xFF};
        int32_t day = days_from_civil(date);
        days[row] = civil_is_valid(date) ? day : NO_DATE;
    }
}

static uint32_t to_date(Cells cells, int64_t *restrict out, uint16_t *restrict missed)
{
    int32_t days[BATCH_ROWS];
    read_dates(&cells, true, days);
    uint32_t misses = 0, any_missed = 0;
    for (size_t row = 0; row < cells.rows; row++) {
        out[row] = days[row];
        any_missed |= days[row] == NO_DATE;
    }
    for (uint32_t row = 0; any_missed && row < cells.rows; row++)
        if (days[row] == NO_DATE)
            missed[misses++] = (uint16_t)row;
    return misses;
}

static ALWAYS_INLINE int64_t read_time_of_day(Str cell, unsigned scale, uint64_t *bad)
{
    enum { TIME_AT = DATE_LENGTH + 1, POINT_AT = TIME_AT + WORD };
    uint64_t pairs = read_three_pairs(cell.data + TIME_AT, "00:00:00", bad);
    Clock clock = {(uint8_t)pairs, (uint8_t)(pairs >> 24), (uint8_t)(pairs >> 48), 0};
    char between = cell.data[TIME_AT - 1];
    *bad |= (between != ' ' && between != 'T') || clock.hour > 23 || clock.minute > 59 || clock.second > 59;
    size_t places = cell.length - POINT_AT - 1;
    if (places >= 1 && places <= scale && cell.data[POINT_AT] == '.')
        clock.micro = (int)(short_number(cell.data + POINT_AT + 1, places, bad) *
                            word_powers[FRACTION_DIGITS - places]);
    else
        *bad |= cell.length != POINT_AT;
    return micros_from_clock(clock);
}

static uint32_t to_datetime(Cells cells, unsigned scale, int64_t *restrict out, uint16_t *restrict missed)
{
    int32_t days[BATCH_ROWS];
    read_dates(&cells, false, days);
    uint32_t misses = 0;
    for (uint32_t row = 0; row < cells.rows; row++) {
        uint64_t bad = days[row] == NO_DATE;
        int64_t time = read_time_of_day(cell_at(&cells, row), scale, &bad);
        if (UNLIKELY(bad))
            missed[misses++] = (uint16_t)row;
        else
            out[row] = days[row] * MICROS_PER_DAY + time;
    }
    return misses;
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

const CellKernels KERNELS_NAME(cell_kernels) = {
    .to_exact = to_exact,
    .to_truth = to_truth,
    .to_real = to_real,
    .to_date = to_date,
    .to_datetime = to_datetime,
    .to_text = to_text,
};
