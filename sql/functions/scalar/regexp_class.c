#include "sql/functions/scalar/regexp_class.h"
#include "sql/base/str_search.h"
#include "sql/base/stripes.h"

enum {
    OUTSIDER = 1 << 0,    /* ASCII that is not in the class */
    DOUBTFUL = 1 << 1,    /* a line feed, before which $ may match, or not ASCII */
    UNTRIED = 1 << 2,     /* leads characters that PCRE2 has not been asked about */
    LEADS_MEMBER = 1 << 3 /* or may */
};
enum { FIRST_OF_TWO = 0xC0, FIRST_OF_THREE = 0xE0, FIRST_OF_FOUR = 0xF0, CONTINUATIONS = 64 };

static bool is_one_class(Str pattern)
{
    if (pattern.length == 2 && pattern.data[0] == '\\')
        return memchr("dDsSwW", pattern.data[1], 6);
    return str_starts_with(pattern, STR("[")) && str_find(pattern, STR("]")) == pattern.length - 1;
}

ClassShape class_shape(Str pattern)
{
    if (str_starts_with(pattern, STR("^")) &&
        (str_ends_with(pattern, STR("+$")) || str_ends_with(pattern, STR("*$"))))
        return is_one_class(str_slice(pattern, 1, pattern.length - 2)) ? SHAPE_WHOLE : SHAPE_OTHER;
    bool repeats = str_ends_with(pattern, STR("+"));
    pattern.length -= repeats;
    return !is_one_class(pattern) ? SHAPE_OTHER : repeats ? SHAPE_RUN : SHAPE_ONE;
}

void class_tabulate(CharacterClass *class, Str pattern, const pcre2_code *code, pcre2_match_data *match)
{
    *class = (CharacterClass){.shape = class_shape(pattern)};
    if (class->shape == SHAPE_OTHER)
        return;
    for (PCRE2_UCHAR byte = 0; byte < 0x80; byte++) {
        class->members[byte] = pcre2_match(code, &byte, 1, 0, 0, match, NULL) > 0;
        class->kinds[byte] = byte == '\n' ? DOUBTFUL : class->members[byte] ? 0 : OUTSIDER;
    }
    for (size_t byte = 0x80; byte < COUNT_OF(class->kinds); byte++)
        class->kinds[byte] = DOUBTFUL | (byte >= FIRST_OF_FOUR  ? LEADS_MEMBER
                                         : byte >= FIRST_OF_TWO ? UNTRIED
                                                                : 0);
}

/* Of all its bytes, or of enough to include one of `decisive`. */
static ALWAYS_INLINE unsigned kinds_in(const CharacterClass *class, Str text, unsigned decisive)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    unsigned seen = 0;
    size_t at = 0;
    for (; at + WORD <= text.length; at += WORD) {
#pragma GCC unroll 8
        for (size_t i = 0; i < WORD; i++)
            seen |= class->kinds[bytes[at + i]];
        if (seen & decisive)
            return seen;
    }
    for (; at < text.length; at++)
        seen |= class->kinds[bytes[at]];
    return seen;
}

/* Searches a text of all the characters that start with the byte. */
static bool leads_member(uint8_t lead, const pcre2_code *code, pcre2_match_data *match)
{
    bool takes_three = lead >= FIRST_OF_THREE;
    uint8_t all[3 * CONTINUATIONS * CONTINUATIONS], *end = all;
    for (unsigned rest = 0; rest < (takes_three ? CONTINUATIONS * CONTINUATIONS : CONTINUATIONS); rest++) {
        *end++ = lead;
        if (takes_three)
            *end++ = (uint8_t)(0x80 | rest / CONTINUATIONS);
        *end++ = (uint8_t)(0x80 | rest % CONTINUATIONS);
    }
    return pcre2_match(code, all, (size_t)(end - all), 0, 0, match, NULL) != PCRE2_ERROR_NOMATCH;
}

bool class_has_only_ascii_of(CharacterClass *class, Str text, const pcre2_code *code, pcre2_match_data *match)
{
    unsigned seen = kinds_in(class, text, LEADS_MEMBER);
    for (size_t i = 0; seen & UNTRIED && !(seen & LEADS_MEMBER) && i < text.length; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (class->kinds[byte] & UNTRIED)
            class->kinds[byte] = DOUBTFUL | (leads_member(byte, code, match) ? LEADS_MEMBER : 0);
        seen |= class->kinds[byte];
    }
    return !(seen & LEADS_MEMBER);
}

bool class_judge_whole(const CharacterClass *class, Str text, bool *matches)
{
    unsigned seen = kinds_in(class, text, OUTSIDER);
    *matches = seen == 0;
    return seen & OUTSIDER || (seen == 0 && text.length > 0);
}
