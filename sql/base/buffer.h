/* sql/base/buffer.h: growable bytes on the heap, for messages and files being assembled. Its owner
 * bounds its size. A zeroed Buffer is empty. One thread at a time. */
#pragma once
#include "sql/base/str.h"

typedef struct {
    char *data; /* MEMORY_PADDING bytes past `capacity` may be touched */
    size_t length, capacity;
} Buffer;

void buffer_grow(Buffer *buffer, size_t extra);

/* Returns room for `extra` bytes at the end; the caller adds what it wrote to `length`. */
static inline char *buffer_reserve(Buffer *buffer, size_t extra)
{
    if (UNLIKELY(!buffer->data || buffer->capacity - buffer->length < extra))
        buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

static inline void buffer_append(Buffer *buffer, const void *data, size_t size)
{
    if (size > 0)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->length += size;
}

static inline void buffer_append_str(Buffer *buffer, Str str)
{
    buffer_append(buffer, str.data, str.length);
}

static inline void buffer_append_byte(Buffer *buffer, uint8_t byte)
{
    buffer_append(buffer, &byte, 1);
}

static inline Str buffer_str(const Buffer *buffer)
{
    return (Str){buffer->data, buffer->length};
}

PRINTF_LIKE(2) void buffer_printf(Buffer *buffer, const char *format, ...);
void buffer_drop_front(Buffer *buffer, size_t size);
Str buffer_finish(Buffer *buffer, Arena *arena); /* copies into `arena` and frees the buffer */
void buffer_free(Buffer *buffer);
