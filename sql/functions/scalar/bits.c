/* Bit operators, on two's complement. They are signed, as in Doris. */
#include "sql/functions/scalar/row.h"
#include "sql/vector/quotients.h"

enum { BIT_AND, BIT_OR, BIT_XOR, BIT_NOT };

/* Every bit of a LARGEINT takes part; all else is a BIGINT. */
static Status resolve_bitwise(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    FOR_EACH (arg, call->args) {
        if ((*arg)->type.id == TYPE_LARGEINT)
            call->type = (*arg)->type;
        else
            *arg = function_argument(arena, *arg, TYPE_BIGINT);
    }
    return OK;
}

static void bitwise(Row *row)
{
    int op = row_variant(row);
    i128 a = exact_arg(row, 0), b = op == BIT_NOT ? -1 : exact_arg(row, 1);
    give_exact(row, op == BIT_AND ? a & b : op == BIT_OR ? a | b : a ^ b);
}

/* Bits do not care where one value ends, so this goes a word at a time through the narrowest lane. */
static bool bitwise_shortcut(Call *call)
{
    int op = call->expr->function->variant;
    Vector ones = vector_filled(-1, call->rows, call->scratch);
    const Vector *left = &call->args[0], *right = op == BIT_NOT ? &ones : &call->args[1];
    Lane lane = MAX(left->lane, right->lane);
    const char *a = vector_in_lane(left, lane, call->rows, call->scratch).values,
               *b = vector_in_lane(right, lane, call->rows, call->scratch).values;
    size_t size = round_up(call->rows * lane_size(lane), sizeof(uint64_t));
    char *out = arena_alloc(call->scratch, size);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t x, y;
        memcpy(&x, a + at, sizeof x);
        memcpy(&y, b + at, sizeof y);
        x = op == BIT_AND ? x & y : op == BIT_OR ? x | y : x ^ y;
        memcpy(out + at, &x, sizeof x);
    }
    call->result = vector_narrow(lane, out, mask_union(left->nulls, right->nulls, call->rows, call->scratch),
                                 call->rows, call->scratch);
    return true;
}

enum { LEFTWARDS, RIGHTWARDS };

static Status eval_shift(Call *call, Error *err)
{
    (void)err;
    const uint64_t *values = call->args[0].values, *by = call->args[1].values;
    uint64_t *out = call->values;
    bool left = call->expr->function->variant == LEFTWARDS;
    for (size_t row = 0, rows = call->rows; row < rows; row++)
        out[row] = by[row] >= 64 ? 0 : left ? values[row] << by[row] : values[row] >> by[row];
    return OK;
}

static void bit_count(Row *row)
{
    give_integer(row, __builtin_popcountll((uint64_t)integer_arg(row, 0)));
}

static Status resolve_xor(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    *call = *expr_compare(arena, COMPARE_NE, call->args.items[0], call->args.items[1]);
    return OK;
}

#define BITWISE(op)                                                                                   \
    .result = TYPE_BIGINT, BY_ROW(bitwise), .shortcut = bitwise_shortcut, .resolve = resolve_bitwise, \
    .variant = (op)

/* clang-format off */
static const Function functions[] = {
    {"bitand", NULL, 2, 2, BITWISE(BIT_AND), .usage = "bitand(a, b)", "The bits set in both; also `a & b`."},
    {"bitor", NULL, 2, 2, BITWISE(BIT_OR), .usage = "bitor(a, b)", "The bits set in either; also `a | b`."},
    {"bitxor", NULL, 2, 2, BITWISE(BIT_XOR),
     .usage = "bitxor(a, b)", "The bits set in just one; also `a ^ b`."},
    {"bitnot", NULL, 1, 1, BITWISE(BIT_NOT), .usage = "bitnot(a)", "Every bit inverted; also `~a`."},
    {"bit_shift_left", NULL, 2, 2, {TYPE_BIGINT}, TYPE_BIGINT, .eval = eval_shift, .variant = LEFTWARDS,
     .usage = "bit_shift_left(a, n)", "The 64 bits moved up; also `a << n`."},
    {"bit_shift_right", NULL, 2, 2, {TYPE_BIGINT}, TYPE_BIGINT, .eval = eval_shift, .variant = RIGHTWARDS,
     .usage = "bit_shift_right(a, n)", "The 64 bits moved down, with zeros coming in; also `a >> n`."},
    {"bit_count", NULL, 1, 1, {TYPE_BIGINT}, TYPE_TINYINT, BY_ROW(bit_count),
     .usage = "bit_count(a)", "How many of the 64 bits are set."},
    {"xor", NULL, 2, 2, {TYPE_BOOLEAN}, .resolve = resolve_xor,
     .usage = "a XOR b", "Whether just one is true."},
};
/* clang-format on */

const FunctionFamily bit_functions = {"Bits", functions, COUNT_OF(functions)};
