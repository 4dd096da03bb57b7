/* storage/load/write_run.h: the rows of one shard that will make one segment. A run first collects rows,
 * on one thread at a time. Then it is written in phases, each made of tasks that may run at once. */
#pragma once
#include "storage/load/write.h"
#include <pthread.h>

typedef struct Run Run;

/* What all the runs of one load share. */
typedef struct {
    const WritePlan *plan;
    const Table *table;
    Budget *budget;
    WriteHost *host;
    pthread_mutex_t lock;     /* held to call the host, and for `summaries` */
    ColumnSummary *summaries; /* of the finished runs */
    _Atomic uint64_t runs_begun;
} RunTarget;

Run *write_run_new(RunTarget *target, uint32_t partition, uint32_t shard);
void write_run_free(Run *run); /* deletes an unfinished file; NULL is fine */

MUST_USE Status write_run_append(Run *run, const Batch *batch, Arena *scratch, Error *err);
size_t write_run_bytes(const Run *run); /* as write_column_bytes */
bool write_run_is_full(const Run *run);

/* The caller serialises these three. Claim is false if no task is free just now. Yield gives a task back
 * after a turn, and is true if that was the run's last. */
bool write_run_claim(Run *run, uint32_t *task);
bool write_run_yield(Run *run, uint32_t task, bool done);
bool write_run_is_busy(const Run *run); /* some task is claimed */

/* Of a claimed task: whether it is the last, which waits for the disk in one turn and needs no `scratch`. */
bool write_run_only_syncs(const Run *run);

/* One turn of a claimed task. */
MUST_USE Status write_run_work(Run *run, uint32_t task, Arena *scratch, bool *done, Error *err);
