/* Bytes flow   socket -> (TLS) -> input -> owner   and   owner -> output -> (TLS) -> wire -> socket.
 * Calls by the owner only record what is wanted and schedule `service`, which does it at the end of the
 * loop's turn. That is what joins small writes, and why callbacks never nest. */
#include "proto/net/connection_state.h"
#include "sql/base/clock.h"
#include <stdlib.h>

enum { KEPT_BUFFER_BYTES = 4 << 10 };

void connection_release(Connection *connection)
{
    if (--connection->holds > 0)
        return;
    if (connection->events)
        connection->events->closed(connection->owner, &connection->reason);
    tls_stream_free(connection->tls);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    buffer_free(&connection->wire);
    buffer_free(&connection->sending);
    free(connection);
}

static void on_socket_closed(uv_handle_t *handle)
{
    connection_release(CONTAINER_OF(handle, Connection, tcp));
}

void connection_abort(Connection *connection)
{
    if (connection->state == DEAD)
        return;
    connection->state = DEAD;
    timer_stop(connection->loop, &connection->deadline);
    timer_stop(connection->loop, &connection->trim);
    uv_close((uv_handle_t *)&connection->tcp, on_socket_closed);
}

void connection_lose(Connection *connection, int failure)
{
    if (connection->state < FLUSHING)
        error_set(&connection->reason, ERR_UNAVAILABLE, "%s",
                  failure == UV_EOF ? "the peer closed the connection" : uv_strerror(failure));
    connection_abort(connection);
}

static void on_deadline(Timer *timer)
{
    connection_lose(CONTAINER_OF(timer, Connection, deadline), UV_ETIMEDOUT);
}

void connection_schedule(Connection *connection)
{
    if (connection->scheduled || connection->state == DEAD)
        return;
    connection->scheduled = true;
    connection->holds++;
    loop_defer_flush(connection->loop, &connection->service);
}

/* A large buffer is kept for a moment, since a stream will fill it again, but not by an idle connection. */
static void empty(Connection *connection, Buffer *buffer)
{
    buffer->length = 0;
    if (buffer->capacity > KEPT_BUFFER_BYTES && !timer_is_running(&connection->trim) &&
        connection->state != DEAD)
        timer_start(connection->loop, &connection->trim, MICROS_PER_SECOND);
}

static void on_trim(Timer *timer)
{
    Connection *connection = CONTAINER_OF(timer, Connection, trim);
    Buffer *buffers[] = {&connection->input, &connection->output, &connection->wire, &connection->sending};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (buffers[i]->length == 0)
            buffer_free(buffers[i]);
}

static void swap(Buffer *a, Buffer *b)
{
    Buffer first = *a;
    *a = *b;
    *b = first;
}

/* Forgets the first *used bytes, but moves the others only when that pays. */
static void drop_used(Connection *connection, Buffer *buffer, size_t *used)
{
    if (*used == buffer->length)
        empty(connection, buffer);
    else if (*used >= buffer->length / 2)
        buffer_drop_front(buffer, *used);
    else
        return;
    *used = 0;
}

/* ---- Writing ---- */

static void on_written(uv_write_t *write, int failure)
{
    Connection *connection = CONTAINER_OF(write, Connection, write);
    empty(connection, &connection->sending);
    if (failure)
        connection_lose(connection, failure);
    connection_schedule(connection);
}

static void send_buffer(Connection *connection, Buffer *buffer)
{
    uv_buf_t rest = {.base = buffer->data, .len = buffer->length};
    int sent = uv_try_write(stream_of(connection), &rest, 1);
    if (sent < 0 && sent != UV_EAGAIN) {
        connection_lose(connection, sent);
    } else if ((size_t)sent == rest.len) {
        empty(connection, buffer);
    } else {
        rest.base += MAX(sent, 0);
        rest.len -= (size_t)MAX(sent, 0);
        swap(buffer, &connection->sending);
        int failure = uv_write(&connection->write, stream_of(connection), &rest, 1, on_written);
        if (failure)
            connection_lose(connection, failure);
    }
}

static void encrypt_some(Connection *connection)
{
    Str plain = str_slice(buffer_str(&connection->output), connection->encrypted, connection->output.length);
    plain.length = pace_encryption(connection, plain.length);
    if (tls_stream_encrypt(connection->tls, plain, &connection->reason) != OK)
        connection_abort(connection);
    connection->encrypted += plain.length;
    drop_used(connection, &connection->output, &connection->encrypted);
}

static void flush(Connection *connection)
{
    if (connection->sending.length > 0 || connection->state == DEAD)
        return;
    if (connection->tls && connection->output.length > 0 && tls_stream_is_ready(connection->tls))
        encrypt_some(connection);
    Buffer *next = connection->tls ? &connection->wire : &connection->output;
    if (next->length > 0 && connection->state != DEAD)
        send_buffer(connection, next);
}

Buffer *connection_output(Connection *connection)
{
    if (connection->state == OPEN && connection->output.length >= WRITE_PIECE_BYTES)
        flush(connection);
    if (connection->state == DEAD)
        connection->output.length = connection->encrypted = 0;
    connection->owes_drained = true;
    connection_schedule(connection);
    return &connection->output;
}

void connection_write(Connection *connection, Str data)
{
    for (; data.length > WRITE_PIECE_BYTES; data = str_slice(data, WRITE_PIECE_BYTES, data.length))
        buffer_append(connection_output(connection), data.data, WRITE_PIECE_BYTES);
    buffer_append_str(connection_output(connection), data);
}

size_t connection_backlog(const Connection *connection)
{
    return connection->output.length - connection->encrypted + connection->wire.length +
           connection->sending.length;
}

void connection_close(Connection *connection)
{
    if (connection->state == CONNECTING)
        connection_abort(connection);
    if (connection->state != OPEN)
        return;
    connection->state = FLUSHING;
    timer_start(connection->loop, &connection->deadline, HANDSHAKE_MICROS);
    connection_schedule(connection);
}

/* ---- Reading ---- */

static void announce_when_ready(Connection *connection)
{
    if (connection->announced || connection->state != OPEN ||
        (connection->tls && !tls_stream_is_ready(connection->tls)))
        return;
    connection->announced = true;
    timer_stop(connection->loop, &connection->deadline);
    connection_schedule(connection);
    if (connection->events->ready)
        connection->events->ready(connection->owner);
}

static void decrypt(Connection *connection, Str received)
{
    Error err;
    if (tls_stream_decrypt(connection->tls, received, &connection->input, &err) != OK) {
        connection->output.length = connection->encrypted = 0;
        flush(connection); /* the alert */
        connection->reason = err;
        connection_abort(connection);
    }
    if (connection->wire.length > 0)
        connection_schedule(connection);
    announce_when_ready(connection);
}

bool connection_is_reading(const Connection *connection)
{
    return connection->state == OPEN && !connection->paused;
}

/* Returns how much the owner consumed. */
static size_t offer(Connection *connection, Str input)
{
    size_t consumed = 0, step = 1;
    while (step > 0 && consumed < input.length && connection_is_reading(connection) &&
           !connection->input_encrypted && !connection->withholds) {
        step = connection->events->received(connection->owner, str_slice(input, consumed, input.length));
        consumed += step;
    }
    return consumed;
}

static Str unconsumed(const Connection *connection)
{
    const Buffer *input = &connection->input;
    return input->length ? str_slice(buffer_str(input), connection->consumed, input->length) : STR("");
}

static void offer_buffered(Connection *connection)
{
    if (connection->input_encrypted) {
        Str received = unconsumed(connection);
        Buffer encrypted = connection->input;
        connection->input = (Buffer){0};
        connection->consumed = 0;
        connection->input_encrypted = false;
        decrypt(connection, received);
        buffer_free(&encrypted);
    }
    connection->consumed += offer(connection, unconsumed(connection));
    drop_used(connection, &connection->input, &connection->consumed);
}

/* Most reads hold whole messages, which are served from here and never copied. */
static void lend_read_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static _Thread_local char *shared;
    (void)suggested;
    if (!shared)
        shared = heap_resize(NULL, READ_BYTES_MAX + MEMORY_PADDING);
    *buffer = (uv_buf_t){.base = shared, .len = pace_read(CONTAINER_OF(handle, Connection, tcp))};
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    Connection *connection = CONTAINER_OF(stream, Connection, tcp);
    if (count < 0)
        connection_lose(connection, (int)count);
    if (count <= 0 || connection->state != OPEN)
        return;
    loop_note_work(connection->loop);
    pace_after_read(connection, (size_t)count, buffer->len);
    Str received = {buffer->base, (size_t)count};
    if (connection->tls && !connection->input_encrypted) {
        decrypt(connection, received);
    } else if (connection->input.length > 0 || connection->input_encrypted) {
        buffer_append_str(&connection->input, received);
    } else {
        buffer_append_str(&connection->input,
                          str_slice(received, offer(connection, received), received.length));
        return;
    }
    offer_buffered(connection);
}

void connection_set_reading(Connection *connection, bool reading)
{
    reading &= !connection->resting;
    if (reading == connection->reading || connection->state == CONNECTING || connection->state == DEAD)
        return;
    connection->reading = reading;
    int failure = reading ? uv_read_start(stream_of(connection), lend_read_buffer, on_read)
                          : uv_read_stop(stream_of(connection));
    if (failure)
        connection_lose(connection, failure);
}

void connection_pause(Connection *connection)
{
    connection->paused = true;
    connection_set_reading(connection, false);
}

void connection_resume(Connection *connection)
{
    connection->paused = false;
    connection->offer_input = true;
    connection_schedule(connection);
}

/* ---- The end of a turn ---- */

static void advance(Connection *connection)
{
    if (connection->state == OPEN && (connection->offer_input || connection->input_encrypted)) {
        connection->offer_input = false;
        offer_buffered(connection);
    }
    announce_when_ready(connection);
    flush(connection);
    connection_set_reading(connection, !connection->paused);
    if (connection_backlog(connection) > 0)
        return;
    if (connection->state == FLUSHING)
        connection_abort(connection);
    if (connection->state == OPEN && connection->owes_drained && connection->events->drained) {
        connection->owes_drained = false;
        connection->events->drained(connection->owner);
    }
}

static void service(Post *post)
{
    Connection *connection = CONTAINER_OF(post, Connection, service);
    connection->scheduled = false;
    if (connection->state == OPEN || connection->state == FLUSHING)
        advance(connection);
    connection_release(connection);
}

/* ---- Setting up ---- */

Connection *connection_new(Loop *loop)
{
    Connection *connection = heap_new(sizeof *connection);
    connection->loop = loop;
    connection->holds = 1;
    connection->service.run = service;
    connection->deadline.fire = on_deadline;
    connection->trim.fire = on_trim;
    uv_tcp_init(loop_uv(loop), &connection->tcp);
    return connection;
}

void connection_own(Connection *connection, const ConnectionEvents *events, void *owner)
{
    connection->events = events;
    connection->owner = owner;
}

void connection_start_tls(Connection *connection, TlsContext *context, TlsRole role)
{
    assert(!connection->tls);
    swap(&connection->wire, &connection->output);
    connection->tls = tls_stream_new(context, role, &connection->wire);
    connection->input_encrypted = true;
    connection->announced = false;
    if (connection->state != DEAD)
        timer_start(connection->loop, &connection->deadline, HANDSHAKE_MICROS);
    connection_schedule(connection);
}

const char *connection_cipher(const Connection *connection)
{
    return connection->tls ? tls_stream_cipher(connection->tls) : NULL;
}

Endpoint connection_peer(const Connection *connection)
{
    return address_of(&connection->tcp, uv_tcp_getpeername);
}
