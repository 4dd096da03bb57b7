#include "storage/segment/encoder.h"
#include "storage/segment/block_encode.h"
#include "storage/segment/reals.h"
#include <stdlib.h>

#define TURN_BYTES (512 * KIB)
#define SAMPLE_BYTES (48 * KIB)
#define BLOCK_TEXT_MAX GIB
enum { SAMPLE_PIECE = 256, SAMPLE_ROWS = 4096, PREFETCH_ROWS = 16 };

/* Less text than this is stored as it is, and read in place: training would be most of a small load's
 * work. */
#define COMPRESS_FROM (256 * KIB)

/* Chunks go to the writer this much at a time, so that other columns do not come between them: a vault
 * charges for each request about as much as for half a megabyte. */
#define TOGETHER_BYTES (4 * MIB)

typedef enum { ENCODE_CHOOSE, ENCODE_ROWS, ENCODE_ENTRIES, ENCODE_CLOSE } EncodeStage;

struct ColumnEncoder {
    SegmentWriter *writer;
    ColumnSource source;
    ColumnHeader header;
    const SymbolEncoder *symbols;
    EncodeStage stage;
    uint32_t next_row; /* within the stage */

    Buffer chunk;
    ChunkHeader chunk_header;
    size_t chunk_charge;
    Arena arena, scratch;

    uint32_t chunks_made;
    LIST(NewChunk) held; /* back from the writer */
    size_t held_bytes;
    Arena held_arena;
};

static Coding first_coding(const ColumnSource *source)
{
    if (source->values.dictionary)
        return CODING_DICTIONARY;
    Type type = source->column->type;
    return type_is_text(type) ? CODING_TEXT : type_is_real(type) ? CODING_SCALED_REAL : CODING_INTEGER;
}

ColumnEncoder *encoder_new(SegmentWriter *writer, ColumnSource source, Budget *budget)
{
    const Dictionary *dictionary = source.values.dictionary;
    assert(!dictionary || dictionary->sorted);
    ColumnEncoder *encoder = heap_new(sizeof *encoder);
    *encoder = (ColumnEncoder){.writer = writer,
                               .source = source,
                               .header = {.min = I128_MAX,
                                          .max = I128_MIN,
                                          .entry_count = dictionary ? dictionary->count : 0,
                                          .field = source.column->field,
                                          .type = (uint8_t)source.column->type.id,
                                          .coding = (uint8_t)first_coding(&source)},
                               .arena = arena_make(budget),
                               .scratch = arena_make(budget),
                               .held_arena = arena_make(budget)};
    return encoder;
}

void encoder_free(ColumnEncoder *encoder)
{
    if (!encoder)
        return;
    budget_refund(encoder->arena.budget, encoder->chunk_charge);
    buffer_free(&encoder->chunk);
    arena_free(&encoder->arena);
    arena_free(&encoder->scratch);
    arena_free(&encoder->held_arena);
    free(encoder);
}

static Vector entries_of(const ColumnEncoder *encoder)
{
    return (Vector){.values = encoder->source.values.dictionary->entries, .lane = LANE_TEXT};
}

/* ---- Choosing ---- */

static void train_symbols(ColumnEncoder *encoder, const Vector *texts, uint32_t count)
{
    char *sample = arena_alloc(&encoder->scratch, SAMPLE_BYTES + SAMPLE_PIECE);
    uint32_t ends[SAMPLE_ROWS], rows = 0, size = 0;
    uint64_t seed = 0, whole_bytes = 0;
    for (; rows < MIN(count, SAMPLE_ROWS) && size < SAMPLE_BYTES; ends[rows++] = size) {
        size_t row = random_next(&seed) % count;
        Str text = vector_is_null(texts, row) ? STR("") : text_str(vector_text(texts, row));
        size_t pieces = text.length / SAMPLE_PIECE + 1, start = random_next(&seed) % pieces * SAMPLE_PIECE;
        size_t length = MIN(text.length - start, SAMPLE_PIECE);
        memcpy(sample + size, text.data + start, length);
        size += (uint32_t)length;
        whole_bytes += text.length;
    }
    if (rows > 0 && (double)whole_bytes / rows * count >= (double)COMPRESS_FROM)
        encoder->symbols = symbols_train(sample, ends, rows, &encoder->arena);
    encoder->header.compressed = encoder->symbols != NULL;
}

/* Checks a row group against the exponent so far. A larger one must suit the earlier rows as well. */
static bool choose_exponent(ColumnEncoder *encoder)
{
    const Vector *vector = &encoder->source.values;
    ColumnHeader *header = &encoder->header;
    uint32_t rows = writer_rows(encoder->writer) + encoder->source.omitted;
    uint32_t end = MIN(rows, encoder->next_row + GROUP_ROWS);
    double scale = real_scale(header->exponent);
    for (uint32_t row = encoder->next_row; row < end; row++) {
        int64_t stored;
        if (real_to_scaled(((const double *)vector->values)[row], scale, header->type == TYPE_FLOAT,
                           &stored) ||
            vector_is_null(vector, row))
            continue;
        encoder->next_row = 0;
        if (header->exponent == REAL_EXPONENT_MAX)
            header->coding = CODING_REAL_BITS;
        else
            header->exponent++;
        return header->coding == CODING_REAL_BITS;
    }
    encoder->next_row = end;
    return end == rows;
}

/* True once the column's coding is settled. */
static bool choose(ColumnEncoder *encoder)
{
    if (encoder->header.coding == CODING_SCALED_REAL)
        return choose_exponent(encoder);
    if (encoder->header.coding == CODING_TEXT) {
        train_symbols(encoder, &encoder->source.values, writer_rows(encoder->writer));
    } else if (encoder->header.coding == CODING_DICTIONARY) {
        Vector entries = entries_of(encoder);
        train_symbols(encoder, &entries, encoder->header.entry_count);
    }
    return true;
}

/* ---- Blocks ---- */

static BlockHeader encode_reals(ColumnEncoder *encoder, const Vector *vector, uint32_t rows)
{
    int64_t stored[BLOCK_ROWS];
    const double *values = vector->values;
    bool single = encoder->header.type == TYPE_FLOAT, scaled = encoder->header.coding == CODING_SCALED_REAL;
    double scale = real_scale(encoder->header.exponent);
    for (size_t i = 0; i < rows; i++)
        if (!scaled || !real_to_scaled(values[i], scale, single, &stored[i]))
            stored[i] = real_to_bits(values[i], single);
    return block_encode_integers(stored, vector->nulls, rows, &encoder->chunk);
}

static BlockHeader encode_integers(ColumnEncoder *encoder, const Vector *vector, uint32_t rows)
{
    Lane lane = lane_for_range(vector->min, vector->max) == LANE_I128 ? LANE_I128 : LANE_I64;
    Vector wide = vector_in_lane(vector, lane, rows, &encoder->scratch);
    void *values = (void *)wide.values;
    if (wide.values == vector->values)
        values = arena_copy(&encoder->scratch, values, rows * lane_size(lane));
    return lane == LANE_I128 ? block_encode_wide(values, vector->nulls, rows, &encoder->chunk)
                             : block_encode_integers(values, vector->nulls, rows, &encoder->chunk);
}

static Status encode_texts(ColumnEncoder *encoder, const Vector *vector, uint32_t rows, BlockHeader *out,
                           Error *err)
{
    const Text *texts = vector->values;
    uint32_t ends[BLOCK_ROWS];
    size_t size = 0;
    for (size_t i = 0; i < rows; i++) {
        size += vector_is_null(vector, i) ? 0 : texts[i].length;
        ends[i] = (uint32_t)size;
    }
    if (size >= BLOCK_TEXT_MAX || encoder->chunk.length >= BLOCK_TEXT_MAX)
        return fail(err, ERR_TOO_LONG, "column '%.*s' has over 1 GiB of text in a few thousand rows",
                    STR_ARG(encoder->source.column->name));
    Bytes joined;
    TRY(arena_bytes(&encoder->scratch, size, &joined, err));
    for (size_t i = 0, start = 0; i < rows; start = ends[i++]) {
        const Text *later = &texts[MIN(i + PREFETCH_ROWS, rows - 1)];
        __builtin_prefetch(text_data(later));
        __builtin_prefetch(text_data(later) + later->length);
        memcpy((char *)joined.data + start, text_data(&texts[i]), ends[i] - start);
    }
    JoinedTexts block = {.bytes = joined.data, .ends = ends, .nulls = vector->nulls, .rows = rows};
    bool random_access = encoder->stage == ENCODE_ENTRIES || encoder->source.leads_key;
    *out = block_encode_texts(block, encoder->symbols, random_access, &encoder->chunk);
    return OK;
}

static Status encode_block(ColumnEncoder *encoder, uint32_t rows, BlockHeader *out, Error *err)
{
    const ColumnSource *source = &encoder->source;
    Vector all = encoder->stage == ENCODE_ENTRIES ? entries_of(encoder) : source->values;
    Vector vector = encoder->stage == ENCODE_ROWS && source->order
                        ? vector_gather(&all, source->order + encoder->next_row, rows, &encoder->scratch)
                        : vector_slice(&all, encoder->next_row);
    if (vector.lane == LANE_TEXT)
        return encode_texts(encoder, &vector, rows, out, err);
    *out = vector.lane == LANE_F64 ? encode_reals(encoder, &vector, rows)
                                   : encode_integers(encoder, &vector, rows);
    return OK;
}

/* ---- Chunks ---- */

static void begin_chunk(ColumnEncoder *encoder, uint32_t rows)
{
    size_t headers = blocks_for(rows) * sizeof(BlockHeader);
    encoder->chunk.length = 0;
    buffer_reserve(&encoder->chunk, headers);
    encoder->chunk.length = headers;
    encoder->chunk_header = (ChunkHeader){.min = I128_MAX, .max = I128_MIN, .rows = rows};
}

static void record_block(ColumnEncoder *encoder, BlockHeader block)
{
    chunk_place_block(&encoder->chunk, encoder->next_row / BLOCK_ROWS % GROUP_BLOCKS, block);
    ChunkHeader *chunk = &encoder->chunk_header;
    chunk->null_count += block.null_count;
    if (block.null_count < block.rows) {
        chunk->min = MIN(chunk->min, block.min);
        chunk->max = MAX(chunk->max, block.max);
    }
    if (encoder->stage == ENCODE_ENTRIES)
        encoder->header.entry_bytes += block.text_bytes;
    encoder->next_row += block.rows;
}

/* The last of those that go together is not copied. */
static Status add_chunk(ColumnEncoder *encoder, ChunkHeader header, Str data, Error *err)
{
    bool is_last =
        ++encoder->chunks_made == column_chunk_count(&encoder->header, writer_rows(encoder->writer));
    encoder->held_bytes += data.length;
    bool waits = !is_last && encoder->held_bytes < TOGETHER_BYTES;
    LIST_PUSH(&encoder->arena, &encoder->held,
              (NewChunk){header, waits ? str_copy(&encoder->held_arena, data) : data});
    if (waits)
        return OK;
    TRY(writer_add_chunks(encoder->writer, encoder->source.position, encoder->held.items, encoder->held.count,
                          err));
    encoder->held.count = encoder->held_bytes = 0;
    arena_reset(&encoder->held_arena);
    return OK;
}

static Status end_chunk(ColumnEncoder *encoder, Error *err)
{
    ColumnHeader *column = &encoder->header;
    ChunkHeader chunk = encoder->chunk_header;
    if (encoder->stage == ENCODE_ROWS) {
        column->min = MIN(column->min, chunk.min);
        column->max = MAX(column->max, chunk.max);
        column->null_count += chunk.null_count;
    }
    return add_chunk(encoder, chunk, buffer_str(&encoder->chunk), err);
}

/* A turn's worth of the `total` rows or entries. */
static Status encode_some(ColumnEncoder *encoder, uint32_t total, Error *err)
{
    for (size_t work = 0; work < TURN_BYTES && encoder->next_row < total;) {
        uint32_t left = total - encoder->next_row;
        if (encoder->next_row % GROUP_ROWS == 0)
            begin_chunk(encoder, MIN(left, GROUP_ROWS));
        BlockHeader block;
        arena_reset(&encoder->scratch);
        TRY(encode_block(encoder, MIN(left, BLOCK_ROWS), &block, err));
        record_block(encoder, block);
        if (encoder->next_row % GROUP_ROWS == 0 || encoder->next_row == total)
            TRY(end_chunk(encoder, err));
        work += block.text_bytes + block.rows * sizeof(uint32_t);
    }
    budget_overdraw(encoder->arena.budget, encoder->chunk.capacity - encoder->chunk_charge);
    encoder->chunk_charge = encoder->chunk.capacity;
    return OK;
}

static Status close_column(ColumnEncoder *encoder, Error *err)
{
    writer_set_column(encoder->writer, encoder->source.position, encoder->header);
    if (!encoder->symbols)
        return OK;
    Str table = {(const char *)symbols_table(encoder->symbols), sizeof(SymbolTable)};
    return add_chunk(encoder, (ChunkHeader){0}, table, err);
}

Status encoder_step(ColumnEncoder *encoder, bool *done, Error *err)
{
    *done = encoder->stage == ENCODE_CLOSE;
    if (*done)
        return close_column(encoder, err);
    bool stage_over;
    if (encoder->stage == ENCODE_CHOOSE) {
        stage_over = choose(encoder);
    } else {
        uint32_t total =
            encoder->stage == ENCODE_ROWS ? writer_rows(encoder->writer) : encoder->header.entry_count;
        TRY(encode_some(encoder, total, err));
        stage_over = encoder->next_row == total;
    }
    if (stage_over) {
        encoder->stage++;
        encoder->next_row = 0;
    }
    return OK;
}
