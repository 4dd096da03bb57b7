/* sql/exec/scheduler.h: a process's pool of worker threads. Tasks take turns in the order in which
 * they were submitted. Any thread may submit. */
#pragma once
#include "sql/base/error.h"

typedef struct Scheduler Scheduler;

/* Its owner embeds it, and keeps it alive from submission until `run` is called. */
typedef struct Task {
    void (*run)(struct Task *task); /* a short turn; submit it again for another */
    struct Task *next;
    int64_t due;
} Task;

MUST_USE Status scheduler_start(unsigned threads, Scheduler **out, Error *err);

/* Runs what is queued, waits for the threads and frees the pool. */
void scheduler_stop(Scheduler *scheduler);

unsigned scheduler_threads(const Scheduler *scheduler);
void scheduler_submit(Scheduler *scheduler, Task *task);

/* Runs the task once clock_monotonic() reaches `due`, or after scheduler_hasten. */
void scheduler_submit_at(Scheduler *scheduler, Task *task, int64_t due);
void scheduler_hasten(Scheduler *scheduler, Task *task); /* does nothing unless it is waiting so */

/* Whether a task is waiting for a thread, so that a running one should end its turn. */
bool scheduler_is_contended(const Scheduler *scheduler);

/* For SLEEP: asks that the calling worker's task be set aside for a while, holding no thread. The
 * task collects the request with scheduler_take_pause. */
void scheduler_request_pause(int64_t micros);
int64_t scheduler_take_pause(void);
