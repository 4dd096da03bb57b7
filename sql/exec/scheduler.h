/* sql/exec/scheduler.h: a pool of threads, whose time is divided among shares. Tasks of one share and age
 * take turns in the order in which they were submitted. Any thread may call. */
#pragma once
#include "sql/base/error.h"

typedef struct Scheduler Scheduler;
typedef struct CpuShare CpuShare;

/* A query is brief until it has had this long, and is then bulk work (sql/base/courtesy.h). */
enum { BRIEF_MICROS = 1000 };

/* Its owner embeds it, and keeps it alive from submission until `run` is called. */
typedef struct Task {
    void (*run)(struct Task *task); /* a short turn; submit it again for another */
    CpuShare *share;                /* of the same scheduler; NULL for that with id 0 */
    int64_t age;                    /* the microseconds that its query has had: the young are preferred */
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

/* ---- Shares ---- */

enum { USUAL_CPU_WEIGHT = 1024 };

typedef struct {
    uint32_t weight; /* at least 1; counts only while shares compete */
    double limit;    /* the most that it may use of all the threads' time, up to 1; or 0 for no limit */
} CpuRule;

/* Made on first use with the usual weight. It lasts as long as the scheduler. */
CpuShare *scheduler_share(Scheduler *scheduler, uint64_t id);
void scheduler_set_rule(Scheduler *scheduler, CpuShare *share, CpuRule rule);
int64_t scheduler_cpu_micros(Scheduler *scheduler, const CpuShare *share); /* all that it has used */

/* For tasks that never yield: from now on a share holds no more threads than it leaves idle, so that there
 * is always one for another. */
void scheduler_keep_reserve(Scheduler *scheduler);

/* For such a pool, several times a second: tasks that have computed for long finish at a lower priority. */
void scheduler_demote_slow(Scheduler *scheduler);

/* ---- For a running task ---- */

/* Whether it should now yield, having run for `micros`. */
bool scheduler_turn_is_over(const Scheduler *scheduler, const Task *task, int64_t micros);

/* As scheduler_submit, as the task's last act. It wakes no other thread, so the task tends to stay on
 * this. */
void scheduler_yield(Scheduler *scheduler, Task *task);

/* For SLEEP and rate limits: asks that the task be set aside for a while, holding no thread. The task
 * collects the request with scheduler_take_pause. */
void scheduler_request_pause(int64_t micros);
int64_t scheduler_take_pause(void);
