#include "fe/ensemble/records.h"
#include "proto/net/seal.h"
#include <stdlib.h>

#define SEAL_PURPOSE "bulkhead etcd"

Str numbered_key(const char *folder, uint64_t number, Arena *arena)
{
    return str_format(arena, "%s%020" PRIu64, folder, number);
}

void charter_codec(Codec *codec, void *value)
{
    Charter *charter = value;
    codec_u32(codec, &charter->catalog_format);
    codec_u64(codec, &charter->cluster);
    codec_u64(codec, &charter->log);
    codec_u64(codec, &charter->first_epoch);
    codec_u64(codec, &charter->founder);
}

void frontend_id_codec(Codec *codec, void *value)
{
    uint32_t *id = value;
    codec_u32(codec, id);
    codec_require(codec, *id <= FRONTENDS_MAX);
}

void seat_codec(Codec *codec, void *value)
{
    Seat *seat = value;
    Colleague *colleague = &seat->colleague;
    frontend_id_codec(codec, &colleague->id);
    codec_u64(codec, &seat->identity);
    codec_str(codec, &colleague->host);
    codec_u16(codec, &colleague->mysql_port);
    codec_u16(codec, &colleague->http_port);
    codec_u16(codec, &colleague->rpc_port);
    CODEC_LIST(codec, &colleague->reserved_for);
    FOR_EACH (tag, colleague->reserved_for)
        codec_str(codec, tag);
    codec_i64(codec, &colleague->started);
}

void position_codec(Codec *codec, void *value)
{
    LogPosition *position = value;
    codec_u64(codec, &position->version);
    codec_u64(codec, &position->stamp);
    codec_u64(codec, &position->volume);
}

void presence_codec(Codec *codec, void *value)
{
    Presence *presence = value;
    position_codec(codec, &presence->durable);
    codec_bool(codec, &presence->follows);
}

void log_entry_codec(Codec *codec, void *value)
{
    LogEntry *entry = value;
    position_codec(codec, &entry->from);
    position_codec(codec, &entry->to);
    codec_view(codec, &entry->edits);
}

Str value_write(ValueCodec *code, const void *value, Str token, Arena *arena)
{
    Buffer bytes = {0};
    buffer_append_byte(&bytes, ENSEMBLE_FORMAT);
    Codec codec = codec_writer(&bytes);
    code(&codec, (void *)value);
    if (token.length > 0) {
        Str sealed = seal(SEAL_PURPOSE, token, (Str){bytes.data + 1, bytes.length - 1}, arena);
        bytes.length = 1;
        buffer_append_str(&bytes, sealed);
    }
    return buffer_finish(&bytes, arena);
}

Status value_read(Str bytes, ValueCodec *code, Str token, Arena *arena, void *out, Error *err)
{
    unsigned format = bytes.length > 0 ? (uint8_t)bytes.data[0] : 0;
    if (format != ENSEMBLE_FORMAT)
        return fail(err, ERR_INVALID, "it has format %u, and this release reads format %d", format,
                    ENSEMBLE_FORMAT);
    bytes = str_slice(bytes, 1, bytes.length);
    if (token.length > 0 && !unseal(SEAL_PURPOSE, token, bytes, arena, &bytes))
        return fail(err, ERR_INVALID,
                    "it was written under another cluster token. Give that cluster's with --token-file, or "
                    "choose another --etcd-prefix");
    Codec codec = codec_reader(bytes, arena);
    code(&codec, out);
    return codec_finish(&codec, "its value", err) == OK ? OK : (err->status = ERR_INVALID);
}

const Seat *survey_seat(const Survey *survey, uint32_t id)
{
    FOR_EACH (seat, survey->seats)
        if (seat->colleague.id == id)
            return seat;
    return NULL;
}

static const EtcdEntry *find_entry(EtcdEntries entries, Str key)
{
    FOR_EACH (entry, entries)
        if (str_equal(entry->key, key))
            return entry;
    return NULL;
}

static Status read_seat(const EtcdEntry *entry, EtcdEntries all, Str token, Survey *survey, Error *err)
{
    Arena *arena = &survey->arena;
    Seat seat = {.modified = entry->modified};
    TRY(value_read(entry->value, seat_codec, token, arena, &seat, err));
    const EtcdEntry *present = find_entry(all, numbered_key(KEYS_OF_PRESENCE, seat.colleague.id, arena));
    if (present) {
        seat.colleague.present = true;
        seat.lease = present->lease;
        TRY(value_read(present->value, presence_codec, UNSEALED, arena, &seat.presence, err));
    }
    LIST_PUSH(arena, &survey->seats, seat);
    return OK;
}

static Status read_entry(const EtcdEntry *entry, EtcdEntries all, Str token, Survey *survey, Error *err)
{
    Arena *arena = &survey->arena;
    if (str_equal(entry->key, KEY_CHARTER))
        return value_read(entry->value, charter_codec, token, arena, &survey->charter, err);
    if (str_equal(entry->key, KEY_HEAD))
        return value_read(entry->value, position_codec, UNSEALED, arena, &survey->head, err);
    if (str_equal(entry->key, KEY_FLOOR))
        return value_read(entry->value, position_codec, UNSEALED, arena, &survey->floor, err);
    if (str_starts_with(entry->key, STR(KEYS_OF_SEATS)))
        return read_seat(entry, all, token, survey, err);
    if (str_equal(entry->key, KEY_VACANT))
        survey->vacated = entry->modified;
    if (!str_equal(entry->key, KEY_LEADER))
        return OK;
    survey->leader_key = entry->created;
    survey->leader_lease = entry->lease;
    return value_read(entry->value, frontend_id_codec, UNSEALED, arena, &survey->leader, err);
}

Status survey_take(Etcd *etcd, Str token, int64_t deadline, Survey *out, Error *err)
{
    *out = (Survey){0};
    EtcdTransaction reading = {
        .then = {{ETCD_GET, KEYS_OF_STATE, .end = etcd_end_of(KEYS_OF_STATE, &out->arena)}}};
    EtcdResult result;
    TRY(etcd_transact(etcd, &reading, deadline, &out->arena, &result, err));
    EtcdEntries entries = result.found[0];
    out->founded = find_entry(entries, KEY_CHARTER);
    FOR_EACH (entry, entries)
        if (out->founded && read_entry(entry, entries, token, out, err) != OK)
            return error_context(err, "cannot read %.*s in etcd", STR_ARG(entry->key));
    return OK;
}
