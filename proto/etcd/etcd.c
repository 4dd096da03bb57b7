/* etcd's messages as the gateway spells them: bytes in Base64, 64-bit numbers in quotes, and no field that is
 * zero or false. */
#include "proto/etcd/gateway.h"
#include <openssl/evp.h>
#include <stdlib.h>

static json_t *from_bytes(Str bytes, Arena *arena)
{
    uint8_t *text = arena_alloc(arena, bytes.length / 3 * 4 + 5);
    int length = EVP_EncodeBlock(text, (const uint8_t *)bytes.data, (int)bytes.length);
    return json_stringn_nocheck((const char *)text, (size_t)length);
}

static json_t *from_key(const Etcd *etcd, Str key, Arena *arena)
{
    return from_bytes(str_format(arena, "%.*s%.*s", STR_ARG(gateway_prefix(etcd)), STR_ARG(key)), arena);
}

static json_t *from_number(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

static int64_t number_in(const json_t *object, const char *field)
{
    const char *text = json_string_value(json_object_get(object, field));
    return text ? strtoll(text, NULL, 10) : 0;
}

/* The result is NUL-terminated. */
static Str bytes_in(const json_t *object, const char *field, Arena *arena)
{
    const json_t *value = json_object_get(object, field);
    Str text = {json_string_value(value), json_string_length(value)};
    char *bytes = arena_alloc(arena, text.length + 1);
    int length =
        text.length ? EVP_DecodeBlock((uint8_t *)bytes, (const uint8_t *)text.data, (int)text.length) : 0;
    if (length > 0) /* it counts the padding */
        length -= (text.data[text.length - 1] == '=') + (text.data[text.length - 2] == '=');
    bytes[MAX(length, 0)] = '\0';
    return (Str){bytes, (size_t)MAX(length, 0)};
}

static EtcdEntry to_entry(const Etcd *etcd, const json_t *pair, Arena *arena)
{
    Str key = bytes_in(pair, "key", arena);
    return (EtcdEntry){.key = str_slice(key, MIN(gateway_prefix(etcd).length, key.length), key.length),
                       .value = bytes_in(pair, "value", arena),
                       .created = number_in(pair, "create_revision"),
                       .modified = number_in(pair, "mod_revision"),
                       .lease = number_in(pair, "lease")};
}

Str etcd_end_of(Str start, Arena *arena)
{
    char *end = arena_copy(arena, start.data, start.length);
    end[start.length - 1]++;
    return (Str){end, start.length};
}

/* ---- Transactions ---- */

static json_t *from_condition(const Etcd *etcd, const EtcdCondition *condition, Arena *arena)
{
    static const struct {
        const char *target, *field;
    } TESTS[] = {[ETCD_CREATED_AT] = {"CREATE", "create_revision"},
                 [ETCD_MODIFIED_AT] = {"MOD", "mod_revision"},
                 [ETCD_HOLDS] = {"VALUE", "value"}};
    return json_pack("{so ss so}", "key", from_key(etcd, condition->key, arena), "target",
                     TESTS[condition->test].target, TESTS[condition->test].field,
                     condition->test == ETCD_HOLDS ? from_bytes(condition->value, arena)
                                                   : from_number(condition->revision));
}

static json_t *from_step(const Etcd *etcd, const EtcdStep *step, Arena *arena)
{
    static const char *const VERBS[] = {
        [ETCD_GET] = "request_range", [ETCD_PUT] = "request_put", [ETCD_DELETE] = "request_delete_range"};
    return json_pack("{s{so so* so* so* so*}}", VERBS[step->verb], "key", from_key(etcd, step->key, arena),
                     "range_end", step->end.length ? from_key(etcd, step->end, arena) : NULL, "limit",
                     step->limit ? from_number(step->limit) : NULL, "value",
                     step->value.length ? from_bytes(step->value, arena) : NULL, "lease",
                     step->lease ? from_number(step->lease) : NULL);
}

static json_t *from_steps(const Etcd *etcd, const EtcdStep *steps, Arena *arena)
{
    json_t *array = json_array();
    for (size_t i = 0; i < ETCD_STEPS_MAX && steps[i].key.length > 0; i++)
        json_array_append_new(array, from_step(etcd, &steps[i], arena));
    return array;
}

static json_t *from_transaction(const Etcd *etcd, const EtcdTransaction *transaction)
{
    Arena arena = {0};
    json_t *conditions = json_array();
    for (size_t i = 0; i < ETCD_STEPS_MAX && transaction->conditions[i].key.length > 0; i++)
        json_array_append_new(conditions, from_condition(etcd, &transaction->conditions[i], &arena));
    json_t *request =
        json_pack("{so so so}", "compare", conditions, "success", from_steps(etcd, transaction->then, &arena),
                  "failure", from_steps(etcd, transaction->otherwise, &arena));
    arena_free(&arena);
    return request;
}

Status etcd_transact(Etcd *etcd, const EtcdTransaction *transaction, int64_t deadline, Arena *arena,
                     EtcdResult *out, Error *err)
{
    json_t *answer;
    TRY(gateway_call(etcd, "kv/txn", from_transaction(etcd, transaction), deadline, &answer, err));
    *out = (EtcdResult){.held = json_is_true(json_object_get(answer, "succeeded")),
                        .revision = number_in(json_object_get(answer, "header"), "revision")};
    for (size_t step = 0; step < ETCD_STEPS_MAX; step++) {
        const json_t *response = json_array_get(json_object_get(answer, "responses"), step);
        const json_t *pairs = json_object_get(json_object_get(response, "response_range"), "kvs");
        for (size_t i = 0; i < json_array_size(pairs); i++)
            LIST_PUSH(arena, &out->found[step], to_entry(etcd, json_array_get(pairs, i), arena));
    }
    json_decref(answer);
    return out->revision > 0 ? OK : fail(err, ERR_INVALID, "the server does not answer as etcd does");
}

/* ---- Leases ---- */

Status etcd_grant(Etcd *etcd, unsigned seconds, int64_t deadline, int64_t *lease, Error *err)
{
    json_t *answer;
    TRY(gateway_call(etcd, "lease/grant", json_pack("{so}", "TTL", from_number(seconds)), deadline, &answer,
                     err));
    *lease = number_in(answer, "ID");
    json_decref(answer);
    return *lease ? OK : fail(err, ERR_UNAVAILABLE, "etcd has granted no lease");
}

Status etcd_renew(Etcd *etcd, int64_t lease, int64_t deadline, bool *alive, Error *err)
{
    json_t *answer;
    TRY(gateway_call(etcd, "lease/keepalive", json_pack("{so}", "ID", from_number(lease)), deadline, &answer,
                     err));
    *alive = number_in(json_object_get(answer, "result"), "TTL") > 0;
    json_decref(answer);
    return OK;
}

Status etcd_revoke(Etcd *etcd, int64_t lease, int64_t deadline, Error *err)
{
    return gateway_call(etcd, "lease/revoke", json_pack("{so}", "ID", from_number(lease)), deadline, NULL,
                        err);
}

Status etcd_compact(Etcd *etcd, int64_t revision, int64_t deadline, Error *err)
{
    return gateway_call(etcd, "kv/compaction", json_pack("{so}", "revision", from_number(revision)), deadline,
                        NULL, err);
}

/* ---- Watches ---- */

typedef struct {
    Etcd *etcd;
    EtcdListener *listener;
    void *context;
} Watch;

static Status take_events(void *context, const json_t *message, Error *err)
{
    const Watch *watch = context;
    if (json_is_true(json_object_get(message, "canceled")))
        return fail(err, ERR_UNAVAILABLE, "etcd has cancelled the watch");
    Arena arena = {0};
    EtcdEntries puts = {0};
    const json_t *events = json_object_get(message, "events");
    for (size_t i = 0; i < json_array_size(events); i++)
        LIST_PUSH(&arena, &puts,
                  to_entry(watch->etcd, json_object_get(json_array_get(events, i), "kv"), &arena));
    Status status = puts.count > 0 ? watch->listener(watch->context, puts, err) : OK;
    arena_free(&arena);
    return status;
}

Status etcd_watch(Etcd *etcd, Str key, Str end, int64_t revision, EtcdListener *listener, void *context,
                  Error *err)
{
    Arena arena = {0};
    json_t *request = json_pack("{s{so so so s[s]}}", "create_request", "key", from_key(etcd, key, &arena),
                                "range_end", from_key(etcd, end, &arena), "start_revision",
                                from_number(revision), "filters", "NODELETE");
    arena_free(&arena);
    return gateway_stream(etcd, "watch", request, take_events, &(Watch){etcd, listener, context}, err);
}
