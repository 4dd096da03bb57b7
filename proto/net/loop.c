#include "proto/net/loop.h"
#include "sql/base/clock.h"
#include "sql/base/courtesy.h"
#include "sql/base/memory.h"
#include <pthread.h>
#include <stdlib.h>
#include <uv.h>

static const int STOP_SIGNALS[] = {SIGTERM, SIGINT};

typedef struct {
    Post *first, *last;
} Queue;

struct Loop {
    uv_loop_t uv;
    pthread_t thread;
    bool stopping;
    uv_signal_t signals[COUNT_OF(STOP_SIGNALS)], hangup;

    _Atomic(Post *) posted; /* newest first */
    uv_async_t wake;

    Queue deferred, flushes, bulk;
    int64_t bulk_due;
    const void *last_client;
    uint64_t queried_at, others_queried_at; /* uv_now: by that client, and by any other */
    bool worked;                            /* in this turn */
    uv_prepare_t before_sleep;
    uv_idle_t stay_awake;

    Timer **timers; /* a binary heap by `due`, from slot 1 */
    size_t timer_count, timer_capacity;
    uv_timer_t alarm;
};

static void run_posts(Post *post)
{
    while (post) {
        Post *next = post->next;
        post->run(post);
        post = next;
    }
}

static void run_posted(uv_async_t *wake)
{
    Loop *loop = wake->loop->data;
    Post *oldest_first = NULL;
    for (Post *post = atomic_exchange(&loop->posted, NULL), *next; post; post = next) {
        next = post->next;
        post->next = oldest_first;
        oldest_first = post;
    }
    loop_note_work(loop);
    run_posts(oldest_first);
}

void loop_post(Loop *loop, Post *post)
{
    Post *newest = atomic_load_explicit(&loop->posted, memory_order_relaxed);
    do
        post->next = newest;
    while (!atomic_compare_exchange_weak(&loop->posted, &newest, post));
    if (!newest)
        uv_async_send(&loop->wake);
}

static void enqueue(Queue *queue, Post *post)
{
    post->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = post;
    queue->last = post;
}

static void run_queue(Queue *queue)
{
    Post *posts = queue->first;
    *queue = (Queue){0};
    run_posts(posts);
}

void loop_defer(Loop *loop, Post *post)
{
    enqueue(&loop->deferred, post);
}

void loop_defer_flush(Loop *loop, Post *post)
{
    enqueue(&loop->flushes, post);
}

void loop_defer_bulk(Loop *loop, Post *post)
{
    enum { PATIENCE_MICROS = 500 };
    if (!loop->bulk.first)
        loop->bulk_due = clock_monotonic() + PATIENCE_MICROS;
    enqueue(&loop->bulk, post);
}

void loop_note_work(Loop *loop)
{
    loop->worked = true;
}

void loop_note_query(Loop *loop, const void *client)
{
    if (client != loop->last_client)
        loop->others_queried_at = loop->queried_at;
    loop->last_client = client;
    loop->queried_at = uv_now(&loop->uv);
}

bool loop_expects_queries(const Loop *loop, const void *client)
{
    enum { MEMORY_MILLIS = 300 };
    uint64_t latest = client == loop->last_client ? loop->others_queried_at : loop->queried_at;
    return uv_now(&loop->uv) < latest + MEMORY_MILLIS;
}

/* Work that was just passed to another thread may soon come back, so that thread goes first. */
static void consider_bulk(Loop *loop)
{
    if (loop->worked && clock_monotonic() < loop->bulk_due)
        courtesy_give_way();
    else
        run_queue(&loop->bulk);
}

static bool has_deferred(const Loop *loop)
{
    return loop->deferred.first || loop->flushes.first;
}

static void do_nothing(uv_idle_t *idle)
{
    (void)idle;
}

/* Deferred work often defers more (a flush, then the next command), so a few rounds run back to back. Then
 * the sockets get a turn, without sleeping. */
static void run_deferred(uv_prepare_t *prepare)
{
    enum { ROUNDS = 4 };
    Loop *loop = prepare->loop->data;
    for (int round = 0; round < ROUNDS && has_deferred(loop); round++) {
        run_queue(&loop->deferred);
        run_queue(&loop->flushes);
    }
    if (loop->bulk.first)
        consider_bulk(loop);
    loop->worked = false;
    if (has_deferred(loop) || loop->bulk.first)
        uv_idle_start(&loop->stay_awake, do_nothing);
    else
        uv_idle_stop(&loop->stay_awake);
}

static void heap_set(Loop *loop, size_t slot, Timer *timer)
{
    loop->timers[slot] = timer;
    timer->slot = slot;
}

/* Puts `timer` in the hole at `slot`, or as far above or below it as order demands. */
static void heap_settle(Loop *loop, size_t slot, Timer *timer)
{
    Timer **heap = loop->timers;
    for (; slot > 1 && heap[slot / 2]->due > timer->due; slot /= 2)
        heap_set(loop, slot, heap[slot / 2]);
    for (size_t child; (child = 2 * slot) <= loop->timer_count; slot = child) {
        child += child < loop->timer_count && heap[child + 1]->due < heap[child]->due;
        if (heap[child]->due >= timer->due)
            break;
        heap_set(loop, slot, heap[child]);
    }
    heap_set(loop, slot, timer);
}

static void fire_timers(uv_timer_t *alarm);

static void set_alarm(Loop *loop, int64_t now)
{
    int64_t wait = MAX(loop->timers[1]->due - now, 0);
    uv_timer_start(&loop->alarm, fire_timers, (uint64_t)(wait / MICROS_PER_MILLI) + 1, 0);
}

static void fire_timers(uv_timer_t *alarm)
{
    Loop *loop = alarm->loop->data;
    int64_t now = clock_monotonic();
    while (loop->timer_count > 0 && loop->timers[1]->due < now) {
        Timer *timer = loop->timers[1];
        timer_stop(loop, timer);
        timer->fire(timer);
    }
    if (loop->timer_count > 0)
        set_alarm(loop, now);
}

void timer_start(Loop *loop, Timer *timer, int64_t micros)
{
    if (loop->timer_count + 1 >= loop->timer_capacity) {
        loop->timer_capacity = MAX(2 * loop->timer_capacity, 64);
        loop->timers = heap_resize(loop->timers, loop->timer_capacity * sizeof(Timer *));
    }
    int64_t now = clock_monotonic();
    timer->due = now + MAX(micros, 0);
    heap_settle(loop, timer->slot ? timer->slot : ++loop->timer_count, timer);
    if (timer->slot == 1)
        set_alarm(loop, now);
}

/* The alarm stays set: ringing early is harmless. */
void timer_stop(Loop *loop, Timer *timer)
{
    if (!timer->slot)
        return;
    Timer *last = loop->timers[loop->timer_count--];
    if (last != timer)
        heap_settle(loop, timer->slot, last);
    timer->slot = 0;
}

static void stop_on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    loop_stop(handle->loop->data);
}

Status loop_new(Loop **out, Error *err)
{
    Loop *loop = heap_new(sizeof *loop);
    int failure = uv_loop_init(&loop->uv);
    if (failure) {
        free(loop);
        return fail(err, ERR_IO, "cannot start an event loop: %s", uv_strerror(failure));
    }
    loop->uv.data = loop;
    loop->thread = pthread_self();
    uv_async_init(&loop->uv, &loop->wake, run_posted);
    uv_timer_init(&loop->uv, &loop->alarm);
    uv_idle_init(&loop->uv, &loop->stay_awake);
    uv_prepare_init(&loop->uv, &loop->before_sleep);
    uv_prepare_start(&loop->before_sleep, run_deferred);
    (void)signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(STOP_SIGNALS); i++) {
        uv_signal_init(&loop->uv, &loop->signals[i]);
        uv_signal_start(&loop->signals[i], stop_on_signal, STOP_SIGNALS[i]);
    }
    *out = loop;
    return OK;
}

static void run_on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    Post *post = handle->data;
    post->run(post);
}

void loop_on_hangup(Loop *loop, Post *post)
{
    uv_signal_init(&loop->uv, &loop->hangup);
    loop->hangup.data = post;
    uv_signal_start(&loop->hangup, run_on_signal, SIGHUP);
}

void loop_run(Loop *loop)
{
    while (!loop->stopping)
        uv_run(&loop->uv, UV_RUN_DEFAULT);
    loop->stopping = false;
}

void loop_stop(Loop *loop)
{
    loop->stopping = true;
    uv_stop(&loop->uv);
}

bool loop_is_stopping(const Loop *loop)
{
    return loop->stopping;
}

static void wake_only(uv_timer_t *tick)
{
    (void)tick;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* `done` may come to hold just before the loop sleeps, so a tick keeps that sleep short. */
void loop_run_until(Loop *loop, bool (*done)(void *context), void *context)
{
    enum { TICK_MILLIS = 5 };
    uv_timer_t *tick = heap_new(sizeof *tick);
    uv_timer_init(&loop->uv, tick);
    uv_timer_start(tick, wake_only, TICK_MILLIS, TICK_MILLIS);
    while (!done(context))
        uv_run(&loop->uv, UV_RUN_ONCE);
    uv_close((uv_handle_t *)tick, free_handle);
}

static void close_handle(uv_handle_t *handle, void *context)
{
    (void)context;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_free(Loop *loop)
{
    do
        uv_run(&loop->uv, UV_RUN_NOWAIT);
    while (has_deferred(loop) || atomic_load(&loop->posted) || uv_backend_timeout(&loop->uv) == 0);
    uv_walk(&loop->uv, close_handle, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
    free(loop->timers);
    free(loop);
}

bool loop_is_current(const Loop *loop)
{
    return pthread_equal(loop->thread, pthread_self());
}

uv_loop_t *loop_uv(Loop *loop)
{
    return &loop->uv;
}
