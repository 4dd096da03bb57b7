#include "sql/functions/scalar/row.h"
#include "sql/eval/program.h"
#include "sql/types/number_text.h"
#include "sql/vector/padded_text.h"
#include <math.h>

static bool is_constant(const Expr *expr)
{
    if (expr->kind == EXPR_COLUMN ||
        (expr->kind == EXPR_CALL && expr->function->flags & (FN_VOLATILE | FN_READS_CONTEXT)))
        return false;
    FOR_EACH (arg, expr->args)
        if (!is_constant(*arg))
            return false;
    return true;
}

bool constant_argument(Expr *arg, Arena *arena, Value *out)
{
    return is_constant(arg) && expr_evaluate(arg, &(EvalContext){0}, arena, out, &(Error){0}) == OK &&
           !out->null;
}

Status become_call(Expr *call, const char *name, Exprs args, Arena *arena, Error *err)
{
    Expr *other;
    TRY(function_call(arena, str_of(name), args, &other, err));
    *call = *other;
    return OK;
}

Status eval_by_row(Call *call, Error *err)
{
    return each_row(call, call->expr->function->each, err);
}

void fail_out_of_range(Row *row)
{
    const Expr *expr = row->call->expr;
    row_fail(row, ERR_OVERFLOW, "%s value is out of range in %s()", type_name(expr->type).text,
             expr->function->name);
}

void give_real(Row *row, double value)
{
    if (isnan(value))
        give_null(row);
    else if (isinf(value))
        fail_out_of_range(row);
    else
        ((double *)row->call->values)[row->index] = value + 0.0; /* never -0.0 */
}

bool row_grow(Row *row, size_t size)
{
    if (row->status != OK)
        return false;
    size_t length = (size_t)(row->at - row->start);
    if (size > TEXT_BYTES_MAX - length) {
        row_fail(row, ERR_RESULT_TOO_LARGE, "Result of %s() is longer than %zu MiB",
                 row->call->expr->function->name, TEXT_BYTES_MAX / MIB);
        return false;
    }
    /* Room for the rows to come as well, but never enough to pass the limit unnoticed. */
    size_t capacity = MAX(2 * length + size + 1, (size_t)row->call->rows * 8 + VALUE_TEXT_MAX);
    capacity = MIN(capacity, TEXT_BYTES_MAX + 1);
    Bytes room;
    row->status = arena_bytes(row->call->scratch, capacity + ROW_SLACK, &room, row->err);
    if (row->status != OK)
        return false;
    if (length > 0)
        memcpy(room.data, row->start, length);
    row->start = room.data;
    row->at = row->start + length;
    row->end = row->start + capacity;
    return true;
}

void finish_texts(Text *texts, Selection unfinished)
{
    for (const uint16_t *row = unfinished.rows; row < unfinished.rows + unfinished.count; row++)
        texts[*row] = padded_text(texts[*row].pointer, texts[*row].length);
}

Str padded_copy(Row *row, Str text)
{
    static const char nothing[1 + MEMORY_PADDING];
    if (row->status == OK && text.length >= row->padded.size)
        row->status = arena_bytes(row->call->scratch, MAX(text.length + 1, 2 * row->padded.size),
                                  &row->padded, row->err);
    if (row->status != OK)
        return (Str){nothing, 0};
    *(char *)mempcpy(row->padded.data, text.data, text.length) = '\0';
    return (Str){row->padded.data, text.length};
}

void put_repeated(Row *row, Str text, size_t times)
{
    size_t size;
    if (__builtin_mul_overflow(text.length, times, &size))
        size = SIZE_MAX;
    if (size == 0 || !row_reserve(row, size))
        return;
    enum { FEW = 8 }; /* reading back what was just written pays only for more */
    if (text.length == 1) {
        memset(row->at, text.data[0], size);
    } else {
        size_t done = 0;
        for (; done < MIN(times, FEW) * text.length; done += text.length)
            memcpy(row->at + done, text.data, text.length);
        for (; done < size; done *= 2)
            memcpy(row->at + done, row->at, MIN(done, size - done));
    }
    row->at += size;
}

void put_number(Row *row, uint64_t value, unsigned width)
{
    if (row_reserve(row, VALUE_TEXT_MAX))
        row->at = put_digits(row->at, value, width);
}

enum { HEX_STEP = 16 };

static ALWAYS_INLINE void spell_step(const char *restrict bytes, HexCase ten, char *restrict out)
{
    uint8_t gap = (uint8_t)(ten - '0' - 10);
    for (size_t i = 0; i < HEX_STEP; i++) {
        uint8_t high = (uint8_t)bytes[i] >> 4, low = bytes[i] & 15;
        out[2 * i] = (char)('0' + high + (high > 9 ? gap : 0));
        out[2 * i + 1] = (char)('0' + low + (low > 9 ? gap : 0));
    }
}

void put_hex(Row *row, Str bytes, HexCase ten)
{
    if (bytes.length < HEX_STEP)
        bytes = padded_copy(row, bytes);
    if (!row_reserve(row, 2 * bytes.length))
        return;
    char *out = row->at;
    size_t last = MAX(bytes.length, HEX_STEP) - HEX_STEP; /* which overlaps the one before */
    for (size_t done = 0; done < bytes.length; done += HEX_STEP)
        spell_step(bytes.data + MIN(done, last), ten, out + 2 * MIN(done, last));
    row->at = out + 2 * bytes.length;
}
