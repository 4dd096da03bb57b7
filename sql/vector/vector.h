/* sql/vector/vector.h: a run of one column's values, and a batch of such runs.
 *
 * A vector is a read-only view: it lasts until its producer is next called. Its SQL type is known
 * from the plan, but its lane may differ from batch to batch: integers travel in the narrowest lane
 * at hand, and text travels flat or as codes into a dictionary.
 *
 * Every row's slot is filled, a NULL row's too, with a value inside [min, max] (a valid code or Text,
 * a finite double). So kernels run over all rows and look at `nulls` afterwards. MEMORY_PADDING bytes
 * past `values` and `nulls` may be read. */
#pragma once
#include "sql/types/type.h"
#include "sql/vector/text.h"

enum { BATCH_ROWS = 4096 };

/* The integer lanes are signed, and ordered by width. */
typedef enum { LANE_I8, LANE_I16, LANE_I32, LANE_I64, LANE_I128, LANE_F64, LANE_TEXT, LANE_COUNT } Lane;
enum { INTEGER_LANES = LANE_I128 + 1 };

typedef struct {
    uint64_t id; /* from dictionary_new_id: results per entry may be cached under it across batches */
    const Text *entries;
    uint32_t count;
    bool distinct;          /* no two entries are equal */
    bool sorted;            /* distinct and ascending: codes compare as their texts do */
    const uint64_t *hashes; /* each entry's text_hash; may be absent */
} Dictionary;

typedef struct {
    const void *values;
    const uint8_t *nulls;         /* 1 for a NULL row, else 0; may be absent if there are none */
    const Dictionary *dictionary; /* text only: `values` are codes, in LANE_I8 to LANE_I32 */
    Lane lane;
    bool constant; /* a hint: every row is the same as the first */
    bool stable;   /* the bytes that long texts point at last as long as the query */
    i128 min, max; /* integer lanes: bounds on every slot, within the lane's range; need not be tight */
} Vector;

typedef struct {
    const Vector *columns; /* in the order of the plan node's columns */
    uint32_t column_count;
    uint32_t rows; /* at most BATCH_ROWS */
} Batch;

/* Row numbers within one batch. */
typedef struct {
    const uint16_t *rows;
    uint32_t count;
} Selection;

static inline size_t lane_size(Lane lane)
{
    return lane <= LANE_I128 ? (size_t)1 << lane : lane == LANE_F64 ? sizeof(double) : sizeof(Text);
}

static inline bool lane_is_integer(Lane lane)
{
    return lane <= LANE_I128;
}

Lane lane_for_range(i128 min, i128 max); /* the narrowest that holds both */
Lane lane_for_type(Type type);           /* the narrowest that holds every value of the type */
Lane lane_plain(Type type); /* the same, but I64 for most integers, and I128 for LARGEINT and DECIMAL */

uint64_t dictionary_new_id(void); /* never 0, never repeated in this process; any thread */

static inline i128 lane_get(Lane lane, const void *values, size_t row)
{
    switch (lane) {
    case LANE_I8:
        return ((const int8_t *)values)[row];
    case LANE_I16:
        return ((const int16_t *)values)[row];
    case LANE_I32:
        return ((const int32_t *)values)[row];
    case LANE_I64:
        return ((const int64_t *)values)[row];
    default:
        return ((const i128 *)values)[row];
    }
}

static inline void lane_set(Lane lane, void *values, size_t row, i128 value)
{
    switch (lane) {
    case LANE_I8:
        ((int8_t *)values)[row] = (int8_t)value;
        break;
    case LANE_I16:
        ((int16_t *)values)[row] = (int16_t)value;
        break;
    case LANE_I32:
        ((int32_t *)values)[row] = (int32_t)value;
        break;
    case LANE_I64:
        ((int64_t *)values)[row] = (int64_t)value;
        break;
    default:
        ((i128 *)values)[row] = value;
    }
}

static inline bool vector_is_text(const Vector *vector)
{
    return vector->lane == LANE_TEXT || vector->dictionary;
}

static inline bool vector_is_null(const Vector *vector, size_t row)
{
    return vector->nulls && vector->nulls[row];
}

static inline const Text *vector_text(const Vector *vector, size_t row)
{
    if (vector->dictionary)
        return &vector->dictionary->entries[(size_t)lane_get(vector->lane, vector->values, row)];
    return (const Text *)vector->values + row;
}

/* One row, for paths that are not hot. Text points into the vector. */
Value vector_value(const Vector *vector, size_t row);

/* The results below live in `arena` or share memory with their input. Long texts are never copied. */

Vector vector_constant(Type type, Value value, uint32_t rows, Arena *arena);

/* From values[0], values[stride], ... */
Vector vector_of_values(Type type, const Value *values, size_t stride, uint32_t rows, Arena *arena);

/* Wraps filled slots, and measures their bounds if they are integers. */
Vector vector_wrap(Lane lane, const void *values, const uint8_t *nulls, uint32_t rows);

/* Integers or codes in another integer lane, which must hold [min, max]. */
Vector vector_in_lane(const Vector *vector, Lane lane, uint32_t rows, Arena *arena);

/* Without its dictionary, if it has one. */
Vector vector_flatten(const Vector *vector, uint32_t rows, Arena *arena);

/* Flat, and in lane_plain(type). */
Vector vector_plain(const Vector *vector, Type type, uint32_t rows, Arena *arena);

Vector vector_slice(const Vector *vector, size_t from);
Vector vector_select(const Vector *vector, Selection selection, Arena *arena);

/* As vector_select, from a vector of any length. */
Vector vector_gather(const Vector *vector, const uint32_t *rows, uint32_t count, Arena *arena);

/* Row i is table[codes[i]]; the codes are in LANE_I8 to LANE_I32, and their NULLs are ignored. */
Vector vector_look_up(const Vector *table, const Vector *codes, uint32_t rows, Arena *arena);

/* The `kept` rows whose byte in `keep` is 1. */
Vector vector_compact(const Vector *vector, const uint8_t *keep, uint32_t rows, uint32_t kept, Arena *arena);

Batch batch_select(const Batch *batch, Selection selection, Arena *arena);
Batch batch_compact(const Batch *batch, const uint8_t *keep, Arena *arena);

/* The columns at `positions`; they share the batch's memory. */
Batch batch_pick(const Batch *batch, const uint32_t *positions, size_t count, Arena *arena);

/* Equal values hash alike, whatever their lane or dictionary. Decides shards, so it never changes. */
void vector_hash(const Vector *vector, uint32_t rows, uint64_t *hashes, Arena *scratch);

void texts_hash(const Text *texts, size_t count, uint64_t *hashes);

/* Each row's hash over the given columns of the batch: vector_hash, folded by hash_combine. */
void batch_hash(const Batch *batch, const uint32_t *columns, size_t count, uint64_t *hashes, Arena *scratch);

/* Splits rows by hash_bucket(hashes[row], count) into out[0 .. count). */
void selections_by_hash(const uint64_t *hashes, uint32_t rows, uint32_t count, Selection *out, Arena *arena);

/* Copies the bytes of the long texts into `arena`, and points the texts there. Fails with ERR_MEMORY. */
MUST_USE Status texts_keep(Text *texts, size_t count, Arena *arena, Error *err);

/* Masks hold a byte per row, 0 or 1. */
uint32_t mask_count(const uint8_t *mask, uint32_t rows);
Selection mask_select(const uint8_t *mask, uint32_t rows, Arena *arena);
uint8_t *mask_filled(bool value, uint32_t rows, Arena *arena);
uint8_t *mask_inverse(const uint8_t *mask, uint32_t rows, Arena *arena); /* all 1 if `mask` is absent */
const uint8_t *mask_union(const uint8_t *a, const uint8_t *b, uint32_t rows,
                          Arena *arena); /* either may be absent */
