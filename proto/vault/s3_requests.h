/* proto/vault/s3_requests.h: signed requests to one bucket, several at once and each with its retries. Any
 * number of threads may use a Bucket. */
#pragma once
#include "proto/http/client.h"
#include "proto/vault/outage.h"
#include "proto/vault/vault.h"
#include "proto/vault/xml.h"

typedef struct {
    HttpClient *client;
    Outage *outage;
    Str url;    /* of the bucket itself, with no slash at its end */
    Str prefix; /* of every key: empty, or ending in a slash */
} Bucket;

typedef struct {
    const char *name;
    Str value; /* a parameter whose data is NULL is left out */
} S3Parameter;

enum { S3_PARAMETERS_MAX = 4 };

typedef struct {
    const char *method;
    Str key;                              /* without the prefix; empty for the bucket itself */
    S3Parameter query[S3_PARAMETERS_MAX]; /* in order of name, as the signature needs */
    LIST(Str) body;
    const char *body_header; /* optional */
    VaultRange unread;       /* shrinks as it comes, so that a later attempt asks only for the rest */
    const char *expected;    /* the root element of the answer, if it has one */
    bool may_be_missing;     /* the object or the upload */
    bool is_courtesy;        /* not worth a second attempt */

    /* Set by s3_run. */
    unsigned status;
    XmlElements answer;
    Str etag;
} S3Request;
typedef LIST(S3Request) S3Requests;

/* Stops at the first request that fails for good. Fails as the calls of vault.h do. */
MUST_USE Status s3_run(const Bucket *bucket, S3Request *requests, size_t count, Arena *arena, Error *err);
