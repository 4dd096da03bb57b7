/* proto/net/loop.h: a daemon's event loop. Nothing that runs on it may block. Every call here belongs
 * to the loop's thread (or to start-up, before loop_run), except loop_post. */
#pragma once
#include "sql/base/error.h"

typedef struct Loop Loop;

/* Its owner embeds it, and keeps it alive and does not queue it again until `run` is called. */
typedef struct Post {
    void (*run)(struct Post *post);
    struct Post *next;
} Post;

/* Its owner embeds it, zeroed but for `fire`, and may free it whenever it is not running. */
typedef struct Timer {
    void (*fire)(struct Timer *timer);
    int64_t due;
    size_t slot; /* 0 unless running */
} Timer;

/* Also ignores SIGPIPE, and catches SIGTERM and SIGINT. */
MUST_USE Status loop_new(Loop **out, Error *err);

/* From now on SIGHUP runs the post, and does not end the process. Once at most. */
void loop_on_hangup(Loop *loop, Post *post);

/* Serves until SIGTERM, SIGINT or loop_stop. */
void loop_run(Loop *loop);
void loop_stop(Loop *loop);
bool loop_is_stopping(const Loop *loop); /* so that loop_run would return at once */

/* For starting up and shutting down: serves until `done` holds, which is asked after every turn. */
void loop_run_until(Loop *loop, bool (*done)(void *context), void *context);

/* Runs what is still queued, `closed` callbacks included. Close connections and listeners first. */
void loop_free(Loop *loop);

/* Any thread. Runs the post on the loop, in order, never from within this call. No lock or
 * allocation, and a system call only if the loop must be woken. */
void loop_post(Loop *loop, Post *post);

/* Runs the post at the end of this turn, before the loop sleeps. */
void loop_defer(Loop *loop, Post *post);

/* The same, but after those: for a flush, which then takes along what they write. */
void loop_defer_flush(Loop *loop, Post *post);

/* For the next piece of a bulk transfer: runs the post once a turn has found no other work and other threads
 * have had the core, or after half a millisecond. Whatever reads sockets reports its work. */
void loop_defer_bulk(Loop *loop, Post *post);
void loop_note_work(Loop *loop);

/* Pieces cost a transfer a tenth of its speed, so it goes in pieces only while others' queries keep arriving.
 * A `client` is only compared; NULL is one that transfers nothing. */
void loop_note_query(Loop *loop, const void *client);
bool loop_expects_queries(const Loop *loop, const void *client);

bool loop_is_current(const Loop *loop); /* any thread: whether the caller is the loop's thread */

/* Fires once, after `micros`. Starting a running timer moves it; stopping a stopped one is fine. */
void timer_start(Loop *loop, Timer *timer, int64_t micros);
void timer_stop(Loop *loop, Timer *timer);

static inline bool timer_is_running(const Timer *timer)
{
    return timer->slot != 0;
}

struct uv_loop_s *loop_uv(Loop *loop);
