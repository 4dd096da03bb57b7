#include "fe/catalog/codecs.h"

static void property_codec(Codec *codec, void *record)
{
    Property *property = record;
    codec_str(codec, &property->key);
    codec_str(codec, &property->value);
}

static MapKey property_key(const void *record)
{
    return (MapKey){.name = ((const Property *)record)->key};
}

void properties_codec(Codec *codec, Properties *properties)
{
    CODEC_LIST(codec, properties);
    FOR_EACH (property, *properties)
        property_codec(codec, property);
}

void account_name_codec(Codec *codec, AccountName *name)
{
    codec_str(codec, &name->user);
    codec_str(codec, &name->host);
}

static const RecordType VARIABLE_RECORD = {"variables", sizeof(Property), property_codec, property_key,
                                           false};

const RecordType *const record_types[RECORD_KIND_COUNT] = {
    [RECORD_BACKEND] = &BACKEND_RECORD,
    [RECORD_DROPPED_BACKEND] = &DROPPED_BACKEND_RECORD,
    [RECORD_DATABASE] = &DATABASE_RECORD,
    [RECORD_DROPPED_DATABASE] = &DROPPED_DATABASE_RECORD,
    [RECORD_GROUP] = &GROUP_RECORD,
    [RECORD_PARTITION] = &PARTITION_RECORD,
    [RECORD_LAYOUT] = &LAYOUT_RECORD,
    [RECORD_TABLE] = &TABLE_RECORD,
    [RECORD_MEMBER] = &MEMBER_RECORD,
    [RECORD_SUMMARIES] = &SUMMARIES_RECORD,
    [RECORD_FILE] = &FILE_RECORD,
    [RECORD_GARBAGE] = &GARBAGE_RECORD,
    [RECORD_ACCOUNT] = &ACCOUNT_RECORD,
    [RECORD_USER_PROPERTIES] = &USER_PROPERTIES_RECORD,
    [RECORD_LOAD_SPAN] = &LOAD_SPAN_RECORD,
    [RECORD_LINEAGE] = &LINEAGE_RECORD,
    [RECORD_SCRUB_PROGRESS] = &SCRUB_PROGRESS_RECORD,
    [RECORD_LABEL] = &LABEL_RECORD,
    [RECORD_PREPARED] = &PREPARED_RECORD,
    [RECORD_WORKLOAD_GROUP] = &WORKLOAD_GROUP_RECORD,
    [RECORD_WORKLOAD_POLICY] = &WORKLOAD_POLICY_RECORD,
    [RECORD_VARIABLE] = &VARIABLE_RECORD,
    [RECORD_VAULT] = &VAULT_RECORD,
    [RECORD_OBJECT] = &OBJECT_RECORD,
};

Status record_decode(RecordKind kind, Str bytes, unsigned format, MapEntry **out, Error *err)
{
    const RecordType *type = record_types[kind];
    MapEntry *entry = map_entry_new(type->size);
    Codec codec = codec_reader(bytes, &entry->arena);
    codec.format = format;
    type->codec(&codec, entry->record);
    Status status = codec_finish(&codec, type->table, err);
    if (status != OK) {
        map_entry_release(entry);
        return status;
    }
    entry->key = type->key(entry->record);
    *out = entry;
    return OK;
}
