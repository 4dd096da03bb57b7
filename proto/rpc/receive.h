/* proto/rpc/receive.h: the RECEIVE operator, which reads the batches that SENDs have put in pipes. */
#pragma once
#include "proto/rpc/pipe.h"

typedef struct Receiver Receiver;

/* What one fragment's RECEIVEs share. Starts zeroed, and outlives the execution. */
typedef struct {
    Receiver *current;
} ReceiveTurn;

/* The pipes outlive the execution. It abandons them as soon as the fragment has no more use for them. */
MUST_USE Status receive_build(Operator *op, Pipe *const *pipes, size_t count, ReceiveTurn *turn, Stream *out,
                              Error *err);
