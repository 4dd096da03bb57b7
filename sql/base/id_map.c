#include "sql/base/id_map.h"
#include "sql/base/hash.h"
#include "sql/base/memory.h"
#include <stdlib.h>

enum { FIRST_CAPACITY = 16 };

/* The slot that holds `id`, or the free one where it belongs. */
static IdSlot *find(const IdMap *map, uint64_t id)
{
    size_t mask = map->capacity - 1, at = hash_u64(id) & mask;
    while (map->slots[at].value && map->slots[at].id != id)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(IdMap *map)
{
    IdMap old = *map;
    map->capacity = MAX(old.capacity * 2, FIRST_CAPACITY);
    map->slots = heap_new(map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find(map, old.slots[i].id) = old.slots[i];
    free(old.slots);
}

void *id_map_get(const IdMap *map, uint64_t id)
{
    return map->count ? find(map, id)->value : NULL;
}

void id_map_put(IdMap *map, uint64_t id, void *value)
{
    assert(value);
    if (map->count * 2 >= map->capacity)
        grow(map);
    IdSlot *slot = find(map, id);
    map->count += !slot->value;
    *slot = (IdSlot){id, value};
}

void id_map_remove(IdMap *map, uint64_t id)
{
    IdSlot *slot = map->count ? find(map, id) : NULL;
    if (!slot || !slot->value)
        return;
    slot->value = NULL;
    map->count--;

    /* Those that probed past the gap are placed again. */
    size_t mask = map->capacity - 1;
    for (size_t at = ((size_t)(slot - map->slots) + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        IdSlot moved = map->slots[at];
        map->slots[at].value = NULL;
        *find(map, moved.id) = moved;
    }
}

void id_map_free(IdMap *map)
{
    free(map->slots);
    *map = (IdMap){0};
}

void *id_map_next(const IdMap *map, size_t *cursor)
{
    while (*cursor < map->capacity)
        if (map->slots[(*cursor)++].value)
            return map->slots[*cursor - 1].value;
    return NULL;
}

void *id_map_any(const IdMap *map, size_t *cursor)
{
    if (map->count == 0)
        return NULL;
    while (!map->slots[*cursor & (map->capacity - 1)].value)
        ++*cursor;
    return map->slots[*cursor & (map->capacity - 1)].value;
}
