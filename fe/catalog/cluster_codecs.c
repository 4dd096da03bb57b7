/* The stored form of backends, databases and table groups. */
#include "fe/catalog/codecs.h"

static void backend_codec(Codec *codec, void *record)
{
    Backend *backend = record;
    codec_u64(codec, &backend->id);
    codec_str(codec, &backend->host);
    codec_u16(codec, &backend->port);
    codec_u16(codec, &backend->http_port);
    codec_str(codec, &backend->tag);
    codec_u64(codec, &backend->identity);
    codec_bool(codec, &backend->declared);
    codec_bool(codec, &backend->disable_query);
    codec_bool(codec, &backend->disable_load);
    if (codec->format != CATALOG_FORMAT_1)
        codec_bool(codec, &backend->decommissioned);
}

static MapKey backend_key(const void *record)
{
    return (MapKey){.number = ((const Backend *)record)->id};
}

static MapKey address_key(const void *record)
{
    const Backend *backend = record;
    return (MapKey){.name = backend->host, .subnumber = backend->port};
}

static void database_codec(Codec *codec, void *record)
{
    Database *database = record;
    codec_u64(codec, &database->id);
    codec_str(codec, &database->name);
    allocation_codec(codec, &database->allocation);
    properties_codec(codec, &database->properties);
}

static MapKey database_key(const void *record)
{
    return (MapKey){.name = ((const Database *)record)->name};
}

static void dropped_database_codec(Codec *codec, void *record)
{
    DroppedDatabase *dropped = record;
    database_codec(codec, &dropped->database);
    codec_i64(codec, &dropped->time);
}

static MapKey dropped_database_key(const void *record)
{
    return (MapKey){.number = ((const DroppedDatabase *)record)->database.id};
}

static void group_codec(Codec *codec, void *record)
{
    TableGroup *group = record;
    codec_u64(codec, &group->id);
    CODEC_ENUM(codec, group->kind, GROUP_KIND_COUNT);
    codec_u64(codec, &group->database);
    codec_str(codec, &group->name);
    allocation_codec(codec, &group->allocation);
    CODEC_LIST(codec, &group->hash_types);
    FOR_EACH (type, group->hash_types)
        type_codec(codec, type);
    CODEC_LIST(codec, &group->shards);
    FOR_EACH (shard, group->shards) {
        ids_codec(codec, &shard->backends);
        if (codec->format != CATALOG_FORMAT_1)
            ids_codec(codec, &shard->leaving);
    }
    if (codec->format != CATALOG_FORMAT_1)
        codec_bool(codec, &group->urgent);
    codec_u32(codec, &group->table_count);
    if (codec->format == CATALOG_FORMAT_1)
        return;
    codec_bool(codec, &group->awaits_table);
    codec_u64(codec, &group->bound_for);
    if (codec_since(codec, CATALOG_FORMAT_3))
        codec_u64(codec, &group->vault);
}

static MapKey group_key(const void *record)
{
    return (MapKey){.number = ((const TableGroup *)record)->id};
}

static void member_codec(Codec *codec, void *record)
{
    Member *member = record;
    codec_u64(codec, &member->group);
    codec_u64(codec, &member->table);
    if (codec->format == CATALOG_FORMAT_1) { /* the table's database and name */
        codec_str(codec, &(Str){0});
        codec_str(codec, &(Str){0});
    }
}

static MapKey member_key(const void *record)
{
    const Member *member = record;
    return (MapKey){.number = member->group, .subnumber = member->table};
}

static void lineage_codec(Codec *codec, void *record)
{
    Lineage *lineage = record;
    codec_u64(codec, &lineage->run);
    codec_u64(codec, &lineage->kept_before);
    if (codec_since(codec, CATALOG_FORMAT_3))
        codec_u64(codec, &lineage->log);
}

static MapKey sole_key(const void *record)
{
    (void)record;
    return (MapKey){0};
}

static void scrub_pass_codec(Codec *codec, ScrubPass *pass)
{
    codec_i64(codec, &pass->began);
    codec_u64(codec, &pass->reached);
}

static void scrub_progress_codec(Codec *codec, void *record)
{
    ScrubProgress *progress = record;
    codec_u64(codec, &progress->backend);
    scrub_pass_codec(codec, &progress->current);
    scrub_pass_codec(codec, &progress->finished);
}

static MapKey scrub_progress_key(const void *record)
{
    return (MapKey){.number = ((const ScrubProgress *)record)->backend};
}

const RecordType BACKEND_RECORD = {"backends", sizeof(Backend), backend_codec, backend_key, false};
const RecordType DROPPED_BACKEND_RECORD = {"dropped_backends", sizeof(Backend), backend_codec, address_key,
                                           false};
const RecordType DATABASE_RECORD = {"databases", sizeof(Database), database_codec, database_key, false};
const RecordType DROPPED_DATABASE_RECORD = {"dropped_databases", sizeof(DroppedDatabase),
                                            dropped_database_codec, dropped_database_key, false};
const RecordType GROUP_RECORD = {"table_groups", sizeof(TableGroup), group_codec, group_key, false};
const RecordType MEMBER_RECORD = {"group_members", sizeof(Member), member_codec, member_key, false};
const RecordType LINEAGE_RECORD = {"lineage", sizeof(Lineage), lineage_codec, sole_key, false};
const RecordType SCRUB_PROGRESS_RECORD = {"scrubs", sizeof(ScrubProgress), scrub_progress_codec,
                                          scrub_progress_key, false};
