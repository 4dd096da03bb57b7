/* sql/types/number_text.h: numbers to and from decimal text. Any thread. */
#pragma once
#include "sql/types/convert.h"

enum { WORD_DIGITS = 19 };                          /* any number of so many fits 64 bits */
extern const uint64_t word_powers[WORD_DIGITS + 1]; /* of ten */

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Each of these writes at `out` and returns the end of what it wrote. */

static inline char *put_two_digits(char *out, unsigned value)
{
    extern const char digit_pairs[201];
    memcpy(out, digit_pairs + 2 * (size_t)value, 2);
    return out + 2;
}

/* These three may overwrite 17 bytes past that end. */
char *put_digits(char *out, uint64_t value, unsigned width); /* zeros in front, up to `width` digits */
char *put_scaled(char *out, i128 value, unsigned scale);
char *put_real(char *out, double value, bool single); /* the fewest digits that read back the same */

/* Those same digits times 10^scale, rounded half away from zero. False if that does not fit. */
bool real_to_scaled(double value, bool single, unsigned scale, i128 *out);

/* [sign] digits [. digits] [e [sign] digits], with a digit on at least one side of the point. */
typedef struct {
    Str text, whole, fraction;
    uint64_t digits; /* both parts as one number, if they have no more than WORD_DIGITS */
    int exponent;
    bool negative;
} Numeral;

/* False unless that is all of the text, but for white space around it. */
bool numeral_scan(Str text, Numeral *out);

/* Counting from the first digit written, with zeros on both sides. */
unsigned numeral_digit(const Numeral *numeral, int64_t index);

typedef enum { EXCESS_ROUNDS, EXCESS_DROPS, EXCESS_IS_MALFORMED } ExcessDigits;

/* To an integer or DECIMAL type, and to FLOAT or DOUBLE. */
Conversion numeral_to_exact(const Numeral *numeral, Type type, ExcessDigits excess, i128 *out);
Conversion numeral_to_real(const Numeral *numeral, Type type, double *out);

/* The short way to a number. False, with *out spoilt, unless the text is [-]digits[.digits] and fits. */
bool number_parse_plain(Type type, Str text, Value *out);
