#include "storage/load/text/json_kernels.h"
#include "sql/base/stripes.h"

/* The bytes that a backslash escapes. *carry is 1 if a stripe ends with one that does. */
static ALWAYS_INLINE uint64_t escaped_by(uint64_t backslashes, uint64_t *carry)
{
    uint64_t escaped = *carry;
    *carry = 0;
    for (backslashes &= ~escaped; backslashes;) {
        uint64_t first = backslashes & -backslashes;
        escaped |= first << 1;
        *carry = first >> 63;
        backslashes &= ~(first | first << 1);
    }
    return escaped;
}

static size_t measure_documents(Str text, bool strips_array, bool *in_array)
{
    uint64_t open = 0, escape_carry = 0;
    size_t depth = *in_array, document_depth = *in_array, length = 0;
    for (size_t at = 0; at < text.length; at += STRIPE) {
        const char *stripe = text.data + at;
        uint64_t escaped = escaped_by(stripe_matches(stripe, '\\'), &escape_carry);
        uint64_t strings = inside_quotes(stripe_matches(stripe, '"') & ~escaped, &open);
        uint64_t openers = stripe_matches(stripe, '{') | stripe_matches(stripe, '[');
        uint64_t brackets = openers | stripe_matches(stripe, '}') | stripe_matches(stripe, ']');
        for (brackets &= ~strings & first_bits(text.length - at); brackets; brackets &= brackets - 1) {
            unsigned bit = (unsigned)__builtin_ctzll(brackets);
            if (openers >> bit & 1) {
                if (depth++ == 0)
                    document_depth = strips_array && stripe[bit] == '[';
            } else if ((depth -= depth > 0) <= document_depth) {
                length = at + bit + 1;
                *in_array = depth > 0;
            }
        }
    }
    return length;
}

const JsonKernels KERNELS_NAME(json_kernels) = {.measure_documents = measure_documents};
