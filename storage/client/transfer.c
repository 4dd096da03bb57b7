#include "storage/client/transfer.h"
#include <ctype.h>
#include <curl/curl.h>
#include <unistd.h>

#define ANSWER_BYTES_MAX (1 * MIB)
#define UPLOAD_BUFFER_BYTES (512 * KIB)
enum { CONNECT_SECONDS = 20 };

typedef struct {
    const LocalFile *file;
    uint64_t sent;
    ProgressBar bar;
    Buffer answer;
    Error unreadable;
} Transfer;

static size_t give_piece(char *into, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    ssize_t length = read(transfer->file->fd, into, size * count);
    if (length < 0) {
        error_set_errno(&transfer->unreadable, "cannot read %s", transfer->file->name);
        return CURL_READFUNC_ABORT;
    }
    transfer->sent += (size_t)length;
    progress_show(&transfer->bar, transfer->sent);
    return (size_t)length;
}

static size_t take_answer(char *data, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    buffer_append(&transfer->answer, data, size * count);
    return transfer->answer.length <= ANSWER_BYTES_MAX ? size * count : 0;
}

static void put_segment(Buffer *url, Str name)
{
    buffer_append_byte(url, '/');
    for (size_t i = 0; i < name.length; i++) {
        uint8_t byte = (uint8_t)name.data[i];
        buffer_printf(url, isalnum(byte) || byte == '_' ? "%c" : "%%%02X", byte);
    }
}

static Str url_of_load(const Server *server, TableName table, Arena *arena)
{
    Buffer url = {0};
    buffer_printf(&url, strchr(server->host, ':') ? "%s://[%s]:%u/api" : "%s://%s:%u/api",
                  server->encrypted ? "https" : "http", server->host, server->port);
    put_segment(&url, table.database);
    put_segment(&url, table.name);
    buffer_append_str(&url, STR("/_stream_load"));
    return buffer_finish(&url, arena);
}

static void describe_server(CURL *request, const Server *server)
{
    curl_easy_setopt(request, CURLOPT_USERNAME, server->user);
    curl_easy_setopt(request, CURLOPT_PASSWORD, server->password);
    curl_easy_setopt(request, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    if (server->authority_file)
        curl_easy_setopt(request, CURLOPT_CAINFO, server->authority_file);
    if (!server->encrypted)
        curl_easy_setopt(request, CURLOPT_NOPROXY, "*"); /* a proxy would see the password */
}

static void describe_transfer(CURL *request, Transfer *transfer)
{
    curl_easy_setopt(request, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(request, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER_BYTES);
    curl_easy_setopt(request, CURLOPT_INFILESIZE_LARGE,
                     transfer->file->is_regular ? (curl_off_t)transfer->file->size : -1);
    curl_easy_setopt(request, CURLOPT_READFUNCTION, give_piece);
    curl_easy_setopt(request, CURLOPT_READDATA, transfer);
    curl_easy_setopt(request, CURLOPT_WRITEFUNCTION, take_answer);
    curl_easy_setopt(request, CURLOPT_WRITEDATA, transfer);
}

Status transfer_file(const Server *server, TableName table, Properties headers, const LocalFile *file,
                     Arena *arena, Str *answer, Error *err)
{
    CURL *request = curl_easy_init();
    if (!request)
        return fail(err, ERR_MEMORY, "libcurl cannot start");
    struct curl_slist *lines = NULL;
    FOR_EACH (header, headers)
        lines = curl_slist_append(
            lines, str_format(arena, "%.*s: %.*s", STR_ARG(header->key), STR_ARG(header->value)).data);
    Transfer transfer = {.file = file, .bar = progress_start("Loading", file->size)};
    char trouble[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(request, CURLOPT_URL, url_of_load(server, table, arena).data);
    curl_easy_setopt(request, CURLOPT_HTTPHEADER, lines);
    curl_easy_setopt(request, CURLOPT_ERRORBUFFER, trouble);
    describe_server(request, server);
    describe_transfer(request, &transfer);

    CURLcode outcome = curl_easy_perform(request);
    progress_end(&transfer.bar);
    curl_easy_cleanup(request);
    curl_slist_free_all(lines);
    *answer = buffer_finish(&transfer.answer, arena);
    if (transfer.unreadable.status != OK)
        return (*err = transfer.unreadable).status;
    if (outcome == CURLE_OK)
        return OK;
    return fail(err, ERR_UNAVAILABLE, "no answer from %s:%u: %s%s", server->host, server->port, trouble,
                outcome == CURLE_PEER_FAILED_VERIFICATION ? "; give the server's certificate as --tls-ca"
                                                          : "");
}
