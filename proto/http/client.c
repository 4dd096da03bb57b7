#include "proto/http/client.h"
#include "sql/base/clock.h"
#include "sql/base/interrupt.h"
#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define TRANSFER_BUFFER_BYTES (256 * KIB)
enum { POLL_MILLIS = 25, IDLE_CONNECTIONS_MAX = 16 };

/* A call that is running. */
typedef struct Transfer {
    struct Transfer *next;
    HttpCall *call;
    CURL *handle;
    struct curl_slist *headers;
    size_t piece, offset; /* how much of the body has been sent */
    int64_t moved_at;
    char trouble[CURL_ERROR_SIZE];
} Transfer;

/* Open connections belong to `multi`, so these are kept for the next thread. */
struct HttpCalls {
    HttpCalls *next;
    HttpClient *client;
    CURLM *multi;
    Transfer *running;
};

struct HttpClient {
    HttpClientOptions options;
    pthread_mutex_t lock;
    HttpCalls *idle;
};

static void start_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpClient *http_client_open(const HttpClientOptions *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);
    HttpClient *client = heap_new(sizeof *client);
    client->options = *options;
    pthread_mutex_init(&client->lock, NULL);
    return client;
}

void http_client_close(HttpClient *client)
{
    if (!client)
        return;
    for (HttpCalls *calls = client->idle, *next; calls; calls = next) {
        next = calls->next;
        curl_multi_cleanup(calls->multi);
        free(calls);
    }
    pthread_mutex_destroy(&client->lock);
    free(client);
}

static size_t copy_pieces(Transfer *transfer, char *into, size_t room)
{
    const HttpRequest *request = &transfer->call->request;
    size_t filled = 0;
    while (filled < room && transfer->piece < request->piece_count) {
        Str piece = request->pieces[transfer->piece];
        size_t size = MIN(room - filled, piece.length - transfer->offset);
        if (size > 0)
            memcpy(into + filled, piece.data + transfer->offset, size);
        filled += size;
        transfer->offset += size;
        if (transfer->offset == piece.length) {
            transfer->piece++;
            transfer->offset = 0;
        }
    }
    return filled;
}

static size_t on_body_wanted(char *into, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    HttpCall *call = transfer->call;
    transfer->moved_at = clock_monotonic();
    if (!call->request.give)
        return copy_pieces(transfer, into, size * count);
    Bytes room = {into, size * count};
    return call->request.give(call->request.context, &room, &call->error) == OK ? room.size
                                                                                : CURL_READFUNC_ABORT;
}

/* libcurl starts again when it finds that the server had closed a kept connection. */
static int on_rewind(void *context, curl_off_t offset, int origin)
{
    Transfer *transfer = context;
    if (transfer->call->request.give || offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    transfer->piece = transfer->offset = 0;
    return CURL_SEEKFUNC_OK;
}

static void note_status(Transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
    transfer->call->answer.status = (unsigned)status;
}

static Status receive(HttpCall *call, Str piece)
{
    const HttpRequest *request = &call->request;
    if (request->take && call->answer.status / 100 == 2)
        return request->take(request->context, piece, &call->error);
    if (call->answer.body.length + piece.length > request->answer_bytes_max)
        return fail(&call->error, ERR_PROTOCOL, "the answer (HTTP %u) is longer than %zu bytes",
                    call->answer.status, request->answer_bytes_max);
    buffer_append_str(&call->answer.body, piece);
    return OK;
}

static size_t on_answer(char *data, size_t size, size_t count, void *context)
{
    Transfer *transfer = context;
    note_status(transfer);
    Status status = receive(transfer->call, (Str){data, size * count});
    transfer->moved_at = clock_monotonic(); /* the taker's own time is no silence */
    return status == OK ? size * count : 0;
}

static size_t on_header(char *data, size_t size, size_t count, void *context)
{
    HttpCall *call = ((Transfer *)context)->call;
    Str value = {data, size * count}, name;
    if (call->request.wanted_header && str_split(&value, ':', &name) &&
        str_is(name, call->request.wanted_header) && value.length < sizeof call->answer.header)
        snprintf(call->answer.header, sizeof call->answer.header, "%.*s", STR_ARG(str_trim(value)));
    return size * count;
}

/* The kernel would take in megabytes of a body at once, and their slow going would then pass for silence. */
static int on_socket_made(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)context, (void)purpose;
    int unsent_max = TRANSFER_BUFFER_BYTES;
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_max, sizeof unsent_max);
    return CURL_SOCKOPT_OK;
}

static void describe_client(CURL *handle, const HttpClientOptions *options)
{
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, on_socket_made);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)(options->connect_micros / MICROS_PER_MILLI));
    curl_easy_setopt(handle, CURLOPT_SSLCERT, options->certificate_file);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, options->key_file);
    curl_easy_setopt(handle, CURLOPT_USERNAME, options->user);
    curl_easy_setopt(handle, CURLOPT_PASSWORD, options->password);
    if (options->authority_file)
        curl_easy_setopt(handle, CURLOPT_CAINFO, options->authority_file);
    if (options->direct)
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
    if (options->signature)
        curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, options->signature);
}

static void describe_body(CURL *handle, const HttpRequest *request)
{
    if (request->give) {
        curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->give_bytes);
        curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)TRANSFER_BUFFER_BYTES);
    } else if (request->pieces) {
        size_t bytes = 0;
        for (size_t i = 0; i < request->piece_count; i++)
            bytes += request->pieces[i].length;
        /* Unlike an upload, a small POST does not wait for 100 Continue. */
        curl_easy_setopt(handle, CURLOPT_POST, 1L);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes);
        curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)MIN(bytes, TRANSFER_BUFFER_BYTES));
    }
}

static void describe_request(Transfer *transfer)
{
    CURL *handle = transfer->handle;
    const HttpRequest *request = &transfer->call->request;
    for (const char *const *header = request->headers; header && *header; header++)
        transfer->headers = curl_slist_append(transfer->headers, *header);
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(request->timeout_micros / MICROS_PER_MILLI));
    if (!str_starts_with(str_of(request->url), STR("https:")))
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "*"); /* a proxy would see passwords and data */
    describe_body(handle, request);
}

static void attach_hooks(Transfer *transfer)
{
    CURL *handle = transfer->handle;
    curl_easy_setopt(handle, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->trouble);
    curl_easy_setopt(handle, CURLOPT_READFUNCTION, on_body_wanted);
    curl_easy_setopt(handle, CURLOPT_READDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_SEEKFUNCTION, on_rewind);
    curl_easy_setopt(handle, CURLOPT_SEEKDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_answer);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    if (transfer->call->request.take)
        curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)TRANSFER_BUFFER_BYTES);
}

/* As heap_new does, for the handles that libcurl makes. */
static void *allocated(void *handle)
{
    if (!handle)
        abort();
    return handle;
}

HttpCalls *http_calls_begin(HttpClient *client)
{
    pthread_mutex_lock(&client->lock);
    HttpCalls *calls = client->idle;
    if (calls)
        client->idle = calls->next;
    pthread_mutex_unlock(&client->lock);
    if (calls)
        return calls;
    calls = heap_new(sizeof *calls);
    *calls = (HttpCalls){.client = client, .multi = allocated(curl_multi_init())};
    curl_multi_setopt(calls->multi, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS_MAX);
    return calls;
}

void http_calls_add(HttpCalls *calls, HttpCall *call)
{
    call->answer = (HttpAnswer){0};
    call->error.status = OK;
    Transfer *transfer = heap_new(sizeof *transfer);
    *transfer = (Transfer){.next = calls->running,
                           .call = call,
                           .handle = allocated(curl_easy_init()),
                           .moved_at = clock_monotonic()};
    calls->running = transfer;
    describe_client(transfer->handle, &calls->client->options);
    describe_request(transfer);
    attach_hooks(transfer);
    curl_multi_add_handle(calls->multi, transfer->handle);
}

static HttpCall *retire(HttpCalls *calls, Transfer *transfer)
{
    Transfer **link = &calls->running;
    while (*link != transfer)
        link = &(*link)->next;
    *link = transfer->next;
    HttpCall *call = transfer->call;
    note_status(transfer);
    curl_multi_remove_handle(calls->multi, transfer->handle);
    curl_easy_cleanup(transfer->handle);
    curl_slist_free_all(transfer->headers);
    free(transfer);
    return call;
}

static Transfer *find_finished(HttpCalls *calls)
{
    int left;
    const CURLMsg *news = curl_multi_info_read(calls->multi, &left);
    if (!news)
        return NULL;
    Transfer *transfer;
    curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
    HttpCall *call = transfer->call;
    CURLcode outcome = news->data.result;
    call->answer.is_untrusted = outcome == CURLE_PEER_FAILED_VERIFICATION;
    if (outcome != CURLE_OK && call->error.status == OK)
        error_set(&call->error, outcome == CURLE_OPERATION_TIMEDOUT ? ERR_TIMEOUT : ERR_UNAVAILABLE, "%s",
                  transfer->trouble[0] ? transfer->trouble : curl_easy_strerror(outcome));
    return transfer;
}

static Transfer *find_silent(HttpCalls *calls, int64_t now)
{
    for (Transfer *transfer = calls->running; transfer; transfer = transfer->next) {
        int64_t limit = transfer->call->request.silence_micros;
        if (limit > 0 && now - transfer->moved_at > limit) {
            error_set(&transfer->call->error, ERR_TIMEOUT, "timed out after %.1f s of silence",
                      (double)limit / MICROS_PER_SECOND);
            return transfer;
        }
    }
    return NULL;
}

HttpCall *http_calls_wait(HttpCalls *calls, int64_t until)
{
    while (!is_interrupted()) {
        int active;
        curl_multi_perform(calls->multi, &active);
        int64_t now = clock_monotonic();
        Transfer *ended = find_finished(calls);
        if (ended || (ended = find_silent(calls, now)))
            return retire(calls, ended);
        if (now >= until)
            break;
        curl_multi_poll(calls->multi, NULL, 0, (int)MIN((until - now) / MICROS_PER_MILLI + 1, POLL_MILLIS),
                        NULL);
    }
    return NULL;
}

void http_calls_end(HttpCalls *calls)
{
    while (calls->running)
        retire(calls, calls->running);
    HttpClient *client = calls->client;
    pthread_mutex_lock(&client->lock);
    calls->next = client->idle;
    client->idle = calls;
    pthread_mutex_unlock(&client->lock);
}

Status http_call(HttpClient *client, const HttpRequest *request, HttpAnswer *answer, Error *err)
{
    HttpCall call = {.request = *request};
    HttpCalls *calls = http_calls_begin(client);
    http_calls_add(calls, &call);
    if (!http_calls_wait(calls, INT64_MAX))
        error_set(&call.error, ERR_CANCELLED, "the request was interrupted");
    http_calls_end(calls);
    *answer = call.answer;
    return call.error.status == OK ? OK : (*err = call.error).status;
}

void url_append_escaped(Buffer *url, Str text)
{
    char *escaped = allocated(curl_easy_escape(NULL, text.length ? text.data : "", (int)text.length));
    buffer_append_str(url, str_of(escaped));
    curl_free(escaped);
}
