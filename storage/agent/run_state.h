/* storage/agent/run_state.h: the inside of a run, for run.c and fragment.c. It belongs to the loop, but for
 * each fragment from its start until its `ended` is posted. */
#pragma once
#include "proto/rpc/receive.h"
#include "storage/agent/exchange.h"
#include "storage/agent/files/inputs.h"
#include "storage/agent/loader.h"

typedef struct Run Run;
typedef LIST(Pipe *) Pipes;

typedef struct {
    Run *run;
    const FragmentOrder *order;
    Plan *plan;
    Waker waker;   /* holds the execution */
    Pipes *inputs; /* for each of order->receives */
    Pipes outputs;
    ReceiveTurn turn;
    Error outcome;
    Post ended;
} RunningFragment;

struct Run {
    Node *node;
    Tenant tenant;
    Arena arena;
    RunOrder order;
    RpcStream stream;
    RunningFragment *fragments;
    size_t running;
    int64_t started_at; /* clock_wall */
    Exchanges exchanges;
    Inputs inputs;
    Loader *loader;
    Pipe rows;
    Waker rows_waker;

    Errand errand;
    Error errand_error;

    Outcome outcome;
    bool stopping; /* nothing that the fragments do matters any more */
    bool verified, answered;
};

/* Makes the pipes to and from other fragments. If that fails, *culprit is the backend at the other end. */
MUST_USE Status fragments_connect(Run *run, uint64_t *culprit, Error *err);

void fragments_start(Run *run);
OperatorProfiles fragments_profile(const Run *run, Arena *arena); /* of those that have started */
