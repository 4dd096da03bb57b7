/* A batch is its row and column counts, then for each column its form, NULL mask and values. Bounds
 * are measured on reading, not trusted. */
#include "sql/vector/batch_codec.h"
#include "sql/kernels/vector_kernels.h"

typedef enum { FORM_INTEGERS, FORM_REALS, FORM_TEXTS, FORM_DICTIONARY, FORM_COUNT } Form;

static void write_integers(Codec *codec, const Vector *vector, uint32_t rows)
{
    Vector tight = vector->lane == LANE_I8 ? *vector : vector_wrap(vector->lane, vector->values, NULL, rows);
    Lane lane = lane_for_range(tight.min, tight.max);
    codec_choice(codec, lane, INTEGER_LANES);

    /* Narrowed in pieces on the stack, as the output is not aligned. */
    i128 piece[256];
    for (size_t at = 0; at < rows; at += COUNT_OF(piece)) {
        size_t count = MIN(COUNT_OF(piece), rows - at);
        vector_kernels()->convert[vector->lane](vector_slice(vector, at).values, lane, piece, count);
        codec_raw(codec, piece, count * lane_size(lane));
    }
}

static void write_texts(Codec *codec, const Vector *vector, uint32_t rows)
{
    int32_t lengths[BATCH_ROWS];
    size_t size = 0;
    for (size_t row = 0; row < rows; row++) {
        lengths[row] = (int32_t)vector_text(vector, row)->length;
        size += (size_t)lengths[row];
    }
    write_integers(codec, &(Vector){.lane = LANE_I32, .values = lengths}, rows);
    codec_u64(codec, &size);
    char *out = buffer_reserve(codec->out, size);
    for (size_t row = 0; row < rows; row++) {
        const Text *text = vector_text(vector, row);
        if (text->length > TEXT_INLINE)
            memcpy(out, text->pointer, text->length);
        else
            memcpy(out, text->bytes, TEXT_INLINE); /* the excess lands in the buffer's padding */
        out += text->length;
    }
    codec->out->length += size;
}

static Form choose_form(const Vector *vector, uint32_t rows)
{
    if (vector->dictionary && vector->dictionary->count <= rows / 2)
        return FORM_DICTIONARY;
    return vector_is_text(vector) ? FORM_TEXTS : vector->lane == LANE_F64 ? FORM_REALS : FORM_INTEGERS;
}

static void code_dictionary_shape(Codec *codec, Dictionary *dictionary)
{
    codec_u32(codec, &dictionary->count);
    codec_bool(codec, &dictionary->distinct);
    codec_bool(codec, &dictionary->sorted);
}

static void write_vector(Codec *codec, const Vector *vector, uint32_t rows)
{
    Form form = choose_form(vector, rows);
    bool has_nulls = vector->nulls && mask_count(vector->nulls, rows);
    codec_choice(codec, form, FORM_COUNT);
    codec_bool(codec, &has_nulls);
    if (has_nulls)
        buffer_append(codec->out, vector->nulls, rows);

    if (form == FORM_DICTIONARY) {
        Dictionary dictionary = *vector->dictionary;
        code_dictionary_shape(codec, &dictionary);
        write_texts(codec, &(Vector){.lane = LANE_TEXT, .values = dictionary.entries}, dictionary.count);
    }
    if (form == FORM_TEXTS)
        write_texts(codec, vector, rows);
    else if (form == FORM_REALS)
        buffer_append(codec->out, vector->values, rows * sizeof(double));
    else
        write_integers(codec, vector, rows);
}

size_t batch_text_bytes(const Batch *batch)
{
    size_t bytes = 0;
    for (const Vector *column = batch->columns; column < batch->columns + batch->column_count; column++)
        for (uint32_t row = 0; vector_is_text(column) && row < batch->rows; row++)
            bytes += vector_text(column, row)->length;
    return bytes;
}

void batch_write(const Batch *batch, Buffer *out)
{
    Codec codec = codec_writer(out);
    Batch shape = *batch;
    codec_u32(&codec, &shape.rows);
    codec_u32(&codec, &shape.column_count);
    for (size_t c = 0; c < batch->column_count; c++)
        write_vector(&codec, &batch->columns[c], batch->rows);
}

static Vector read_lane(Codec *codec, Lane lane, uint32_t rows)
{
    void *values = arena_alloc(codec->arena, rows * lane_size(lane));
    codec_raw(codec, values, rows * lane_size(lane));
    return vector_wrap(lane, values, NULL, rows);
}

static Vector read_integers(Codec *codec, uint32_t rows)
{
    return read_lane(codec, (Lane)codec_choice(codec, 0, INTEGER_LANES), rows);
}

static Vector read_texts(Codec *codec, uint32_t rows)
{
    Vector lengths = read_integers(codec, rows);
    Str bytes;
    codec_view(codec, &bytes);
    Text *texts = arena_alloc(codec->arena, rows * sizeof *texts);
    size_t at = 0;
    for (size_t row = 0; row < rows; row++) {
        u128 length = (u128)lane_get(lengths.lane, lengths.values, row);
        if (UNLIKELY(length > bytes.length - at)) {
            codec_require(codec, false);
            break;
        }
        texts[row] = text_of(bytes.data + at, (size_t)length);
        at += (size_t)length;
    }
    return (Vector){.lane = LANE_TEXT, .values = texts};
}

static Vector read_dictionary(Codec *codec, uint32_t rows)
{
    Dictionary *dictionary = arena_new(codec->arena, Dictionary);
    code_dictionary_shape(codec, dictionary);
    if (!codec_require(codec, dictionary->count <= rows))
        return (Vector){0};
    dictionary->id = dictionary_new_id();
    dictionary->entries = read_texts(codec, dictionary->count).values;
    Vector codes = read_integers(codec, rows);
    codec_require(codec, codes.lane <= LANE_I32 && codes.min >= 0 && codes.max < dictionary->count);
    codes.dictionary = dictionary;
    return codes;
}

static Vector read_vector(Codec *codec, uint32_t rows)
{
    Form form = (Form)codec_choice(codec, 0, FORM_COUNT);
    bool has_nulls;
    codec_bool(codec, &has_nulls);
    Vector nulls = has_nulls ? read_lane(codec, LANE_I8, rows) : (Vector){0};
    codec_require(codec, nulls.min >= 0 && nulls.max <= 1);

    Vector vector = form == FORM_DICTIONARY ? read_dictionary(codec, rows)
                    : form == FORM_TEXTS    ? read_texts(codec, rows)
                    : form == FORM_REALS    ? read_lane(codec, LANE_F64, rows)
                                            : read_integers(codec, rows);
    vector.nulls = nulls.values;
    return vector;
}

Status batch_read(Str *in, Arena *arena, Batch *out, Error *err)
{
    Codec codec = codec_reader(*in, arena);
    codec_u32(&codec, &out->rows);
    codec_u32(&codec, &out->column_count);
    if (codec_require(&codec, out->rows <= BATCH_ROWS && out->column_count <= codec.in.length)) {
        Vector *columns = arena_array(arena, Vector, out->column_count);
        for (size_t c = 0; c < out->column_count && !codec.failed; c++)
            columns[c] = read_vector(&codec, out->rows);
        out->columns = columns;
    }
    if (codec.failed)
        return fail(err, ERR_CORRUPT, "malformed batch of rows");
    *in = codec.in;
    return OK;
}
