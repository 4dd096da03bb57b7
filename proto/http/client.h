/* proto/http/client.h: HTTP requests, through libcurl. Any number of threads may use one client at once, and
 * they share its open connections. Calls block, but end within moments once the thread is interrupted
 * (sql/base/interrupt.h). Redirects are not followed, and only https goes through the environment's proxy. */
#pragma once
#include "sql/base/buffer.h"

typedef struct HttpClient HttpClient;

/* The strings must outlive the client. Any may be NULL. */
typedef struct {
    const char *authority_file; /* that servers' certificates are checked against; else the system's */
    const char *certificate_file, *key_file; /* the client's own */
    const char *user, *password;
    const char *signature; /* "aws:amz:REGION:SERVICE" signs with the password, instead of sending it */
    int64_t connect_micros;
    bool direct; /* not even https goes through a proxy */
} HttpClientOptions;

HttpClient *http_client_open(const HttpClientOptions *options);
void http_client_close(HttpClient *client); /* once no call is running; NULL is fine */

typedef struct {
    const char *method, *url;
    const char *const *headers; /* "Name: value", up to a NULL; or NULL */

    /* The body is the pieces, end to end, or else what `give` yields. That fills `into` and shortens it, to
     * nothing at the end; `give_bytes` is the total, or -1 if it is not known. */
    const Str *pieces;
    size_t piece_count;
    Status (*give)(void *context, Bytes *into, Error *err);
    int64_t give_bytes;

    /* If set, takes the body of a 2xx answer as it arrives. A failure of either hook ends the call with
     * it. */
    Status (*take)(void *context, Str piece, Error *err);
    void *context;

    size_t answer_bytes_max; /* of a body that is not taken */
    const char *wanted_header;
    int64_t timeout_micros; /* for the whole call; 0 for no limit */
    int64_t silence_micros; /* for a time in which no byte moves; 0 for no limit */
} HttpRequest;

typedef struct {
    unsigned status;   /* 0 until the head has come */
    Buffer body;       /* the caller frees it, even after a failure */
    char header[256];  /* the value of `wanted_header`; empty if there was none, or it was too long */
    bool is_untrusted; /* the failure was that the server's certificate did not pass */
} HttpAnswer;

/* Succeeds if a whole answer came, whatever its status. Otherwise fails with ERR_UNAVAILABLE, ERR_TIMEOUT,
 * ERR_CANCELLED, ERR_PROTOCOL (the answer is too long) or a hook's error. */
MUST_USE Status http_call(HttpClient *client, const HttpRequest *request, HttpAnswer *answer, Error *err);

/* Several calls at once, all driven by the one thread that waits for them. */
typedef struct HttpCalls HttpCalls;

typedef struct {
    HttpRequest request;
    HttpAnswer answer;
    Error error; /* as http_call's */
} HttpCall;

HttpCalls *http_calls_begin(HttpClient *client);
void http_calls_add(HttpCalls *calls, HttpCall *call); /* which stays put until it is returned, or the end */

/* A call that has ended; or NULL once the thread is interrupted, or clock_monotonic reaches `until`. */
HttpCall *http_calls_wait(HttpCalls *calls, int64_t until);
void http_calls_end(HttpCalls *calls); /* abandons those that still run */

/* Percent-encodes all but letters, digits and "-._~". */
void url_append_escaped(Buffer *url, Str text);
