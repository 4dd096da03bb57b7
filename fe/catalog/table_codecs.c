/* The stored form of tables, their partitions and their files. */
#include "fe/catalog/codecs.h"

static void column_codec(Codec *codec, TableColumn *column)
{
    if (codec->format == CATALOG_FORMAT_1) {
        codec_u32(codec, &column->field);
        codec_str(codec, &column->name);
        type_codec(codec, &column->type);
        codec_bool(codec, &column->nullable);
    } else {
        stored_column_codec(codec, column);
        codec_str(codec, &column->name);
        codec_i64(codec, &column->auto_start);
        codec_str(codec, &column->generated_sql);
        codec_str(codec, &column->on_update_sql);
    }
    codec_str(codec, &column->default_sql);
    codec_str(codec, &column->comment);
    codec_f64(codec, &column->statistics.distinct);
    codec_f64(codec, &column->statistics.null_fraction);
    codec_f64(codec, &column->statistics.width);
    value_codec(codec, column->type, &column->statistics.min);
    value_codec(codec, column->type, &column->statistics.max);
}

static void schema_codec(Codec *codec, Table *schema)
{
    codec_u64(codec, &schema->id);
    codec_str(codec, &schema->database);
    codec_str(codec, &schema->name);
    CODEC_LIST(codec, &schema->columns);
    FOR_EACH (column, schema->columns)
        column_codec(codec, column);
    codec_u32(codec, &schema->key_count);
    CODEC_LIST(codec, &schema->hash_columns);
    FOR_EACH (position, schema->hash_columns)
        codec_u32(codec, position);
    codec_u32(codec, &schema->shard_count);
    codec_u64(codec, &schema->group);
    codec_u64(codec, &schema->rows);
    if (codec->format == CATALOG_FORMAT_1) {
        schema->last_field = (uint32_t)schema->columns.count;
    } else {
        codec_u32(codec, &schema->last_field);
        codec_u32(codec, &schema->revision);
    }
}

static void view_codec(Codec *codec, View *view)
{
    codec_str(codec, &view->sql);
    codec_str(codec, &view->database);
    account_name_codec(codec, &view->definer);
    codec_bool(codec, &view->mode.ansi_quotes);
    codec_bool(codec, &view->mode.pipes_as_concat);
    codec_bool(codec, &view->mode.no_backslash_escapes);
    if (codec->format != CATALOG_FORMAT_1)
        star_meanings_codec(codec, &view->stars);
}

static void dropped_codec(Codec *codec, Dropped *dropped)
{
    CODEC_ENUM(codec, dropped->kind, DROP_KIND_COUNT);
    codec_i64(codec, &dropped->time);
    codec_u64(codec, &dropped->database);
    codec_u64(codec, &dropped->origin);
    codec_str(codec, &dropped->name);
}

static void tablet_codec(Codec *codec, Tablet *tablet)
{
    codec_u64(codec, &tablet->id);
    codec_u64(codec, &tablet->version);
    codec_u64(codec, &tablet->rows);
    codec_u64(codec, &tablet->bytes);
    codec_u64(codec, &tablet->file_count);
    CODEC_LIST(codec, &tablet->replicas);
    FOR_EACH (replica, tablet->replicas) {
        codec_u64(codec, &replica->backend);
        codec_u64(codec, &replica->version);
        codec_u64(codec, &replica->missed);
        if (codec->format != CATALOG_FORMAT_1)
            codec_bool(codec, &replica->damaged);
    }
}

static void partition_codec(Codec *codec, void *record)
{
    Partition *partition = record;
    codec_u64(codec, &partition->id);
    if (codec->format != CATALOG_FORMAT_1) {
        codec_u64(codec, &partition->table);
        codec_u64(codec, &partition->group);
        codec_u64(codec, &partition->origin);
    }
    codec_u64(codec, &partition->version);
    codec_i64(codec, &partition->version_time);
    CODEC_LIST(codec, &partition->tablets);
    FOR_EACH (tablet, partition->tablets)
        tablet_codec(codec, tablet);
}

static MapKey partition_key(const void *record)
{
    return (MapKey){.number = ((const Partition *)record)->id};
}

static void layout_codec(Codec *codec, void *record)
{
    Layout *layout = record;
    codec_u64(codec, &layout->table);
    codec_str(codec, &layout->database);
    codec_str(codec, &layout->name);
    partitioning_codec(codec, &layout->partitioning);
}

static MapKey layout_key(const void *record)
{
    return (MapKey){.number = ((const Layout *)record)->table};
}

/* In format 1 a table has one partition, inside its record. */
static void table_codec(Codec *codec, CatalogTable *table, Partition *inner)
{
    schema_codec(codec, &table->schema);
    codec_str(codec, &table->comment);
    codec_i64(codec, &table->created);
    codec_bool(codec, &table->is_view);
    view_codec(codec, &table->view);
    codec_u32(codec, &table->pending);
    codec_u32(codec, &table->min_load_replicas);
    properties_codec(codec, &table->properties);
    if (codec->format == CATALOG_FORMAT_1) {
        partition_codec(codec, inner);
    } else {
        codec_u64(codec, &table->version);
        codec_i64(codec, &table->version_time);
        codec_u64(codec, &table->bytes);
        codec_i64(codec, &table->rescheduled);
        codec_u64(codec, &table->numbers_reserved);
        codec_u64(codec, &table->alteration);
        codec_i64(codec, &table->altered);
        dropped_codec(codec, &table->dropped);
    }
    CODEC_ENUM(codec, table->schema.model, MODEL_COUNT);
}

void catalog_table_codec(Codec *codec, void *record)
{
    table_codec(codec, record, &(Partition){0});
}

void edit_put_format_1_table(Edit *edit, Str bytes)
{
    Codec codec = codec_reader(bytes, edit->arena);
    codec.format = CATALOG_FORMAT_1;
    CatalogTable table = {0};
    Partition partition = {0};
    table_codec(&codec, &table, &partition);
    partition.table = table.schema.id;
    partition.group = table.schema.group;
    TablePartition only = {
        .id = partition.id, .group = partition.group, .shard_count = table.schema.shard_count};
    if (!table.is_view) {
        edit_put(edit, RECORD_PARTITION, &partition);
        edit_put(
            edit, RECORD_LAYOUT,
            &(Layout){
                table.schema.id, table.schema.database, table.schema.name, {.partitions = {&only, 1, 1}}});
    }
    table.version = partition.version;
    table.version_time = partition.version_time;
    table.bytes = partition_totals(&partition).bytes;
    edit_put(edit, RECORD_TABLE, &table);
}

static MapKey table_key(const void *record)
{
    const CatalogTable *table = record;
    return (MapKey){.name = table->schema.database, .subname = table->schema.name};
}

static void summaries_codec(Codec *codec, void *record)
{
    Summaries *summaries = record;
    codec_u64(codec, &summaries->table);
    codec_view(codec, &summaries->encoded);
}

static MapKey summaries_key(const void *record)
{
    return (MapKey){.number = ((const Summaries *)record)->table};
}

static void file_codec(Codec *codec, void *record)
{
    DataFile *file = record;
    codec_u64(codec, &file->id);
    codec_u64(codec, &file->tablet);
    codec_u32(codec, &file->shard);
    codec_u64(codec, &file->version);
    codec_u64(codec, &file->rows);
    codec_u64(codec, &file->bytes);
    codec_u64(codec, &file->checksum);
    codec_u64(codec, &file->deletes_from);
    key_range_codec(codec, &file->keys);
    if (codec->format != CATALOG_FORMAT_1)
        codec_str(codec, &file->writer_tag);
    if (codec_since(codec, CATALOG_FORMAT_3))
        object_place_codec(codec, &file->place);
}

static MapKey file_key(const void *record)
{
    const DataFile *file = record;
    return (MapKey){.number = file->tablet, .subnumber = file->id};
}

static void garbage_codec(Codec *codec, void *record)
{
    Garbage *garbage = record;
    codec_u64(codec, &garbage->id);
    codec_u64(codec, &garbage->version);
    codec_u64(codec, &garbage->backend);
    codec_u64(codec, &garbage->table); /* format 1 has a tablet here, which no reader can be using */
    if (codec->format == CATALOG_FORMAT_1)
        garbage->tablet = garbage->table;
    else
        codec_u64(codec, &garbage->tablet);
    ids_codec(codec, &garbage->files);
    codec_bool(codec, &garbage->evicted);
    if (codec_since(codec, CATALOG_FORMAT_3))
        ids_codec(codec, &garbage->objects);
}

static MapKey garbage_key(const void *record)
{
    const Garbage *garbage = record;
    return (MapKey){.number = garbage->backend, .subnumber = garbage->id};
}

const RecordType PARTITION_RECORD = {"partitions", sizeof(Partition), partition_codec, partition_key, false};
const RecordType LAYOUT_RECORD = {"layouts", sizeof(Layout), layout_codec, layout_key, false};
const RecordType TABLE_RECORD = {"tables", sizeof(CatalogTable), catalog_table_codec, table_key, false};
const RecordType SUMMARIES_RECORD = {"summaries", sizeof(Summaries), summaries_codec, summaries_key, true};
const RecordType FILE_RECORD = {"files", sizeof(DataFile), file_codec, file_key, false};
const RecordType GARBAGE_RECORD = {"garbage", sizeof(Garbage), garbage_codec, garbage_key, false};
