#include "fe/backup/shipping.h"
#include "fe/catalog/catalog.h"
#include "fe/membership/membership.h"
#include "proto/rpc/call.h"
#include <stdlib.h>

#define CRATE_BYTES (16 * MIB)
enum { CRATE_FILES_MAX = 1024, CRATES_PER_ORDER = 16 };

typedef struct {
    MessageType type;
    StoreOrder store;
    FileSets fetch;
    size_t crates;
    uint64_t bytes;
} Order;

/* One backend's orders, which pass to another if it dies. */
struct Carrier {
    Shipping *shipping;
    uint64_t backend;
    LIST(Order) orders;
    size_t done;
    RpcCall call;
};

/* ---- Planning ---- */

static bool can_take(const Crate *crate, const Shipment *shipment)
{
    return crate->files.items[0].backend == shipment->backend &&
           crate->bytes + shipment->file.bytes <= CRATE_BYTES && crate->files.count < CRATE_FILES_MAX;
}

/* Files that lie together in an object are then read together. */
static int by_backend_and_source(const void *a, const void *b)
{
    const Shipment *one = a, *other = b;
    uint64_t left[] = {one->backend, one->file.place.object, one->file.place.offset, one->file.id},
             right[] = {other->backend, other->file.place.object, other->file.place.offset, other->file.id};
    for (size_t i = 0; i < COUNT_OF(left); i++)
        if (left[i] != right[i])
            return left[i] < right[i] ? -1 : 1;
    return 0;
}

Crates crates_pack(Shipments shipments, Arena *arena)
{
    if (shipments.count > 0)
        qsort(shipments.items, shipments.count, sizeof *shipments.items, by_backend_and_source);
    Crates crates = {0};
    FOR_EACH (shipment, shipments) {
        if (crates.count == 0 || !can_take(&crates.items[crates.count - 1], shipment))
            LIST_PUSH(arena, &crates, (Crate){0});
        Crate *crate = &crates.items[crates.count - 1];
        LIST_PUSH(arena, &crate->files, *shipment);
        crate->bytes += shipment->file.bytes;
    }
    return crates;
}

static Carrier *carrier_of(Shipping *shipping, uint64_t backend)
{
    FOR_EACH (carrier, shipping->carriers)
        if ((*carrier)->backend == backend)
            return *carrier;
    Carrier *carrier = arena_new(shipping->arena, Carrier);
    *carrier = (Carrier){.shipping = shipping, .backend = backend};
    LIST_PUSH(shipping->arena, &shipping->carriers, carrier);
    return carrier;
}

/* The order that takes a crate: its backend's last, if that is like `blank` and has room. */
static Order *order_for(Shipping *shipping, uint64_t backend, uint64_t bytes, Order blank)
{
    Carrier *carrier = carrier_of(shipping, backend);
    const Order *last = carrier->orders.count > 0 ? &carrier->orders.items[carrier->orders.count - 1] : NULL;
    if (!last || last->type != blank.type || last->store.vault != blank.store.vault ||
        last->crates == CRATES_PER_ORDER)
        LIST_PUSH(shipping->arena, &carrier->orders, blank);
    Order *order = &carrier->orders.items[carrier->orders.count - 1];
    order->crates++;
    order->bytes += bytes;
    shipping->bytes += bytes;
    return order;
}

static FileSet contents_of(const Shipping *shipping, const Crate *crate, Str folder)
{
    FileSet set = {.folder = folder, .holders = shipping->stand_ins};
    FOR_EACH (shipment, crate->files)
        LIST_PUSH(shipping->arena, &set.files, shipment->file);
    return set;
}

void shipping_plan_stores(Shipping *shipping, Crates crates, Consignment to)
{
    Arena *arena = shipping->arena;
    ObjectPlace place = {.vault = to.vault, .object = to.first_object};
    FOR_EACH (crate, crates) {
        Order *order = order_for(shipping, crate->files.items[0].backend, crate->bytes,
                                 (Order){MESSAGE_STORE, .store = {.vault = to.vault, .folder = to.folder}});
        LIST_PUSH(arena, &order->store.objects,
                  (NewObject){place.object, contents_of(shipping, crate, to.source_folder)});
        FOR_EACH (shipment, crate->files) {
            *shipment->destination = place;
            place.offset += shipment->file.bytes;
        }
        place = (ObjectPlace){.vault = to.vault, .object = place.object + 1};
    }
}

void shipping_plan_fetch(Shipping *shipping, uint64_t backend, FileSet files)
{
    uint64_t bytes = 0;
    FOR_EACH (file, files.files)
        bytes += file->bytes;
    Order *order = order_for(shipping, backend, bytes, (Order){.type = MESSAGE_FETCH});
    LIST_PUSH(shipping->arena, &order->fetch, files);
}

void shipping_plan_fetches(Shipping *shipping, Crates crates, Str source_folder)
{
    FOR_EACH (crate, crates)
        shipping_plan_fetch(shipping, crate->files.items[0].backend,
                            contents_of(shipping, crate, source_folder));
}

/* ---- Carrying out ---- */

static void note_failure(const Carrier *carrier, const Error *cause, Error *first)
{
    if (first->status != OK)
        return;
    *first = *cause;
    const Snapshot *snapshot = catalog_snapshot(carrier->shipping->frontend->catalog);
    const Backend *backend = snapshot_backend(snapshot, carrier->backend);
    if (backend)
        error_context(first, "On backend %.*s:%u", STR_ARG(backend->host), backend->port);
    snapshot_release(snapshot);
}

static void end_if_still(Shipping *shipping)
{
    if (shipping->orders_out > 0)
        return;
    shipping->carriers.count = 0;
    shipping->done(shipping, &shipping->error);
}

/* An object has the same bytes whoever stores it. A stand-in gets the local files that it lacks from its
 * peers. */
static void replace_backend(Carrier *carrier, const Error *cause)
{
    Shipping *shipping = carrier->shipping;
    LIST_PUSH(shipping->arena, &shipping->lost, carrier->backend);
    size_t kept = carrier->done;
    for (size_t i = carrier->done; i < carrier->orders.count; i++)
        if (carrier->orders.items[i].type == MESSAGE_STORE)
            carrier->orders.items[kept++] = carrier->orders.items[i];
    carrier->orders.count = kept;
    if (carrier->done == kept)
        return;
    FOR_EACH (backend, shipping->stand_ins)
        if (!ids_contain(shipping->lost, *backend)) {
            carrier->backend = *backend;
            return;
        }
    note_failure(carrier, cause, &shipping->error);
}

static void on_order_ended(RpcCall *call, const Outcome *outcome);

static void send_next(Carrier *carrier)
{
    Shipping *shipping = carrier->shipping;
    Channel *channel = NULL;
    while (!channel) {
        if (shipping->error.status != OK || carrier->done == carrier->orders.count)
            return;
        channel = membership_channel(shipping->frontend->membership, carrier->backend);
        if (!channel)
            replace_backend(carrier, &(Error){ERR_UNAVAILABLE, "it is not alive"});
    }
    const Order *order = &carrier->orders.items[carrier->done];
    shipping->orders_out++;
    carrier->call.ended = on_order_ended;
    if (order->type == MESSAGE_STORE)
        call_start(&carrier->call, channel, MESSAGE_STORE, store_message, &order->store);
    else
        call_start(&carrier->call, channel, MESSAGE_FETCH, file_sets_message, &order->fetch);
}

static void on_order_ended(RpcCall *call, const Outcome *outcome)
{
    Carrier *carrier = CONTAINER_OF(call, Carrier, call);
    Shipping *shipping = carrier->shipping;
    if (!call->answered) {
        replace_backend(carrier, &outcome->error);
    } else if (outcome->error.status == OK) {
        shipping->bytes_shipped += carrier->orders.items[carrier->done++].bytes;
    } else if (shipping->forgiving) {
        note_failure(carrier, &outcome->error, &shipping->forgiven);
        replace_backend(carrier, &outcome->error);
    } else {
        note_failure(carrier, &outcome->error, &shipping->error);
    }
    shipping->orders_out--;
    send_next(carrier);
    end_if_still(shipping);
}

void shipping_start(Shipping *shipping)
{
    FOR_EACH (carrier, shipping->carriers)
        send_next(*carrier);
    end_if_still(shipping);
}

void shipping_cancel(Shipping *shipping, const Error *reason)
{
    if (shipping->orders_out == 0)
        return;
    FOR_EACH (carrier, shipping->carriers)
        call_cancel(&(*carrier)->call);
    shipping->orders_out = 0;
    shipping->error = *reason;
    end_if_still(shipping);
}

void shipping_strike_lost(const Shipping *shipping, NewFiles files)
{
    FOR_EACH (file, files) {
        size_t kept = 0;
        FOR_EACH (holder, file->holders)
            if (!ids_contain(shipping->lost, *holder))
                file->holders.items[kept++] = *holder;
        file->holders.count = kept;
    }
}
