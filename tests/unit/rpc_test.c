/* Channels and pipes, over real loopback connections within one loop. */
#include "proto/rpc/messages.h"
#include "proto/rpc/pipe.h"
#include "sql/base/id_map.h"
#include "tests/unit/test.h"
#include <stdlib.h>

enum { STREAMS_MAX = 4 };

typedef struct {
    RpcStream stream;
    Buffer received;
    size_t messages;
    bool broken;
    bool grants;   /* credit for all that it receives */
    size_t unsent; /* bytes to send as credit allows */
} End;

typedef struct {
    Channel *channel;
    Error closed;
    End ends[STREAMS_MAX];
    size_t accepted;
    bool refuses;
} Side;

typedef struct {
    Loop *loop;
    TlsContext *tls, *other_tls;
    Listener *listener;
    Side client, server;
} Pair;

static void send_more(RpcStream *stream)
{
    static const char block[64 * KIB];
    End *end = CONTAINER_OF(stream, End, stream);
    for (; end->unsent > 0 && rpc_credit(stream); end->unsent -= sizeof block)
        rpc_send_data(stream, MESSAGE_DATA, (Str){block, sizeof block});
}

static void on_received(RpcStream *stream, Message message)
{
    End *end = CONTAINER_OF(stream, End, stream);
    buffer_append_str(&end->received, message.body);
    end->messages++;
    if (end->grants)
        rpc_grant(stream, message.body.length);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    assert_int_equal(reason->status, ERR_UNAVAILABLE);
    CONTAINER_OF(stream, End, stream)->broken = true;
}

static const StreamEvents stream_events = {on_received, send_more, on_broken};

static void on_opened(void *owner, Channel *channel, Message message)
{
    Side *side = owner;
    if (side->refuses)
        return;
    End *end = &side->ends[side->accepted++];
    rpc_accept(&end->stream, channel, &stream_events);
    on_received(&end->stream, message);
}

static void on_closed(void *owner, Channel *channel, const Error *reason)
{
    (void)channel;
    Side *side = owner;
    side->channel = NULL;
    side->closed = *reason;
}

static const ChannelEvents channel_events = {on_opened, on_closed};

static void on_accepted(void *owner, Connection *connection)
{
    Pair *pair = owner;
    pair->server.channel = channel_accept(pair->loop, pair->tls, connection, &channel_events, &pair->server);
}

static int set_up(void **state)
{
    Pair *pair = *state = heap_new(sizeof *pair);
    Error err;
    assert_ok(loop_new(&pair->loop, &err));
    assert_ok(tls_context_with_token(STR("the token of this cluster"), &pair->tls, &err));
    assert_ok(tls_context_with_token(STR("the token of another one"), &pair->other_tls, &err));
    assert_ok(listener_open(pair->loop, "127.0.0.1", 0, on_accepted, pair, &pair->listener, &err));
    return 0;
}

static bool is_set(void *flag)
{
    return *(bool *)flag;
}

static bool is_nonzero(void *count)
{
    return *(size_t *)count > 0;
}

static bool has_closed(void *side)
{
    return ((Side *)side)->closed.status != OK;
}

static bool is_closed_stream(void *stream)
{
    return !rpc_is_open(stream);
}

static void close_side(Pair *pair, Side *side)
{
    if (side->channel) {
        channel_close(side->channel);
        loop_run_until(pair->loop, has_closed, side);
    }
    for (size_t i = 0; i < STREAMS_MAX; i++)
        buffer_free(&side->ends[i].received);
}

static int tear_down(void **state)
{
    Pair *pair = *state;
    listener_close(pair->listener);
    close_side(pair, &pair->client);
    close_side(pair, &pair->server);
    loop_free(pair->loop);
    tls_context_free(pair->tls);
    tls_context_free(pair->other_tls);
    free(pair);
    return 0;
}

static End *open_stream(Pair *pair, size_t number, TlsContext *tls, Str body)
{
    Side *client = &pair->client;
    if (!client->channel)
        client->channel = channel_connect(pair->loop, tls, "127.0.0.1", listener_port(pair->listener),
                                          &channel_events, client);
    rpc_open(&client->ends[number].stream, client->channel, &stream_events, MESSAGE_RUN, body);
    return &client->ends[number];
}

static void a_request_gets_its_answer_and_the_stream_ends(void **state)
{
    Pair *pair = *state;
    End *asker = open_stream(pair, 0, pair->tls, STR("question")), *answerer = &pair->server.ends[0];
    loop_run_until(pair->loop, is_nonzero, &answerer->messages);
    assert_true(str_equal(buffer_str(&answerer->received), STR("question")));

    rpc_send(&answerer->stream, MESSAGE_DATA, STR("an "));
    rpc_finish(&answerer->stream, MESSAGE_DONE, STR("answer"));
    loop_run_until(pair->loop, is_closed_stream, &asker->stream);
    assert_true(str_equal(buffer_str(&asker->received), STR("an answer")));
    assert_false(asker->broken);
}

static bool has_received_much(void *end)
{
    return ((End *)end)->received.length == 8 * RPC_WINDOW;
}

static void a_stalled_stream_holds_one_window_and_blocks_no_other(void **state)
{
    Pair *pair = *state;
    End *stalled = &pair->server.ends[0], *flowing = &pair->server.ends[1];
    flowing->grants = true;
    for (size_t i = 0; i < 2; i++) {
        End *sender = open_stream(pair, i, pair->tls, (Str){0});
        sender->unsent = 8 * RPC_WINDOW;
        send_more(&sender->stream);
    }
    loop_run_until(pair->loop, has_received_much, flowing);
    assert_int_equal(stalled->received.length, RPC_WINDOW);

    stalled->grants = true;
    rpc_grant(&stalled->stream, RPC_WINDOW);
    loop_run_until(pair->loop, has_received_much, stalled);
}

static bool has_taken_turns(void *state)
{
    Pair *pair = state;
    End *receiver = &pair->server.ends[0];
    assert_in_range(receiver->messages, 0, 2); /* one may end in the read that points to the next */
    receiver->messages = 0;
    loop_note_query(pair->loop, NULL);
    return has_received_much(receiver);
}

/* All but the first window goes through the ring. */
static void among_queries_large_messages_take_turns(void **state)
{
    Pair *pair = *state;
    End *sender = open_stream(pair, 0, pair->tls, (Str){0});
    loop_run_until(pair->loop, is_nonzero, &pair->server.ends[0].messages);
    pair->server.ends[0].grants = true;
    sender->unsent = 8 * RPC_WINDOW;
    send_more(&sender->stream);
    loop_run_until(pair->loop, has_taken_turns, pair);
}

static void closing_or_refusing_breaks_only_that_stream(void **state)
{
    Pair *pair = *state;
    End *first = open_stream(pair, 0, pair->tls, STR("a")),
        *second = open_stream(pair, 1, pair->tls, STR("b"));
    loop_run_until(pair->loop, is_nonzero, &pair->server.ends[1].messages);
    rpc_close(&first->stream);
    rpc_send(&pair->server.ends[0].stream, MESSAGE_DATA, STR("crosses the close"));
    loop_run_until(pair->loop, is_set, &pair->server.ends[0].broken);

    pair->server.refuses = true;
    loop_run_until(pair->loop, is_set, &open_stream(pair, 2, pair->tls, STR("c"))->broken);
    assert_int_equal(first->messages, 0);
    assert_true(rpc_is_open(&second->stream));

    channel_close(pair->server.channel);
    loop_run_until(pair->loop, has_closed, &pair->client);
    assert_true(second->broken);
}

static void a_wrong_token_gets_nothing_through(void **state)
{
    Pair *pair = *state;
    End *asker = open_stream(pair, 0, pair->other_tls, STR("question"));
    loop_run_until(pair->loop, has_closed, &pair->client);
    loop_run_until(pair->loop, has_closed, &pair->server);
    assert_true(asker->broken);
    assert_int_equal(pair->server.closed.status, ERR_HANDSHAKE);
    assert_int_equal(pair->server.accepted, 0);
}

static void data_without_credit_ends_the_channel(void **state)
{
    Pair *pair = *state;
    End *sender = open_stream(pair, 0, pair->tls, (Str){0});
    sender->stream.credit = sender->unsent = 2 * RPC_WINDOW;
    send_more(&sender->stream);
    loop_run_until(pair->loop, has_closed, &pair->server);
    assert_non_null(strstr(pair->server.closed.message, "without credit"));
    assert_int_equal(pair->server.ends[0].received.length, RPC_WINDOW);
}

static size_t ignore_input(void *owner, Str input)
{
    (void)owner;
    return input.length;
}

static void note_closed(void *owner, const Error *reason)
{
    (void)reason;
    *(bool *)owner = true;
}

static void bad_frames_end_the_channel_and_say_why(void **state)
{
    static const ConnectionEvents events = {.received = ignore_input, .closed = note_closed};
    static const struct {
        uint32_t words[8]; /* two frames: the stream's halves, the number, the kind */
        const char *reason;
    } cases[] = {
        {{0, 0, RPC_VERSION + 1, 0}, "protocol version"},
        {{1, 0, 0, 2}, "malformed"},
        {{0, 0, RPC_VERSION, 0, 1, 0, 0, 99}, "malformed"},
        {{0, 0, RPC_VERSION, 0, 1, 0, 0, 2 | 1 << 16}, "malformed"}, /* in a ring that was never offered */
        {{0, 0, RPC_VERSION, 0, 1, 0, UINT32_MAX, 2}, "a frame of"},
        {{0, 0, RPC_VERSION, 0, 2, 0, 0, 2}, "not its to use"},
    };
    Pair *pair = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool closed = false;
        pair->server.closed.status = OK;
        Connection *raw =
            connection_open(pair->loop, "127.0.0.1", listener_port(pair->listener), &events, &closed);
        connection_start_tls(raw, pair->tls, TLS_CLIENT);
        connection_write(raw, (Str){(const char *)cases[i].words, sizeof cases[i].words});
        loop_run_until(pair->loop, is_set, &closed);
        loop_run_until(pair->loop, has_closed, &pair->server);
        assert_non_null(strstr(pair->server.closed.message, cases[i].reason));
    }
}

static void an_order_survives_the_wire_and_no_part_of_it_is_taken(void **state)
{
    (void)state;
    uint64_t backends[] = {7, 9};
    FileRef file = {1 << FILE_NUMBER_BITS, 4096, UINT64_MAX, {1, 2, 3}};
    FileSet shard = {.files = {&file, 1, 1}, .holders = {backends, 2, 2}};
    ScanOrder scan = {3, {&shard, 1, 1}};
    FragmentOrder fragment = {
        .plan = STR("plan"), .scans = {&scan, 1, 1}, .link = 5, .receivers = {backends, 2, 2}};
    RunOrder order = {.context = {1, STR("+08:00")}, .format = ROWS_BINARY, .fragments = {&fragment, 1, 1}};
    Buffer bytes = message_write(run_message, &order);

    Arena arena = {0};
    Error err;
    RunOrder copy = {0};
    assert_ok(message_read(buffer_str(&bytes), run_message, &arena, &copy, &err));
    assert_int_equal(copy.format, ROWS_BINARY);
    assert_int_equal(copy.fragments.items[0].receivers.items[1], 9);
    assert_memory_equal(copy.fragments.items[0].scans.items[0].shards.items[0].files.items, &file,
                        sizeof file);
    for (size_t length = 0; length < bytes.length; length++) {
        copy = (RunOrder){0};
        assert_int_equal(message_read((Str){bytes.data, length}, run_message, &arena, &copy, &err),
                         ERR_CORRUPT);
    }
    arena_free(&arena);
    buffer_free(&bytes);
}

static void a_pipe_joins_small_writes_and_pushes_back_when_full(void **state)
{
    (void)state;
    Budget budget;
    budget_init(&budget, NULL, "the test", SIZE_MAX);
    Pipe pipe;
    pipe_init(&pipe, &budget, PIPE_LINGER_FOREVER);
    Buffer chunk = {0};
    pipe_write(&pipe, STR("0123456789"));
    assert_false(pipe_take(&pipe, &chunk));

    size_t written = 10, taken = 0, chunks = 0;
    for (; pipe_poll(&pipe) == FLOW_MORE; written += 10)
        pipe_write(&pipe, STR("0123456789"));
    assert_int_equal(pipe_poll(&pipe), FLOW_BLOCKED);
    assert_int_equal(budget.used, written);
    pipe_end(&pipe);
    for (; pipe_take(&pipe, &chunk); chunks++) {
        assert_int_equal(chunk.length % 10, 0);
        taken += chunk.length;
    }
    assert_int_equal(taken, written);
    assert_int_equal(chunks, PIPE_FULL_BYTES / PIPE_CHUNK_BYTES);
    assert_true(pipe_is_exhausted(&pipe));

    pipe_abandon(&pipe);
    pipe_write(&pipe, STR("dropped"));
    assert_int_equal(pipe_poll(&pipe), FLOW_DONE);
    assert_int_equal(budget.used, 0);
    pipe_destroy(&pipe);
}

static void an_id_map_agrees_with_an_array(void **state)
{
    (void)state;
    enum { IDS = 300 };
    IdMap map = {0};
    bool present[IDS] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        uint64_t id = random_next(&seed) % IDS;
        assert_ptr_equal(id_map_get(&map, id), present[id] ? &present[id] : NULL);
        if ((present[id] = random_next(&seed) % 2))
            id_map_put(&map, id, &present[id]);
        else
            id_map_remove(&map, id);
    }
    size_t cursor = 0;
    for (bool *value; (value = id_map_any(&map, &cursor)); *value = false)
        id_map_remove(&map, (uint64_t)(value - present));
    assert_null(memchr(present, true, sizeof present));
    id_map_free(&map);
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(a_request_gets_its_answer_and_the_stream_ends),
        CONNECTED(a_stalled_stream_holds_one_window_and_blocks_no_other),
        CONNECTED(among_queries_large_messages_take_turns),
        CONNECTED(closing_or_refusing_breaks_only_that_stream),
        CONNECTED(a_wrong_token_gets_nothing_through),
        CONNECTED(data_without_credit_ends_the_channel),
        CONNECTED(bad_frames_end_the_channel_and_say_why),
        cmocka_unit_test(an_order_survives_the_wire_and_no_part_of_it_is_taken),
        cmocka_unit_test(a_pipe_joins_small_writes_and_pushes_back_when_full),
        cmocka_unit_test(an_id_map_agrees_with_an_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
