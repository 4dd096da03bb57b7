/* sql/base/id_map.h: a hash map from ids to pointers, on the heap. Its owner bounds its size and owns
 * the values. A zeroed map is empty. One thread at a time. */
#pragma once
#include "sql/base/base.h"

typedef struct {
    uint64_t id;
    void *value; /* NULL in a free slot */
} IdSlot;

typedef struct {
    IdSlot *slots;
    size_t count, capacity;
} IdMap;

void *id_map_get(const IdMap *map, uint64_t id);       /* NULL if absent */
void id_map_put(IdMap *map, uint64_t id, void *value); /* replaces; `value` is not NULL */
void id_map_remove(IdMap *map, uint64_t id);           /* an absent id is fine */
void id_map_free(IdMap *map);

/* Each value in turn and then NULL, from *cursor = 0. The map must not change meanwhile. */
void *id_map_next(const IdMap *map, size_t *cursor);

/* Some value, or NULL if there is none: for emptying a map. *cursor starts as 0. */
void *id_map_any(const IdMap *map, size_t *cursor);
