#include "sql/exec/scheduler.h"
#include "sql/base/clock.h"
#include "sql/base/courtesy.h"
#include "sql/base/memory.h"
#include "sql/base/waiting.h"
#include "sql/exec/fair_queue.h"
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define STACK_BYTES (32 * MIB) /* plans and expressions are walked recursively */

/* A turn's length, by who else is waiting. Even with nobody it ends, so that its time is charged. */
enum { TURN_BEFORE_YOUNG_MICROS = 100, TURN_MICROS = 1000, LONE_TURN_MICROS = 20000 };

enum { SLOW_TASK_MICROS = 50000, DEMOTED_NICENESS = 10 };

/* A place in the pool. A thread that is demoted loses it to a new one. */
typedef struct {
    Scheduler *scheduler;
    pthread_t thread;
    pid_t id;
    bool busy;
    int64_t cpu_before; /* its task */
} Worker;

struct Scheduler {
    pthread_mutex_t lock;
    pthread_cond_t changed, shut_out; /* the spare thread waits for the second, and the rest for the first */
    FairQueue queue;
    Task *waiting; /* by due time */
    unsigned idle;
    atomic_int turn_micros;
    bool stopping;
    unsigned demoted; /* threads that are finishing their last task */
    unsigned thread_count;
    Worker workers[]; /* the last is the spare */
};

static _Thread_local int64_t requested_pause;

static void choose_turn_length(Scheduler *scheduler)
{
    const FairQueue *queue = &scheduler->queue;
    int micros = queue->young > scheduler->idle                          ? TURN_BEFORE_YOUNG_MICROS
                 : queue->queued > scheduler->idle || scheduler->waiting ? TURN_MICROS
                                                                         : LONE_TURN_MICROS;
    atomic_store_explicit(&scheduler->turn_micros, micros, memory_order_relaxed);
}

/* Without a task, *wake_at is when there will be one, or INT64_MAX. */
static FairTurn next_turn(Scheduler *scheduler, int64_t now, int64_t *wake_at)
{
    now = scheduler->stopping ? INT64_MAX : now;
    while (scheduler->waiting && scheduler->waiting->due <= now) {
        Task *due = scheduler->waiting;
        scheduler->waiting = due->next;
        fair_queue_push(&scheduler->queue, due);
    }
    *wake_at = scheduler->waiting ? scheduler->waiting->due : INT64_MAX;
    return fair_queue_pop(&scheduler->queue, now, wake_at);
}

/* Signals after unlocking, so that the woken thread does not run straight into the lock. */
static void unlock_and_notify(Scheduler *scheduler)
{
    choose_turn_length(scheduler);
    bool wanted = scheduler->idle > 0 && (scheduler->queue.queued > 0 || scheduler->waiting);
    bool shut_out = fair_queue_next_is_shut_out(&scheduler->queue, clock_monotonic());
    pthread_mutex_unlock(&scheduler->lock);
    if (wanted)
        pthread_cond_signal(&scheduler->changed);
    if (shut_out)
        pthread_cond_signal(&scheduler->shut_out);
}

static void wait_for_change(Scheduler *scheduler, int64_t wake_at)
{
    scheduler->idle++;
    choose_turn_length(scheduler);
    if (wake_at < INT64_MAX) {
        struct timespec until = timespec_of(wake_at);
        pthread_cond_timedwait(&scheduler->changed, &scheduler->lock, &until);
    } else {
        pthread_cond_wait(&scheduler->changed, &scheduler->lock);
    }
    scheduler->idle--;
}

/* Its last task may have yielded, which wakes nobody, after the others had fallen idle. */
static void stand_by(Scheduler *scheduler)
{
    if (scheduler->queue.queued > 0)
        pthread_cond_signal(&scheduler->changed);
    pthread_cond_wait(&scheduler->shut_out, &scheduler->lock);
}

/* A task answers for the time that it slept, as on a disk, but not for any that the kernel gave to others. */
static int64_t micros_held(int64_t micros, int64_t cpu_micros)
{
    enum { NOTICEABLE_MICROS = 100 };
    static _Thread_local long sleeps_seen;
    struct rusage usage;
    if (micros - cpu_micros < NOTICEABLE_MICROS || getrusage(RUSAGE_THREAD, &usage) != 0)
        return micros;
    bool slept = usage.ru_nvcsw != sleeps_seen;
    sleeps_seen = usage.ru_nvcsw;
    return slept ? micros : cpu_micros;
}

static void *work(void *argument)
{
    Worker *worker = argument;
    Scheduler *scheduler = worker->scheduler;
    int64_t now = clock_monotonic(), cpu = clock_thread_cpu();
    bool is_spare = worker == &scheduler->workers[scheduler->queue.threads];
    pthread_mutex_lock(&scheduler->lock);
    worker->id = gettid();
    while (pthread_equal(worker->thread, pthread_self())) {
        int64_t wake_at = INT64_MAX, began = now, cpu_before = worker->cpu_before = cpu;
        bool stands_by = is_spare && !fair_queue_next_is_shut_out(&scheduler->queue, now);
        FairTurn turn = stands_by ? (FairTurn){0} : next_turn(scheduler, now, &wake_at);
        worker->busy = turn.task;
        if (turn.task) {
            unlock_and_notify(scheduler);
            courtesy_set_bulk(turn.task->age >= BRIEF_MICROS);
            turn.task->run(turn.task);
            now = clock_monotonic();
            cpu = clock_thread_cpu();
            int64_t held = micros_held(now - began, cpu - cpu_before);
            pthread_mutex_lock(&scheduler->lock);
            fair_queue_charge(&scheduler->queue, turn, held, cpu - cpu_before, now);
        } else if (scheduler->stopping) {
            break;
        } else {
            courtesy_set_bulk(false);
            if (is_spare)
                stand_by(scheduler);
            else
                wait_for_change(scheduler, wake_at);
            now = clock_monotonic();
        }
    }
    scheduler->demoted -= !pthread_equal(worker->thread, pthread_self());
    pthread_cond_broadcast(&scheduler->changed);
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

/* With the lock held. Returns 0 or an errno, and then the worker is as it was. */
static int start_thread(Scheduler *scheduler, Worker *worker)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    worker->scheduler = scheduler;
    int fault = pthread_create(&thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    if (!fault) {
        worker->thread = thread;
        worker->busy = false;
        pthread_setname_np(thread, "worker");
    }
    return fault;
}

Status scheduler_start(unsigned threads, Scheduler **out, Error *err)
{
    assert(threads > 0);
    Scheduler *scheduler = heap_new(sizeof *scheduler + (threads + 1) * sizeof(Worker));
    scheduler->queue.threads = threads;
    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&scheduler->changed, &monotonic);
    pthread_cond_init(&scheduler->shut_out, NULL);

    int fault = 0;
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->thread_count <= threads &&
           !(fault = start_thread(scheduler, &scheduler->workers[scheduler->thread_count])))
        scheduler->thread_count++;
    pthread_mutex_unlock(&scheduler->lock);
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
    while (scheduler->demoted > 0)
        pthread_cond_wait(&scheduler->changed, &scheduler->lock);
    scheduler->stopping = true;
    pthread_cond_broadcast(&scheduler->changed);
    pthread_cond_signal(&scheduler->shut_out);
    pthread_mutex_unlock(&scheduler->lock);
    for (unsigned i = 0; i < scheduler->thread_count; i++)
        pthread_join(scheduler->workers[i].thread, NULL);
    fair_queue_free(&scheduler->queue);
    pthread_cond_destroy(&scheduler->changed);
    pthread_cond_destroy(&scheduler->shut_out);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler);
}

unsigned scheduler_threads(const Scheduler *scheduler)
{
    return scheduler->queue.threads;
}

void scheduler_submit(Scheduler *scheduler, Task *task)
{
    pthread_mutex_lock(&scheduler->lock);
    fair_queue_push(&scheduler->queue, task);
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
        fair_queue_push(&scheduler->queue, task);
    }
    unlock_and_notify(scheduler);
}

CpuShare *scheduler_share(Scheduler *scheduler, uint64_t id)
{
    pthread_mutex_lock(&scheduler->lock);
    CpuShare *share = fair_queue_share(&scheduler->queue, id);
    pthread_mutex_unlock(&scheduler->lock);
    return share;
}

void scheduler_set_rule(Scheduler *scheduler, CpuShare *share, CpuRule rule)
{
    pthread_mutex_lock(&scheduler->lock);
    fair_queue_set_rule(&scheduler->queue, share, rule);
    unlock_and_notify(scheduler);
}

void scheduler_keep_reserve(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    scheduler->queue.keeps_reserve = true;
    pthread_mutex_unlock(&scheduler->lock);
}

static bool is_slow(const Worker *worker)
{
    clockid_t clock;
    struct timespec used;
    return worker->busy && pthread_getcpuclockid(worker->thread, &clock) == 0 &&
           clock_gettime(clock, &used) == 0 &&
           used.tv_sec * MICROS_PER_SECOND + used.tv_nsec / 1000 - worker->cpu_before > SLOW_TASK_MICROS;
}

/* Without privileges a thread cannot get its priority back, so it is replaced. */
void scheduler_demote_slow(Scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    for (Worker *worker = scheduler->workers; worker < scheduler->workers + scheduler->thread_count;
         worker++) {
        Worker old = *worker;
        if (!is_slow(worker) || start_thread(scheduler, worker) != 0)
            continue;
        scheduler->demoted++;
        pthread_detach(old.thread);
        setpriority(PRIO_PROCESS, (id_t)old.id, getpriority(PRIO_PROCESS, 0) + DEMOTED_NICENESS);
    }
    pthread_mutex_unlock(&scheduler->lock);
}

int64_t scheduler_cpu_micros(Scheduler *scheduler, const CpuShare *share)
{
    pthread_mutex_lock(&scheduler->lock);
    int64_t micros = share->cpu_micros;
    pthread_mutex_unlock(&scheduler->lock);
    return micros;
}

/* The young are not hurried for each other: they will soon be done. A share with a limit pays as it goes. */
bool scheduler_turn_is_over(const Scheduler *scheduler, const Task *task, int64_t micros)
{
    if (micros >= TURN_MICROS && task->share && task->share->limited)
        return true;
    return micros >= atomic_load_explicit(&scheduler->turn_micros, memory_order_relaxed) &&
           (micros >= TURN_MICROS || task->age >= YOUNG_MICROS);
}

void scheduler_yield(Scheduler *scheduler, Task *task)
{
    pthread_mutex_lock(&scheduler->lock);
    fair_queue_push(&scheduler->queue, task);
    pthread_mutex_unlock(&scheduler->lock);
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
