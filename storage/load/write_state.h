/* storage/load/write_state.h: the inside of the WRITE operator. write_shards.c gathers rows into runs, and
 * write.c has the sealed runs written. On the execution's workers, but for the syncers. */
#pragma once
#include "storage/load/actions.h"
#include "storage/load/partition_router.h"
#include "storage/load/write_run.h"

/* One shard of one partition. */
typedef struct Shard {
    pthread_mutex_t lock;
    Run *run;
    atomic_size_t bytes; /* in `run`; may be read without the lock */
    uint32_t partition, number;
    struct Shard *next;
} Shard;

typedef struct {
    Shard *shard;
    Batch batch;
} PostponedRows;

typedef struct {
    _Alignas(CACHE_LINE) Arena scratch;
    uint64_t rows;
    Arena kept; /* holds `postponed` */
    LIST(PostponedRows) postponed;
} WriteSlot;

/* Runs the last task of a run on the host's disk pool. */
typedef struct {
    Task task;
    struct Write *write;
    Run *run; /* NULL while it is free */
} Syncer;
enum { SYNCERS = 4 };

typedef struct Write {
    Sink sink;
    Step catch_up, drain, report;
    Operator *op;
    RunTarget target;
    Numberer *numberer;
    Actions *actions; /* if the plan has any */
    WriteSlot *slots;
    PartitionRouter *router;  /* if the table has partitions */
    _Atomic(Shard *) *shards; /* of each partition, once it has had rows */
    _Atomic(Shard *) opened;  /* all of those, in a list that only grows at its head */
    atomic_size_t bytes;      /* of all their runs */
    uint32_t first_shard;     /* for a table with no hash columns */
    atomic_uint slots_caught_up;

    pthread_mutex_t lock; /* guards the rest */
    Arena arena;
    LIST(Run *) sealed; /* oldest first */
    bool someone_waits;
    Syncer syncers[SYNCERS];
    pthread_cond_t syncer_freed;
} Write;

/* Appends each row to its shard's run, or postpones it, and seals the runs that fill. `context` is the
 * Write. */
MUST_USE Status shards_take_rows(void *context, unsigned slot, RoutedRows routed, Error *err);

/* Unless it is to `wait`, rows whose shard is locked stay postponed. */
MUST_USE Status shards_append_postponed(Write *write, WriteSlot *own, bool wait, Error *err);

bool shards_seal_largest(Write *write); /* false if there was nothing to seal */
void shards_seal_all(Write *write);     /* once no slot appends */
