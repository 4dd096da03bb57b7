/* sql/vector/text.h: a string in 16 bytes. Up to TEXT_INLINE bytes lie in the view itself, padded
 * with zeros; a longer one keeps its first four there and points at bytes that it does not own. */
#pragma once
#include "sql/base/hash.h"
#include "sql/base/str.h"

enum { TEXT_INLINE = 12, TEXT_PREFIX = 4 };
#define TEXT_BYTES_MAX (64 * MIB) /* no longer value is loaded or computed */

typedef union {
    struct {
        uint32_t length;
        char bytes[TEXT_INLINE];
    };
    struct {
        uint64_t head; /* length and prefix */
        union {
            uint64_t tail;
            const char *pointer;
        };
    };
} Text;

static inline Text text_of(const char *data, size_t length)
{
    Text text = {.head = 0, .tail = 0};
    text.length = (uint32_t)length;
    if (length > TEXT_INLINE) {
        memcpy(text.bytes, data, TEXT_PREFIX);
        text.pointer = data;
    } else if (length >= 4) { /* overlapping words, rather than a call to memcpy */
        size_t middle = length < 8 ? 0 : 4;
        memcpy(text.bytes, data, 4);
        memcpy(text.bytes + middle, data + middle, 4);
        memcpy(text.bytes + length - 4, data + length - 4, 4);
    } else if (length > 0) {
        text.bytes[0] = data[0];
        text.bytes[length / 2] = data[length / 2];
        text.bytes[length - 1] = data[length - 1];
    }
    return text;
}

/* Points into *text itself when that is short. */
static inline const char *text_data(const Text *text)
{
    return text->length > TEXT_INLINE ? text->pointer : text->bytes;
}

static inline Str text_str(const Text *text)
{
    return (Str){text_data(text), text->length};
}

static inline bool text_equal(const Text *a, const Text *b)
{
    return a->head == b->head && (a->tail == b->tail || (a->length > TEXT_INLINE &&
                                                         memcmp(a->pointer, b->pointer, a->length) == 0));
}

/* Bytewise. */
static inline int text_compare(const Text *a, const Text *b)
{
    uint32_t left = __builtin_bswap32((uint32_t)(a->head >> 32));
    uint32_t right = __builtin_bswap32((uint32_t)(b->head >> 32));
    if (left != right)
        return left < right ? -1 : 1;
    int order = memcmp(text_data(a), text_data(b), MIN(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

static inline uint64_t text_hash(const Text *text)
{
    if (text->length > TEXT_INLINE)
        return hash_bytes(text->pointer, text->length);
    return hash_u64(text->head ^ hash_u64(text->tail));
}
