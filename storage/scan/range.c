#include "storage/scan/range.h"
#include "sql/kernels/vector_kernels.h"

/* `inward` is 1 for a low end and -1 for a high one. */
static void tighten(RangeEnd *end, RangeEnd other, int inward, Type type)
{
    if (other.value.null)
        return;
    int order = end->value.null ? 1 : value_compare(type, other.value, end->value) * inward;
    if (order > 0 || (order == 0 && other.open))
        *end = other;
}

void range_intersect(ValueRange *range, const ValueRange *other, Type type)
{
    assert(!range->outside && !other->outside);
    tighten(&range->low, other->low, 1, type);
    tighten(&range->high, other->high, -1, type);
    range->keeps_nulls &= other->keeps_nulls;
}

typedef struct {
    const ValueRange *range;
    Type type;
    ColumnReader *reader;
    Lease *lease;
    Arena *scratch;
    StoredRange *found;
} Search;

static bool is_at_hand(const Search *search, i128 stored)
{
    const SegmentColumn *column = search->reader->column;
    if (!search->lease || !search->found->of_rows)
        return true;
    lease_add_group(search->lease, column, (uint32_t)(stored / GROUP_ROWS));
    search->found->unfinished = !lease_try(search->lease);
    return !search->found->unfinished;
}

/* `inward` is as above. */
static bool is_beyond(Value value, RangeEnd end, int inward, Type type)
{
    return !end.value.null && value_compare(type, value, end.value) * inward < (end.open ? 1 : 0);
}

/* Raises *low to the first integer that is not below the range, or with `past`, that is above it. Whatever is
 * seen to be above is cut off, so a narrow range's second search stays where its first one ended. */
static Status bisect(const Search *search, bool past, i128 *low, Error *err)
{
    for (i128 high = search->found->high; *low <= high;) {
        i128 middle = *low + (high - *low) / 2;
        if (!is_at_hand(search, middle))
            return OK;
        ArenaMark mark = arena_mark(search->scratch);
        Value value;
        TRY(reader_value(search->reader, middle, search->scratch, &value, err));
        bool below = !past && is_beyond(value, search->range->low, 1, search->type);
        bool above = !below && is_beyond(value, search->range->high, -1, search->type);
        arena_rewind(search->scratch, mark);
        if (above)
            search->found->high = middle - 1;
        if (past ? !above : below)
            *low = middle + 1;
        else
            high = middle - 1;
    }
    return OK;
}

static Status search_ends(const Search *search, Error *err)
{
    StoredRange *found = search->found;
    if (!search->range->low.value.null)
        TRY(bisect(search, false, &found->low, err));
    if (search->range->high.value.null || found->unfinished)
        return OK;
    return bisect(search, true, &(i128){found->low}, err);
}

static void take_integer_ends(const ValueRange *range, StoredRange *out)
{
    const RangeEnd *low = &range->low, *high = &range->high;
    if ((!low->value.null && __builtin_add_overflow(low->value.integer, (i128)low->open, &out->low)) ||
        (!high->value.null && __builtin_sub_overflow(high->value.integer, (i128)high->open, &out->high))) {
        out->low = 1;
        out->high = 0;
    }
}

Status range_translate(const ValueRange *range, Type type, bool sorted, ColumnReader *reader, Lease *lease,
                       Arena *scratch, StoredRange *out, Error *err)
{
    const ColumnHeader *header = reader->column->header;
    *out = (StoredRange){I128_MIN, I128_MAX, .outside = range->outside, .keeps_nulls = range->keeps_nulls};
    if (reader_stores_values(reader) || (range->low.value.null && range->high.value.null)) {
        take_integer_ends(range, out);
        return OK;
    }
    if (header->coding == CODING_TEXT && !sorted) {
        out->outside = false;
        out->loose = true;
        return OK;
    }
    out->of_rows = header->coding == CODING_TEXT;
    out->low = out->of_rows ? header->null_count : header->min;
    out->high = out->of_rows ? (i128)segment_rows(reader->column->segment) - 1 : header->max;
    return search_ends(&(Search){range, type, reader, lease, scratch, out}, err);
}

void range_want_searched(const ColumnReader *reader, bool sorted, bool often, Lease *lease)
{
    Coding coding = reader->column->header->coding;
    bool of_rows = coding == CODING_TEXT && sorted;
    if (of_rows && often)
        lease_add_column(lease, reader->column);
    else if (of_rows || coding == CODING_DICTIONARY)
        lease_add_dictionary(lease, reader->column);
}

static Outlook judge_values(const StoredRange *range, i128 min, i128 max)
{
    if (MAX(range->low, min) > MIN(range->high, max))
        return range->outside ? PASS_ALL : PASS_NONE;
    if (range->low <= min && max <= range->high)
        return range->outside ? PASS_NONE : PASS_ALL;
    return PASS_SOME;
}

Outlook range_judge(const StoredRange *range, Zone zone)
{
    Outlook nulls = range->keeps_nulls ? PASS_ALL : PASS_NONE;
    Outlook outlook = zone.null_count == zone.rows ? nulls
                      : range->of_rows ? judge_values(range, zone.first_row, zone.first_row + zone.rows - 1)
                                       : judge_values(range, zone.min, zone.max);
    if ((zone.null_count > 0 && outlook != nulls) || (outlook == PASS_ALL && range->loose))
        return PASS_SOME;
    return outlook;
}

/* Whether the rows are between the ends, whatever `outside` says. */
static void test_offsets(const StoredRange *range, BlockRows rows, uint8_t *pass)
{
    const BlockHeader *block = rows.block;
    i128 low = MAX(range->low, block->min), high = MIN(range->high, block->max);
    uint64_t first = 1, last = 0;
    if (low <= high) {
        uint64_t above_min = (uint64_t)(low - block->min);
        first = above_min / block->factor + (above_min % block->factor != 0);
        last = (uint64_t)(high - block->min) / block->factor;
    }
    if (first > last || (low == block->min && high == block->max))
        memset(pass, first <= last, rows.count);
    else
        block_test_offsets(rows, first, last, pass);
}

static void test_row_numbers(const StoredRange *range, BlockRows rows, uint32_t first_row, uint8_t *pass)
{
    int64_t low = (int64_t)range->low - first_row, high = (int64_t)range->high - first_row;
    if (rows.rows) {
        for (size_t i = 0; i < rows.count; i++)
            pass[i] = low <= rows.rows[i] && rows.rows[i] <= high;
        return;
    }
    low = MAX(low, 0);
    high = MIN(high, (int64_t)rows.count - 1);
    memset(pass, 0, rows.count);
    if (low <= high)
        memset(pass + low, 1, (size_t)(high - low + 1));
}

static void test_nulls(BlockRows rows, bool keeps_nulls, uint8_t *pass)
{
    if (rows.block->null_count == 0)
        return;
    uint8_t nulls[BLOCK_ROWS + BLOCK_OVERRUN];
    block_read_nulls(rows, nulls);
    settle_nulls(pass, nulls, rows.count, keeps_nulls);
}

void range_test(const StoredRange *range, BlockRows rows, uint32_t first_row, uint8_t *pass)
{
    if (range->of_rows)
        test_row_numbers(range, rows, first_row, pass);
    else
        test_offsets(range, rows, pass);
    if (range->outside)
        vector_kernels()->mask_not(pass, pass, rows.count);
    test_nulls(rows, range->keeps_nulls, pass);
}

/* Whether a text that starts so may be within the end. `inward` is as above. */
static bool may_be_within(Str start, RangeEnd end, int inward)
{
    size_t shared = end.value.null ? 0 : MIN(start.length, end.value.text.length);
    int64_t order = shared > 0 ? memcmp(start.data, end.value.text.data, shared) : 0;
    return order * inward >= 0;
}

void range_screen(const ValueRange *range, const BlockHeader *block, const SymbolTable *symbols,
                  uint8_t *pass)
{
    uint8_t verdicts[COUNT_OF(symbols->lengths)];
    for (size_t code = 0; code < SYMBOL_ESCAPE; code++) {
        Str start = {(const char *)&symbols->symbols[code], symbols->lengths[code]};
        verdicts[code] = may_be_within(start, range->low, 1) && may_be_within(start, range->high, -1);
    }
    verdicts[SYMBOL_ESCAPE] = true;
    block_test_first_codes(block, verdicts, pass);
    test_nulls(block_all_rows(block), range->keeps_nulls, pass);
}

void settle_nulls(uint8_t *pass, const uint8_t *nulls, uint32_t count, bool keeps_nulls)
{
    (keeps_nulls ? vector_kernels()->mask_or : vector_kernels()->mask_and_not)(pass, nulls, pass, count);
}
