/* sql/functions/scalar/row.h: for functions that are written one row at a time.
 *
 * Such a function is `void each(Row *)`, and is not called for rows that are already NULL. It reads its
 * arguments and then either gives a result, or puts the pieces of a text result. A failure sticks to
 * the Row and ends the batch, so the pieces need no checks. */
#pragma once
#include "sql/base/courtesy.h"
#include "sql/base/interrupt.h"
#include "sql/base/str_search.h"
#include "sql/functions/scalar/families.h"
#include "sql/types/calendar.h"
#include "sql/types/utf8.h"

enum { ROW_SLACK = 64 }; /* bytes that may be written past the room that was reserved */

struct Row {
    Call *call;
    uint32_t index;
    Status status;
    Error *err;
    char *start, *at, *end; /* the text being put together, and the room after it */
    i128 min, max;          /* of a result that is held as an integer */
    void *prepared;         /* the function's own: NULL at first, then kept until the batch ends */
    Bytes padded;           /* the room for padded_copy */
};

/* The rest of a table row for a function that is only an `each`. */
#define BY_ROW(function) .eval = eval_by_row, .each = (function)
Status eval_by_row(Call *call, Error *err);

static inline size_t arg_count(const Row *row)
{
    return row->call->expr->args.count;
}

static inline Type arg_type(const Row *row, size_t arg)
{
    return row->call->expr->args.items[arg]->type;
}

static inline int row_variant(const Row *row)
{
    return row->call->expr->function->variant;
}

static inline bool arg_is_constant(const Row *row, size_t arg)
{
    return row->call->expr->args.items[arg]->kind == EXPR_CONSTANT;
}

static inline bool arg_is_null(const Row *row, size_t arg)
{
    return vector_is_null(&row->call->args[arg], row->index);
}

/* Lasts as long as the result, which may therefore be a part of it. */
static inline Str text_arg(const Row *row, size_t arg)
{
    return text_str((const Text *)row->call->args[arg].values + row->index);
}

static inline int64_t integer_arg(const Row *row, size_t arg)
{
    return ((const int64_t *)row->call->args[arg].values)[row->index];
}

static inline int64_t integer_arg_or(const Row *row, size_t arg, int64_t absent)
{
    return arg < arg_count(row) ? integer_arg(row, arg) : absent;
}

/* A number of characters or repetitions: a negative one is 0. */
static inline size_t count_arg(const Row *row, size_t arg)
{
    return (size_t)MAX(integer_arg(row, arg), 0);
}

/* Of any integer or DECIMAL type. */
static inline i128 exact_arg(const Row *row, size_t arg)
{
    const Vector *vector = &row->call->args[arg];
    return vector->lane == LANE_I128 ? ((const i128 *)vector->values)[row->index] : integer_arg(row, arg);
}

static inline double real_arg(const Row *row, size_t arg)
{
    return ((const double *)row->call->args[arg].values)[row->index];
}

/* These two take a DATE or a DATETIME; the first also a TIME. */
static inline int64_t micros_arg(const Row *row, size_t arg)
{
    return integer_arg(row, arg) * (arg_type(row, arg).id == TYPE_DATE ? MICROS_PER_DAY : 1);
}

static inline int32_t days_arg(const Row *row, size_t arg)
{
    int64_t value = integer_arg(row, arg);
    return arg_type(row, arg).id == TYPE_DATE ? (int32_t)value : datetime_days(value);
}

static inline void give_null(Row *row)
{
    row->call->nulls[row->index] = 1;
}

static inline void give_integer(Row *row, int64_t value)
{
    ((int64_t *)row->call->values)[row->index] = value;
}

static inline void give_text(Row *row, Str text)
{
    ((Text *)row->call->values)[row->index] = text_of(text.data, text.length);
}

void give_real(Row *row, double value); /* NaN is NULL, and infinity fails */

void fail_out_of_range(Row *row);
#define row_fail(row, ...) ((row)->status = fail((row)->err, __VA_ARGS__))

/* Fails if the result's type cannot hold it. */
static inline void give_exact(Row *row, i128 value)
{
    TypeId type = row->call->expr->type.id;
    if (value < row->min || value > row->max)
        fail_out_of_range(row);
    else if (type == TYPE_DECIMAL || type == TYPE_LARGEINT)
        ((i128 *)row->call->values)[row->index] = value;
    else
        give_integer(row, (int64_t)value);
}

/* As a DATE, DATETIME or TIME; NULL if it is out of range. */
static inline void give_micros(Row *row, i128 micros)
{
    bool is_date = row->call->expr->type.id == TYPE_DATE;
    i128 value =
        is_date && micros == (int64_t)micros ? floor_divide((int64_t)micros, MICROS_PER_DAY) : micros;
    if (value < row->min || value > row->max)
        give_null(row);
    else
        give_integer(row, (int64_t)value);
}

bool row_grow(Row *row, size_t size);

/* Whether `size` more bytes may be written at row->at. If not, the row has failed. */
static inline bool row_reserve(Row *row, size_t size)
{
    return LIKELY(size < (size_t)(row->end - row->at)) || row_grow(row, size);
}

static inline void put_text(Row *row, Str text)
{
    if (text.length > 0 && row_reserve(row, text.length))
        row->at = mempcpy(row->at, text.data, text.length);
}

/* As put_text, but quicker for short ones. At least 16 bytes past the text may be read. */
static inline void put_padded(Row *row, Str text)
{
    enum { STEP = 16 };
    if (!row_reserve(row, text.length))
        return;
    char *out = row->at;
    memcpy(out, text.data, STEP);
    for (size_t done = STEP; done < text.length; done += STEP)
        memcpy(out + done, text.data + done, STEP);
    row->at = out + text.length;
}

/* A short text lies in its vector, which is padded. */
static inline void put_arg(Row *row, size_t arg)
{
    Str text = text_arg(row, arg);
    if (text.length <= TEXT_INLINE)
        put_padded(row, text);
    else
        put_text(row, text);
}

/* A copy that is followed by a NUL and MEMORY_PADDING readable bytes, and lasts until the next is made.
 * It is empty if the row has failed. */
Str padded_copy(Row *row, Str text);

static inline void put_byte(Row *row, char byte)
{
    if (row_reserve(row, 1))
        *row->at++ = byte;
}

void put_repeated(Row *row, Str text, size_t times);
void put_number(Row *row, uint64_t value, unsigned width); /* with zeros in front, up to `width` digits */

typedef enum { HEX_UPPER = 'A', HEX_LOWER = 'a' } HexCase;
void put_hex(Row *row, Str bytes, HexCase ten);

/* Without a branch on the length. */
static inline void prefetch_text(const Text *text)
{
    uintptr_t is_long = -(uintptr_t)(text->length > TEXT_INLINE);
    __builtin_prefetch((const void *)((text->tail & is_long) | ((uintptr_t)text & ~is_long)));
}

/* Makes proper views of the rows that hold just a length and a pointer. That is left until the batch ends,
 * since bytes that were just stored in pieces are slow to load. */
void finish_texts(Text *texts, Selection unfinished);

/* A mask of the rows that are not NULL. */
static inline uint8_t *rows_to_do(const Call *call)
{
    return mask_inverse(call->nulls, call->rows, call->scratch);
}

/* For an `eval` that has done the easy rows in a loop of its own, and taken them out of `to_do`. */
static ALWAYS_INLINE Status each_row_of(Call *call, const uint8_t *to_do, void (*each)(Row *row), Error *err)
{
    enum { AHEAD = 8, ROWS_BETWEEN_OFFERS = 256 };
    Row row = {
        .call = call, .err = err, .min = type_min(call->expr->type), .max = type_max(call->expr->type)};
    bool takes_text = call->expr->args.count > 0 && call->args[0].lane == LANE_TEXT;
    /* Stable texts may lie all over a dictionary. Others have just been made, and are in the cache. */
    const Text *scattered = takes_text && call->args[0].stable ? call->args[0].values : NULL;
    /* Skipping NULLs one by one would mispredict. */
    Selection present = mask_select(to_do, call->rows, call->scratch);
    uint16_t *built = arena_alloc(call->scratch, present.count * sizeof *built);
    uint32_t built_count = 0;
    for (uint32_t i = 0; i < present.count && row.status == OK; i++) {
        row.index = present.rows[i];
        if (scattered && i + AHEAD < present.count)
            prefetch_text(&scattered[present.rows[i + AHEAD]]);
        if (takes_text && (i + 1) % ROWS_BETWEEN_OFFERS == 0)
            courtesy_offer();
        each(&row);
        if (takes_text && row.status == OK) /* a row of text can take any time */
            row.status = interrupt_check(err);
        if (row.at != row.start) {
            ((Text *)call->values)[row.index] =
                (Text){.head = (size_t)(row.at - row.start), .pointer = row.start};
            built[built_count++] = (uint16_t)row.index;
            row.start = row.at;
        }
    }
    finish_texts(call->values, (Selection){built, built_count});
    return row.status;
}

/* A function that is hot calls this from an `eval` of its own, so that `each` is inlined. */
static ALWAYS_INLINE Status each_row(Call *call, void (*each)(Row *row), Error *err)
{
    return each_row_of(call, rows_to_do(call), each, err);
}
