#include "sql/base/list.h"

void *list_grow(Arena *arena, const void *items, size_t count, size_t *capacity, size_t item_size)
{
    *capacity = MAX(2 * count, 4);
    void *larger = arena_alloc(arena, *capacity * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}
