#include "sql/functions/scalar/row.h"
#include "sql/eval/program.h"
#include "sql/types/number_text.h"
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
    row->status = arena_bytes(row->call->scratch, capacity, &room, row->err);
    if (row->status != OK)
        return false;
    if (length > 0)
        memcpy(room.data, row->start, length);
    row->start = room.data;
    row->at = row->start + length;
    row->end = row->start + capacity;
    return true;
}

void put_repeated(Row *row, Str text, size_t times)
{
    size_t size;
    if (__builtin_mul_overflow(text.length, times, &size))
        size = SIZE_MAX;
    if (size == 0 || !row_reserve(row, size))
        return;
    memcpy(row->at, text.data, text.length);
    for (size_t done = text.length; done < size; done *= 2)
        memcpy(row->at + done, row->at, MIN(done, size - done));
    row->at += size;
}

void put_number(Row *row, uint64_t value, unsigned width)
{
    if (row_reserve(row, VALUE_TEXT_MAX))
        row->at = put_digits(row->at, value, width);
}
