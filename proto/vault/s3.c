/* A vault in an S3 bucket. */
#include "proto/vault/driver.h"
#include "proto/vault/s3_requests.h"
#include <openssl/evp.h>
#include <openssl/md5.h>
#include <stdlib.h>

#define UPLOAD_PART_BYTES (8 * MIB) /* S3 takes no less than 5 MiB */
#define READ_PART_BYTES (4 * MIB)
enum { UPLOAD_PARTS_MAX = 10000, PAGES_MAX = 10000, STATUS_FORBIDDEN = 403, STATUS_NOT_IMPLEMENTED = 501 };

/* S3 takes 1,000, but a store is silent while it deletes them. */
enum { DELETION_KEYS_MAX = 250 };

typedef struct {
    const Str *piece;
    size_t offset;
} PieceCursor;

static Str url_of_bucket(const VaultSettings *settings, Arena *arena)
{
    if (settings->path_style)
        return str_format(arena, "%s/%s", settings->endpoint.data, settings->bucket.data);
    Str host = settings->endpoint, scheme;
    str_split(&host, ':', &scheme);
    host = str_slice(host, MIN(strlen("//"), host.length), host.length);
    return str_format(arena, "%.*s://%s.%.*s", STR_ARG(scheme), settings->bucket.data, STR_ARG(host));
}

static void *open_bucket(const VaultSettings *settings, VaultKeys keys, Arena *arena)
{
    Bucket *bucket = arena_new(arena, Bucket);
    bucket->outage = outage_new(arena);
    bucket->url = url_of_bucket(settings, arena);
    bucket->prefix = str_format(arena, "%s%s", settings->root.data, settings->root.length > 0 ? "/" : "");
    bucket->client = http_client_open(&(HttpClientOptions){
        .authority_file = getenv("AWS_CA_BUNDLE"),
        .user = keys.access_key.data,
        .password = keys.secret_key.data,
        .signature = str_format(arena, "aws:amz:%s:s3", settings->region.data).data,
    });
    return bucket;
}

static void close_bucket(void *store)
{
    http_client_close(((Bucket *)store)->client);
}

static Str with_prefix(const Bucket *bucket, Str key, Arena *arena)
{
    return str_format(arena, "%s%.*s", bucket->prefix.data, STR_ARG(key));
}

static Str without_prefix(const Bucket *bucket, Str key)
{
    return str_starts_with(key, bucket->prefix) ? str_slice(key, bucket->prefix.length, key.length)
                                                : (Str){0};
}

/* ---- Putting ---- */

static void fill_body(S3Request *request, PieceCursor *cursor, size_t bytes, Arena *arena)
{
    LIST_PUSH(arena, &request->body, STR("")); /* an empty body is still one */
    while (bytes > 0) {
        size_t size = MIN(bytes, cursor->piece->length - cursor->offset);
        if (size > 0)
            LIST_PUSH(arena, &request->body,
                      str_slice(*cursor->piece, cursor->offset, cursor->offset + size));
        bytes -= size;
        cursor->offset += size;
        if (cursor->offset == cursor->piece->length)
            *cursor = (PieceCursor){.piece = cursor->piece + 1};
    }
}

static S3Request abort_of(Str key, Str upload)
{
    return (S3Request){
        .method = "DELETE", .key = key, .query = {{"uploadId", upload}}, .may_be_missing = true};
}

static Status complete_upload(const Bucket *bucket, Str key, Str upload, S3Requests parts, Arena *arena,
                              Error *err)
{
    Buffer xml = {0};
    buffer_append_str(&xml, STR("<CompleteMultipartUpload>"));
    for (size_t i = 0; i < parts.count; i++)
        buffer_printf(&xml, "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag></Part>", i + 1,
                      parts.items[i].etag.data);
    buffer_append_str(&xml, STR("</CompleteMultipartUpload>"));
    S3Request request = {.method = "POST",
                         .key = key,
                         .query = {{"uploadId", upload}},
                         .expected = "CompleteMultipartUploadResult"};
    LIST_PUSH(arena, &request.body, buffer_finish(&xml, arena));
    Status status = s3_run(bucket, &request, 1, arena, err);
    if (status != ERR_CORRUPT)
        return status;
    /* The upload is unknown, as it is after an attempt that succeeded but whose answer was lost. */
    char byte;
    return s3_run(bucket, &(S3Request){.method = "GET", .key = key, .unread.into = {&byte, 1}}, 1, arena,
                  err);
}

static Status put_in_parts(const Bucket *bucket, Str key, PieceCursor cursor, size_t bytes, Arena *arena,
                           Error *err)
{
    S3Request start = {.method = "POST",
                       .key = key,
                       .query = {{"uploads", STR("")}},
                       .expected = "InitiateMultipartUploadResult"};
    fill_body(&start, &cursor, 0, arena);
    TRY(s3_run(bucket, &start, 1, arena, err));
    Str upload = xml_text(start.answer, "UploadId");
    if (upload.length == 0)
        return fail(err, ERR_IO, "the store gave no id to the upload of %.*s", STR_ARG(key));

    S3Requests parts = {0};
    size_t part_bytes = MAX(UPLOAD_PART_BYTES, bytes / UPLOAD_PARTS_MAX + 1);
    for (size_t at = 0; at < bytes; at += part_bytes) {
        Str number = str_format(arena, "%zu", parts.count + 1);
        S3Request part = {
            .method = "PUT", .key = key, .query = {{"partNumber", number}, {"uploadId", upload}}};
        fill_body(&part, &cursor, MIN(part_bytes, bytes - at), arena);
        LIST_PUSH(arena, &parts, part);
    }
    if (s3_run(bucket, parts.items, parts.count, arena, err) == OK &&
        complete_upload(bucket, key, upload, parts, arena, err) == OK)
        return OK;

    /* Should this fail too, vault_delete finds the upload. */
    S3Request abort = abort_of(key, upload);
    abort.is_courtesy = true;
    Error ignored;
    Status aborted = s3_run(bucket, &abort, 1, arena, &ignored);
    (void)aborted;
    return err->status;
}

static Status put_object(void *store, Str key, const Str *pieces, size_t count, Error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += pieces[i].length;
    Arena arena = {0};
    PieceCursor cursor = {.piece = pieces};
    Status status;
    if (bytes > 2 * UPLOAD_PART_BYTES) {
        status = put_in_parts(store, key, cursor, bytes, &arena, err);
    } else {
        S3Request request = {.method = "PUT", .key = key};
        fill_body(&request, &cursor, bytes, &arena);
        status = s3_run(store, &request, 1, &arena, err);
    }
    arena_free(&arena);
    return status;
}

/* ---- Reading ---- */

static void add_read(VaultRange range, Arena *arena, S3Requests *out)
{
    LIST_PUSH(arena, out, (S3Request){.method = "GET", .key = range.key, .unread = range});
}

static void add_read_in_parts(VaultRange rest, Arena *arena, S3Requests *out)
{
    while (rest.into.size > 0) {
        VaultRange part = rest;
        part.into.size = MIN(READ_PART_BYTES, rest.into.size);
        add_read(part, arena, out);
        vault_range_advance(&rest, part.into.size);
    }
}

static Status read_objects(void *store, const VaultRange *ranges, size_t count, Error *err)
{
    Arena arena = {0};
    S3Requests requests = {0};
    for (const VaultRange *range = ranges; range < ranges + count; range++)
        if (range->stream)
            add_read(*range, &arena, &requests);
        else
            add_read_in_parts(*range, &arena, &requests);
    Status status = s3_run(store, requests.items, requests.count, &arena, err);
    arena_free(&arena);
    return status;
}

/* ---- Listing ---- */

/* A listing comes in pages. */
typedef struct {
    S3Request request;
    const char *markers[S3_PARAMETERS_MAX]; /* for each parameter, the element that gives its next value */
    const char *entry, *detail;
} Pager;

typedef struct {
    Str key, detail;
} Entry;
typedef LIST(Entry) Entries;

static void take_entries(const Bucket *bucket, const Pager *pager, Arena *arena, Entries *out)
{
    Entry entry = {0};
    FOR_EACH (element, pager->request.answer) {
        if (str_is(element->name, "Key"))
            entry.key = str_copy(arena, without_prefix(bucket, element->text));
        else if (str_is(element->name, pager->detail))
            entry.detail = str_copy(arena, element->text);
        else if (str_is(element->name, pager->entry) && entry.key.length > 0 && entry.detail.length > 0)
            LIST_PUSH(arena, out, entry);
    }
}

/* False after the last page. */
static bool turn_page(Pager *pager, Arena *arena)
{
    S3Request *request = &pager->request;
    for (size_t i = 0; i < S3_PARAMETERS_MAX; i++)
        if (pager->markers[i])
            request->query[i].value = str_copy(arena, xml_text(request->answer, pager->markers[i]));
    return str_is(xml_text(request->answer, "IsTruncated"), "true");
}

static Status read_pages(const Bucket *bucket, Pager *pager, Arena *arena, Entries *out, Error *err)
{
    Arena page = {0};
    Status status = OK;
    for (unsigned pages = 1; (status = s3_run(bucket, &pager->request, 1, &page, err)) == OK; pages++) {
        take_entries(bucket, pager, arena, out);
        if (!turn_page(pager, arena))
            break;
        if (pages == PAGES_MAX) {
            status = fail(err, ERR_IO, "a listing has more than %d pages", PAGES_MAX);
            break;
        }
        arena_reset(&page);
    }
    arena_free(&page);
    return status;
}

static Status list_objects(void *store, Str folder, Arena *arena, VaultObjects *out, Error *err)
{
    Str prefix = with_prefix(store, str_format(arena, "%.*s/", STR_ARG(folder)), arena);
    Pager pager = {
        .request = {.method = "GET",
                    .query = {{.name = "continuation-token"}, {"list-type", STR("2")}, {"prefix", prefix}},
                    .expected = "ListBucketResult"},
        .markers = {"NextContinuationToken"},
        .entry = "Contents",
        .detail = "Size",
    };
    Entries entries = {0};
    TRY(read_pages(store, &pager, arena, &entries, err));
    FOR_EACH (entry, entries)
        if (is_vault_path(entry->key)) /* some stores list folders too */
            LIST_PUSH(arena, out, (VaultObject){entry->key, strtoull(entry->detail.data, NULL, 10)});
    return OK;
}

/* ---- Deleting ---- */

static Str common_start(const Str *keys, size_t count)
{
    Str start = keys[0];
    for (size_t i = 1; i < count; i++)
        while (!str_starts_with(keys[i], start))
            start.length--;
    return start;
}

static Status add_aborts(const Bucket *bucket, const Str *keys, size_t count, Arena *arena, S3Requests *out,
                         Error *err)
{
    Pager pager = {
        .request = {.method = "GET",
                    .query = {{.name = "key-marker"},
                              {"prefix", with_prefix(bucket, common_start(keys, count), arena)},
                              {.name = "upload-id-marker"},
                              {"uploads", STR("")}},
                    .expected = "ListMultipartUploadsResult"},
        .markers = {[0] = "NextKeyMarker", [2] = "NextUploadIdMarker"},
        .entry = "Upload",
        .detail = "UploadId",
    };
    Entries uploads = {0};
    Status status = read_pages(bucket, &pager, arena, &uploads, err);
    /* Listing uploads is a right of its own, without which objects must still be deleted. */
    if (pager.request.status == STATUS_FORBIDDEN || pager.request.status == STATUS_NOT_IMPLEMENTED)
        return OK;
    FOR_EACH (upload, uploads)
        for (size_t i = 0; i < count; i++)
            if (str_equal(upload->key, keys[i]))
                LIST_PUSH(arena, out, abort_of(upload->key, upload->detail));
    return status;
}

static const char *md5_header(Str body, Arena *arena)
{
    uint8_t digest[MD5_DIGEST_LENGTH] = {0}, text[2 * sizeof digest];
    EVP_Digest(body.data, body.length, digest, NULL, EVP_md5(), NULL);
    EVP_EncodeBlock(text, digest, sizeof digest);
    return str_format(arena, "Content-MD5: %s", text).data;
}

static S3Request batch_deletion_of(const Bucket *bucket, const Str *keys, size_t count, Arena *arena)
{
    Buffer xml = {0};
    buffer_append_str(&xml, STR("<Delete><Quiet>true</Quiet>"));
    for (size_t i = 0; i < count; i++) {
        buffer_append_str(&xml, STR("<Object><Key>"));
        xml_append_escaped(&xml, with_prefix(bucket, keys[i], arena));
        buffer_append_str(&xml, STR("</Key></Object>"));
    }
    buffer_append_str(&xml, STR("</Delete>"));
    Str body = buffer_finish(&xml, arena);
    S3Request request = {.method = "POST",
                         .query = {{"delete", STR("")}},
                         .body_header = md5_header(body, arena),
                         .expected = "DeleteResult",
                         .is_courtesy = true};
    LIST_PUSH(arena, &request.body, body);
    return request;
}

/* Not every store has this call, and it may fail for some of the keys: its answer names only those. */
static bool delete_together(const Bucket *bucket, const Str *keys, size_t count, Arena *arena)
{
    S3Request request = batch_deletion_of(bucket, keys, count, arena);
    return s3_run(bucket, &request, 1, arena, &(Error){0}) == OK &&
           xml_text(request.answer, "Key").length == 0;
}

/* Returns how many went. It stops at the first failure, or each batch would wait out a store that hangs. */
static size_t delete_in_batches(const Bucket *bucket, const Str *keys, size_t count, Arena *arena)
{
    size_t gone = 0;
    while (count - gone > 1) {
        size_t size = MIN(count - gone, DELETION_KEYS_MAX);
        if (!delete_together(bucket, keys + gone, size, arena))
            break;
        gone += size;
    }
    return gone;
}

static Status remove_objects(void *store, const Str *keys, size_t count, Error *err)
{
    Arena arena = {0};
    S3Requests requests = {0};
    Status status = add_aborts(store, keys, count, &arena, &requests, err);
    size_t gone = status == OK ? delete_in_batches(store, keys, count, &arena) : 0;
    for (size_t i = gone; i < count; i++)
        LIST_PUSH(&arena, &requests, (S3Request){.method = "DELETE", .key = keys[i], .may_be_missing = true});
    if (status == OK)
        status = s3_run(store, requests.items, requests.count, &arena, err);
    arena_free(&arena);
    return status;
}

const VaultDriver s3_driver = {
    .open = open_bucket,
    .close = close_bucket,
    .put = put_object,
    .read = read_objects,
    .remove = remove_objects,
    .list = list_objects,
};
