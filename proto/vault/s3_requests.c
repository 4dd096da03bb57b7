#include "proto/vault/s3_requests.h"
#include "proto/vault/driver.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"
#include "sql/base/interrupt.h"

/* Given only octet-stream, SeaweedFS gzips any part that begins like text, and unzips it for each range. */
#define CONTENT_TYPE "Content-Type: application/x-bulkhead"

#define ANSWER_BYTES_MAX (8 * MIB)
#define FIRST_PAUSE_MICROS (25 * MICROS_PER_MILLI)
#define LONGEST_PAUSE_MICROS MICROS_PER_SECOND
#define PATIENCE_MICROS (6 * MICROS_PER_SECOND) /* the sum of one request's pauses */
#define SILENCE_MICROS (2 * MICROS_PER_SECOND)  /* of a first attempt; it doubles with each slow failure */
#define WRITE_SILENCE_MICROS (2500 * MICROS_PER_MILLI) /* three attempts outlast SeaweedFS's stall */
#define LOOKOUT_MICROS (100 * MICROS_PER_MILLI)        /* how often a retry looks for an outage */
#define TIMEOUT_MICROS (30 * MICROS_PER_SECOND)
enum {
    TIMEOUT_MICROS_PER_BYTE = 10,
    STORED_BYTES_PER_MICRO = 4,
    SLOW_FAILURES_MAX = 3,
    LANES = 8,
    REASON_BYTES_MAX = 300
};
enum {
    STATUS_PARTIAL = 206,
    STATUS_NOT_FOUND = 404,
    STATUS_TIMEOUT = 408,
    STATUS_BAD_RANGE = 416,
    STATUS_TOO_MANY = 429,
    STATUS_SERVER_ERROR = 500,
    STATUS_NOT_IMPLEMENTED = 501,
};

/* Carries one request at a time through its attempts. */
typedef struct {
    S3Request *request; /* NULL while it is free */
    HttpCall call;
    const char *headers[4];
    uint64_t asked_from; /* in the object, by this attempt */
    unsigned failures, slow_failures;
    int64_t first_began, began, paused;
    int64_t due; /* of the next attempt; INT64_MAX while one runs */
} Lane;

typedef struct {
    const Bucket *bucket;
    Arena *arena;
    HttpCalls *calls;
    Lane lanes[LANES];
    uint64_t random;
    int64_t wanted_since;
} Run;

/* libcurl signs the URL as it is written, so this must be the canonical form: everything escaped but the
 * slashes of the path, and "=" after every parameter. */
static const char *canonical_url(const Bucket *bucket, const S3Request *request, Arena *arena)
{
    Buffer url = {0};
    buffer_append_str(&url, bucket->url);
    if (request->key.length == 0)
        buffer_append_byte(&url, '/');
    Str path = request->key.length == 0
                   ? request->key
                   : str_format(arena, "%.*s%.*s", STR_ARG(bucket->prefix), STR_ARG(request->key));
    for (Str name; str_split(&path, '/', &name);) {
        buffer_append_byte(&url, '/');
        url_append_escaped(&url, name);
    }
    char separator = '?';
    for (const S3Parameter *at = request->query; at < request->query + S3_PARAMETERS_MAX; at++) {
        if (!at->value.data)
            continue;
        buffer_printf(&url, "%c%s=", separator, at->name);
        url_append_escaped(&url, at->value);
        separator = '&';
    }
    return buffer_finish(&url, arena).data;
}

static Status take_range(void *context, Str piece, Error *err)
{
    Lane *lane = context;
    VaultRange *unread = &lane->request->unread;
    bool starts_right = lane->call.answer.status == STATUS_PARTIAL || lane->asked_from == 0;
    if (!starts_right || piece.length > vault_range_bytes(unread))
        return fail(err, ERR_PROTOCOL, "the store does not keep to the range that it was asked for");
    for (size_t at = 0, size; at < piece.length; at += size) {
        size = MIN(piece.length - at, unread->into.size);
        memcpy(unread->into.data, piece.data + at, size);
        vault_range_advance(unread, size);
    }
    return OK;
}

/* A busy store may take a body into its buffers at once, and need a while to put it away. */
static int64_t allowed_silence(const Lane *lane, size_t body_bytes)
{
    int64_t first = lane->request->body.items ? WRITE_SILENCE_MICROS : SILENCE_MICROS;
    return MAX(first << lane->slow_failures, (int64_t)(body_bytes / STORED_BYTES_PER_MICRO));
}

static void attempt(Run *run, Lane *lane)
{
    const S3Request *request = lane->request;
    uint64_t wanted = vault_range_bytes(&request->unread), sent = 0;
    FOR_EACH (piece, request->body)
        sent += piece->length;
    lane->asked_from = request->unread.offset;
    lane->headers[0] = "x-amz-content-sha256: UNSIGNED-PAYLOAD";
    if (request->body.items)
        lane->headers[1] = CONTENT_TYPE;
    else if (wanted > 0)
        lane->headers[1] = str_format(run->arena, "Range: bytes=%" PRIu64 "-%" PRIu64, lane->asked_from,
                                      lane->asked_from + wanted - 1)
                               .data;
    lane->headers[2] = request->body_header;
    lane->call.request = (HttpRequest){
        .method = request->method,
        .url = canonical_url(run->bucket, request, run->arena),
        .headers = lane->headers,
        .pieces = request->body.items,
        .piece_count = request->body.count,
        .take = wanted > 0 ? take_range : NULL,
        .context = lane,
        .answer_bytes_max = ANSWER_BYTES_MAX,
        .wanted_header = "ETag",
        .timeout_micros = TIMEOUT_MICROS + (int64_t)(sent + wanted) * TIMEOUT_MICROS_PER_BYTE,
        .silence_micros = allowed_silence(lane, sent),
    };
    lane->began = clock_monotonic();
    lane->first_began = lane->failures ? lane->first_began : lane->began;
    lane->due = INT64_MAX;
    http_calls_add(run->calls, &lane->call);
}

static bool is_passing_refusal(unsigned status, Str code)
{
    return (status >= STATUS_SERVER_ERROR && status != STATUS_NOT_IMPLEMENTED) || status == STATUS_TIMEOUT ||
           status == STATUS_TOO_MANY || str_is(code, "RequestTimeout") || str_is(code, "SlowDown") ||
           str_is(code, "OperationAborted");
}

static Status judge_refusal(const S3Request *request, Error *err)
{
    Str code = xml_text(request->answer, "Code"), reason = xml_text(request->answer, "Message");
    bool is_missing = request->status == STATUS_NOT_FOUND && request->key.length > 0 &&
                      (str_is(code, "NoSuchKey") || str_is(code, "NoSuchUpload"));
    if (is_missing)
        return request->may_be_missing
                   ? OK
                   : fail(err, ERR_CORRUPT, "the object %.*s is missing", STR_ARG(request->key));
    bool passes = request->status / 100 == 2 || is_passing_refusal(request->status, code);
    reason.length = MIN(reason.length, REASON_BYTES_MAX);
    return fail(err, passes ? ERR_UNAVAILABLE : ERR_IO, "the store answered HTTP %u%s%.*s%s%.*s",
                request->status, code.length ? " " : "", STR_ARG(code), reason.length ? ": " : "",
                STR_ARG(reason));
}

/* Fails with ERR_UNAVAILABLE where another attempt may do better. */
static Status judge(Lane *lane, Arena *arena, Error *err)
{
    S3Request *request = lane->request;
    HttpCall *call = &lane->call;
    request->status = call->answer.status;
    request->etag = str_copy(arena, str_of(call->answer.header));
    request->answer = xml_read(buffer_str(&call->answer.body), arena);
    buffer_free(&call->answer.body);

    Status trouble = call->error.status;
    bool is_lasting = trouble == ERR_PROTOCOL || call->answer.is_untrusted;
    bool falls_short = vault_range_bytes(&request->unread) > 0;
    if (trouble != OK && (is_lasting || !call->request.take || falls_short))
        return fail(err, is_lasting ? ERR_IO : ERR_UNAVAILABLE, "%s", call->error.message);
    bool succeeded = request->status / 100 == 2;
    if (request->status == STATUS_BAD_RANGE || (succeeded && falls_short))
        return fail(err, ERR_CORRUPT, "the object %.*s is too short", STR_ARG(request->key));
    if (!succeeded || xml_root_is(request->answer, "Error"))
        return judge_refusal(request, err);
    if (request->expected && !xml_root_is(request->answer, request->expected))
        return fail(err, ERR_UNAVAILABLE, "the store's answer is no %s", request->expected);
    return OK;
}

/* The pauses double, and are spread so that many nodes do not all come back at once. A store that answers
 * others is only busy, and is given one more attempt. */
static bool schedule_retry(Run *run, Lane *lane)
{
    int64_t now = clock_monotonic();
    int64_t longest = MIN(FIRST_PAUSE_MICROS << MIN(lane->failures, 16U), LONGEST_PAUSE_MICROS);
    int64_t pause = longest / 2 + (int64_t)(random_next(&run->random) % (uint64_t)(longest / 2));
    lane->failures++;
    lane->slow_failures += now - lane->began >= SILENCE_MICROS;
    bool is_alive = outage_has_answer_since(run->bucket->outage, lane->first_began);
    lane->paused += pause;
    lane->due = now + pause;
    return !lane->request->is_courtesy && lane->paused <= PATIENCE_MICROS &&
           lane->slow_failures < SLOW_FAILURES_MAX + (unsigned)is_alive;
}

static Status conclude(Run *run, Lane *lane, Error *err)
{
    Status status = judge(lane, run->arena, err);
    if (status != ERR_UNAVAILABLE)
        outage_note_answer(run->bucket->outage);
    if (status == OK) {
        *lane = (Lane){0};
        return OK;
    }
    if (status == ERR_UNAVAILABLE && schedule_retry(run, lane))
        return OK;
    if (status == ERR_CORRUPT)
        return status;
    err->status = ERR_IO;
    const char *method = lane->request->method, *url = lane->call.request.url;
    if (lane->failures <= 1)
        return error_context(err, "%s %s failed", method, url);
    error_context(err, "%s %s failed %u times", method, url, lane->failures);
    outage_note_failure(run->bucket->outage, lane->first_began, lane->began, err);
    return ERR_IO;
}

static Status drive(Run *run, S3Request *next, const S3Request *end, Error *err)
{
    for (;;) {
        int64_t now = clock_monotonic(), wake = INT64_MAX;
        bool is_busy = false;
        for (Lane *lane = run->lanes; lane < run->lanes + LANES; lane++) {
            if (!lane->request && next < end)
                lane->request = next++;
            if (!lane->request)
                continue;
            if (lane->due <= now || lane->failures) /* a first attempt that is under way may yet succeed */
                TRY(outage_check(run->bucket->outage, run->wanted_since, err));
            if (lane->due <= now)
                attempt(run, lane);
            wake = MIN(wake, lane->failures ? MIN(lane->due, now + LOOKOUT_MICROS) : lane->due);
            is_busy = true;
        }
        if (!is_busy)
            return OK;
        HttpCall *ended = http_calls_wait(run->calls, wake);
        TRY(interrupt_check(err));
        if (ended)
            TRY(conclude(run, CONTAINER_OF(ended, Lane, call), err));
    }
}

Status s3_run(const Bucket *bucket, S3Request *requests, size_t count, Arena *arena, Error *err)
{
    if (count == 0)
        return OK;
    Run run = {.bucket = bucket,
               .arena = arena,
               .calls = http_calls_begin(bucket->client),
               .random = (uint64_t)clock_wall(),
               .wanted_since = outage_take_queued_at()};
    Status status = drive(&run, requests, requests + count, err);
    http_calls_end(run.calls);
    for (Lane *lane = run.lanes; lane < run.lanes + LANES; lane++)
        buffer_free(&lane->call.answer.body);
    return status;
}
