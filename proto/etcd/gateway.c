#include "proto/etcd/gateway.h"
#include "proto/http/client.h"
#include "sql/base/clock.h"
#include "sql/base/interrupt.h"
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A member has this long to say something, and twice as long each time that all have failed to. An only
 * member has longer, but it too is asked again, since its answer may have been lost. */
#define PATIENCE_MICROS (400 * MICROS_PER_MILLI)
#define ONLY_MEMBER_MICROS MICROS_PER_SECOND
#define PAUSE_MICROS (50 * MICROS_PER_MILLI)
#define ANSWER_BYTES_MAX (512 * MIB)

/* gRPC's codes. */
enum {
    CODE_CANCELLED = 1,
    CODE_UNKNOWN = 2,
    CODE_DEADLINE = 4,
    CODE_PRECONDITION = 9,
    CODE_INTERNAL = 13,
    CODE_UNAVAILABLE = 14,
    CODE_UNAUTHENTICATED = 16 /* a token has expired, perhaps as soon as it was given */
};

struct Etcd {
    EtcdAccess access;
    Arena arena;
    LIST(Str) members;
    atomic_size_t turn; /* modulo their count, the member in use */
    HttpClient *client;

    pthread_mutex_t lock;
    Buffer token;
    bool logged_in; /* with no token, if etcd asks for none */
};

/* One request to one member. */
typedef struct {
    Etcd *etcd;
    Str member;
    int64_t deadline, patience;
    Arena arena;
    int64_t code;   /* of a refusal */
    bool untrusted; /* its certificate was */
} Attempt;

static Status add_member(Etcd *etcd, Str url, Error *err)
{
    if (memchr(url.data, '@', url.length))
        return fail(err, ERR_INVALID, "an etcd URL cannot hold a user or a password");
    bool secure = str_starts_with(url, STR("https://"));
    if (!secure && !str_starts_with(url, STR("http://")))
        return fail(err, ERR_INVALID, "the etcd URL '%.*s' starts with neither http:// nor https://",
                    STR_ARG(url));
    if (!secure && (etcd->access.authority_file || etcd->access.certificate_file))
        return fail(err, ERR_INVALID, "certificates are given for etcd, but %.*s is not https", STR_ARG(url));
    url.length -= url.data[url.length - 1] == '/';
    LIST_PUSH(&etcd->arena, &etcd->members, url);
    return OK;
}

static Status check_access(Etcd *etcd, Error *err)
{
    const EtcdAccess *given = &etcd->access;
    for (Str rest = str_of(given->endpoints), url; str_split(&rest, ',', &url);)
        TRY(add_member(etcd, str_trim(url), err));
    if (etcd->members.count == 0)
        return fail(err, ERR_INVALID, "no etcd URL is given");
    if (!given->certificate_file != !given->key_file)
        return fail(err, ERR_INVALID, "a client certificate for etcd and its key must be given together");
    const char *files[] = {given->authority_file, given->certificate_file, given->key_file};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && access(files[i], R_OK) != 0)
            return fail_errno(err, "cannot read %s", files[i]);
    return OK;
}

Status etcd_open(const EtcdAccess *access, Etcd **out, Error *err)
{
    Etcd *etcd = heap_new(sizeof *etcd);
    *etcd = (Etcd){.access = *access, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (check_access(etcd, err) != OK) {
        etcd_close(etcd);
        return err->status;
    }
    etcd->client = http_client_open(&(HttpClientOptions){.authority_file = access->authority_file,
                                                         .certificate_file = access->certificate_file,
                                                         .key_file = access->key_file,
                                                         .direct = true});
    *out = etcd;
    return OK;
}

void etcd_close(Etcd *etcd)
{
    if (!etcd)
        return;
    http_client_close(etcd->client);
    buffer_free(&etcd->token);
    arena_free(&etcd->arena);
    free(etcd);
}

Str gateway_prefix(const Etcd *etcd)
{
    return str_of(etcd->access.prefix);
}

/* Takes over `json`. */
static Str to_text(json_t *json, Arena *arena)
{
    char *text = json_dumps(json, JSON_COMPACT);
    Str copy = str_copy(arena, str_of(text ? text : ""));
    free(text);
    json_decref(json);
    return copy;
}

/* With `hasleader`, a member that is cut off from the rest says so at once. */
static HttpRequest describe(Attempt *attempt, const char *path, const Str *body, Str token)
{
    const char **headers = arena_array(&attempt->arena, const char *, 4);
    headers[0] = "Content-Type: application/json";
    headers[1] = "Grpc-Metadata-hasleader: true";
    if (token.length > 0)
        headers[2] = str_format(&attempt->arena, "Authorization: %.*s", STR_ARG(token)).data;
    return (HttpRequest){.method = "POST",
                         .url =
                             str_format(&attempt->arena, "%.*s/v3/%s", STR_ARG(attempt->member), path).data,
                         .headers = headers,
                         .pieces = body,
                         .piece_count = 1,
                         .answer_bytes_max = ANSWER_BYTES_MAX};
}

/* The error of a stream is wrapped, and names its code otherwise. */
static Status read_refusal(Attempt *attempt, const json_t *answer, Error *err)
{
    const json_t *wrapped = json_object_get(answer, "error");
    const json_t *refusal = json_is_object(wrapped) ? wrapped : answer;
    const json_t *code = json_object_get(refusal, "grpc_code");
    const char *message = json_string_value(json_object_get(refusal, "message"));
    int64_t number = attempt->code = json_integer_value(code ? code : json_object_get(refusal, "code"));
    bool passing = number == CODE_CANCELLED || number == CODE_UNKNOWN || number == CODE_DEADLINE ||
                   number == CODE_INTERNAL || number == CODE_UNAVAILABLE || number == CODE_UNAUTHENTICATED;
    return fail(err, passing ? ERR_UNAVAILABLE : ERR_INVALID, "%s", message ? message : "it gives no reason");
}

static Status read_answer(Attempt *attempt, unsigned http_status, Str body, json_t **out, Error *err)
{
    json_t *answer = json_loadb(body.data ? body.data : "", body.length, JSON_DISABLE_EOF_CHECK, NULL);
    if (!answer) {
        Str start = str_trim((Str){body.data, MIN(body.length, 200)});
        return fail(err, http_status / 100 == 4 ? ERR_INVALID : ERR_UNAVAILABLE, "HTTP %u: %.*s", http_status,
                    STR_ARG(start));
    }
    if (http_status == 200 && !json_object_get(answer, "error")) {
        *out = answer;
        return OK;
    }
    Status status = read_refusal(attempt, answer, err);
    json_decref(answer);
    return status;
}

static Status post(Attempt *attempt, const char *path, Str body, Str token, json_t **out, Error *err)
{
    HttpRequest request = describe(attempt, path, &body, token);
    request.timeout_micros = MAX(attempt->deadline - clock_monotonic(), PAUSE_MICROS);
    request.silence_micros = attempt->patience;
    HttpAnswer answer;
    Status status = http_call(attempt->etcd->client, &request, &answer, err);
    attempt->code = 0;
    attempt->untrusted = answer.is_untrusted;
    if (status == OK)
        status = read_answer(attempt, answer.status, buffer_str(&answer.body), out, err);
    else
        status = err->status = ERR_UNAVAILABLE;
    buffer_free(&answer.body);
    return status;
}

/* Returns whether the client has logged in. */
static bool recall_token(Attempt *attempt, Str *token)
{
    Etcd *etcd = attempt->etcd;
    pthread_mutex_lock(&etcd->lock);
    bool logged_in = etcd->logged_in;
    *token = str_copy(&attempt->arena, buffer_str(&etcd->token));
    pthread_mutex_unlock(&etcd->lock);
    return logged_in;
}

static Status log_in(Attempt *attempt, Str *token, Error *err)
{
    Etcd *etcd = attempt->etcd;
    json_t *answer = NULL,
           *login = json_pack("{ss ss}", "name", etcd->access.user, "password", etcd->access.password);
    if (!login)
        return fail(err, ERR_INVALID, "the user and the password must be UTF-8");
    if (post(attempt, "auth/authenticate", to_text(login, &attempt->arena), (Str){0}, &answer, err) != OK &&
        attempt->code != CODE_PRECONDITION) /* which says that authentication is off */
        return err->status;
    const char *given = json_string_value(json_object_get(answer, "token"));
    *token = str_copy(&attempt->arena, str_of(given && !strpbrk(given, "\r\n") ? given : ""));
    json_decref(answer);
    pthread_mutex_lock(&etcd->lock);
    etcd->token.length = 0;
    buffer_append_str(&etcd->token, *token);
    etcd->logged_in = true;
    pthread_mutex_unlock(&etcd->lock);
    return OK;
}

/* A token expires, is lost when its member restarts, or is outdated by a change of rights, each with another
 * code. So any refusal earns one more try with a fresh one. */
static Status post_as_user(Attempt *attempt, const char *path, Str body, json_t **out, Error *err)
{
    Str token = {0};
    if (!attempt->etcd->access.user)
        return post(attempt, path, body, token, out, err);
    if (recall_token(attempt, &token)) {
        Status status = post(attempt, path, body, token, out, err);
        if (status == OK || attempt->code == 0 || attempt->code == CODE_UNAVAILABLE)
            return status;
    }
    TRY(log_in(attempt, &token, err));
    return post(attempt, path, body, token, out, err);
}

static Attempt attempt_at(Etcd *etcd, size_t turn)
{
    return (Attempt){.etcd = etcd, .member = etcd->members.items[turn % etcd->members.count]};
}

static Status post_to_any(Etcd *etcd, const char *path, Str body, int64_t deadline, json_t **out, Error *err)
{
    size_t count = etcd->members.count, untrusted = 0;
    for (size_t tries = 0;; tries++) {
        size_t turn = etcd->turn;
        Attempt attempt = attempt_at(etcd, turn);
        attempt.deadline = deadline;
        attempt.patience = (count == 1 ? ONLY_MEMBER_MICROS : PATIENCE_MICROS) << MIN(tries / count, 4);
        Status status = post_as_user(&attempt, path, body, out, err);
        arena_free(&attempt.arena);
        if (status == OK)
            return OK;
        untrusted += attempt.untrusted;
        if (untrusted == count)
            err->status = ERR_INVALID;
        error_context(err, "etcd at %.*s", STR_ARG(attempt.member));
        if (err->status != ERR_UNAVAILABLE || is_interrupted())
            return err->status;
        atomic_compare_exchange_strong(&etcd->turn, &turn, turn + 1);
        if ((tries + 1) % count == 0)
            usleep(PAUSE_MICROS);
        if (clock_monotonic() >= deadline)
            return err->status;
    }
}

Status gateway_call(Etcd *etcd, const char *path, json_t *request, int64_t deadline, json_t **answer,
                    Error *err)
{
    Arena arena = {0};
    json_t *got = NULL;
    Status status = post_to_any(etcd, path, to_text(request, &arena), deadline, &got, err);
    arena_free(&arena);
    if (answer)
        *answer = got;
    else
        json_decref(got);
    return status;
}

typedef struct {
    Attempt attempt;
    Buffer line; /* each message is one */
    GatewayListener *listener;
    void *context;
} Stream;

static Status take_line(Stream *stream, Error *err)
{
    json_t *message;
    TRY(read_answer(&stream->attempt, 200, buffer_str(&stream->line), &message, err));
    stream->line.length = 0;
    Status status = stream->listener(stream->context, json_object_get(message, "result"), err);
    json_decref(message);
    return status;
}

static Status take_piece(void *context, Str piece, Error *err)
{
    Stream *stream = context;
    for (const char *end; (end = memchr(piece.data, '\n', piece.length));) {
        size_t length = (size_t)(end - piece.data);
        buffer_append(&stream->line, piece.data, length);
        piece = str_slice(piece, length + 1, piece.length);
        TRY(take_line(stream, err));
    }
    buffer_append_str(&stream->line, piece);
    return stream->line.length <= ANSWER_BYTES_MAX ? OK : fail(err, ERR_PROTOCOL, "a message is too long");
}

Status gateway_stream(Etcd *etcd, const char *path, json_t *request, GatewayListener *listener, void *context,
                      Error *err)
{
    size_t turn = etcd->turn;
    Stream stream = {.attempt = attempt_at(etcd, turn), .listener = listener, .context = context};
    Str body = to_text(request, &stream.attempt.arena), token;
    recall_token(&stream.attempt, &token);
    HttpCall call = {.request = describe(&stream.attempt, path, &body, token)};
    call.request.take = take_piece;
    call.request.context = &stream;

    HttpCalls *calls = http_calls_begin(etcd->client);
    http_calls_add(calls, &call);
    bool ended = false;
    while (!ended && !is_interrupted() && etcd->turn == turn)
        ended = http_calls_wait(calls, clock_monotonic() + PAUSE_MICROS);
    http_calls_end(calls);
    buffer_free(&call.answer.body);
    buffer_free(&stream.line);
    arena_free(&stream.attempt.arena);
    if (!ended)
        return OK;
    *err = call.error;
    return err->status != OK ? err->status : fail(err, ERR_UNAVAILABLE, "etcd has ended the stream");
}
