/* fe/query/lookup_cache.h: the shapes of query that are known to be key lookups. It holds for one version of
 * the catalog, and is emptied when a later one comes or it grows too large. It belongs to the loop. */
#pragma once
#include "fe/session/request.h"
#include "sql/base/id_map.h"
#include "sql/bind/lookup.h"

typedef struct {
    Lookup lookup;
    Str database, table;
    ResultColumns columns;
} CachedLookup;

/* Zeroed but for its arena's budget. */
typedef struct {
    uint64_t version;
    Arena arena;
    IdMap entries; /* by the hash of their key */
} LookupCache;

/* Everything but the catalog that decides what a query means. It lives in the request's arena. */
Str lookup_cache_key(const Request *request, Str shape);

/* NULL if there is none. It lasts until the next lookup_cache_add. */
const CachedLookup *lookup_cache_find(const LookupCache *cache, uint64_t version, Str key);

void lookup_cache_add(LookupCache *cache, uint64_t version, Str key, const CachedLookup *lookup); /* copies */
void lookup_cache_clear(LookupCache *cache);
