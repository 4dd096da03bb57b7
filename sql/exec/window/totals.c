/* Rounded totals would lose a small frame that follows a large value. So reals are scaled until all are
 * whole, and totalled as 128-bit integers. */
#include "sql/exec/window/totals.h"
#include <math.h>

void totals_survey(Totals *totals, const Batch *partial)
{
    double least = totals->least, greatest = totals->greatest;
    for (const Vector *column = partial->columns; column < partial->columns + partial->column_count; column++)
        for (size_t row = 0; column->lane == LANE_F64 && row < partial->rows; row++) {
            double magnitude = fabs(((const double *)column->values)[row]);
            least = MIN(least, magnitude > 0 ? magnitude : DBL_MAX);
            greatest = MAX(greatest, magnitude);
        }
    totals->least = least;
    totals->greatest = greatest;
}

/* The power of two that makes the last digit of the least real a unit. */
static double scale_of(const Totals *totals)
{
    return ldexp(1, DBL_MANT_DIG - 1 - ilogb(totals->least));
}

bool totals_would_serve(const Totals *totals, const Recipe *recipe, const RowBuffer *rows)
{
    bool reals_fit = totals->greatest * (double)rows->rows * scale_of(totals) < 0x1p126;
    i128 limit = INT64_MAX / (int64_t)rows->rows;
    FOR_EACH (accumulator, recipe->accumulators) {
        const AccumulatorKind *kind = accumulator->kind;
        const Vector *values = &rows->columns[accumulator->first].vector;
        bool sums_integers =
            kind == &accumulate_rows || kind == &accumulate_nulls || kind == &accumulate_integers;
        if (sums_integers ? values->min < -limit || values->max > limit
                          : kind != &accumulate_reals || !reals_fit)
            return false;
    }
    return true;
}

static bool holds_reals(const RowBuffer *rows, size_t column)
{
    return rows->columns[column].vector.lane == LANE_F64;
}

static Status allocate_sums(Totals *totals, const RowBuffer *rows, Arena *arena, Error *err)
{
    totals->sums = arena_array(arena, void *, rows->column_count);
    for (size_t c = 0; c < rows->column_count; c++) {
        size_t size = holds_reals(rows, c) ? sizeof(i128) : sizeof(int64_t);
        Bytes sums;
        TRY(arena_bytes(arena, (rows->rows + 1) * size, &sums, err));
        totals->sums[c] = memset(sums.data, 0, size);
    }
    return OK;
}

static void total_integers(const int64_t *values, uint32_t count, int64_t *sums)
{
    int64_t total = sums[0];
    for (size_t row = 0; row < count; row++)
        sums[row + 1] = total += values[row];
}

static void total_reals(const double *values, uint32_t count, double scale, i128 *sums)
{
    i128 total = sums[0];
    for (size_t row = 0; row < count; row++)
        sums[row + 1] = total += (i128)(values[row] * scale);
}

Status totals_extend(Totals *totals, const RowBuffer *rows, Arena *arena, Arena *scratch, Error *err)
{
    if (!totals->sums)
        TRY(allocate_sums(totals, rows, arena, err));
    Batch batch = row_buffer_batch(rows, totals->rows / BATCH_ROWS, scratch);
    for (size_t c = 0; c < batch.column_count; c++)
        if (holds_reals(rows, c))
            total_reals(batch.columns[c].values, batch.rows, scale_of(totals),
                        (i128 *)totals->sums[c] + totals->rows);
        else
            total_integers(vector_in_lane(&batch.columns[c], LANE_I64, batch.rows, scratch).values,
                           batch.rows, (int64_t *)totals->sums[c] + totals->rows);
    totals->rows += batch.rows;
    return OK;
}

static Vector integers_of_frames(const int64_t *sums, const Frame *frames, uint32_t count, Arena *arena)
{
    int64_t *values = arena_alloc(arena, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = sums[frames[i].to] - sums[frames[i].from];
    return vector_narrow(LANE_I64, values, NULL, count, arena);
}

static Vector reals_of_frames(const i128 *sums, double scale, const Frame *frames, uint32_t count,
                              Arena *arena)
{
    double *values = arena_alloc(arena, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (double)(sums[frames[i].to] - sums[frames[i].from]) / scale;
    return (Vector){.values = values, .lane = LANE_F64};
}

Vector *totals_of_frames(const Totals *totals, const RowBuffer *rows, const Frame *frames, uint32_t count,
                         Arena *arena)
{
    Vector *partial = arena_array(arena, Vector, rows->column_count);
    for (size_t c = 0; c < rows->column_count; c++)
        partial[c] = holds_reals(rows, c)
                         ? reals_of_frames(totals->sums[c], scale_of(totals), frames, count, arena)
                         : integers_of_frames(totals->sums[c], frames, count, arena);
    return partial;
}
