/* fe/backup/shipping.h: has backends copy files to or from a vault, or link them. A plan is made on any one
 * thread, and then carried out on the loop, with one order out at a time for each backend of the plan. */
#pragma once
#include "fe/catalog/load_records.h"
#include "fe/frontend.h"
#include "proto/rpc/sharing.h"

typedef struct {
    uint64_t backend;
    FileRef file;
    ObjectPlace *destination; /* for a store: set to where it will lie */
} Shipment;
typedef LIST(Shipment) Shipments;

/* Files that one backend handles together. Stored, they are one object. */
typedef struct {
    Shipments files;
    uint64_t bytes;
} Crate;
typedef LIST(Crate) Crates;

Crates crates_pack(Shipments shipments, Arena *arena); /* sorts them */

typedef struct Carrier Carrier;

/* Its owner embeds it, and sets the first five. */
typedef struct Shipping {
    Frontend *frontend;
    Arena *arena;
    void (*done)(struct Shipping *shipping, const Error *error); /* after shipping_start, once */
    Ids stand_ins;  /* the backends that may store what a lost one was to */
    bool forgiving; /* a backend that fails an order is only lost, as if it had died */

    Ids lost;       /* backends that died with orders left; what they were to fetch is passed over */
    Error forgiven; /* the first such failure */
    LIST(Carrier *) carriers;
    uint64_t bytes, bytes_shipped;
    size_t orders_out;
    Error error;
} Shipping;

/* The crates become consecutive objects. Either folder is empty for the cluster's own. */
typedef struct {
    uint64_t vault, first_object;
    Str folder;
    Str source_folder; /* of the files that are in a vault already */
} Consignment;

void shipping_plan_stores(Shipping *shipping, Crates crates, Consignment to);
void shipping_plan_fetches(Shipping *shipping, Crates crates, Str source_folder);
void shipping_plan_fetch(Shipping *shipping, uint64_t backend, FileSet files);

/* `done` may be called from within either. After a failure, the orders that are out are waited for. */
void shipping_start(Shipping *shipping);
void shipping_cancel(Shipping *shipping, const Error *reason); /* does nothing unless orders are out */

/* After `done`: takes the lost backends out of the files' holders. Their commit then judges, as a load's
 * does, whether enough are left. */
void shipping_strike_lost(const Shipping *shipping, NewFiles files);
