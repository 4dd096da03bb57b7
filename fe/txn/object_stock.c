#include "fe/txn/object_stock.h"
#include "fe/catalog/objects.h"
#include "fe/catalog/vaults.h"
#include "proto/rpc/errand.h"
#include "proto/rpc/messages.h"
#include <stdlib.h>

/* A shelf gets this many more once it has fewer. A crash leaves the collector to delete them all. */
enum { SPARE_IDS = 8 };

typedef struct Shelf {
    ObjectStock *stock;
    uint64_t vault;
    Arena arena;
    Ids ids;
    TAILQ_HEAD(, ObjectWaiter) waiters;
    size_t waiting;

    /* Restocking. */
    Errand errand;
    size_t count;
    uint64_t first;
    Error error;
} Shelf;

/* ---- Claiming ---- */

typedef struct {
    uint64_t vault, first;
    size_t count;
} ObjectClaim;

static Status change_claim(Edit *edit, void *argument, Error *err)
{
    (void)err;
    const ObjectClaim *claim = argument;
    edit_describe(edit, "claim %zu objects from %" PRIu64, claim->count, claim->first);
    for (size_t i = 0; i < claim->count; i++)
        edit_put(edit, RECORD_OBJECT, &(StoredObject){.id = claim->first + i, .vault = claim->vault});
    return OK;
}

Status objects_claim(ObjectStock *stock, uint64_t vault, size_t count, uint64_t *first, Error *err)
{
    if (count >> FILE_NUMBER_BITS)
        return fail(err, ERR_INVALID, "one load may write at most %u objects", 1U << FILE_NUMBER_BITS);
    uint64_t load;
    TRY(load_ids_take(stock->ids, &load, err));
    ObjectClaim claim = {vault, (load << FILE_NUMBER_BITS) + 1, count};
    pthread_mutex_lock(&stock->lock);
    for (size_t i = 0; i < count; i++)
        id_map_put(&stock->held, claim.first + i, stock);
    pthread_mutex_unlock(&stock->lock);

    Status status = catalog_change(stock->frontend->catalog, change_claim, &claim, err);
    for (size_t i = 0; status != OK && i < count; i++)
        objects_let_go(stock, claim.first + i);
    *first = claim.first;
    return status;
}

void objects_let_go(ObjectStock *stock, uint64_t object)
{
    const Snapshot *snapshot = catalog_snapshot(stock->frontend->catalog);
    const StoredObject *record = snapshot_object(snapshot, object);
    bool is_recorded = record && record->landed;
    snapshot_release(snapshot);
    pthread_mutex_lock(&stock->lock);
    id_map_remove(&stock->held, object);
    if (is_recorded)
        id_map_remove(&stock->landed, object);
    pthread_mutex_unlock(&stock->lock);
}

bool objects_are_holding(ObjectStock *stock, uint64_t object)
{
    pthread_mutex_lock(&stock->lock);
    bool held = id_map_get(&stock->held, object) != NULL;
    pthread_mutex_unlock(&stock->lock);
    return held;
}

void objects_note_landed(ObjectStock *stock, uint64_t object)
{
    pthread_mutex_lock(&stock->lock);
    id_map_put(&stock->landed, object, stock);
    pthread_mutex_unlock(&stock->lock);
}

bool objects_take_landed(ObjectStock *stock, uint64_t object)
{
    pthread_mutex_lock(&stock->lock);
    bool landed = id_map_get(&stock->landed, object) != NULL;
    id_map_remove(&stock->landed, object);
    pthread_mutex_unlock(&stock->lock);
    return landed;
}

/* ---- Shelves ---- */

static void claim_more(Errand *errand)
{
    Shelf *shelf = CONTAINER_OF(errand, Shelf, errand);
    shelf->error.status =
        objects_claim(shelf->stock, shelf->vault, shelf->count, &shelf->first, &shelf->error);
}

static void shelve(Errand *errand)
{
    Shelf *shelf = CONTAINER_OF(errand, Shelf, errand);
    for (size_t i = 0; shelf->error.status == OK && i < shelf->count; i++)
        LIST_PUSH(&shelf->arena, &shelf->ids, shelf->first + i);
    Error error = shelf->error;
    for (size_t left = shelf->waiting; left > 0 && shelf->waiting > 0; left--) { /* some may wait again */
        ObjectWaiter *waiter = TAILQ_FIRST(&shelf->waiters);
        objects_stop_waiting(waiter);
        waiter->restocked(waiter, &error);
    }
}

static void restock(Shelf *shelf)
{
    if (shelf->errand.away || (shelf->ids.count >= SPARE_IDS && shelf->waiting == 0))
        return;
    shelf->count = SPARE_IDS;
    const ObjectWaiter *waiter;
    TAILQ_FOREACH (waiter, &shelf->waiters, link)
        shelf->count += waiter->wanted;
    Frontend *frontend = shelf->stock->frontend;
    errand_send(&shelf->errand, frontend->loop, frontend->statements, claim_more, shelve);
}

static Shelf *shelf_for(ObjectStock *stock, uint64_t vault)
{
    Shelf *shelf = id_map_get(&stock->shelves, vault);
    if (!shelf) {
        shelf = heap_new(sizeof *shelf);
        *shelf = (Shelf){.stock = stock, .vault = vault};
        TAILQ_INIT(&shelf->waiters);
        id_map_put(&stock->shelves, vault, shelf);
    }
    return shelf;
}

void objects_expect(ObjectStock *stock, uint64_t vault)
{
    restock(shelf_for(stock, vault));
}

bool objects_take(ObjectStock *stock, uint64_t vault, size_t count, uint64_t *ids, ObjectWaiter *waiter)
{
    Shelf *shelf = shelf_for(stock, vault);
    bool enough = shelf->ids.count >= count;
    if (enough) {
        for (size_t i = 0; i < count; i++)
            ids[i] = shelf->ids.items[--shelf->ids.count];
    } else {
        waiter->shelf = shelf;
        waiter->wanted = count;
        TAILQ_INSERT_TAIL(&shelf->waiters, waiter, link);
        shelf->waiting++;
    }
    restock(shelf);
    return enough;
}

void objects_stop_waiting(ObjectWaiter *waiter)
{
    if (!waiter->shelf)
        return;
    TAILQ_REMOVE(&waiter->shelf->waiters, waiter, link);
    waiter->shelf->waiting--;
    waiter->shelf = NULL;
}

/* ---- Its life ---- */

void objects_init(ObjectStock *stock, Frontend *frontend, LoadIds *ids)
{
    *stock = (ObjectStock){.frontend = frontend, .ids = ids, .lock = PTHREAD_MUTEX_INITIALIZER};
}

static bool has_none_away(const ObjectStock *stock)
{
    size_t cursor = 0;
    for (const Shelf *shelf; (shelf = id_map_next(&stock->shelves, &cursor));)
        if (shelf->errand.away)
            return false;
    return true;
}

static Status change_give_back(Edit *edit, void *argument, Error *err)
{
    (void)err;
    Shelf *shelf = argument;
    edit_describe(edit, "give back %zu unused objects", shelf->ids.count);
    FOR_EACH (id, shelf->ids)
        edit_remove(edit, RECORD_OBJECT, &(StoredObject){.id = *id});
    edit_forget_dropped_vaults(edit);
    return OK;
}

/* If they were not taken back, the collector will find them. */
static void free_shelf(void *owner, const Error *error)
{
    (void)error;
    Shelf *shelf = owner;
    arena_free(&shelf->arena);
    free(shelf);
}

static void give_back(Shelf *shelf)
{
    ObjectStock *stock = shelf->stock;
    id_map_remove(&stock->shelves, shelf->vault);
    FOR_EACH (id, shelf->ids)
        objects_let_go(stock, *id);
    catalog_submit(stock->frontend->catalog, change_give_back, shelf, free_shelf, shelf);
}

void objects_follow_catalog(ObjectStock *stock)
{
    const Snapshot *snapshot = catalog_snapshot(stock->frontend->catalog);
    size_t cursor = 0;
    for (Shelf *shelf; (shelf = id_map_next(&stock->shelves, &cursor));) {
        const StorageVault *vault = snapshot_vault(snapshot, shelf->vault);
        if ((!vault || vault->is_dropped) && !shelf->errand.away) {
            give_back(shelf);
            cursor = 0;
        }
    }
    snapshot_release(snapshot);
}

bool objects_stop(ObjectStock *stock)
{
    if (!has_none_away(stock))
        return false;
    size_t cursor = 0;
    for (Shelf *shelf; (shelf = id_map_any(&stock->shelves, &cursor));)
        give_back(shelf);
    id_map_free(&stock->shelves);
    id_map_free(&stock->held);
    id_map_free(&stock->landed);
    return true;
}
