/* fe/txn/load_state.h: the inside of a Load, for this folder. */
#pragma once
#include "fe/txn/supersede.h"
#include "proto/rpc/call.h"

typedef LIST(uint32_t) FileNumbers; /* positions in the commit */

typedef struct {
    uint64_t vault;         /* 0 for a local table, and until a file is offered */
    uint64_t waiting_bytes; /* offered since the last order */
    ObjectWaiter waiter;

    /* The order. */
    RpcCall call;
    LIST(struct Parcel) parcels;
    bool is_awaited; /* it was given while settling, which fails with it */
} Upload;

struct Load {
    Loads *loads;
    LoadOptions options;
    Arena arena;
    const Snapshot *snapshot;  /* in which its replicas were last looked at */
    const CatalogTable *table; /* in that */
    uint64_t rows;
    bool littered;

    LoadCommit commit;
    LIST(ShardFile) unplaced; /* of partitions that the catalog does not have yet */
    NewFiles erasers; /* set aside from the commit: they only erase keys, and have been searched for */
    Ids absorbed;     /* the loads whose files it has taken over */
    uint64_t next_file, next_sequence;

    LIST(struct Copier *) copiers;
    Ids sources;          /* the backends that have any of its files */
    size_t files_offered; /* to the replicas, or the vault */
    Error copy_error;     /* the latest */
    Timer timer;
    bool waited;

    Upload upload;
    Ids objects; /* that it holds */

    Supersede *supersede; /* for a unique table */
    enum { LOAD_WRITING, LOAD_STILL, LOAD_COPYING, LOAD_MARKING } state;
    bool wants_marks;
    const Snapshot *basis;
    LoadDone *done;
    void *owner;
};

bool load_deletes_by_key(const Load *load);
void load_add_source(Load *load, uint64_t backend);

/* Starts to make durable the files that have not been offered. The second is for those just written. */
void load_offer_new_files(Load *load);
void load_offer_written_files(Load *load);

/* Fails if the load has lost a tablet. If replicas have moved, the files are to be offered again. */
MUST_USE Status load_follow_catalog(Load *load, const Snapshot *latest, Error *err);

/* Takes the next step of settling, if it is settling and need not wait; and ends that. */
void load_decide(Load *load);
void load_answer(Load *load, const Error *error);

/* The two ways of making files durable. Each is offered every file, and sends its orders when it is told to
 * and as they are answered. It then calls load_decide. */
void replicate_offer(Load *load, uint32_t number);
void replicate_send(Load *load);
bool replicate_is_busy(const Load *load);
void replicate_stop(Load *load);
MUST_USE Status replicate_check(const Load *load, Error *err); /* that a quorum has each file */
bool replicate_is_outdated(const Load *load, const Snapshot *latest);

/* Once this is idle in a load that has been marked, every file is in its vault, or load_answer was called. */
void upload_offer(Load *load, const NewFile *file);
void upload_send(Load *load);
bool upload_is_busy(const Load *load);
void upload_stop(Load *load);

/* Whether an earlier attempt made some and did not upload them. Their writer may have lost them since. */
bool upload_has_stranded_vectors(const Load *load);
