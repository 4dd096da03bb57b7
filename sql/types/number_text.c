#include "sql/types/number_text.h"
#include "sql/types/calendar.h"
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHORT_DIGITS = 8, EXACT_POWER_MAX = 22, EXPONENT_LIMIT = 100000000 };

const char digit_pairs[201] =
    "00010203040506070809101112131415161718192021222324252627282930313233343536373839"
    "40414243444546474849505152535455565758596061626364656667686970717273747576777879"
    "8081828384858687888990919293949596979899";

/* clang-format off */
const uint64_t word_powers[WORD_DIGITS + 1] = {
    1U, 10U, 100U, 1000U, 10000U, 100000U, 1000000U, 10000000U, 100000000U, 1000000000U, 10000000000U,
    100000000000U, 1000000000000U, 10000000000000U, 100000000000000U, 1000000000000000U, 10000000000000000U,
    100000000000000000U, 1000000000000000000U, 10000000000000000000U};
/* clang-format on */

static const double exact_powers[EXACT_POWER_MAX + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                         1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                         1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

char *put_digits(char *out, uint64_t value, unsigned width)
{
    unsigned count = bit_width(value) * 1233 >> 12; /* log10(2) is about 1233 / 4096 */
    count += (value | 1) >= word_powers[count];
    char *end = out + MAX(count, width), *at = end;
    for (; at - out >= 2; value /= 100)
        put_two_digits(at -= 2, (unsigned)(value % 100));
    if (at > out)
        *out = (char)('0' + value);
    return end;
}

static char *put_wide_digits(char *out, u128 value, unsigned width)
{
    if (value <= UINT64_MAX)
        return put_digits(out, (uint64_t)value, width);
    u128 unit = (u128)power_of_ten(WORD_DIGITS);
    out = put_digits(out, (uint64_t)(value / unit), width > WORD_DIGITS ? width - WORD_DIGITS : 0);
    return put_digits(out, (uint64_t)(value % unit), WORD_DIGITS);
}

/* Puts a point before the last `places` digits. */
static char *insert_point(char *end, unsigned places)
{
    if (places == 0)
        return end;
    char *point = end - places;
    memmove(point + 1, point, places);
    *point = '.';
    return end + 1;
}

/* A byte for each of eight digits, the first lowest: halves, then quarters, then eighths, all at once. */
static uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (pairs - tens * 10) << 8;
}

/* Most numbers fit a word, and then no branch depends on their length. */
static char *put_short_scaled(char *out, uint32_t value, unsigned scale)
{
    uint64_t digits = spread_digits(value), text = digits | UINT64_C(0x3030303030303030);
    unsigned whole = SHORT_DIGITS - scale;
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 8 * (whole - 1)) / 8;
    memcpy(out, &(uint64_t){text >> 8 * zeros}, sizeof text);
    out += whole - zeros;
    if (scale == 0)
        return out;
    *out++ = '.';
    memcpy(out, &(uint64_t){text >> 8 * whole}, sizeof text);
    return out + scale;
}

char *put_scaled(char *out, i128 value, unsigned scale)
{
    *out = '-';
    u128 magnitude = value < 0 ? -(u128)value : (u128)value;
    if (magnitude < word_powers[SHORT_DIGITS] && scale < SHORT_DIGITS)
        return put_short_scaled(out + (value < 0), (uint32_t)magnitude, scale);
    return insert_point(put_wide_digits(out + (value < 0), magnitude, scale + 1), scale);
}

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} Scientific;

static Scientific search_digits(double value, bool single, int fewest)
{
    char text[32];
    int count = fewest;
    for (;; count++) {
        snprintf(text, sizeof text, "%.*e", count - 1, value);
        if (count == DBL_DECIMAL_DIG || (single ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    text[1] = text[0]; /* over the point */
    char *exponent;
    uint64_t digits = strtoull(text + 1, &exponent, 10);
    return (Scientific){digits, (int)strtol(exponent + 1, NULL, 10) - count + 1};
}

/* Rounds to ever more places until the digits lie nearer to `value` than to its neighbours. As value * 10^p
 * is mantissa * 5^p / 2^shift, that is exact in 128 bits for all but very large and very small values. */
static Scientific shortest_digits(double value, bool single)
{
    enum { PLACES_MAX = 31 };
    int fewest = single ? FLT_DIG : DBL_DIG, bits = single ? FLT_MANT_DIG : DBL_MANT_DIG, exponent;
    uint64_t mantissa = (uint64_t)(frexp(value, &exponent) * (double)(INT64_C(1) << bits));
    bool is_power_of_two = (mantissa & (mantissa - 1)) == 0; /* its lower neighbour is half as far */
    int places = fewest - 2 - (int)floor_divide((exponent - 1) * INT64_C(1233), 4096);
    for (int shift = bits - exponent - places; places >= 0 && places <= PLACES_MAX && shift > 0;
         places++, shift--) {
        u128 gap = (u128)power_of_ten((unsigned)places) >> places, scaled = mantissa * gap;
        u128 half = (u128)1 << (shift - 1), digits = (scaled + half - 1 + (scaled >> shift & 1)) >> shift;
        u128 rounded = digits << shift;
        if ((rounded >= scaled ? 2 * (rounded - scaled) : (is_power_of_two ? 4 : 2) * (scaled - rounded)) <
            gap)
            return (Scientific){(uint64_t)digits, -places};
    }
    return search_digits(value, single, fewest);
}

char *put_real(char *out, double value, bool single)
{
    if (value == 0)
        return put_digits(out, 0, 1);
    if (value < 0)
        *out++ = '-';
    Scientific number = shortest_digits(fabs(value), single);
    for (; number.digits % 10 == 0; number.digits /= 10)
        number.exponent++;
    char *end = put_digits(out, number.digits, 1);
    int count = (int)(end - out), leading = number.exponent + count - 1;
    if (leading < -DBL_DIG || (leading >= DBL_DIG && number.exponent >= 0)) {
        end = insert_point(end, (unsigned)count - 1);
        *end = 'e';
        return put_scaled(end + 1, leading, 0);
    }
    if (number.exponent < 0)
        return put_scaled(out, number.digits, (unsigned)-number.exponent);
    return put_digits(out, number.digits * word_powers[number.exponent], 1);
}

static bool take_sign(const char **at, const char *end)
{
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static Str take_digits(const char **at, const char *end)
{
    const char *start = *at;
    while (*at < end && is_digit(**at))
        ++*at;
    return (Str){start, (size_t)(*at - start)};
}

static bool take_exponent(const char **at, const char *end, int *out)
{
    bool negative = take_sign(at, end);
    Str digits = take_digits(at, end);
    int exponent = 0;
    for (size_t i = 0; i < digits.length && exponent < EXPONENT_LIMIT; i++)
        exponent = exponent * 10 + (digits.data[i] - '0');
    *out = negative ? -exponent : exponent;
    return digits.length > 0;
}

bool numeral_scan(Str text, Numeral *out)
{
    *out = (Numeral){.text = str_trim(text)};
    if (out->text.length == 0)
        return false;
    const char *at = out->text.data, *end = at + out->text.length;
    out->negative = take_sign(&at, end);
    out->whole = take_digits(&at, end);
    at += at < end && *at == '.';
    out->fraction = take_digits(&at, end);
    if (at < end && (*at == 'e' || *at == 'E')) {
        at++;
        if (!take_exponent(&at, end, &out->exponent))
            return false;
    }
    return at == end && out->whole.length + out->fraction.length > 0;
}

static int64_t digit_count(const Numeral *numeral)
{
    return (int64_t)(numeral->whole.length + numeral->fraction.length);
}

unsigned numeral_digit(const Numeral *numeral, int64_t index)
{
    if (index < 0 || index >= digit_count(numeral))
        return 0;
    size_t at = (size_t)index, whole = numeral->whole.length;
    return (unsigned)((at < whole ? numeral->whole.data[at] : numeral->fraction.data[at - whole]) - '0');
}

Conversion numeral_to_exact(const Numeral *numeral, Type type, ExcessDigits excess, i128 *out)
{
    int64_t kept = (int64_t)numeral->whole.length + numeral->exponent + type.scale;
    u128 magnitude = 0;
    for (int64_t i = 0; i < kept && (magnitude > 0 || i < digit_count(numeral)); i++) {
        if (magnitude > (u128)I128_MAX / 10)
            return CONVERT_OUT_OF_RANGE;
        magnitude = magnitude * 10 + numeral_digit(numeral, i);
    }
    for (int64_t i = MAX(kept, 0); excess == EXCESS_IS_MALFORMED && i < digit_count(numeral); i++)
        if (numeral_digit(numeral, i) != 0)
            return CONVERT_MALFORMED;
    magnitude += excess == EXCESS_ROUNDS && numeral_digit(numeral, kept) >= 5;
    if (magnitude > (numeral->negative ? -(u128)type_min(type) : (u128)type_max(type)))
        return CONVERT_OUT_OF_RANGE;
    *out = (i128)(numeral->negative ? -magnitude : magnitude);
    return CONVERTED;
}

static double parse_with_libc(Str text)
{
    char room[VALUE_TEXT_MAX];
    char *copy = text.length < sizeof room ? room : heap_new(text.length + 1);
    memcpy(copy, text.data, text.length);
    copy[text.length] = '\0';
    double value = strtod(copy, NULL);
    if (copy != room)
        free(copy);
    return value;
}

static double numeral_value(const Numeral *numeral)
{
    int64_t exponent = numeral->exponent - (int64_t)numeral->fraction.length;
    if (digit_count(numeral) > DBL_DIG || llabs(exponent) > EXACT_POWER_MAX)
        return parse_with_libc(numeral->text);
    /* Both operands are exact, so the one operation rounds correctly. */
    int64_t digits = 0;
    for (int64_t i = 0; i < digit_count(numeral); i++)
        digits = digits * 10 + numeral_digit(numeral, i);
    double value = (double)(numeral->negative ? -digits : digits);
    return exponent < 0 ? value / exact_powers[-exponent] : value * exact_powers[exponent];
}

Conversion numeral_to_real(const Numeral *numeral, Type type, double *out)
{
    double value = numeral_value(numeral);
    if (type.id == TYPE_FLOAT)
        value = (float)value;
    *out = isfinite(value) ? value + 0.0 : 0; /* the sum turns -0.0 into 0.0 */
    return isfinite(value) ? CONVERTED : CONVERT_OUT_OF_RANGE;
}
