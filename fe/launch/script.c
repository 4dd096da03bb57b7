#include "fe/launch/script.h"
#include "fe/catalog/access.h"
#include "fe/session/sessions.h"
#include "proto/mysql/messages.h"

typedef struct {
    Script script;
    size_t sent;
    Connection *connection; /* NULL once closed */
    PacketReader reader;
    uint8_t sequence;
    Error *outcome;
} Client;

static void send_next(Client *client)
{
    if (client->sent == client->script.count || client->outcome->status != OK) {
        connection_close(client->connection);
        return;
    }
    Buffer *out = connection_output(client->connection);
    size_t from = out->length, begin = packet_begin(out);
    put_integer(out, COM_QUERY, 1);
    buffer_append_str(out, client->script.items[client->sent++]);
    packet_end(out, begin);
    client->sequence = 0;
    packets_number(out, from, &client->sequence);
}

static size_t on_received(void *owner, Str input)
{
    Client *client = owner;
    Str rest = input;
    if (packet_reader_feed(&client->reader, &rest, &client->sequence, client->outcome) != OK) {
        connection_abort(client->connection);
    } else if (client->reader.complete) {
        mysql_read_outcome(client->reader.packet, client->outcome);
        send_next(client);
    }
    return input.length - rest.length;
}

static void on_closed(void *owner, const Error *reason)
{
    Client *client = owner;
    client->connection = NULL;
    if (client->outcome->status == OK)
        *client->outcome = *reason;
}

static bool is_closed(void *owner)
{
    return !((const Client *)owner)->connection;
}

Status script_run(Frontend *frontend, Script script, Error *err)
{
    static const ConnectionEvents EVENTS = {.received = on_received, .closed = on_closed};
    Connection *ends[2];
    TRY(connection_pair(frontend->loop, ends, err));
    Client client = {
        .script = script, .connection = ends[0], .reader.limit = FRAME_BYTES_MAX, .outcome = err};
    connection_own(ends[0], &EVENTS, &client);
    sessions_adopt(frontend->sessions, ends[1], ROOT_ACCOUNT);
    err->status = OK;
    send_next(&client);
    loop_run_until(frontend->loop, is_closed, &client);
    packet_reader_free(&client.reader);
    return err->status;
}
