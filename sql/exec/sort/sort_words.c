#include "sql/exec/sort/sort_words.h"

/* A text's word is some bytes and then how many of them are real, plus one if more follow. */
enum { LENGTH_BITS = 3, TEXT_WORD_BYTES_MAX = 6, PREFETCH_AHEAD = 24, PREFETCH_BYTES = 16 };

static unsigned range_bits(const Vector *vector)
{
    u128 range = (u128)vector->max - (u128)vector->min;
    return range >> 64 ? 64 + bit_width((uint64_t)(range >> 64)) : bit_width((uint64_t)range);
}

static SortField value_field(const OrderKey *key)
{
    const Vector *vector = &key->vector;
    if (vector->dictionary ? !vector->dictionary->sorted : vector->lane == LANE_TEXT)
        return (SortField){key, FIELD_TEXT, 0};
    if (vector->lane == LANE_F64)
        return (SortField){key, FIELD_REAL, 64};
    return (SortField){key, FIELD_INTEGER, range_bits(vector)};
}

SortWords sort_words_make(const OrderKey *keys, size_t key_count, size_t rows, Arena *arena)
{
    SortWords words = {.row_bits = MAX(bit_width(rows), 1)};
    for (const OrderKey *key = keys; key < keys + key_count; key++) {
        if (key->vector.nulls)
            LIST_PUSH(arena, &words.fields, (SortField){key, FIELD_NULLS, 1});
        SortField field = value_field(key);
        if (field.kind == FIELD_TEXT || field.bits > 0)
            LIST_PUSH(arena, &words.fields, field);
    }
    return words;
}

static unsigned text_word_bytes(const SortWords *words)
{
    return MIN((64 - words->row_bits - LENGTH_BITS) / 8, TEXT_WORD_BYTES_MAX);
}

static bool at_text(const SortWords *words, WordCursor cursor)
{
    return !sort_words_ended(words, cursor) && words->fields.items[cursor.field].kind == FIELD_TEXT;
}

/* Some of one field's bits, and where they go in an entry. */
typedef struct {
    const SortField *field;
    unsigned dropped, bits, shift;
} Piece;

/* Takes the next piece of a word of which *room bits are free. False once the word is complete. */
static bool next_piece(const SortWords *words, WordCursor *cursor, unsigned *room, Piece *out)
{
    if (*room == 0 || sort_words_ended(words, *cursor) || at_text(words, *cursor))
        return false;
    const SortField *field = &words->fields.items[cursor->field];
    unsigned left = field->bits - cursor->offset, bits = MIN(left, *room);
    *room -= bits;
    *out = (Piece){field, left - bits, bits, words->row_bits + *room};
    *cursor = bits == left ? (WordCursor){cursor->field + 1, 0}
                           : (WordCursor){cursor->field, cursor->offset + bits};
    return true;
}

static uint64_t ordered_bits(double value)
{
    uint64_t bits;
    value += 0.0; /* -0.0 becomes 0.0 */
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((uint64_t)((int64_t)bits >> 63) | (uint64_t)1 << 63);
}

static ALWAYS_INLINE void load_piece_as(Lane lane, Vector vector, bool flip, Piece piece, uint64_t row_mask,
                                        uint64_t *entries, size_t count)
{
    uint64_t mask = ((uint64_t)1 << piece.bits) - 1, flipped = flip ? mask : 0;
    for (size_t i = 0; i < count; i++) {
        size_t row = entries[i] & row_mask;
        uint64_t bits;
        if (lane == LANE_F64)
            bits = ordered_bits(((const double *)vector.values)[row]) >> piece.dropped;
        else if (lane == LANE_I128)
            bits = (uint64_t)(((u128)lane_get(lane, vector.values, row) - (u128)vector.min) >> piece.dropped);
        else
            bits = ((uint64_t)lane_get(lane, vector.values, row) - (uint64_t)vector.min) >> piece.dropped;
        bits = (bits & mask) ^ flipped;
        if (vector.nulls)
            bits &= (uint64_t)vector.nulls[row] - 1;
        entries[i] |= bits << piece.shift;
    }
}

static void load_piece(Piece piece, uint64_t row_mask, uint64_t *entries, size_t count)
{
    const OrderKey *key = piece.field->key;
    Vector vector = key->vector;
    bool flip = key->descending;
    if (piece.field->kind == FIELD_NULLS) {
        vector = (Vector){.values = vector.nulls, .lane = LANE_I8};
        flip = key->nulls_first;
    }
    switch (vector.lane) {
    case LANE_I8:
        load_piece_as(LANE_I8, vector, flip, piece, row_mask, entries, count);
        break;
    case LANE_I16:
        load_piece_as(LANE_I16, vector, flip, piece, row_mask, entries, count);
        break;
    case LANE_I32:
        load_piece_as(LANE_I32, vector, flip, piece, row_mask, entries, count);
        break;
    case LANE_I64:
        load_piece_as(LANE_I64, vector, flip, piece, row_mask, entries, count);
        break;
    case LANE_I128:
        load_piece_as(LANE_I128, vector, flip, piece, row_mask, entries, count);
        break;
    default:
        load_piece_as(LANE_F64, vector, flip, piece, row_mask, entries, count);
        break;
    }
}

/* What is left of a row's text from `offset` on. A NULL row's is empty. */
static inline Str text_rest(const Vector *vector, size_t row, uint32_t offset)
{
    if (vector_is_null(vector, row))
        return STR("");
    Str text = text_str(vector_text(vector, row));
    return str_slice(text, offset, text.length);
}

static uint64_t text_word(Str rest, unsigned bytes)
{
    uint64_t raw = 0;
    if (rest.length >= sizeof raw)
        memcpy(&raw, rest.data, sizeof raw);
    else
        for (size_t i = 0; i < rest.length; i++)
            raw |= (uint64_t)(uint8_t)rest.data[i] << 8 * i;
    return __builtin_bswap64(raw) >> (64 - 8 * bytes) << LENGTH_BITS | MIN(rest.length, bytes + 1);
}

static ALWAYS_INLINE void prefetch_text(const SortWords *words, WordCursor cursor, uint64_t entry)
{
    const Vector *vector = &words->fields.items[cursor.field].key->vector;
    const char *rest = text_data(vector_text(vector, entry_row(words, entry))) + cursor.offset;
    __builtin_prefetch(rest);
    __builtin_prefetch(rest + PREFETCH_BYTES - 1);
}

static ALWAYS_INLINE void prefetch_later_texts(const SortWords *words, WordCursor cursor,
                                               const uint64_t *entries, size_t count)
{
    const Vector *vector = &words->fields.items[cursor.field].key->vector;
    if (2 * PREFETCH_AHEAD < count)
        __builtin_prefetch(vector_text(vector, entry_row(words, entries[2 * PREFETCH_AHEAD])));
    if (PREFETCH_AHEAD < count)
        prefetch_text(words, cursor, entries[PREFETCH_AHEAD]);
}

static void load_texts(const SortWords *words, WordCursor cursor, uint64_t *entries, size_t count)
{
    const OrderKey *key = words->fields.items[cursor.field].key;
    unsigned bytes = text_word_bytes(words);
    uint64_t flipped = key->descending ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++) {
        prefetch_later_texts(words, cursor, entries + i, count - i);
        uint32_t row = entry_row(words, entries[i]);
        entries[i] = (text_word(text_rest(&key->vector, row, cursor.offset), bytes) ^ flipped)
                         << words->row_bits |
                     row;
    }
}

void sort_words_load(const SortWords *words, WordCursor cursor, uint64_t *entries, size_t count)
{
    if (at_text(words, cursor)) {
        load_texts(words, cursor, entries, count);
        return;
    }
    uint64_t row_mask = entry_row(words, UINT64_MAX);
    for (size_t i = 0; i < count; i++)
        entries[i] &= row_mask;
    Piece piece;
    for (unsigned room = 64 - words->row_bits; next_piece(words, &cursor, &room, &piece);)
        load_piece(piece, row_mask, entries, count);
}

WordCursor sort_words_next(const SortWords *words, WordCursor cursor, uint64_t entry)
{
    if (at_text(words, cursor)) {
        uint64_t word =
            (words->fields.items[cursor.field].key->descending ? ~entry : entry) >> words->row_bits;
        unsigned bytes = text_word_bytes(words);
        bool more = (word & ((1 << LENGTH_BITS) - 1)) > bytes;
        return more ? (WordCursor){cursor.field, cursor.offset + bytes} : (WordCursor){cursor.field + 1, 0};
    }
    Piece piece;
    for (unsigned room = 64 - words->row_bits; next_piece(words, &cursor, &room, &piece);)
        continue;
    return cursor;
}

void sort_words_prefetch_ties(const SortWords *words, WordCursor cursor, const uint64_t *entries,
                              size_t count)
{
    if (!at_text(words, cursor))
        return;
    uint64_t tied[TIES_AHEAD];
    size_t found = 0;
    bool ties_previous = false;
    for (size_t i = 0; i + 1 < count && i < TIES_AHEAD; i++) {
        bool ties_next = (entries[i] ^ entries[i + 1]) >> words->row_bits == 0;
        tied[found] = entries[i];
        found += ties_previous | ties_next;
        ties_previous = ties_next;
    }
    cursor.offset += text_word_bytes(words);
    for (size_t i = 0; i < found; i++)
        prefetch_text(words, cursor, tied[i]);
}

static size_t common_length(Str a, Str b)
{
    size_t most = MIN(a.length, b.length), same = 0;
    for (uint64_t x, y; same + sizeof x <= most; same += sizeof x) {
        memcpy(&x, a.data + same, sizeof x);
        memcpy(&y, b.data + same, sizeof y);
        if (x != y)
            return same + (size_t)__builtin_ctzll(x ^ y) / 8;
    }
    while (same < most && a.data[same] == b.data[same])
        same++;
    return same;
}

uint32_t sort_words_shared(const SortWords *words, WordCursor cursor, uint64_t model, const uint64_t *entries,
                           size_t count)
{
    if (!at_text(words, cursor))
        return 0;
    const Vector *vector = &words->fields.items[cursor.field].key->vector;
    for (size_t i = 0; i < MIN(count, (size_t)2 * PREFETCH_AHEAD); i++) /* most ties are among a few rows */
        prefetch_text(words, cursor, entries[i]);
    Str shared = text_rest(vector, entry_row(words, model), cursor.offset);
    for (size_t i = 0; i < count && shared.length > 0; i++) {
        prefetch_later_texts(words, cursor, entries + i, count - i);
        Str other = text_rest(vector, entry_row(words, entries[i]), cursor.offset);
        if (other.data != shared.data || other.length < shared.length)
            shared.length = common_length(shared, other);
    }
    return (uint32_t)shared.length;
}

static void sketch_values(const Vector *vector, uint32_t rows, uint64_t *words, Arena *arena)
{
    const uint64_t sign = (uint64_t)1 << 63;
    if (vector_is_text(vector)) {
        for (size_t row = 0; row < rows; row++)
            words[row] = text_word(text_rest(vector, row, 0), TEXT_WORD_BYTES_MAX);
    } else if (vector->lane == LANE_F64) {
        for (size_t row = 0; row < rows; row++)
            words[row] = ordered_bits(((const double *)vector->values)[row]);
    } else if (vector->lane == LANE_I128) {
        const i128 *values = vector->values;
        for (size_t row = 0; row < rows; row++)
            words[row] = (uint64_t)MAX(MIN(values[row], INT64_MAX), INT64_MIN) ^ sign;
    } else {
        const uint64_t *values = vector_in_lane(vector, LANE_I64, rows, arena).values;
        for (size_t row = 0; row < rows; row++)
            words[row] = values[row] ^ sign;
    }
}

uint64_t *sort_words_sketch(const OrderKey *key, uint32_t rows, Arena *arena)
{
    uint64_t *words = arena_alloc(arena, rows * sizeof *words), of_null = key->nulls_first ? 0 : UINT64_MAX;
    sketch_values(&key->vector, rows, words, arena);
    for (size_t row = 0; key->descending && row < rows; row++)
        words[row] = ~words[row];
    for (size_t row = 0; key->vector.nulls && row < rows; row++)
        words[row] ^= (words[row] ^ of_null) & -(uint64_t)key->vector.nulls[row];
    return words;
}
