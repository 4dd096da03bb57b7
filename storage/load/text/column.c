#include "storage/load/text/column.h"
#include "sql/types/convert.h"
#include "sql/types/utf8.h"
#include "storage/load/text/syntax.h"

/* A column after the kernel: the rows in `missed` are still to be settled. */
typedef struct {
    Lane lane;
    void *values;
    uint16_t *missed;
    uint32_t misses;
} Draft;

static uint32_t miss_all(uint32_t rows, uint16_t *missed)
{
    for (uint32_t row = 0; row < rows; row++)
        missed[row] = (uint16_t)row;
    return rows;
}

static uint32_t convert_plain_values(Type type, Cells cells, const ValueRules *rules, void *out,
                                     uint16_t *missed)
{
    const CellKernels *kernels = cell_kernels();
    if (type_is_text(type) && !rules->check_utf8)
        return kernels->to_text(cells, type.length > 0 ? type.length : TEXT_BYTES_MAX, out, missed);
    if (type.id == TYPE_BOOLEAN)
        return kernels->to_truth(cells, out, missed);
    if (type_is_real(type))
        return kernels->to_real(cells, type.id == TYPE_FLOAT, out, missed);
    if (type_is_number(type))
        return kernels->to_exact(cells, type.scale, (int64_t)MAX(type_min(type), INT64_MIN),
                                 (int64_t)MIN(type_max(type), INT64_MAX), out, missed);
    if (type.id == TYPE_DATE)
        return kernels->to_date(cells, out, missed);
    if (type.id == TYPE_DATETIME)
        return kernels->to_datetime(cells, type.scale, out, missed);
    return miss_all(cells.rows, missed);
}

static bool means_null(Type type, Str cell, char quote)
{
    if (str_equal(cell, NULL_FIELD))
        return !type_is_text(type) || cell.data[cell.length] != (quote ? quote : LITERAL_MARK);
    return !type_is_text(type) && (str_trim(cell).length == 0 || str_is(cell, "NULL"));
}

static ValueFault settle(const Column *column, const Cells *cells, uint32_t row, const ValueRules *rules,
                         Value *out)
{
    static const ValueFault faults[] = {[CONVERTED] = FAULT_NONE,
                                        [CONVERT_MALFORMED] = FAULT_MALFORMED,
                                        [CONVERT_OUT_OF_RANGE] = FAULT_RANGE,
                                        [CONVERT_TOO_LONG] = FAULT_LENGTH};
    *out = (Value){.null = true};
    Str cell = cell_at(cells, row);
    if (means_null(column->type, cell, cells->quote))
        return column->nullable ? FAULT_NONE : FAULT_NULL;
    if (rules->check_utf8 && utf8_valid_prefix(cell) < cell.length)
        return FAULT_ENCODING;
    ValueFault fault = faults[value_parse_in(column->type, cell, rules->zone, out)];
    out->null = fault != FAULT_NONE && fault != FAULT_LENGTH;
    return rules->strict || (out->null && !column->nullable) ? fault : FAULT_NONE;
}

ValueFault cell_fault(const Column *column, const Cells *cells, uint32_t row, const ValueRules *rules)
{
    return settle(column, cells, row, rules, &(Value){0});
}

static void widen(Draft *draft, uint32_t rows, Arena *arena)
{
    const int64_t *narrow = draft->values;
    i128 *wide = arena_alloc(arena, rows * sizeof *wide);
    for (uint32_t row = 0; row < rows; row++)
        wide[row] = narrow[row];
    draft->values = wide;
    draft->lane = LANE_I128;
}

static void store(Draft *draft, uint32_t row, Value value, uint32_t rows, Arena *arena)
{
    if (draft->lane == LANE_I64 && value.integer != (int64_t)value.integer)
        widen(draft, rows, arena);
    if (draft->lane == LANE_TEXT)
        ((Text *)draft->values)[row] = text_of(value.text.data, value.text.length);
    else if (draft->lane == LANE_F64)
        ((double *)draft->values)[row] = value.real;
    else if (draft->lane == LANE_I64)
        ((int64_t *)draft->values)[row] = (int64_t)value.integer;
    else
        ((i128 *)draft->values)[row] = value.integer;
}

/* An integer NULL's slot repeats a real value, so that it does not loosen the bounds. */
static void fill_null_slots(Draft *draft, const uint8_t *nulls, uint32_t rows, Arena *arena)
{
    const uint8_t *present = memchr(nulls, 0, rows);
    Value filler = {0};
    if (present && lane_is_integer(draft->lane))
        filler.integer = lane_get(draft->lane, draft->values, (size_t)(present - nulls));
    for (uint32_t i = 0; i < draft->misses; i++)
        if (nulls[draft->missed[i]])
            store(draft, draft->missed[i], filler, rows, arena);
}

static Vector convert(const Column *column, Cells cells, const ValueRules *rules, uint8_t *keep, Arena *arena)
{
    uint32_t rows = cells.rows;
    Lane lane = lane_is_integer(lane_for_type(column->type)) ? LANE_I64 : lane_for_type(column->type);
    Draft draft = {lane, arena_alloc(arena, rows * lane_size(lane)),
                   arena_alloc(arena, rows * sizeof(uint16_t)), 0};
    draft.misses = convert_plain_values(column->type, cells, rules, draft.values, draft.missed);

    uint8_t *nulls = NULL;
    for (uint32_t i = 0; i < draft.misses; i++) {
        uint32_t row = draft.missed[i];
        Value value;
        keep[row] &= settle(column, &cells, row, rules, &value) == FAULT_NONE;
        if (value.null) {
            nulls = nulls ? nulls : arena_zeroed(arena, rows);
            nulls[row] = 1;
        } else {
            store(&draft, row, value, rows, arena);
        }
    }
    if (nulls)
        fill_null_slots(&draft, nulls, rows, arena);

    Vector vector = vector_wrap(draft.lane, draft.values, column->nullable ? nulls : NULL, rows);
    if (lane_is_integer(vector.lane))
        return vector_in_lane(&vector, lane_for_range(vector.min, vector.max), rows, arena);
    return vector;
}

static bool begins_with_nulls(Cells cells)
{
    enum { SAMPLE_ROWS = 32, NULLS_MIN = 3 };
    uint32_t starts[2 * SAMPLE_ROWS];
    uint8_t nulls[SAMPLE_ROWS];
    uint16_t nearest[SAMPLE_ROWS];
    cells.rows = MIN(cells.rows, SAMPLE_ROWS);
    return cell_kernels()->without_nulls(cells, starts, nulls, nearest).rows + NULLS_MIN <= cells.rows;
}

/* Each NULL would cost a kernel a wrong guess, and then a settling. False unless all the rest are values. */
static bool convert_around_nulls(const Column *column, Cells cells, const ValueRules *rules, Arena *arena,
                                 Vector *out)
{
    uint32_t *starts = arena_alloc(arena, cells.rows * sizeof *starts * 2);
    uint8_t *nulls = arena_alloc(arena, cells.rows);
    uint16_t *nearest = arena_alloc(arena, cells.rows * sizeof *nearest);
    Cells rest = cell_kernels()->without_nulls(cells, starts, nulls, nearest);
    if (rest.rows == 0)
        return false;
    uint8_t *keep = mask_filled(true, rest.rows, arena);
    Vector values = convert(column, rest, rules, keep, arena);
    if (values.nulls || mask_count(keep, rest.rows) < rest.rows)
        return false;
    *out = vector_select(&values, (Selection){nearest, cells.rows}, arena);
    out->nulls = nulls;
    return true;
}

Vector column_from_cells(const Column *column, Cells cells, const ValueRules *rules, uint8_t *keep,
                         Arena *arena)
{
    Vector vector;
    if (column->nullable && !type_is_text(column->type) && begins_with_nulls(cells) &&
        convert_around_nulls(column, cells, rules, arena, &vector))
        return vector;
    return convert(column, cells, rules, keep, arena);
}
