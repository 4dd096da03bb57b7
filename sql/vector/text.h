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

static inline uint64_t four_bytes_at(const char *data)
{
    uint32_t bytes;
    memcpy(&bytes, data, sizeof bytes);
    return bytes;
}

/* Put together in registers, from overlapping reads: a word that is stored in pieces is slow to load. */
static inline Text text_of(const char *data, size_t length)
{
    uint64_t prefix = 0, tail = 0;
    if (length > TEXT_INLINE) {
        prefix = four_bytes_at(data);
        tail = (uintptr_t)data;
    } else if (length >= TEXT_PREFIX) {
        size_t middle = MIN(length - 4, 4);
        prefix = four_bytes_at(data);
        tail = four_bytes_at(data + middle) | four_bytes_at(data + length - 4) << 8 * (length - 4 - middle);
        tail >>= 8 * (4 - middle);
    } else if (length > 0) {
        const uint8_t *bytes = (const uint8_t *)data;
        prefix = bytes[0] | (uint64_t)bytes[length / 2] << 8 * (length / 2) |
                 (uint64_t)bytes[length - 1] << 8 * (length - 1);
    }
    return (Text){.head = (uint32_t)length | prefix << 32, .tail = tail};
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

/* Where two of these differ, the texts are in their order. */
static inline uint32_t text_prefix_rank(const Text *text)
{
    return __builtin_bswap32((uint32_t)(text->head >> 32));
}

/* Bytewise. */
static inline int text_compare(const Text *a, const Text *b)
{
    uint32_t left = text_prefix_rank(a), right = text_prefix_rank(b);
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
