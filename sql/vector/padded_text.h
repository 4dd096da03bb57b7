/* sql/vector/padded_text.h: text_of without branches, where TEXT_INLINE bytes may be read whatever the
 * length. */
#pragma once
#include "sql/vector/text.h"

/* `prefix` and `rest` are the first TEXT_INLINE bytes at `data`. */
static ALWAYS_INLINE Text text_of_words(const char *data, uint32_t length, uint32_t prefix, uint64_t rest)
{
    static const uint8_t ones[2 * TEXT_INLINE] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    const uint8_t *mask = ones + TEXT_INLINE - MIN(length, TEXT_INLINE);
    uint32_t prefix_mask;
    uint64_t rest_mask, is_long = -(uint64_t)(length > TEXT_INLINE);
    memcpy(&prefix_mask, mask, TEXT_PREFIX);
    memcpy(&rest_mask, mask + TEXT_PREFIX, sizeof rest);
    return (Text){.head = length | (uint64_t)(prefix & prefix_mask) << 32,
                  .tail = (rest & rest_mask & ~is_long) | ((uintptr_t)data & is_long)};
}

static ALWAYS_INLINE Text padded_text(const char *data, uint32_t length)
{
    uint64_t rest;
    memcpy(&rest, data + TEXT_PREFIX, sizeof rest);
    return text_of_words(data, length, (uint32_t)four_bytes_at(data), rest);
}
