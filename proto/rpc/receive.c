#include "proto/rpc/receive.h"
#include "sql/exec/filter_union.h"
#include "sql/vector/batch_codec.h"

typedef struct {
    _Alignas(CACHE_LINE) Arena arena;
    Buffer chunk;
    Str rest;    /* of the chunk */
    size_t next; /* pipes take turns */
} ReceiverSlot;

struct Receiver {
    Source source;
    Operator *op;
    ReceiverSlot *slots;
    Pipe *const *pipes;
    size_t pipe_count;
    ReceiveTurn *turn;
    RuntimeFilter **filters;
};

static void abandon(Receiver *receiver)
{
    for (size_t i = 0; receiver && i < receiver->pipe_count; i++)
        pipe_abandon(receiver->pipes[i]);
}

/* The joins above were built in earlier stages, so their filters are final. */
static void request_rows(Receiver *receiver)
{
    Buffer request = {0};
    for (size_t i = 0; i < receiver->op->plan->exchange.filters.count; i++)
        filter_write(receiver->filters[i], &request);
    for (size_t i = 0; request.length > 0 && i < receiver->pipe_count; i++)
        pipe_request(receiver->pipes[i], buffer_str(&request));
    buffer_free(&request);
}

static unsigned begin(Source *source)
{
    /* Pipelines run one after another, so the previous RECEIVE is over even if rows are left in it. Its
     * senders must not stay blocked on this backend while others still wait for them. */
    Receiver *receiver = CONTAINER_OF(source, Receiver, source);
    abandon(receiver->turn->current);
    receiver->turn->current = receiver;
    request_rows(receiver);

    size_t bytes = 0;
    for (size_t i = 0; i < receiver->pipe_count; i++)
        bytes += receiver->pipes[i]->ended ? receiver->pipes[i]->bytes : PIPE_CHUNK_BYTES;
    return bytes < PIPE_CHUNK_BYTES ? 1 : receiver->op->slots;
}

static Flow take_chunk(Receiver *receiver, ReceiverSlot *slot)
{
    size_t exhausted = 0;
    for (size_t i = 0; i < receiver->pipe_count; i++) {
        Pipe *pipe = receiver->pipes[slot->next++ % receiver->pipe_count];
        bool ended = pipe->ended;
        if (pipe_take(pipe, &slot->chunk)) {
            slot->rest = buffer_str(&slot->chunk);
            return FLOW_MORE;
        }
        exhausted += ended;
    }
    return exhausted == receiver->pipe_count ? FLOW_DONE : FLOW_BLOCKED;
}

static Status next(Source *source, unsigned slot_number, Batch *out, Flow *flow, Error *err)
{
    Receiver *receiver = CONTAINER_OF(source, Receiver, source);
    ReceiverSlot *slot = &receiver->slots[slot_number];
    arena_reset(&slot->arena);
    if (slot->rest.length == 0 && (*flow = take_chunk(receiver, slot)) != FLOW_MORE)
        return OK;
    TRY(batch_read(&slot->rest, &slot->arena, out, err));
    if (out->column_count != receiver->op->plan->columns.count)
        return fail(err, ERR_PROTOCOL, "an exchange delivered the wrong number of columns");
    return OK;
}

static void close_receiver(void *state)
{
    Receiver *receiver = state;
    abandon(receiver);
    for (unsigned i = 0; i < receiver->op->slots; i++) {
        arena_free(&receiver->slots[i].arena);
        buffer_free(&receiver->slots[i].chunk);
    }
}

Status receive_build(Operator *op, Pipe *const *pipes, size_t count, ReceiveTurn *turn, Stream *out,
                     Error *err)
{
    (void)err;
    Receiver *receiver = arena_new(op->arena, Receiver);
    *receiver = (Receiver){{next, begin}, op, operator_slots(op, ReceiverSlot), pipes, count, turn, NULL};
    receiver->filters = arena_array(op->arena, RuntimeFilter *, op->plan->exchange.filters.count);
    for (size_t i = 0; i < op->plan->exchange.filters.count; i++)
        receiver->filters[i] = operator_runtime_filter(op, op->plan->exchange.filters.items[i]);
    for (unsigned i = 0; i < op->slots; i++)
        receiver->slots[i].arena = arena_make(&op->budget);
    op->state = receiver;
    op->close = close_receiver;
    stream_add_source(out, op, &receiver->source);
    return OK;
}
