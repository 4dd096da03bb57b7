#include "sql/sketch/summary.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/types/widening.h"

static bool has_values(const ColumnSummary *summary)
{
    return summary->rows > summary->nulls;
}

/* Text points into the bound. */
static Value bound_value(const SummaryBound *bound, Type type)
{
    if (type_is_text(type))
        return (Value){.text = {bound->text, bound->length}};
    return type_is_real(type) ? (Value){.real = bound->real} : (Value){.integer = bound->integer};
}

static SummaryBound bound_of(Value value, Type type)
{
    if (!type_is_text(type))
        return type_is_real(type) ? (SummaryBound){.real = value.real}
                                  : (SummaryBound){.integer = value.integer};
    SummaryBound bound = {.length = (uint8_t)MIN(value.text.length, SUMMARY_TEXT_BYTES)};
    if (bound.length > 0)
        memcpy(bound.text, value.text.data, bound.length);
    return bound;
}

/* Before the values are counted in `rows`. */
static void widen(ColumnSummary *summary, Type type, Value min, Value max)
{
    if (!has_values(summary) || value_compare(type, min, bound_value(&summary->min, type)) < 0)
        summary->min = bound_of(min, type);
    if (!has_values(summary) || value_compare(type, max, bound_value(&summary->max, type)) > 0)
        summary->max = bound_of(max, type);
}

/* The rows are not NULL. */
static void widen_by_rows(ColumnSummary *summary, Type type, const Vector *vector, uint32_t rows)
{
    if (vector->lane == LANE_TEXT) {
        const Text *texts = vector->values, *least = texts, *most = texts;
        for (const Text *text = texts; text < texts + rows; text++) {
            least = text_compare(text, least) < 0 ? text : least;
            most = text_compare(text, most) > 0 ? text : most;
            summary->text_bytes += text->length;
        }
        widen(summary, type, (Value){.text = text_str(least)}, (Value){.text = text_str(most)});
    } else if (vector->lane == LANE_F64) {
        const double *reals = vector->values;
        double least = reals[0], most = reals[0];
        for (size_t row = 0; row < rows; row++) {
            least = MIN(least, reals[row]);
            most = MAX(most, reals[row]);
        }
        widen(summary, type, (Value){.real = least}, (Value){.real = most});
    } else {
        Vector measured = vector_wrap(vector->lane, vector->values, NULL, rows);
        widen(summary, type, (Value){.integer = measured.min}, (Value){.integer = measured.max});
    }
}

void summary_add(ColumnSummary *summary, Type type, const Vector *vector, uint32_t rows, Arena *scratch)
{
    Vector values = vector_flatten(vector, rows, scratch);
    uint32_t count = rows;
    if (values.nulls) {
        uint8_t *present = arena_alloc(scratch, rows);
        vector_kernels()->mask_not(values.nulls, present, rows);
        count = mask_count(present, rows);
        values.nulls = NULL;
        values = vector_compact(&values, present, rows, count, scratch);
    }
    if (count > 0) {
        widen_by_rows(summary, type, &values, count);
        uint64_t *hashes = arena_alloc(scratch, count * sizeof *hashes);
        vector_hash(&values, count, hashes, scratch);
        for (size_t row = 0; row < count; row++)
            hll_add(summary->distinct, SUMMARY_PRECISION, hashes[row]);
    }
    summary->rows += rows;
    summary->nulls += rows - count;
}

void summary_merge(ColumnSummary *into, const ColumnSummary *from, Type type)
{
    if (has_values(from))
        widen(into, type, bound_value(&from->min, type), bound_value(&from->max, type));
    into->rows += from->rows;
    into->nulls += from->nulls;
    into->text_bytes += from->text_bytes;
    hll_merge(into->distinct, from->distinct, SUMMARY_PRECISION);
}

/* The sketch is kept, so a rescaled value that is loaded again counts twice. */
ColumnSummary summary_widened(const ColumnSummary *summary, Type from, Type to)
{
    ColumnSummary wide = *summary;
    wide.min = bound_of(value_widen(from, bound_value(&summary->min, from), to), to);
    wide.max = bound_of(value_widen(from, bound_value(&summary->max, from), to), to);
    return wide;
}

ColumnSummary summary_of_constant(Type type, Value value, uint64_t rows, Arena *scratch)
{
    ColumnSummary summary = {0};
    Vector one = vector_constant(type, value, 1, scratch);
    summary_add(&summary, type, &one, 1, scratch);
    summary.rows *= rows;
    summary.nulls *= rows;
    summary.text_bytes *= rows;
    return summary;
}

static void bound_codec(Codec *codec, Type type, SummaryBound *bound)
{
    if (type_is_text(type)) {
        codec_u8(codec, &bound->length);
        if (codec_require(codec, bound->length <= SUMMARY_TEXT_BYTES))
            codec_raw(codec, bound->text, bound->length);
    } else if (type_is_real(type)) {
        codec_f64(codec, &bound->real);
    } else {
        codec_i128(codec, &bound->integer);
    }
}

void summary_codec(Codec *codec, Type type, ColumnSummary *summary)
{
    codec_u64(codec, &summary->rows);
    codec_u64(codec, &summary->nulls);
    codec_u64(codec, &summary->text_bytes);
    codec_require(codec, summary->nulls <= summary->rows);
    if (has_values(summary)) {
        bound_codec(codec, type, &summary->min);
        bound_codec(codec, type, &summary->max);
    }
    hll_codec(codec, summary->distinct, SUMMARY_PRECISION);
}

ColumnStatistics summary_statistics(const ColumnSummary *summary, Type type, Arena *arena)
{
    ColumnStatistics statistics = {.min.null = true, .max.null = true};
    if (summary->rows > 0)
        statistics.null_fraction = (double)summary->nulls / (double)summary->rows;
    if (!has_values(summary))
        return statistics;

    double values = (double)(summary->rows - summary->nulls);
    double distinct = hll_estimate(summary->distinct, SUMMARY_PRECISION);
    statistics.distinct = MAX(1, MIN(distinct, values));
    statistics.width = (double)summary->text_bytes / values;
    statistics.min = bound_value(&summary->min, type);
    statistics.max = bound_value(&summary->max, type);
    if (type_is_text(type)) {
        statistics.min.text = str_copy(arena, statistics.min.text);
        statistics.max.text = str_copy(arena, statistics.max.text);
    } else if (!type_is_real(type)) {
        double span = (double)summary->max.integer - (double)summary->min.integer + 1;
        if (span > 1 || summary->min.integer == summary->max.integer)
            statistics.distinct = MIN(statistics.distinct, span);
    }
    return statistics;
}
