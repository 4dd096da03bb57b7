#include "fe/catalog/state.h"
#include "fe/catalog/store.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const Snapshot *edit_state(const Edit *edit)
{
    return &edit->state;
}

Arena *edit_arena(const Edit *edit)
{
    return edit->arena;
}

const Liveness *edit_liveness(const Edit *edit)
{
    return edit->liveness;
}

uint64_t edit_new_ids(Edit *edit, uint64_t count)
{
    uint64_t first = edit->state.counters.next_id;
    edit->state.counters.next_id += count;
    return first;
}

void edit_describe(Edit *edit, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    edit->description = str_copy(edit->arena, str_of(line));
}

/* Big-endian, so that rows with rising ids are appended to one page. */
static void key_codec(Codec *codec, MapKey *key)
{
    uint64_t numbers[] = {htobe64(key->number), htobe64(key->subnumber)};
    codec_raw(codec, numbers, sizeof numbers);
    key->number = be64toh(numbers[0]);
    key->subnumber = be64toh(numbers[1]);
    codec_view(codec, &key->name);
    codec_view(codec, &key->subname);
}

static Str encode_key(MapKey key, Arena *arena)
{
    Buffer bytes = {0};
    Codec codec = codec_writer(&bytes);
    key_codec(&codec, &key);
    return buffer_finish(&bytes, arena);
}

Status edit_replay(Edit *edit, const RowChange *row, Error *err)
{
    if (record_types[row->kind]->on_disk_only)
        return OK;
    if (row->record.length == 0) {
        MapKey key = {0};
        Codec codec = codec_reader(row->key, edit->arena);
        key_codec(&codec, &key);
        state_remove(&edit->state, row->kind, &key);
        return codec_finish(&codec, "a key", err);
    }
    MapEntry *entry;
    TRY(record_decode(row->kind, row->record, CATALOG_FORMAT, &entry, err));
    state_put(&edit->state, row->kind, entry);
    LIST_PUSH(edit->arena, &edit->made, entry);
    return OK;
}

/* The copy in memory is decoded from the stored bytes, so it is just what a restart would load. */
void edit_put(Edit *edit, RecordKind kind, const void *record)
{
    const RecordType *type = record_types[kind];
    Buffer bytes = {0};
    Codec codec = codec_writer(&bytes);
    type->codec(&codec, (void *)record);
    RowChange row = {kind, encode_key(type->key(record), edit->arena), buffer_finish(&bytes, edit->arena)};
    LIST_PUSH(edit->arena, &edit->rows, row);
    Error err;
    if (edit_replay(edit, &row, &err) != OK)
        abort(); /* our own codec is wrong, and storing this row would stop the next start */
}

void edit_remove(Edit *edit, RecordKind kind, const void *record)
{
    MapKey key = record_types[kind]->key(record);
    LIST_PUSH(edit->arena, &edit->rows, (RowChange){.kind = kind, .key = encode_key(key, edit->arena)});
    state_remove(&edit->state, kind, &key);
}

bool edit_has(const Edit *edit, RecordKind kind, const void *record)
{
    MapKey key = record_types[kind]->key(record);
    return map_find(edit->state.maps[kind], &key) != NULL;
}

Status edit_read_summaries(Edit *edit, uint64_t table, Str *encoded, Error *err)
{
    Summaries summaries = {.table = table};
    const RecordType *type = record_types[RECORD_SUMMARIES];
    Str key = encode_key(type->key(&summaries), edit->arena), bytes = {0};
    if (edit->store) /* a preview has none */
        TRY(store_read(edit->store, RECORD_SUMMARIES, key, edit->arena, &bytes, err));
    if (bytes.length > 0) {
        Codec codec = codec_reader(bytes, edit->arena);
        type->codec(&codec, &summaries);
        TRY(codec_finish(&codec, "a table's statistics", err));
    }
    *encoded = summaries.encoded;
    return OK;
}

void edit_free(Edit *edit)
{
    FOR_EACH (entry, edit->made)
        map_entry_release(*entry);
    state_free(&edit->state);
    arena_free(edit->arena);
}
