/* The stored form of a DatabaseImage: a header, and then the catalog's own records in the format that it
 * names. So an image stays readable for as long as a catalog of its release does. */
#include "fe/catalog/codecs.h"
#include "fe/catalog/image.h"
#include "sql/base/hash.h"
#include "sql/base/id_map.h"

#define MAGIC "BHBACKUP"
enum { IMAGE_VERSION = 1 };

typedef struct {
    char magic[sizeof MAGIC - 1];
    uint32_t version, catalog_format;
    uint64_t checksum; /* of all that follows */
} Header;

static bool is_name(Str name)
{
    return name.length > 0 && !memchr(name.data, '\0', name.length);
}

static bool has_partition_column(const Table *schema, PartitionColumn wanted)
{
    FOR_EACH (column, schema->columns)
        if (column->field == wanted.field)
            return true;
    return false;
}

static bool is_sound_schema(const DatabaseImage *image, const Table *schema)
{
    const Partitioning *partitioning = schema->partitioning;
    bool sound = schema->columns.count > 0 && schema->key_count <= schema->columns.count &&
                 image_group(image, schema->group) &&
                 (table_is_partitioned(schema) ? partitioning->columns.count > 0
                                               : partitioning->partitions.count == 1);
    FOR_EACH (position, schema->hash_columns)
        sound &= *position < schema->columns.count;
    FOR_EACH (column, partitioning->columns)
        sound &= has_partition_column(schema, *column);
    FOR_EACH (partition, partitioning->partitions) {
        const GroupImage *group = image_group(image, partition->group);
        sound &= group && group->group.shards.count == partition->shard_count;
    }
    return sound;
}

/* Each has an id of its own, and each delete vector a segment in its shard. */
static bool are_sound_files(FileImages files, uint32_t shard_count)
{
    bool sound = true;
    IdMap by_id = {0};
    FOR_EACH (file, files) {
        sound &= file->shard < shard_count && file->place.object != 0 && !id_map_get(&by_id, file->id);
        id_map_put(&by_id, file->id, file);
    }
    FOR_EACH (file, files) {
        const DataFile *segment = id_map_get(&by_id, file->deletes_from);
        if (file->deletes_from)
            sound &= segment && !segment->deletes_from && segment->shard == file->shard &&
                     file->rows <= segment->rows;
    }
    id_map_free(&by_id);
    return sound;
}

static void files_codec(Codec *codec, TableImage *copy)
{
    const Partitioning *partitioning = copy->table.schema.partitioning;
    CODEC_LIST(codec, &copy->files);
    codec_require(codec, copy->files.count == partitioning->partitions.count);
    for (size_t i = 0; i < copy->files.count && !codec->failed; i++) {
        FileImages *files = &copy->files.items[i];
        CODEC_LIST(codec, files);
        FOR_EACH (file, *files)
            FILE_RECORD.codec(codec, file);
        if (codec_is_reading(codec))
            codec_require(codec, are_sound_files(*files, partitioning->partitions.items[i].shard_count));
    }
}

static void summaries_codec(Codec *codec, TableImage *copy)
{
    TableColumns columns = copy->table.schema.columns;
    bool has_them = copy->summaries != NULL;
    codec_bool(codec, &has_them);
    if (has_them && codec_is_reading(codec) && codec_require(codec, columns.count <= codec->in.length))
        copy->summaries = arena_array(codec->arena, ColumnSummary, columns.count);
    for (size_t i = 0; copy->summaries && i < columns.count; i++)
        summary_codec(codec, columns.items[i].type, &copy->summaries[i]);
}

static void table_image_codec(Codec *codec, const DatabaseImage *image, TableImage *copy)
{
    CatalogTable *table = &copy->table;
    catalog_table_codec(codec, table);
    codec_require(codec, is_name(table->schema.name) && !table_is_dropped(table) && !table->pending);
    if (table->is_view || codec->failed)
        return;
    if (codec_is_reading(codec))
        table->schema.partitioning = arena_new(codec->arena, Partitioning);
    partitioning_codec(codec, (Partitioning *)table->schema.partitioning);
    codec_require(codec, is_sound_schema(image, &table->schema));
    files_codec(codec, copy);
    summaries_codec(codec, copy);
}

static void image_codec(Codec *codec, DatabaseImage *image)
{
    DATABASE_RECORD.codec(codec, &image->database);
    CODEC_LIST(codec, &image->groups);
    FOR_EACH (group, image->groups) {
        GROUP_RECORD.codec(codec, &group->group);
        codec_str(codec, &group->vault);
        codec_require(codec, group->group.shards.count > 0);
    }
    CODEC_LIST(codec, &image->tables);
    FOR_EACH (copy, image->tables)
        table_image_codec(codec, image, copy);
}

Buffer image_encode(const DatabaseImage *image)
{
    Header header = {MAGIC, IMAGE_VERSION, CATALOG_FORMAT, 0};
    Buffer out = {0};
    buffer_append(&out, &header, sizeof header);
    Codec codec = codec_writer(&out);
    image_codec(&codec, (DatabaseImage *)image);
    header.checksum = hash_bytes(out.data + sizeof header, out.length - sizeof header);
    memcpy(out.data, &header, sizeof header);
    return out;
}

Status image_decode(Str bytes, Arena *arena, DatabaseImage *out, Error *err)
{
    Header header;
    if (bytes.length < sizeof header || !str_starts_with(bytes, STR(MAGIC)))
        return fail(err, ERR_CORRUPT, "its manifest is damaged: it does not start as one does");
    memcpy(&header, bytes.data, sizeof header);
    if (header.version != IMAGE_VERSION || header.catalog_format < CATALOG_FORMAT_3 ||
        header.catalog_format > CATALOG_FORMAT)
        return fail(err, ERR_CORRUPT, "its manifest has format %u.%u, which this release cannot read",
                    header.version, header.catalog_format);
    Str body = str_slice(bytes, sizeof header, bytes.length);
    if (hash_bytes(body.data, body.length) != header.checksum)
        return fail(err, ERR_CORRUPT, "its manifest is damaged: the checksum is wrong");
    *out = (DatabaseImage){0};
    Codec codec = codec_reader(body, arena);
    codec.format = header.catalog_format;
    image_codec(&codec, out);
    return codec_finish(&codec, "its manifest", err);
}
