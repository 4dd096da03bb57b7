/* sql/base/list.h: growable arrays in an arena. A zeroed list is empty. A copy of a list shares its
 * items, so push to only one of the two, or use LIST_COPY. */
#pragma once
#include "sql/base/arena.h"

#define LIST(T)                 \
    struct {                    \
        T *items;               \
        size_t count, capacity; \
    }

void *list_grow(Arena *arena, const void *items, size_t count, size_t *capacity, size_t item_size);

/* `list` is a pointer, evaluated more than once. */
#define LIST_PUSH(arena, list, ...)                                                               \
    do {                                                                                          \
        __typeof__(*(list)->items) pushed = (__VA_ARGS__);                                        \
        if ((list)->count >= (list)->capacity)                                                    \
            (list)->items =                                                                       \
                list_grow(arena, (list)->items, (list)->count, &(list)->capacity, sizeof pushed); \
        (list)->items[(list)->count++] = pushed;                                                  \
    } while (0)

#define LIST_COPY(arena, list)                                                                              \
    ((__typeof__(list)){arena_copy(arena, (list).items, (list).count * sizeof *(list).items), (list).count, \
                        (list).count})

/* Declares `item`, a pointer to each element in turn. */
#define FOR_EACH(item, list) \
    for (__typeof__(*(list).items) *item = (list).items; item && item < (list).items + (list).count; item++)
