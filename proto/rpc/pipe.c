#include "proto/rpc/pipe.h"
#include "sql/base/clock.h"
#include <stdlib.h>

/* Below this, copying is cheaper than a message of its own. */
#define GIVE_BYTES_MIN (PIPE_CHUNK_BYTES / 2)

struct PipeChunk {
    PipeChunk *next;
    Buffer bytes;
};

static void run_waker(Post *post)
{
    Waker *waker = CONTAINER_OF(post, Waker, post);
    waker->queued = false;
    waker->woken(waker);
}

void waker_wake(Waker *waker)
{
    if (waker && waker->execution) {
        execution_wake(waker->execution);
    } else if (waker && waker->loop && !atomic_exchange(&waker->queued, true)) {
        waker->post.run = run_waker;
        loop_post(waker->loop, &waker->post);
    }
}

void pipe_init(Pipe *pipe, Budget *budget, int64_t linger)
{
    *pipe = (Pipe){.linger = linger, .budget = budget};
    pthread_mutex_init(&pipe->lock, NULL);
}

static Buffer pop_chunk(Pipe *pipe)
{
    PipeChunk *chunk = pipe->first;
    Buffer bytes = chunk->bytes;
    pipe->first = chunk->next;
    if (!pipe->first) {
        pipe->last = NULL;
        pipe->held_since = 0;
    }
    pipe->bytes -= bytes.length;
    budget_refund(pipe->budget, bytes.length);
    free(chunk);
    return bytes;
}

static void drop_chunks(Pipe *pipe)
{
    while (pipe->first) {
        Buffer bytes = pop_chunk(pipe);
        buffer_free(&bytes);
    }
}

void pipe_destroy(Pipe *pipe)
{
    drop_chunks(pipe);
    budget_refund(pipe->budget, pipe->request.length);
    buffer_free(&pipe->request);
    pthread_mutex_destroy(&pipe->lock);
}

Flow pipe_poll(Pipe *pipe)
{
    int64_t since = pipe->held_since;
    if (since && clock_monotonic() - since >= pipe->linger &&
        atomic_compare_exchange_strong(&pipe->held_since, &since, 0))
        waker_wake(pipe->reader);
    return pipe->abandoned ? FLOW_DONE : pipe->bytes >= PIPE_FULL_BYTES ? FLOW_BLOCKED : FLOW_MORE;
}

/* Returns whether the reader has something new to take. */
static bool append(Pipe *pipe, Str bytes, Buffer *owner)
{
    bool fresh = owner || !pipe->held_since, released = fresh && pipe->last;
    if (fresh) {
        PipeChunk *chunk = heap_new(sizeof *chunk);
        *(pipe->last ? &pipe->last->next : &pipe->first) = chunk;
        pipe->last = chunk;
    }
    if (owner) {
        pipe->last->bytes = *owner;
        *owner = (Buffer){0};
    } else {
        buffer_append_str(&pipe->last->bytes, bytes);
    }
    pipe->bytes += bytes.length;
    budget_overdraw(pipe->budget, bytes.length);

    bool complete = owner || pipe->linger == 0 || pipe->last->bytes.length >= PIPE_CHUNK_BYTES;
    if (complete || fresh)
        pipe->held_since = complete ? 0 : clock_monotonic();
    return complete || released;
}

static void put(Pipe *pipe, Str bytes, Buffer *owner)
{
    pthread_mutex_lock(&pipe->lock);
    bool ready = !pipe->abandoned && bytes.length > 0 && append(pipe, bytes, owner);
    pthread_mutex_unlock(&pipe->lock);
    if (ready)
        waker_wake(pipe->reader);
}

void pipe_write(Pipe *pipe, Str bytes)
{
    put(pipe, bytes, NULL);
}

void pipe_give(Pipe *pipe, Buffer *bytes)
{
    put(pipe, buffer_str(bytes), bytes->length >= GIVE_BYTES_MIN ? bytes : NULL);
    bytes->length = 0;
}

void pipe_end(Pipe *pipe)
{
    pipe->ended = true;
    waker_wake(pipe->reader);
}

void pipe_request(Pipe *pipe, Str request)
{
    assert(!pipe->requested);
    buffer_append_str(&pipe->request, request);
    budget_overdraw(pipe->budget, request.length);
    pipe->requested = true;
    waker_wake(pipe->writer);
}

bool pipe_take(Pipe *pipe, Buffer *chunk)
{
    buffer_free(chunk);
    pthread_mutex_lock(&pipe->lock);
    bool ready = pipe->first && (pipe->first->next || !pipe->held_since || pipe->ended);
    if (ready)
        *chunk = pop_chunk(pipe);
    pthread_mutex_unlock(&pipe->lock);
    if (ready) {
        pipe->taken += chunk->length;
        waker_wake(pipe->writer);
    }
    return ready;
}

bool pipe_is_exhausted(const Pipe *pipe)
{
    return pipe->ended && pipe->bytes == 0;
}

void pipe_abandon(Pipe *pipe)
{
    pthread_mutex_lock(&pipe->lock);
    bool news = !atomic_exchange(&pipe->abandoned, true) && !pipe->ended;
    drop_chunks(pipe);
    pthread_mutex_unlock(&pipe->lock);
    if (news)
        waker_wake(pipe->writer);
}
