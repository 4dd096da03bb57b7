/* Judges a sieve's checks by the bounds of a segment, a row group or a block, before any row is read. */
#include "storage/scan/sieve_state.h"
#include "storage/segment/deletions.h"

enum { PLACES_MAX = 256 };

static ValueRange range_of_filter(RuntimeFilter *filter, bool *exact)
{
    FilterBounds bounds;
    ValueRange range = ANY_VALUE;
    *exact = true;
    if (!runtime_filter_bounds(filter, &bounds))
        return range;
    range.keeps_nulls = bounds.keeps_nulls;
    range.outside = bounds.empty;
    if (!bounds.empty) {
        range.low.value = bounds.min;
        range.high.value = bounds.max;
        *exact = !runtime_filter_has_set(filter);
    }
    return range;
}

/* Where a few texts are in a column that is sorted. With more of them than blocks, few would be skipped. */
static Status find_places(Sieve *sieve, Trial *trial, Lease *lease, Error *err)
{
    Values texts =
        check_texts(trial->check, MIN(PLACES_MAX, sieve->segment_rows / BLOCK_ROWS), &sieve->scratch);
    FOR_EACH (text, texts) {
        ValueRange only = {.low.value = *text, .high.value = *text, .keeps_nulls = trial->range.keeps_nulls};
        StoredRange place;
        TRY(range_translate(&only, trial->check->columns.items[0].type, true, trial->reader, lease,
                            &sieve->scratch, &place, err));
        trial->range.unfinished |= place.unfinished;
        LIST_PUSH(&sieve->lasting, &trial->places, place);
    }
    return OK;
}

static bool misses_places(const Trial *trial, Zone zone)
{
    FOR_EACH (place, trial->places)
        if (range_judge(place, zone) != PASS_NONE)
            return false;
    return trial->places.count > 0;
}

static bool is_on_sort_key(const Sieve *sieve, const Trial *trial)
{
    const ScanPlan *plan = &sieve->op->plan->scan;
    return plan->table->key_count > 0 && plan->positions.items[trial->check->positions[0]] == 0;
}

static Status translate(Sieve *sieve, Trial *trial, Lease *lease, Error *err)
{
    const Check *check = trial->check;
    bool exact = check->exact, sorted = is_on_sort_key(sieve, trial);
    trial->values = check->filter ? range_of_filter(check->filter, &exact) : check->range;
    TRY(range_translate(&trial->values, check->columns.items[0].type, sorted, trial->reader, lease,
                        &sieve->scratch, &trial->range, err));
    trial->range.loose |= !exact;
    trial->places.count = 0;
    if (sorted)
        TRY(find_places(sieve, trial, lease, err));
    if (trial->range.unfinished) {
        trial->has_range = false;
        trial->places.count = 0;
    }
    return OK;
}

static Outlook judge(const Trial *trial, Zone zone)
{
    if (misses_places(trial, zone))
        return PASS_NONE;
    if (has_verdicts(trial))
        return range_judge(&trial->verdicts->range, zone);
    if (!trial->has_range)
        return PASS_SOME;
    Outlook outlook = range_judge(&trial->range, zone);
    bool nulls_matter = zone.null_count > 0 && trial->range.keeps_nulls;
    if (outlook == PASS_SOME && trial->range.loose && !nulls_matter && reader_stores_values(trial->reader) &&
        !check_overlaps(trial->check, zone.min, zone.max))
        return PASS_NONE;
    return outlook;
}

static bool uses_zones(const Trial *trial)
{
    return trial->has_range || has_verdicts(trial);
}

/* A runtime filter's bounds may change, and each text of a list has a search of its own. */
static bool searches_often(const Check *check)
{
    return check->filter || check->texts.count > 1;
}

void sieve_want_searched(const Sieve *sieve, Lease *lease)
{
    for (const Trial *trial = sieve->trials; trial < sieve->trials + sieve->count; trial++)
        if (trial->check->has_range && trial->reader->column)
            range_want_searched(trial->reader, is_on_sort_key(sieve, trial), searches_often(trial->check),
                                lease);
}

Status sieve_enter_segment(Sieve *sieve, const Segment *segment, Verdicts *verdicts, Lease *searched,
                           bool *footer_only, bool *possible, Error *err)
{
    sieve->segment_rows = (uint32_t)segment_rows(segment);
    sieve->deletions = segment_deletions(segment);
    *footer_only = !lease_try(searched);
    *possible = true;
    for (size_t i = 0; i < sieve->count && *possible; i++) {
        Trial *trial = &sieve->trials[i];
        if (!trial->reader || !trial->reader->column)
            continue;
        const ColumnHeader *header = trial->reader->column->header;
        trial->verdicts =
            trial->check->per_entry && header->coding == CODING_DICTIONARY ? &verdicts[i] : NULL;
        bool must_wait = *footer_only && type_is_text(trial->check->columns.items[0].type);
        trial->has_range = trial->check->has_range && !must_wait;
        trial->places.count = 0;
        if (trial->has_range) {
            TRY(translate(sieve, trial, searches_often(trial->check) ? NULL : searched, err));
            *footer_only |= trial->range.unfinished;
        }
        Zone zone = {header->min, header->max, .rows = sieve->segment_rows, .null_count = header->null_count};
        *possible = judge(trial, zone) != PASS_NONE;
    }
    return OK;
}

/* A filter with a set comes from a finished join, and will not change again. */
Status sieve_refresh(Sieve *sieve, Error *err)
{
    for (size_t i = 0; i < sieve->count; i++) {
        Trial *trial = &sieve->trials[i];
        if (trial->has_range && trial->check->filter && !runtime_filter_has_set(trial->check->filter)) {
            TRY(translate(sieve, trial, NULL, err));
            trial->in_group = PASS_SOME;
        }
    }
    return OK;
}

Status sieve_enter_group(Sieve *sieve, uint32_t group, bool *possible, Error *err)
{
    TRY(sieve_refresh(sieve, err));
    *possible = true;
    for (size_t i = 0; i < sieve->count && *possible; i++) {
        Trial *trial = &sieve->trials[i];
        trial->in_group = PASS_SOME;
        if (uses_zones(trial)) {
            const ChunkHeader *chunk = &trial->reader->column->chunks[group];
            trial->in_group = judge(
                trial, (Zone){chunk->min, chunk->max, group * GROUP_ROWS, chunk->rows, chunk->null_count});
        }
        *possible = trial->in_group != PASS_NONE;
    }
    return OK;
}

Status sieve_judge_block(Sieve *sieve, uint32_t number, bool *possible, Error *err)
{
    *possible = true;
    for (size_t i = 0; i < sieve->count && *possible; i++) {
        Trial *trial = sieve->order[i];
        trial->in_block = trial->in_group;
        if (trial->in_group == PASS_SOME && uses_zones(trial)) {
            const BlockHeader *block;
            TRY(column_block(trial->reader->column, number, &block, err));
            trial->in_block = judge(
                trial, (Zone){block->min, block->max, number * BLOCK_ROWS, block->rows, block->null_count});
        }
        *possible = trial->in_block != PASS_NONE;
    }
    return OK;
}
