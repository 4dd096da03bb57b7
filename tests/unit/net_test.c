#include "proto/net/connection.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include "tests/unit/test.h"
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int make_loop(void **state)
{
    Error err;
    return loop_new((Loop **)state, &err) != OK;
}

static int free_loop(void **state)
{
    loop_free(*state);
    return 0;
}

static bool is_zero(void *count)
{
    return *(size_t *)count == 0;
}

typedef struct {
    Timer timer;
    size_t *pending;
    int64_t *last_due;
    bool stopped;
} OrderedTimer;

static void fire_in_order(Timer *timer)
{
    OrderedTimer *ordered = CONTAINER_OF(timer, OrderedTimer, timer);
    assert_false(ordered->stopped);
    assert_true(*ordered->last_due <= timer->due && timer->due <= clock_monotonic());
    *ordered->last_due = timer->due;
    --*ordered->pending;
}

static void timers_fire_in_order_unless_stopped(void **state)
{
    enum { COUNT = 300, SPREAD_MICROS = 20000 };
    OrderedTimer timers[COUNT];
    size_t pending = COUNT;
    int64_t last_due = 0;
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++)
        timers[i] = (OrderedTimer){.timer.fire = fire_in_order, .pending = &pending, .last_due = &last_due};
    for (size_t i = 0; i < 2 * (size_t)COUNT; i++)
        timer_start(*state, &timers[i % COUNT].timer, (int64_t)(random_next(&seed) % SPREAD_MICROS));
    for (size_t i = 0; i < COUNT; i += 3, pending--) {
        timer_stop(*state, &timers[i].timer);
        timers[i].stopped = true;
    }
    loop_run_until(*state, is_zero, &pending);
}

enum { POSTERS = 3, POSTS = 2000 };

typedef struct Poster Poster;
typedef struct {
    Post post;
    Poster *poster;
} NumberedPost;

struct Poster {
    Loop *loop;
    NumberedPost posts[POSTS];
    size_t received, *pending;
};

static void receive_in_order(Post *post)
{
    Poster *poster = CONTAINER_OF(post, NumberedPost, post)->poster;
    assert_ptr_equal(post, &poster->posts[poster->received++].post);
    if (--*poster->pending == 0)
        loop_stop(poster->loop);
}

static void *post_all(void *argument)
{
    Poster *poster = argument;
    for (size_t i = 0; i < POSTS; i++) {
        poster->posts[i] = (NumberedPost){{.run = receive_in_order}, poster};
        loop_post(poster->loop, &poster->posts[i].post);
    }
    return NULL;
}

static void posts_keep_each_threads_order(void **state)
{
    static Poster posters[POSTERS];
    static size_t pending = (size_t)POSTERS * POSTS;
    pthread_t threads[POSTERS];
    for (size_t i = 0; i < POSTERS; i++) {
        posters[i] = (Poster){.loop = *state, .pending = &pending};
        pthread_create(&threads[i], NULL, post_all, &posters[i]);
    }
    loop_run(*state);
    for (size_t i = 0; i < POSTERS; i++)
        pthread_join(threads[i], NULL);
}

/* A sender streams a known pattern to a receiver that takes odd amounts and keeps pausing. */
enum { STREAM_BYTES = 6 << 20, PIECE_BYTES = 100000, RECORD_BYTES = 1021, PATTERN = 251 };

typedef struct {
    Loop *loop;
    TlsContext *server_tls;
    Connection *sender, *receiver;
    Timer resume;
    size_t sent, received, open;
    Status sender_end;
} Transfer;

static void send_piece(void *owner)
{
    Transfer *transfer = owner;
    Buffer *out = connection_output(transfer->sender);
    for (size_t end = MIN(transfer->sent + PIECE_BYTES, STREAM_BYTES); transfer->sent < end; transfer->sent++)
        buffer_append_byte(out, (uint8_t)(transfer->sent % PATTERN));
    if (transfer->sent == STREAM_BYTES)
        connection_close(transfer->sender);
}

static size_t receive_record(void *owner, Str input)
{
    Transfer *transfer = owner;
    size_t wanted = MIN(RECORD_BYTES, STREAM_BYTES - transfer->received);
    if (input.length < wanted)
        return 0;
    for (size_t i = 0; i < wanted; i++, transfer->received++)
        if ((uint8_t)input.data[i] != transfer->received % PATTERN)
            fail_msg("byte %zu is wrong", transfer->received);
    if (transfer->received % 500 == 0) {
        connection_pause(transfer->receiver);
        timer_start(transfer->loop, &transfer->resume, MICROS_PER_MILLI);
    }
    return wanted;
}

static void resume_receiver(Timer *timer)
{
    connection_resume(CONTAINER_OF(timer, Transfer, resume)->receiver);
}

static void sender_closed(void *owner, const Error *reason)
{
    Transfer *transfer = owner;
    transfer->sender_end = reason->status;
    transfer->open--;
}

static void receiver_closed(void *owner, const Error *reason)
{
    (void)reason;
    ((Transfer *)owner)->open--;
}

static void accept_receiver(void *owner, Connection *connection)
{
    static const ConnectionEvents EVENTS = {.received = receive_record, .closed = receiver_closed};
    Transfer *transfer = owner;
    transfer->receiver = connection;
    connection_own(connection, &EVENTS, transfer);
    if (transfer->server_tls)
        connection_start_tls(connection, transfer->server_tls, TLS_SERVER);
}

static const ConnectionEvents SENDER_EVENTS = {
    .ready = send_piece, .drained = send_piece, .closed = sender_closed};

static TlsContext *token(const char *text)
{
    TlsContext *context;
    Error err;
    assert_ok(tls_context_with_token(str_of(text), &context, &err));
    return context;
}

/* Frees the contexts, which may be NULL. */
static Transfer run_transfer(Loop *loop, TlsContext *client_tls, TlsContext *server_tls)
{
    Transfer transfer = {.loop = loop, .resume.fire = resume_receiver, .open = 2, .server_tls = server_tls};
    Listener *listener;
    Error err;
    assert_ok(listener_open(loop, "127.0.0.1", 0, accept_receiver, &transfer, &listener, &err));
    transfer.sender = connection_open(loop, "localhost", listener_port(listener), &SENDER_EVENTS, &transfer);
    if (client_tls)
        connection_start_tls(transfer.sender, client_tls, TLS_CLIENT);
    loop_run_until(loop, is_zero, &transfer.open);
    listener_close(listener);
    tls_context_free(client_tls);
    tls_context_free(transfer.server_tls);
    return transfer;
}

static void a_stream_arrives_whole_through_pauses(void **state)
{
    assert_int_equal(run_transfer(*state, NULL, NULL).received, STREAM_BYTES);
    assert_int_equal(run_transfer(*state, token("the token"), token("the token")).received, STREAM_BYTES);
}

static void assert_refused(Transfer transfer)
{
    assert_int_equal(transfer.sender_end, ERR_HANDSHAKE);
    assert_int_equal(transfer.sent, 0);
    assert_int_equal(transfer.received, 0);
}

static void a_wrong_token_gets_nothing(void **state)
{
    assert_refused(run_transfer(*state, token("the token"), token("another")));
}

static void a_certificate_does_not_pass_for_the_token(void **state)
{
    char directory[] = "/tmp/bulkhead-net-XXXXXX";
    assert_non_null(mkdtemp(directory));
    Arena arena = {0};
    const char *certificate = str_format(&arena, "%s/cert", directory).data;
    const char *key = str_format(&arena, "%s/key", directory).data;
    TlsContext *impostor;
    Error err;
    assert_ok(tls_make_certificate(certificate, key, "localhost", &err));
    assert_ok(tls_context_with_certificate(certificate, key, &impostor, &err));
    assert_true(unlink(certificate) == 0 && unlink(key) == 0 && rmdir(directory) == 0);
    arena_free(&arena);
    assert_refused(run_transfer(*state, token("the token"), impostor));
}

static void addresses_parse(void **state)
{
    (void)state;
    Str host;
    uint16_t port;
    Error err;
    assert_ok(address_parse(STR("[::1]:9020"), &host, &port, &err));
    assert_true(str_is(host, "::1") && port == 9020);
    const char *bad[] = {"", "host", ":1", "host:", "host:0", "host:65536", "host:x"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(address_parse(str_of(bad[i]), &host, &port, &err), ERR_INVALID, "HOST:PORT");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_unless_stopped),
        cmocka_unit_test(posts_keep_each_threads_order),
        cmocka_unit_test(a_stream_arrives_whole_through_pauses),
        cmocka_unit_test(a_wrong_token_gets_nothing),
        cmocka_unit_test(a_certificate_does_not_pass_for_the_token),
        cmocka_unit_test(addresses_parse),
    };
    return cmocka_run_group_tests(tests, make_loop, free_loop);
}
