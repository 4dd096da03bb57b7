#include "storage/segment/reader.h"
#include "sql/kernels/expression_kernels.h"
#include "sql/plan/row_action.h"
#include "sql/types/widening.h"
#include "sql/vector/quotients.h"
#include "storage/segment/sparse.h"

/* The rows that one vector is made of. */
typedef struct {
    const RowSet *sets;
    BlockRows parts[GROUP_BLOCKS];
    size_t count;
    uint32_t rows;
} Parts;

/* So that a condition or a grouping on the text is worked out once, and not for every row. */
static const Dictionary *dictionary_of_fill(const TableColumn *column, Arena *arena)
{
    Vector entry = vector_constant(column->type, column->history.fill, 1, arena);
    Dictionary only = {dictionary_new_id(), entry.values, 1, .distinct = true, .sorted = true};
    return arena_copy(arena, &only, sizeof only);
}

Status reader_open(ColumnReader *reader, Segment *segment, const TableColumn *column, Arena *arena,
                   Error *err)
{
    *reader =
        (ColumnReader){.pins = reader->pins, .decoded = reader->decoded, .bytes_read = reader->bytes_read};
    if (reader->decoded)
        reader->decoded->texts = NULL;
    FOR_EACH (former, column->history.formers) {
        if (!segment_column(segment, former->field))
            continue;
        reader->altered = type_is_comparable(former->type, column->type) ? NULL : column;
        reader->stored = former->type;
        return segment_find_column(segment, former->field, former->type, &reader->column, err);
    }
    if (!column->history.added || segment_column(segment, column->field))
        return segment_find_column(segment, column->field, column->type, &reader->column, err);
    reader->altered = column;
    reader->column = segment_blank_column(segment, column->history.fill.null, arena);
    if (type_is_text(column->type))
        reader->dictionary = dictionary_of_fill(column, arena);
    return OK;
}

void reader_open_addresses(ColumnReader *reader, uint64_t segment)
{
    *reader = (ColumnReader){.segment = segment};
}

Status reader_locate(ColumnReader *reader, RowSet set, BlockRows *out, Error *err)
{
    const ChunkHeader *chunk = &reader->column->chunks[set.block / GROUP_BLOCKS];
    reader->bytes_read += (uint64_t)chunk->size * set.count / chunk->rows;
    *out = (BlockRows){.rows = set.rows, .count = set.count};
    return column_block(reader->column, set.block, &out->block, err);
}

/* With room for kernels to overrun. */
static void *allocate_slots(Arena *arena, size_t size)
{
    return arena_alloc(arena, size + BLOCK_OVERRUN);
}

static const uint8_t *read_nulls(const Parts *parts, Arena *arena)
{
    bool any = false;
    for (size_t i = 0; i < parts->count; i++)
        any |= parts->parts[i].block->null_count > 0;
    if (!any)
        return NULL;
    uint8_t *nulls = allocate_slots(arena, parts->rows);
    for (size_t i = 0, at = 0; i < parts->count; at += parts->parts[i++].count)
        block_read_nulls(parts->parts[i], nulls + at);
    return nulls;
}

static Vector read_stored(const Parts *parts, Lane narrowest, Arena *arena)
{
    Vector vector = {.min = I128_MAX, .max = I128_MIN};
    for (size_t i = 0; i < parts->count; i++) {
        vector.min = MIN(vector.min, parts->parts[i].block->min);
        vector.max = MAX(vector.max, parts->parts[i].block->max);
    }
    Lane needed = lane_for_range(vector.min, vector.max);
    vector.lane = MAX(narrowest, needed);
    vector.constant = vector.min == vector.max;
    size_t size = lane_size(vector.lane);
    char *values = allocate_slots(arena, parts->rows * size);
    for (size_t i = 0, at = 0; i < parts->count; at += parts->parts[i++].count)
        block_read_integers(parts->parts[i], vector.lane, values + at * size);
    vector.values = values;
    return vector;
}

static Vector as_reals(const ColumnHeader *header, const int64_t *stored, uint32_t rows, Arena *arena)
{
    double *values = allocate_slots(arena, rows * sizeof *values);
    pack_kernels()->decode_reals(header, stored, rows, values);
    return (Vector){.values = values, .lane = LANE_F64};
}

/* Whether texts point into a file that outlasts the query. */
static bool texts_are_stable(const SegmentColumn *column)
{
    return !column->header->compressed && !segment_supplier(column->segment);
}

static Status decode_texts(const ColumnReader *reader, BlockRows rows, const SymbolTable *symbols,
                           Arena *arena, Text *out, Error *err)
{
    return symbols && !rows.rows && reader->need != NEEDS_BYTES
               ? block_read_stand_ins(rows.block, symbols, reader->need, arena, out, err)
               : block_read_texts(rows, symbols, arena, out, err);
}

/* As decode_texts, but decodes no block twice running. */
static Status recall_texts(const ColumnReader *reader, uint32_t block, BlockRows rows,
                           const SymbolTable *symbols, Arena *arena, Text *out, Error *err)
{
    DecodedBlock *decoded = reader->decoded;
    if (!decoded->texts || decoded->block != block) {
        if (rows.rows)
            return decode_texts(reader, rows, symbols, arena, out, err);
        decoded->texts = NULL;
        arena_reset(&decoded->arena);
        Text *texts = allocate_slots(&decoded->arena, rows.count * sizeof *texts);
        TRY(decode_texts(reader, rows, symbols, &decoded->arena, texts, err));
        decoded->texts = texts;
        decoded->block = block;
    }
    if (!rows.rows)
        memcpy(out, decoded->texts, rows.count * sizeof *out);
    for (size_t i = 0; rows.rows && i < rows.count; i++)
        out[i] = decoded->texts[rows.rows[i]];
    return OK;
}

static Status read_texts(const ColumnReader *reader, const Parts *parts, Arena *arena, Vector *out,
                         Error *err)
{
    const SymbolTable *symbols;
    TRY(column_symbols(reader->column, &symbols, err));
    Text *texts = allocate_slots(arena, parts->rows * sizeof *texts);
    for (size_t i = 0, at = 0; i < parts->count; at += parts->parts[i++].count)
        TRY(symbols && reader->decoded
                ? recall_texts(reader, parts->sets[i].block, parts->parts[i], symbols, arena, texts + at, err)
                : decode_texts(reader, parts->parts[i], symbols, arena, texts + at, err));
    *out = (Vector){.values = texts, .lane = LANE_TEXT, .stable = texts_are_stable(reader->column)};
    return OK;
}

static Status want_dictionary(ColumnReader *reader, size_t reads, Error *err)
{
    return reader->dictionary
               ? OK
               : dictionary_acquire(reader->column, reads, reader->pins, &reader->dictionary, err);
}

static Status fetch_entry(const SegmentColumn *column, uint32_t code, Arena *arena, Text *out, Error *err)
{
    const SymbolTable *symbols;
    uint16_t row = code % BLOCK_ROWS;
    BlockRows entry = {.rows = &row, .count = 1};
    TRY(column_symbols(column, &symbols, err));
    TRY(column_entry_block(column, code / BLOCK_ROWS, &entry.block, err));
    return block_read_texts(entry, symbols, arena, out, err);
}

/* Turns a vector of codes into one of text. */
static Status resolve_codes(ColumnReader *reader, uint32_t rows, Arena *arena, Vector *vector, Error *err)
{
    TRY(want_dictionary(reader, rows, err));
    if (reader->dictionary) {
        vector->dictionary = reader->dictionary;
        vector->stable = true;
        return OK;
    }
    Text *texts = allocate_slots(arena, rows * sizeof *texts);
    for (uint32_t i = 0, last = 0; i < rows; i++) {
        uint32_t code = (uint32_t)lane_get(vector->lane, vector->values, i);
        if (i > 0 && code == last)
            texts[i] = texts[i - 1];
        else
            TRY(fetch_entry(reader->column, code, arena, &texts[i], err));
        last = code;
    }
    *vector = (Vector){.values = texts, .lane = LANE_TEXT, .stable = texts_are_stable(reader->column)};
    return OK;
}

static Status read_values(ColumnReader *reader, const Parts *parts, Arena *arena, Vector *out, Error *err)
{
    const ColumnHeader *header = reader->column->header;
    switch (header->coding) {
    case CODING_TEXT:
        return read_texts(reader, parts, arena, out, err);
    case CODING_DICTIONARY:
        *out = read_stored(parts, LANE_I8, arena);
        return resolve_codes(reader, parts->rows, arena, out, err);
    case CODING_INTEGER:
        *out = read_stored(parts, LANE_I8, arena);
        return OK;
    default:
        *out = as_reals(header, read_stored(parts, LANE_I64, arena).values, parts->rows, arena);
        return OK;
    }
}

/* Turns the stored integers into values of the column as it is now. */
static Status bring_up_to_date(const ColumnReader *reader, uint32_t rows, Arena *arena, Vector *vector,
                               Error *err)
{
    Type type = reader->altered->type;
    Vector stored = *vector;
    if (type_is_text(type)) {
        vector->dictionary = reader->dictionary;
        vector->stable = true;
    } else if (reader->column->blanks) {
        *vector = vector_constant(type, reader->altered->history.fill, rows, arena);
    } else if (type_is_real(type)) {
        double *values = allocate_slots(arena, rows * sizeof *values);
        expression_kernels()->to_real[stored.lane](stored.values, 1, values, rows);
        *vector = vector_wrap(LANE_F64, values, stored.nulls, rows);
    } else if (!vector_scale(&stored, rescaling_factor(reader->stored, type), type, rows, arena, vector)) {
        return fail(err, ERR_CORRUPT, "a segment has a value that its column's type cannot hold");
    }
    return OK;
}

static Vector read_addresses(uint64_t segment, const RowSet *sets, size_t set_count, Arena *arena)
{
    size_t rows = 0;
    for (size_t i = 0; i < set_count; i++)
        rows += sets[i].count;
    i128 *values = arena_alloc(arena, rows * sizeof *values), *next = values;
    for (const RowSet *set = sets; set < sets + set_count; set++)
        for (uint32_t i = 0; i < set->count; i++)
            *next++ = address_make(segment, set->block * BLOCK_ROWS + (set->rows ? set->rows[i] : i));
    return (Vector){.values = values,
                    .lane = LANE_I128,
                    .min = address_make(segment, 0),
                    .max = address_make(segment, UINT32_MAX)};
}

Status reader_read(ColumnReader *reader, const RowSet *sets, size_t set_count, Arena *arena, Vector *out,
                   Error *err)
{
    assert(set_count > 0 && set_count <= GROUP_BLOCKS);
    if (UNLIKELY(!reader->column)) {
        *out = read_addresses(reader->segment, sets, set_count, arena);
        return OK;
    }
    Parts parts;
    parts.sets = sets;
    parts.count = set_count;
    parts.rows = 0;
    for (size_t i = 0; i < set_count; i++) {
        TRY(reader_locate(reader, sets[i], &parts.parts[i], err));
        parts.rows += sets[i].count;
    }
    TRY(read_values(reader, &parts, arena, out, err));
    out->nulls = read_nulls(&parts, arena);
    out->constant &= !out->nulls;
    return UNLIKELY(reader->altered) ? bring_up_to_date(reader, parts.rows, arena, out, err) : OK;
}

static Status text_value(ColumnReader *reader, uint32_t stored, Arena *arena, Value *out, Error *err)
{
    Vector one;
    if (reader->column->header->coding == CODING_TEXT) {
        RowSet row = {.block = stored / BLOCK_ROWS, .count = 1, .rows = &(uint16_t){stored % BLOCK_ROWS}};
        TRY(reader_read(reader, &row, 1, arena, &one, err));
    } else {
        one = (Vector){.values = &stored, .lane = LANE_I32};
        TRY(resolve_codes(reader, 1, arena, &one, err));
    }
    *out = (Value){.text = text_str(vector_text(&one, 0))};
    return OK;
}

Status reader_value(ColumnReader *reader, i128 stored, Arena *arena, Value *out, Error *err)
{
    const ColumnHeader *header = reader->column->header;
    if (header->coding == CODING_TEXT || header->coding == CODING_DICTIONARY)
        return text_value(reader, (uint32_t)stored, arena, out, err);
    *out = (Value){.integer = stored};
    if (header->coding != CODING_INTEGER)
        pack_kernels()->decode_reals(header, &(int64_t){(int64_t)stored}, 1, &out->real);
    else if (reader->column->blanks)
        *out = reader->altered->history.fill;
    else if (reader->altered)
        *out = value_widen(reader->stored, *out, reader->altered->type);
    return OK;
}

Status reader_codes(ColumnReader *reader, RowSet set, Arena *arena, Vector *out, Error *err)
{
    Parts parts = {.count = 1, .rows = set.count};
    TRY(reader_locate(reader, set, &parts.parts[0], err));
    *out = read_stored(&parts, LANE_I8, arena);
    out->nulls = read_nulls(&parts, arena);
    return OK;
}

Status reader_entries(ColumnReader *reader, uint32_t block, Arena *arena, Vector *out, Error *err)
{
    uint32_t count = block_size(reader->column->header->entry_count, block);
    TRY(want_dictionary(reader, count, err));
    if (reader->dictionary) {
        const Text *entries = reader->dictionary->entries + (size_t)block * BLOCK_ROWS;
        *out = (Vector){.values = entries, .lane = LANE_TEXT, .stable = true};
        return OK;
    }
    Parts parts = {.parts[0].count = count, .count = 1, .rows = count};
    TRY(column_entry_block(reader->column, block, &parts.parts[0].block, err));
    return read_texts(&(ColumnReader){.column = reader->column}, &parts, arena, out, err);
}
