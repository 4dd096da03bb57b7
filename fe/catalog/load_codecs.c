/* The stored form of what is remembered of loads. */
#include "fe/catalog/codecs.h"

static void load_span_codec(Codec *codec, void *record)
{
    LoadSpan *span = record;
    codec_u64(codec, &span->first);
    codec_u64(codec, &span->end);
    if (codec_since(codec, CATALOG_FORMAT_3))
        codec_u64(codec, &span->version);
}

static MapKey load_span_key(const void *record)
{
    return (MapKey){.number = ((const LoadSpan *)record)->first};
}

static void label_codec(Codec *codec, void *record)
{
    Label *label = record;
    codec_u64(codec, &label->database);
    codec_str(codec, &label->name);
    codec_u64(codec, &label->load);
    codec_i64(codec, &label->committed);
}

static MapKey label_key(const void *record)
{
    const Label *label = record;
    return (MapKey){.number = label->database, .subname = label->name};
}

static void new_file_codec(Codec *codec, NewFile *file)
{
    uint64_t *numbers[] = {&file->id,       &file->tablet,   &file->rows,  &file->bytes,
                           &file->checksum, &file->sequence, &file->erased};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        codec_u64(codec, numbers[i]);
    ids_codec(codec, &file->holders);
    key_range_codec(codec, &file->keys);
    if (codec_since(codec, CATALOG_FORMAT_3))
        object_place_codec(codec, &file->place);
}

static void prepared_codec(Codec *codec, void *record)
{
    PreparedWrite *prepared = record;
    codec_u64(codec, &prepared->id);
    codec_str(codec, &prepared->database);
    codec_str(codec, &prepared->label);
    account_name_codec(codec, &prepared->user);
    codec_i64(codec, &prepared->began);
    codec_i64(codec, &prepared->expires);
    CODEC_LIST(codec, &prepared->files);
    FOR_EACH (file, prepared->files)
        new_file_codec(codec, file);
    if (prepared->files.count == 0)
        return;
    catalog_table_codec(codec, &prepared->table);
    codec_str(codec, &prepared->writer_tag);
    if (codec_since(codec, CATALOG_FORMAT_3))
        codec_str(codec, &prepared->compute_group);
    codec_str(codec, &prepared->summaries);
    CODEC_LIST(codec, &prepared->deferral.columns);
    FOR_EACH (position, prepared->deferral.columns)
        codec_u32(codec, position);
    codec_str(codec, &prepared->deferral.time_zone);
    codec_u64(codec, &prepared->deferral.workload);
}

static MapKey prepared_key(const void *record)
{
    return (MapKey){.number = ((const PreparedWrite *)record)->id};
}

const RecordType LOAD_SPAN_RECORD = {"load_spans", sizeof(LoadSpan), load_span_codec, load_span_key, false};
const RecordType LABEL_RECORD = {"labels", sizeof(Label), label_codec, label_key, false};
const RecordType PREPARED_RECORD = {"prepared", sizeof(PreparedWrite), prepared_codec, prepared_key, false};
