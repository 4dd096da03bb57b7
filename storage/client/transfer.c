#include "storage/client/transfer.h"
#include "proto/http/client.h"
#include "sql/base/clock.h"
#include <unistd.h>

#define ANSWER_BYTES_MAX (1 * MIB)
#define CONNECT_MICROS (20 * MICROS_PER_SECOND)

typedef struct {
    const LocalFile *file;
    uint64_t sent;
    ProgressBar bar;
} Transfer;

static Status give_piece(void *context, Bytes *into, Error *err)
{
    Transfer *transfer = context;
    ssize_t length = read(transfer->file->fd, into->data, into->size);
    if (length < 0)
        return fail_errno(err, "cannot read %s", transfer->file->name);
    into->size = (size_t)length;
    transfer->sent += into->size;
    progress_show(&transfer->bar, transfer->sent);
    return OK;
}

static Str url_of_load(const Server *server, TableName table, Arena *arena)
{
    Buffer url = {0};
    buffer_printf(&url, strchr(server->host, ':') ? "%s://[%s]:%u/api/" : "%s://%s:%u/api/",
                  server->encrypted ? "https" : "http", server->host, server->port);
    url_append_escaped(&url, table.database);
    buffer_append_byte(&url, '/');
    url_append_escaped(&url, table.name);
    buffer_append_str(&url, STR("/_stream_load"));
    return buffer_finish(&url, arena);
}

static const char *const *header_lines(Properties headers, Arena *arena)
{
    const char **lines = arena_array(arena, const char *, headers.count + 1), **line = lines;
    FOR_EACH (header, headers)
        *line++ = str_format(arena, "%.*s: %.*s", STR_ARG(header->key), STR_ARG(header->value)).data;
    return lines;
}

Status transfer_file(const Server *server, TableName table, Properties headers, const LocalFile *file,
                     Arena *arena, Str *answer, Error *err)
{
    HttpClient *client = http_client_open(&(HttpClientOptions){.authority_file = server->authority_file,
                                                               .user = server->user,
                                                               .password = server->password,
                                                               .connect_micros = CONNECT_MICROS});
    Transfer transfer = {.file = file, .bar = progress_start("Loading", file->size)};
    HttpRequest request = {.method = "PUT",
                           .url = url_of_load(server, table, arena).data,
                           .headers = header_lines(headers, arena),
                           .give = give_piece,
                           .give_bytes = file->is_regular ? (int64_t)file->size : -1,
                           .context = &transfer,
                           .answer_bytes_max = ANSWER_BYTES_MAX};
    HttpAnswer reply;
    Error trouble;
    Status status = http_call(client, &request, &reply, &trouble);
    progress_end(&transfer.bar);
    http_client_close(client);
    *answer = buffer_finish(&reply.body, arena);
    if (status == OK)
        return OK;
    if (status == ERR_IO)
        return (*err = trouble).status;
    return fail(err, ERR_UNAVAILABLE, "no answer from %s:%u: %s%s", server->host, server->port,
                trouble.message, reply.is_untrusted ? "; give the server's certificate as --tls-ca" : "");
}
