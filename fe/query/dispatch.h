/* fe/query/dispatch.h: turns an optimised plan into orders for the backends that the router picks. It
 * may block briefly, so not on the loop. */
#pragma once
#include "fe/query/coordinator.h"
#include "fe/router/router.h"
#include "fe/txn/transaction.h"
#include "fe/write/given_files.h"
#include "sql/plan/distribute.h"

/* What is to be run, and for whom. The same in every attempt. */
typedef struct {
    Coordinator *coordinator;
    const Snapshot *snapshot;
    AccountName user;
    Str compute_group; /* that the user's session has chosen, if any */
    OptimisedPlan plan;
    RunOrder settings;        /* all but its load and fragments */
    DataFiles replaced;       /* for a merge: the only files to read, and those that the write replaces */
    const Backend *merger;    /* for a merge: where all of it runs, by route_merge. It has no user */
    const Copying *copying;   /* for a step of resharding */
    ColumnIds deferred;       /* for the first step of a deferred write: as in the binder's Deferred */
    const GivenFiles *given;  /* for its second */
    const TextFormat *format; /* of the client's file, or NULL */
    Transaction *transaction; /* that a write joins; with none, it commits by itself under no name */
    bool only_explained;      /* so a write takes no load id, which only the leader has */
} JobSpec;

typedef struct {
    Backends backends; /* by backend number; none if it runs in the frontend */
    uint32_t **shards; /* as in ScanPlacement */
    Fragments fragments;
    uint32_t home;            /* the number of the backend with the last fragment */
    uint64_t load;            /* the id for a write */
    Buffer *orders;           /* a RunOrder for each backend; empty for one that has no part */
    StoredSegments removable; /* this and the next are as in LoadOptions */
    TablePartitions reached;
} Dispatch;

/* Decides where each fragment runs. *out lives in `arena`. */
MUST_USE Status dispatch_place(const JobSpec *work, Ids avoid, Arena *arena, Dispatch *out, Error *err);

/* Then writes the orders. Whether it fails or not, dispatch_free_orders must follow. */
MUST_USE Status dispatch_write_orders(const JobSpec *work, Arena *arena, Dispatch *dispatch, Error *err);
void dispatch_free_orders(Dispatch *dispatch);

/* Whose work it is, for asking the router about their groups. Never blocks. */
Routing job_spec_caller(const JobSpec *work, Arena *arena);

/* These two never block. The files are for the backend `reader`. */
Routing job_spec_routing(const JobSpec *work, Ids avoid, Arena *arena);
FileSet job_spec_files(const JobSpec *work, const Tablet *tablet, uint64_t reader, Arena *arena);

/* Whether it reads no table and is small, so that no backend has a part in it. */
bool job_spec_suits_frontend(const JobSpec *work);

/* Whether, beyond that, it only reads constants or the catalog, as drivers do, so that it is never queued. */
bool job_spec_is_trivial(const JobSpec *work);

/* The table that it writes, or NULL. */
const CatalogTable *job_spec_target(const JobSpec *work);
