#include "sql/types/number_text.h"
#include "sql/base/stripes.h"
#include "sql/types/wide.h"
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SHORT_DIGITS = 8, EXACT_POWER_MAX = 22, EXPONENT_LIMIT = 100000000 };
enum { FRACTION_BITS = DBL_MANT_DIG - 1, BIAS = DBL_MAX_EXP - 1 }; /* of a double */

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

/* A byte for each of eight digits, the first lowest: halves, then quarters, then eighths, all at once. */
static ALWAYS_INLINE uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = pairs * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (pairs - tens * 10) << 8;
}

/* The last `count` of eight digits, from 1 to 8. */
static ALWAYS_INLINE char *put_digit_word(char *out, uint32_t value, unsigned count)
{
    store_word(out, (spread_digits(value) | EACH_BYTE('0')) >> 8 * (SHORT_DIGITS - count));
    return out + count;
}

/* Exactly `count` digits, from 1 to 24, which hold the value. */
static ALWAYS_INLINE char *put_digit_words(char *out, uint64_t value, unsigned count)
{
    const uint64_t unit = 100000000;
    if (count <= SHORT_DIGITS)
        return put_digit_word(out, (uint32_t)value, count);
    if (count > 2 * SHORT_DIGITS) {
        out = put_digit_word(out, (uint32_t)(value / unit / unit), count - 2 * SHORT_DIGITS);
        value %= unit * unit;
        count = 2 * SHORT_DIGITS;
    }
    out = put_digit_word(out, (uint32_t)(value / unit), count - SHORT_DIGITS);
    return put_digit_word(out, (uint32_t)(value % unit), SHORT_DIGITS);
}

static unsigned digits_in(uint64_t value)
{
    unsigned count = bit_width(value | 1) * 1233 >> 12; /* log10(2) is about 1233 / 4096 */
    return count + ((value | 1) >= word_powers[count]);
}

char *put_digits(char *out, uint64_t value, unsigned width)
{
    unsigned count = digits_in(value);
    for (; width > WORD_DIGITS + 1; width--)
        *out++ = '0';
    return put_digit_words(out, value, MAX(count, width));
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

/* Most numbers fit a word, and then no branch depends on their length. */
static char *put_short_scaled(char *out, uint32_t value, unsigned scale)
{
    uint64_t digits = spread_digits(value), text = digits | EACH_BYTE('0');
    unsigned whole = SHORT_DIGITS - scale;
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 8 * (whole - 1)) / 8;
    store_word(out, text >> 8 * zeros);
    out += whole - zeros;
    if (scale == 0)
        return out;
    *out++ = '.';
    store_word(out, text >> 8 * whole);
    return out + scale;
}

char *put_scaled(char *out, i128 value, unsigned scale)
{
    *out = '-';
    u128 magnitude = value < 0 ? -(u128)value : (u128)value;
    if (magnitude < word_powers[SHORT_DIGITS] && scale < SHORT_DIGITS)
        return put_short_scaled(out + (value < 0), (uint32_t)magnitude, scale);
    if (magnitude <= UINT64_MAX && scale <= WORD_DIGITS) {
        uint64_t word = (uint64_t)magnitude, whole = scale > 0 ? word / word_powers[scale] : word;
        out = put_digit_words(out + (value < 0), whole, digits_in(whole));
        *out = '.';
        return scale > 0 ? put_digit_words(out + 1, word - whole * word_powers[scale], scale) : out;
    }
    return insert_point(put_wide_digits(out + (value < 0), magnitude, scale + 1), scale);
}

/* digits * 10^exponent */
typedef struct {
    uint64_t digits;
    int exponent;
} Scientific;

static Scientific search_digits(double value, bool single)
{
    char text[32];
    int count = single ? FLT_DIG : DBL_DIG;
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

/* After Schubfach (Giulietti, 2020). At the right number of places, the decimals that read back as `value`
 * span from one to ten units. So at most one of them ends in 0, and is the shortest; or else the nearest will
 * do. As value * 10^places is mantissa * 5^places / 2^shift, this is exact in 128 bits, for all but very
 * large and very small values. */
static ALWAYS_INLINE Scientific shortest_digits(double value, bool single)
{
    enum { POINT = 70 }; /* the bits after it */
    uint64_t bits, hidden = UINT64_C(1) << FRACTION_BITS;
    memcpy(&bits, &value, sizeof bits);
    int unused = single ? DBL_MANT_DIG - FLT_MANT_DIG : 0;
    int binary_places = BIAS + FRACTION_BITS - unused - (int)(bits >> FRACTION_BITS);
    int places = binary_places * 1233 / 4096 + 1, shift = binary_places - places;
    if (shift < 1 || shift > POINT - 2)
        return search_digits(value, single);

    u128 unit = (u128)1 << POINT, gap = (u128)power_of_ten((unsigned)places) >> places << (POINT - shift);
    u128 scaled = ((bits % hidden + hidden) >> unused) * gap;
    u128 least =
        scaled - (bits % hidden == 0 ? gap / 4 : gap / 2); /* a power of two is nearer to the one below */
    uint64_t first = (uint64_t)(least >> POINT) + 1, last = (uint64_t)((scaled + gap / 2) >> POINT);
    if (first > last)
        return search_digits(value, single);
    uint64_t nearest = (uint64_t)((scaled + unit / 2 - 1 + (scaled >> POINT & 1)) >> POINT);
    uint64_t tens = last / 10 * 10, takes_tens = -(uint64_t)(tens >= first); /* a branch would mispredict */
    return (Scientific){(tens & takes_tens) | (MAX(nearest, first) & ~takes_tens), -places};
}

/* A point and up to 24 places, but for the zeros at the end. */
static ALWAYS_INLINE char *put_fraction(char *out, uint64_t fraction, unsigned places)
{
    const uint64_t unit = 100000000;
    char *end = out + 1;
    *out = '.';
    if (places > 2 * SHORT_DIGITS) {
        end = put_digit_word(end, (uint32_t)(fraction / unit / unit), places - 2 * SHORT_DIGITS);
        fraction %= unit * unit;
    } else {
        fraction *= word_powers[2 * SHORT_DIGITS - places];
    }
    uint64_t high = spread_digits((uint32_t)(fraction / unit)),
             low = spread_digits((uint32_t)(fraction % unit));
    store_word(end, high | EACH_BYTE('0'));
    store_word(end + WORD, low | EACH_BYTE('0'));
    end += low ? WORD + (bit_width(low) + 7) / 8 : (bit_width(high) + 7) / 8;
    return end == out + 1 ? out : end;
}

char *put_real(char *out, double value, bool single)
{
    if (value == 0)
        return put_digits(out, 0, 1);
    *out = '-';
    out += value < 0;
    Scientific number = shortest_digits(fabs(value), single);
    unsigned places = (unsigned)-number.exponent;
    if (places <= 3 * SHORT_DIGITS && fabs(value) >= 1e-14 && fabs(value) < 1e15) {
        uint64_t whole = (uint64_t)(int64_t)fabs(value);
        out = put_digit_words(out, whole, digits_in(whole));
        return put_fraction(out, number.digits - whole * word_powers[MIN(places, WORD_DIGITS)], places);
    }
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

/* Also appends them to *number, which may wrap. */
static ALWAYS_INLINE Str take_digits(const char **at, const char *end, uint64_t *number)
{
    const char *start = *at;
    for (; end - *at >= WORD && !non_digits(digit_word(*at, WORD)); *at += WORD)
        *number = *number * word_powers[WORD] + digit_word_value(digit_word(*at, WORD));
    for (; *at < end && is_digit(**at); ++*at)
        *number = *number * 10 + (uint64_t)(**at - '0');
    return (Str){start, (size_t)(*at - start)};
}

static bool take_exponent(const char **at, const char *end, int *out)
{
    bool negative = take_sign(at, end);
    Str digits = take_digits(at, end, &(uint64_t){0});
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
    uint64_t digits = 0;
    out->whole = take_digits(&at, end, &digits);
    at += at < end && *at == '.';
    out->fraction = take_digits(&at, end, &digits);
    out->digits = digits;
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

/* False if it takes more than words to round digits * 10^exponent correctly. */
static ALWAYS_INLINE bool scale_to_double(uint64_t digits, int64_t exponent, double *out)
{
    if (digits >> DBL_MANT_DIG == 0 && llabs(exponent) <= EXACT_POWER_MAX) /* both operands are exact */
        *out = exponent < 0 ? (double)(int64_t)digits / exact_powers[-exponent]
                            : (double)(int64_t)digits * exact_powers[exponent];
    else if (exponent <= 0 && exponent >= -SCALED_TO_REAL_MAX)
        *out = scaled_to_real(digits, (unsigned)-exponent);
    else
        return false;
    return true;
}

static double numeral_value(const Numeral *numeral)
{
    double value;
    if (digit_count(numeral) > WORD_DIGITS ||
        !scale_to_double(numeral->digits, numeral->exponent - (int64_t)numeral->fraction.length, &value))
        return parse_with_libc(numeral->text);
    return numeral->negative ? -value : value;
}

Conversion numeral_to_real(const Numeral *numeral, Type type, double *out)
{
    double value = numeral_value(numeral);
    if (type.id == TYPE_FLOAT)
        value = (float)value;
    *out = isfinite(value) ? value + 0.0 : 0; /* the sum turns -0.0 into 0.0 */
    return isfinite(value) ? CONVERTED : CONVERT_OUT_OF_RANGE;
}

bool number_parse_plain(Type type, Str text, Value *out)
{
    if (text.length == 0)
        return false;
    bool negative = *text.data == '-';
    const char *at = text.data + negative, *end = text.data + text.length;
    uint64_t digits = 0;
    size_t whole = take_digits(&at, end, &digits).length, places = 0;
    if (at < end && *at == '.') {
        at++;
        places = take_digits(&at, end, &digits).length;
    }
    if (whole == 0 || at < end || whole + places > WORD_DIGITS)
        return false;
    if (type.id == TYPE_DOUBLE && scale_to_double(digits, -(int64_t)places, &out->real)) {
        out->real = negative ? 0 - out->real : out->real; /* never -0.0 */
        return true;
    }
    if (type_is_real(type) || places > type.scale || type.scale - places >= WORD_DIGITS)
        return false;
    i128 magnitude = (i128)((u128)digits * word_powers[type.scale - places]);
    out->integer = negative ? -magnitude : magnitude;
    return negative ? -magnitude >= type_min(type) : magnitude <= type_max(type);
}

bool real_to_scaled(double value, bool single, unsigned scale, i128 *out)
{
    Scientific number = value == 0 ? (Scientific){0} : shortest_digits(fabs(value), single);
    int zeros = number.exponent + (int)scale;
    if (zeros < 0) {
        uint64_t unit = word_powers[MIN(-zeros, WORD_DIGITS)]; /* the digits are under half of the greatest */
        number.digits = (number.digits + unit / 2) / unit;
    }
    i128 digits = (int64_t)number.digits * (1 - 2 * (value < 0));
    return zeros <= DECIMAL_DIGITS_MAX &&
           !__builtin_mul_overflow(digits, power_of_ten((unsigned)MAX(zeros, 0)), out);
}
