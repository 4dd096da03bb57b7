/* Each slot has a store of its own. A bucket is its rows in all of them, and any that were spilled. */
#include "sql/exec/buckets.h"
#include "sql/exec/spill.h"

enum { CLAIM_ROWS = 4 * BATCH_ROWS };
#define CLAIM_BYTES (512 * KIB)

typedef struct {
    _Alignas(CACHE_LINE) BucketStore held;
    uint64_t rows; /* ever added */
    size_t bytes;  /* held when it settled */
    bool spilling;
    BucketCursor spilled_to;
} Store;

struct Buckets {
    Operator *op;
    uint32_t column_count;
    Store *stores;
    _Atomic(Spill *) spills[BUCKET_COUNT];
    atomic_bool spilled;
    atomic_uint claimed, finished;
};

Buckets *buckets_new(Operator *op, uint32_t column_count)
{
    Buckets *buckets = arena_new(op->arena, Buckets);
    buckets->op = op;
    buckets->column_count = column_count;
    buckets->stores = operator_slots(op, Store);
    for (unsigned slot = 0; slot < op->slots; slot++)
        buckets->stores[slot].held.arena = arena_make(&op->budget);
    return buckets;
}

static void empty_store(Store *store)
{
    bucket_store_empty(&store->held);
    store->spilling = false;
}

void buckets_free(Buckets *buckets)
{
    if (!buckets)
        return;
    for (unsigned slot = 0; slot < buckets->op->slots; slot++)
        empty_store(&buckets->stores[slot]);
    for (unsigned bucket = 0; buckets->spilled && bucket < BUCKET_COUNT; bucket++)
        spill_free(atomic_exchange(&buckets->spills[bucket], NULL));
}

Status buckets_add(Buckets *buckets, unsigned slot, const Batch *batch, const uint64_t *hashes,
                   Arena *scratch, Error *err)
{
    Store *store = &buckets->stores[slot];
    assert(!store->spilling && batch->column_count == buckets->column_count);
    store->rows += batch->rows;
    return bucket_store_add(&store->held, batch, hashes, scratch, err);
}

/* Spilling. */

static Spill *bucket_spill(Buckets *buckets, unsigned bucket)
{
    if (!buckets->spills[bucket]) {
        Spill *spill = spill_new(buckets->op), *absent = NULL;
        if (!atomic_compare_exchange_strong(&buckets->spills[bucket], &absent, spill))
            spill_free(spill);
    }
    return buckets->spills[bucket];
}

static void start_spilling(Buckets *buckets, Store *store)
{
    bucket_store_close(&store->held);
    store->spilling = true;
    store->spilled_to = (BucketCursor){.end = 1};
    buckets->spilled = true;
}

static Status spill_some(Buckets *buckets, Store *store, Error *err)
{
    BucketCursor *cursor = &store->spilled_to;
    Arena arena = arena_make(&buckets->op->budget);
    Batch batch = bucket_store_read(&store->held, cursor, &arena);
    Status status = batch.rows ? spill_append(bucket_spill(buckets, cursor->end - 1), &batch, err) : OK;
    arena_free(&arena);
    if (batch.rows == 0 && ++cursor->end > BUCKET_COUNT)
        empty_store(store);
    return status;
}

Status buckets_relieve(Buckets *buckets, unsigned slot, bool *busy, Error *err)
{
    Operator *op = buckets->op;
    Store *store = &buckets->stores[slot];
    size_t worth_spilling = MIN(op->budget.used / 4, budget_limit(&op->budget) / 16) / op->slots;
    if (!store->spilling && store->held.arena.size > worth_spilling && operator_should_spill(op))
        start_spilling(buckets, store);
    *busy = store->spilling;
    return *busy ? spill_some(buckets, store, err) : OK;
}

Status buckets_settle(Buckets *buckets, unsigned slot, bool *busy, Error *err)
{
    Store *store = &buckets->stores[slot];
    bucket_store_close(&store->held);
    store->bytes = store->held.arena.size;
    if (!store->spilling && store->held.chains && buckets->spilled)
        start_spilling(buckets, store);
    return buckets_relieve(buckets, slot, busy, err);
}

bool buckets_have_spilled(const Buckets *buckets)
{
    return buckets->spilled;
}

/* Reading. */

uint64_t buckets_rows(const Buckets *buckets)
{
    uint64_t rows = 0;
    for (unsigned slot = 0; slot < buckets->op->slots; slot++)
        rows += buckets->stores[slot].rows;
    return rows;
}

static unsigned buckets_per_claim(const Buckets *buckets)
{
    size_t bytes = 0;
    for (unsigned slot = 0; slot < buckets->op->slots; slot++)
        bytes += buckets->stores[slot].bytes;
    uint64_t rows_each = buckets_rows(buckets) / BUCKET_COUNT + 1, bytes_each = bytes / BUCKET_COUNT + 1;
    uint64_t fitting = MIN(CLAIM_ROWS / rows_each, CLAIM_BYTES / bytes_each);
    return (unsigned)MIN(fitting + 1, BUCKET_COUNT);
}

bool buckets_claim(Buckets *buckets, BucketReader *reader)
{
    unsigned count = buckets->spilled ? 1 : buckets_per_claim(buckets);
    unsigned first = atomic_fetch_add(&buckets->claimed, count);
    *reader =
        (BucketReader){.first = first, .cursor = {.bucket = first, .end = MIN(first + count, BUCKET_COUNT)}};
    return first < BUCKET_COUNT;
}

Status buckets_read(Buckets *buckets, BucketReader *reader, Arena *arena, Batch *out, Error *err)
{
    for (; reader->slot < buckets->op->slots; reader->slot++, reader->cursor.bucket = reader->first) {
        *out = bucket_store_read(&buckets->stores[reader->slot].held, &reader->cursor, arena);
        if (out->rows > 0)
            return OK;
    }
    if (buckets->spills[reader->first]) { /* then it is the claim's only bucket */
        TRY(spill_read(buckets->spills[reader->first], arena, out, err));
        if (out->rows > 0)
            return OK;
        spill_free(atomic_exchange(&buckets->spills[reader->first], NULL));
    }
    *out = (Batch){0};
    unsigned count = reader->cursor.end - reader->first;
    if (atomic_fetch_add(&buckets->finished, count) + count == BUCKET_COUNT)
        for (unsigned slot = 0; slot < buckets->op->slots; slot++)
            empty_store(&buckets->stores[slot]);
    return OK;
}
