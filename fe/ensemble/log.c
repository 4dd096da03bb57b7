/* Entries in etcd. Each is under the version that it starts from. One that is too large for a request is cut
 * into parts, and counts only once its own key, which has the last of them, is there. */
#include "fe/ensemble/ensemble_state.h"
#include "sql/base/interrupt.h"

#define PART_BYTES (256 * KIB)
#define ENTRY_BYTES_MAX (512 * MIB)

typedef struct {
    uint64_t version, stamp; /* name its parts */
    uint32_t earlier_parts;
    Str last_part;
} Envelope;

static void envelope_codec(Codec *codec, void *value)
{
    Envelope *envelope = value;
    codec_u64(codec, &envelope->version);
    codec_u64(codec, &envelope->stamp);
    codec_u32(codec, &envelope->earlier_parts);
    codec_require(codec, envelope->earlier_parts <= ENTRY_BYTES_MAX / PART_BYTES + 1);
    codec_view(codec, &envelope->last_part);
}

static Str part_key(const Envelope *envelope, uint32_t part, Arena *arena)
{
    Str folder = numbered_key(KEYS_OF_PARTS, envelope->version, arena);
    return str_format(arena, "%s/%016" PRIx64 "/%" PRIu32, folder.data, envelope->stamp, part);
}

static Status transact(Ensemble *ensemble, const EtcdTransaction *transaction, Arena *arena,
                       EtcdResult *result, Error *err)
{
    return etcd_transact(ensemble->etcd, transaction, clock_monotonic() + LOG_CALL_MICROS, arena, result,
                         err);
}

static Str sole_value(EtcdEntries found)
{
    return found.count > 0 ? found.items[0].value : (Str){0};
}

/* ---- Appending ---- */

static Status deposed(Ensemble *ensemble, Error *err)
{
    ensemble_resign(ensemble);
    return fail(err, ERR_NOT_LEADER, "The frontend has lost the lead, and the write was not committed");
}

/* An interrupted call does not know why; the keeper does. */
static void explain(Ensemble *ensemble, Error *err)
{
    Error trouble;
    if (ensemble_check_quorum(ensemble, &trouble) != OK)
        *err = trouble;
}

static Status stage_parts(Ensemble *ensemble, Envelope *envelope, Arena *arena, Error *err)
{
    for (Str *rest = &envelope->last_part; rest->length > PART_BYTES;
         *rest = str_slice(*rest, PART_BYTES, rest->length)) {
        EtcdTransaction staging = {
            .conditions = {{ETCD_CREATED_AT, KEY_LEADER, .revision = ensemble->leader_key}},
            .then = {{ETCD_PUT, part_key(envelope, envelope->earlier_parts++, arena),
                      .value = str_slice(*rest, 0, PART_BYTES)}}};
        EtcdResult result;
        if (transact(ensemble, &staging, arena, &result, err) != OK) {
            explain(ensemble, err);
            err->status = ERR_IO;
            return error_context(err, "The write was not committed");
        }
        if (!result.held)
            return deposed(ensemble, err);
    }
    return OK;
}

/* The request may be repeated, so a refusal can mean that it has succeeded already. */
static Status append(Ensemble *ensemble, const LogEntry *entry, Arena *arena, Error *err)
{
    Envelope envelope = {.version = entry->from.version,
                         .stamp = entry->to.stamp,
                         .last_part = value_write(log_entry_codec, entry, ensemble->frontend->token, arena)};
    TRY(stage_parts(ensemble, &envelope, arena, err));
    Str key = numbered_key(KEYS_OF_LOG, envelope.version, arena), head = position_value(entry->from, arena);
    Str value = value_write(envelope_codec, &envelope, UNSEALED, arena);
    EtcdTransaction appending = {
        .conditions = {{ETCD_CREATED_AT, KEY_LEADER, .revision = ensemble->leader_key},
                       {ETCD_HOLDS, KEY_HEAD, .value = head}},
        .then = {{ETCD_PUT, key, .value = value},
                 {ETCD_PUT, KEY_HEAD, .value = position_value(entry->to, arena)}},
        .otherwise = {{ETCD_GET, .key = key}, {ETCD_GET, .key = KEY_HEAD}}};
    EtcdResult result;
    if (transact(ensemble, &appending, arena, &result, err) == OK) {
        if (result.held || str_equal(sole_value(result.found[0]), value))
            return OK;
        if (result.found[0].count > 0 || str_equal(sole_value(result.found[1]), head))
            return deposed(ensemble, err);
        error_set(err, ERR_OUTCOME_UNKNOWN, "the log no longer has that place");
    }
    explain(ensemble, err);
    ensemble_resign(ensemble);
    err->status = ERR_OUTCOME_UNKNOWN;
    return error_context(err, "The outcome of this write is unknown, as etcd did not confirm it");
}

Status log_append(void *context, const LogEntry *entry, Error *err)
{
    Ensemble *ensemble = context;
    if (entry->edits.length > ENTRY_BYTES_MAX)
        return fail(err, ERR_INVALID, "A change to the catalog cannot pass %zu MB", ENTRY_BYTES_MAX / MIB);
    Arena arena = {0};
    interrupt_watch(&ensemble->cut_off);
    Status status = append(ensemble, entry, &arena, err);
    interrupt_watch(NULL);
    arena_free(&arena);
    return status;
}

/* ---- Reading ---- */

Status log_read(Ensemble *ensemble, uint64_t version, int64_t limit, Arena *arena, LogPage *out, Error *err)
{
    EtcdTransaction reading = {.then = {{ETCD_GET, .key = KEY_HEAD},
                                        {ETCD_GET, .key = KEY_FLOOR},
                                        {ETCD_GET, numbered_key(KEYS_OF_LOG, version, arena),
                                         .end = etcd_end_of(STR(KEYS_OF_LOG), arena), .limit = limit}}};
    EtcdResult result;
    TRY(transact(ensemble, &reading, arena, &result, err));
    if (result.found[0].count == 0)
        return fail(err, ERR_UNAVAILABLE, "etcd has no log");
    *out = (LogPage){.revision = result.revision, .entries = result.found[2]};
    TRY(value_read(sole_value(result.found[0]), position_codec, UNSEALED, arena, &out->head, err));
    return value_read(sole_value(result.found[1]), position_codec, UNSEALED, arena, &out->floor, err);
}

static Status fetch_part(Ensemble *ensemble, const Envelope *envelope, uint32_t part, Buffer *whole,
                         Error *err)
{
    Arena arena = {0};
    EtcdTransaction reading = {.then = {{ETCD_GET, .key = part_key(envelope, part, &arena)}}};
    EtcdResult result;
    Status status = transact(ensemble, &reading, &arena, &result, err);
    if (status == OK && result.found[0].count == 0)
        status = fail(err, ERR_UNAVAILABLE, "the log was trimmed while it was being read");
    if (status == OK)
        buffer_append_str(whole, sole_value(result.found[0]));
    arena_free(&arena);
    return status;
}

Status log_open_entry(Ensemble *ensemble, Str value, Arena *arena, LogEntry *out, Error *err)
{
    Envelope envelope = {0};
    TRY(value_read(value, envelope_codec, UNSEALED, arena, &envelope, err));
    Buffer whole = {0};
    Status status = OK;
    for (uint32_t part = 0; status == OK && part < envelope.earlier_parts; part++)
        status = fetch_part(ensemble, &envelope, part, &whole, err);
    buffer_append_str(&whole, envelope.last_part);
    if (status == OK) /* what is unsealed lies in the arena */
        status = value_read(buffer_str(&whole), log_entry_codec, ensemble->frontend->token, arena, out, err);
    buffer_free(&whole);
    return status;
}

static Status check_history(Ensemble *ensemble, LogPosition own, Arena *arena, Error *err)
{
    LogPage page;
    TRY(log_read(ensemble, own.version, 1, arena, &page, err));
    if (own.version > page.head.version)
        return fail(
            err, ERR_CORRUPT,
            "this catalog is at version %" PRIu64 ", but the log in etcd ends at %" PRIu64
            ", so etcd has lost commits. Stop every frontend, delete the keys under %s, and start the one "
            "whose catalog is newest with --forget-etcd",
            own.version, page.head.version, ensemble->frontend->options.etcd.prefix);
    if (own.version < page.floor.version)
        return OK; /* it will be replaced by a copy */
    LogEntry next = {.from = page.head};
    if (page.entries.count > 0)
        TRY(log_open_entry(ensemble, sole_value(page.entries), arena, &next, err));
    if (log_position_equal(next.from, own))
        return OK;
    return fail(err, ERR_CORRUPT,
                "this catalog and the log in etcd have different histories by version %" PRIu64
                ". To take the log's, start with an empty --dir",
                own.version);
}

Status log_check_history(Ensemble *ensemble, LogPosition position, Error *err)
{
    Arena arena = {0};
    Status status = check_history(ensemble, position, &arena, err);
    arena_free(&arena);
    return status;
}
