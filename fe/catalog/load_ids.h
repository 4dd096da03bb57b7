/* fe/catalog/load_ids.h: gives each load an id, and records which have been given (LoadSpan). Any thread. */
#pragma once
#include "fe/catalog/catalog.h"

typedef struct {
    Catalog *catalog;
    uint64_t first;
    _Atomic uint64_t next, recorded;
} LoadIds;

void load_ids_init(LoadIds *ids, Catalog *catalog);

/* An id below 2^40 that is never given again. Blocks, but seldom. */
MUST_USE Status load_ids_take(LoadIds *ids, uint64_t *out, Error *err);

/* Blocks until the catalog has every id given so far. */
MUST_USE Status load_ids_record(LoadIds *ids, Error *err);
