/* storage/agent/exchange.h: carries the pipes of a query's exchanges between backends. A SEND writes to an
 * outlet for each receiver and a RECEIVE reads from an inlet for each sender; where the two are on one
 * backend, the SEND writes straight to the inlet. All on the loop. */
#pragma once
#include "proto/rpc/pipe.h"
#include "sql/base/clock.h"
#include "storage/agent/node.h"

typedef struct Inlet Inlet;
typedef struct Outlet Outlet;

/* Its owner embeds it, zeroed but for `node` and `lost`. */
typedef struct Exchanges {
    Node *node;
    Tenant *tenant;
    void (*lost)(struct Exchanges *exchanges, uint64_t backend, const Error *reason);
    LIST(Inlet *) inlets;
    LIST(Outlet *) outlets;
} Exchanges;

/* Call these before any of the query's executions starts, all inlets first. The pipes, and the lists
 * that grow in `arena`, last until exchanges_free. Both fail with ERR_UNAVAILABLE if the other side is
 * gone. */
MUST_USE Status exchanges_add_inlet(Exchanges *exchanges, uint64_t link, uint64_t sender, Waker *reader,
                                    Arena *arena, Pipe **out, Error *err);
MUST_USE Status exchanges_add_outlet(Exchanges *exchanges, uint64_t link, uint64_t receiver, Waker *writer,
                                     Arena *arena, Pipe **out, Error *err);

/* Once no execution is running. */
void exchanges_free(Exchanges *exchanges);

/* Rows may arrive before their query does, or after it has gone. This drops the inlets that no query has
 * claimed and that were made before `before` on clock_monotonic(). */
void inlets_expire(Node *node, int64_t before);
#define INLET_PATIENCE_MICROS (60 * MICROS_PER_SECOND)

/* Sends what the pipe has ready, for as long as the stream has credit. Returns how many bytes. */
size_t pipe_pump(Pipe *pipe, RpcStream *stream);
