/* fe/txn/turns.h: lets the writers of a tablet take turns, in the order in which they asked. A turn only
 * spares work that a conflict would waste: it protects nothing, so it can simply run out. On the loop. */
#pragma once
#include "fe/catalog/records.h"
#include "proto/net/loop.h"
#include "sql/base/id_map.h"

/* Zeroed. */
typedef struct {
    IdMap lines; /* by tablet */
} Turns;

typedef struct Place Place;

/* Its owner embeds it, zeroed but for the first three fields. */
typedef struct Turn {
    Turns *turns;
    Loop *loop;
    void (*granted)(struct Turn *turn); /* perhaps from within turn_ask; it must not end any turn */

    Place *places;
    size_t place_count, waiting_for;
    int64_t lease_micros;
    Timer lease;
} Turn;

/* For all of these distinct tablets at once, of which there is at least one. Once granted, it ends by itself
 * after `lease_micros`. */
void turn_ask(Turn *turn, Ids tablets, int64_t lease_micros);

/* Whether it is waiting, granted or over. */
void turn_end(Turn *turn);
