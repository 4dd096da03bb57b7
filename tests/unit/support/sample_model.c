/* Sorting and aggregates, done the slow and obvious way. */
#include "sql/types/convert.h"
#include "sql/types/wide.h"
#include "tests/unit/support/sample.h"
#include "tests/unit/test.h"
#include <math.h>
#include <stdlib.h>

int rows_compare(const Rows *rows, size_t a, size_t b, SortKeys keys)
{
    FOR_EACH (key, keys) {
        Value left = rows_cell(rows, a, key->column), right = rows_cell(rows, b, key->column);
        int order = value_compare(columns_find(rows->columns, key->column)->type, left, right);
        if (order != 0)
            return (left.null || right.null ? key->nulls_first : !key->descending) == (order < 0) ? -1 : 1;
    }
    return 0;
}

typedef struct {
    const Rows *rows;
    SortKeys keys;
} Ordering;

static int compare_numbers(const void *left, const void *right, void *context)
{
    const Ordering *ordering = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = rows_compare(ordering->rows, a, b, ordering->keys);
    return order ? order : (a > b) - (a < b);
}

size_t *rows_sorted(const Rows *rows, SortKeys keys, Arena *arena)
{
    size_t *numbers = arena_array(arena, size_t, rows->rows);
    for (size_t row = 0; row < rows->rows; row++)
        numbers[row] = row;
    qsort_r(numbers, rows->rows, sizeof *numbers, compare_numbers, &(Ordering){rows, keys});
    return numbers;
}

AggregateCall sample_call(Sample *sample, const char *name, ColumnId first, ColumnId second, Expr *constant,
                          ColumnId result)
{
    Arena *arena = &sample->arena;
    AggregateCall call = {.function = aggregate_find(str_of(name))};
    Exprs args = {0};
    for (ColumnId id = first; id; id = second, second = 0) {
        LIST_PUSH(arena, &call.args, sample->input.columns.items[id - 1]);
        LIST_PUSH(arena, &args, expr_column(arena, sample->input.columns.items[id - 1]));
    }
    if (constant)
        LIST_PUSH(arena, &args, constant);
    Error err;
    Signature signature;
    assert_ok(aggregate_resolve(call.function, args, arena, &signature, &err));
    FOR_EACH (arg, signature.args)
        assert_int_equal((*arg)->kind, EXPR_COLUMN);
    call.constants = signature.constants;
    call.result = (Column){result, signature.type, signature.nullable, str_of(name)};
    if (call.function->flags & AGG_ORDERED)
        LIST_PUSH(arena, &call.order, (SortKey){sample_row_number(sample).id, .descending = true});
    return call;
}

/* A row's arguments; `y` is `x` if there is only one. */
typedef struct {
    Value x, y;
    size_t row;
} Pair;

static int by_y(const void *a, const void *b, void *type)
{
    return value_compare(*(Type *)type, ((const Pair *)a)->y, ((const Pair *)b)->y);
}

static int by_row_descending(const void *a, const void *b)
{
    return ((const Pair *)a)->row < ((const Pair *)b)->row ? 1 : -1;
}

static size_t drop_repeats(Pair *sorted, size_t count, Type type)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || by_y(&sorted[kept - 1], &sorted[i], &type) != 0)
            sorted[kept++] = sorted[i];
    return kept;
}

static Value add_up(const AggregateCall *call, const Pair *pairs, size_t count)
{
    AggregateKind kind = aggregate_kind(call->function);
    Type type = call->args.items[0].type;
    Value sum = pairs[0].x;
    for (const Pair *pair = pairs + 1; pair < pairs + count; pair++) {
        if (type_is_real(type))
            sum.real += pair->x.real;
        else
            sum.integer = kind == AGGREGATE_BIT_AND   ? sum.integer & pair->x.integer
                          : kind == AGGREGATE_BIT_OR  ? sum.integer | pair->x.integer
                          : kind == AGGREGATE_BIT_XOR ? sum.integer ^ pair->x.integer
                                                      : sum.integer + pair->x.integer;
    }
    if (kind != AGGREGATE_AVG)
        return sum;
    if (type.id != TYPE_DECIMAL)
        return (Value){.real = (type_is_real(type) ? sum.real : (double)sum.integer) / (double)count};
    assert_true(multiply_divide(sum.integer, power_of_ten(call->result.type.scale - type.scale), count,
                                &sum.integer));
    return sum;
}

static Value spread(AggregateKind kind, const Pair *pairs, size_t count)
{
    long double mean_x = 0, mean_y = 0, xx = 0, yy = 0, xy = 0;
    for (size_t i = 0; i < count; i++) {
        mean_x += pairs[i].x.real;
        mean_y += pairs[i].y.real;
    }
    for (size_t i = 0; i < count; i++) {
        long double dx = pairs[i].x.real - mean_x / count, dy = pairs[i].y.real - mean_y / count;
        xx += dx * dx;
        yy += dy * dy;
        xy += dx * dy;
    }
    bool of_sample =
        kind == AGGREGATE_VAR_SAMP || kind == AGGREGATE_STDDEV_SAMP || kind == AGGREGATE_COVAR_SAMP;
    long double divisor = kind == AGGREGATE_CORR ? sqrtl(xx * yy) : count - of_sample;
    if (divisor == 0)
        return (Value){.null = true};
    return (Value){.real = (double)(kind == AGGREGATE_STDDEV_POP || kind == AGGREGATE_STDDEV_SAMP
                                        ? sqrtl(xy / divisor)
                                        : xy / divisor)};
}

static Value join(Sample *sample, Pair *pairs, size_t count)
{
    Buffer joined = {0};
    qsort(pairs, count, sizeof *pairs, by_row_descending);
    for (size_t i = 0; i < count; i++) {
        buffer_append_str(&joined, i > 0 ? STR(",") : STR(""));
        buffer_append_str(&joined, pairs[i].x.text);
    }
    return (Value){.text = buffer_finish(&joined, &sample->arena)};
}

/* There is at least one pair, and they ascend by `y`. */
static Value summarise(Sample *sample, const AggregateCall *call, Pair *pairs, size_t count)
{
    AggregateKind kind = aggregate_kind(call->function);
    switch (kind) {
    case AGGREGATE_COUNT:
    case AGGREGATE_APPROX_COUNT_DISTINCT:
        return (Value){.integer = count};
    case AGGREGATE_ANY_VALUE:
    case AGGREGATE_MIN:
    case AGGREGATE_MIN_BY:
        return pairs[0].x;
    case AGGREGATE_MAX:
    case AGGREGATE_MAX_BY:
        return pairs[count - 1].x;
    case AGGREGATE_MEDIAN:
    case AGGREGATE_PERCENTILE: {
        double rank =
            (kind == AGGREGATE_MEDIAN ? 0.5 : call->constants.items[0]->value.real) * (double)(count - 1);
        double low = pairs[(size_t)rank].x.real, high = pairs[(size_t)ceil(rank)].x.real;
        return (Value){.real = low + (high - low) * (rank - floor(rank))};
    }
    case AGGREGATE_GROUP_CONCAT:
        return join(sample, pairs, count);
    default:
        return kind >= AGGREGATE_VAR_POP ? spread(kind, pairs, count) : add_up(call, pairs, count);
    }
}

Value naive_aggregate(Sample *sample, const AggregateCall *call, const size_t *members, size_t count)
{
    if (call->args.count == 0)
        return (Value){.integer = count};
    Column x = call->args.items[0], y = call->args.items[call->args.count - 1];
    Pair *pairs = heap_new(count * sizeof *pairs);
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        pairs[present] = (Pair){rows_cell(&sample->input, members[i], x.id),
                                rows_cell(&sample->input, members[i], y.id), members[i]};
        present += !pairs[present].x.null && !pairs[present].y.null;
    }
    qsort_r(pairs, present, sizeof *pairs, by_y, &y.type);
    if (call->distinct || aggregate_kind(call->function) == AGGREGATE_APPROX_COUNT_DISTINCT)
        present = drop_repeats(pairs, present, y.type);
    Value result = present ? summarise(sample, call, pairs, present) : aggregate_empty_value(call->function);
    free(pairs);
    return result;
}

static Str describe(Type type, Value value, char text[static VALUE_TEXT_MAX])
{
    return value.null           ? STR("NULL")
           : type_is_text(type) ? value.text
                                : (Str){text, value_format(type, value, text)};
}

void assert_same_value(Column column, Value got, Value expected)
{
    bool both = !got.null && !expected.null;
    if (both && type_is_real(column.type) &&
        fabs(got.real - expected.real) <= 1e-7 * (1 + fabs(expected.real)))
        return;
    if (both && str_is(column.name, "ndv") &&
        llabs((long long)(got.integer - expected.integer)) <=
            (expected.integer > 500) * expected.integer / 25)
        return;
    char left[VALUE_TEXT_MAX], right[VALUE_TEXT_MAX];
    Str a = describe(column.type, got, left), b = describe(column.type, expected, right);
    if (value_compare(column.type, got, expected) != 0)
        fail_msg("%.*s (column %u) is %.*s, not %.*s", STR_ARG(column.name), column.id, STR_ARG(a),
                 STR_ARG(b));
}
