#include "sql/exec/scheduler.h"
#include "sql/base/clock.h"
#include "sql/base/memory.h"
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define STACK_BYTES (32 * MIB) /* plans and expressions are walked recursively */

struct Scheduler {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Task *first, **last;
    Task *waiting; /* by due time */
    unsigned queued, idle;
    atomic_bool contended;
    bool stopping;
    unsigned thread_count;
    pthread_t threads[];
};

static _Thread_local int64_t requested_pause;

static void update_contention(Scheduler *scheduler)
{
    bool contended = scheduler->queued > scheduler->idle || scheduler->waiting;
    atomic_store_explicit(&scheduler->contended, contended, memory_order_relaxed);
}

static void enqueue(Scheduler *scheduler, Task *task)
{
    task->next = NULL;
    *scheduler->last = task;
    scheduler->last = &task->next;
    scheduler->queued++;
}

static Task *dequeue(Scheduler *scheduler)
{
    while (scheduler->waiting && (scheduler->stopping || scheduler->waiting->due <= clock_monotonic())) {
        Task *due = scheduler->waiting;
        scheduler->waiting = due->next;
        enqueue(scheduler, due);
        pthread_cond_signal(&scheduler->changed);
    }
    Task *task = scheduler->first;
    if (task) {
        scheduler->queued--;
        scheduler->first = task->next;
        if (!task->next)
            scheduler->last = &scheduler->first;
    }
    update_contention(scheduler);
    return task;
}

static void wait_for_change(Scheduler *scheduler)
{
    scheduler->idle++;
    if (scheduler->waiting) {
        int64_t due = scheduler->waiting->due;
        struct timespec until = {due / MICROS_PER_SECOND, due % MICROS_PER_SECOND * 1000};
        pthread_cond_timedwait(&scheduler->changed, &scheduler->lock, &until);
    } else {
        pthread_cond_wait(&scheduler->changed, &scheduler->lock);
    }
    scheduler->idle--;
}

static void *work(void *argument)
{
    Scheduler *scheduler = argument;
    pthread_mutex_lock(&scheduler->lock);
    for (;;) {
        Task *task = dequeue(scheduler);
        if (task) {
            pthread_mutex_unlock(&scheduler->lock);
            task->run(task);
            pthread_mutex_lock(&scheduler->lock);
        } else if (scheduler->stopping) {
            break;
        } else {
            wait_for_change(scheduler);
        }
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

Status scheduler_start(unsigned threads, Scheduler **out, Error *err)
{
    assert(threads > 0);
    Scheduler *scheduler = heap_new(sizeof *scheduler + threads * sizeof(pthread_t));
    scheduler->last = &scheduler->first;
    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&scheduler->changed, &monotonic);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int fault = 0;
    while (
        scheduler->thread_count < threads &&
        !(fault = pthread_create(&scheduler->threads[scheduler->thread_count], &attributes, work, scheduler)))
        pthread_setname_np(scheduler->threads[scheduler->thread_count++], "worker");
    pthread_attr_destroy(&attributes);
    if (fault) {
        scheduler_stop(scheduler);
        errno = fault;
        return fail_errno(err, "cannot start %u worker threads", threads);
    }
    *out = scheduler;
    return OK;
}

void scheduler_stop(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    for (unsigned i = 0; i < scheduler->thread_count; i++)
        pthread_join(scheduler->threads[i], NULL);
    pthread_cond_destroy(&scheduler->changed);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler);
}

unsigned scheduler_threads(const Scheduler *scheduler)
{
    return scheduler->thread_count;
}

/* Signals after unlocking, so that the woken thread does not run straight into the lock. */
static void unlock_and_notify(Scheduler *scheduler)
{
    update_contention(scheduler);
    bool anyone_idle = scheduler->idle > 0;
    pthread_mutex_unlock(&scheduler->lock);
    if (anyone_idle)
        pthread_cond_signal(&scheduler->changed);
}

void scheduler_submit(Scheduler *scheduler, Task *task)
{
    pthread_mutex_lock(&scheduler->lock);
    enqueue(scheduler, task);
    unlock_and_notify(scheduler);
}

void scheduler_submit_at(Scheduler *scheduler, Task *task, int64_t due)
{
    pthread_mutex_lock(&scheduler->lock);
    Task **link = &scheduler->waiting;
    while (*link && (*link)->due <= due)
        link = &(*link)->next;
    task->due = due;
    task->next = *link;
    *link = task;
    unlock_and_notify(scheduler);
}

void scheduler_hasten(Scheduler *scheduler, Task *task)
{
    pthread_mutex_lock(&scheduler->lock);
    Task **link = &scheduler->waiting;
    while (*link && *link != task)
        link = &(*link)->next;
    if (*link) {
        *link = task->next;
        enqueue(scheduler, task);
    }
    unlock_and_notify(scheduler);
}

bool scheduler_is_contended(const Scheduler *scheduler)
{
    return atomic_load_explicit(&scheduler->contended, memory_order_relaxed);
}

void scheduler_request_pause(int64_t micros)
{
    const int64_t longest = INT64_MAX / 4; /* so that adding it to the clock is safe */
    requested_pause = MIN(requested_pause + MIN(micros, longest), longest);
}

int64_t scheduler_take_pause(void)
{
    int64_t micros = requested_pause;
    requested_pause = 0;
    return micros;
}
