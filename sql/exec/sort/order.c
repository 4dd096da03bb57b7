#include "sql/exec/sort/order.h"
#include "sql/base/room.h"
#include "sql/exec/sort/radix.h"
#include "sql/exec/sort/sort_words.h"
#include <stdlib.h>

enum {
    PIECE_ROWS = 32 * 1024, /* sorted in one turn, within the cache */
    TURN_ROWS = 64 * 1024,
    DIVIDE_BITS = 10,
    CACHED_ROWS = 1024,   /* whose texts are still at hand after a pass */
    REFINEMENTS_MAX = 24, /* bounds the stack: ties that go deeper are sorted by comparison */
};

/* Entries that agree on all that comes before `cursor`. */
typedef struct {
    uint32_t from, to;
    WordCursor cursor;
    bool loaded;  /* they hold the word at `cursor` */
    uint8_t side; /* which of the two arrays they are in */
} Range;

typedef struct {
    void (*visit)(Order *order, uint64_t *entries, size_t count);
    void (*conclude)(Order *order);
} Pass;

/* A range that is too long for one turn is divided by a series of passes, each of several turns. */
typedef struct {
    Range range;
    const Pass *pass; /* absent between ranges */
    uint32_t position;
    uint32_t shared;
    uint64_t differing, previous;
    bool ascending;
    unsigned shift;
    uint32_t *offsets; /* by digit */
} Division;

struct Order {
    Arena arena;
    const OrderKey *keys;
    size_t key_count, rows, numbered;
    size_t wanted_from, wanted_to;
    SortWords words;
    Bytes sides[2], sorted;
    Division division;
    LIST(Range) long_ranges, pieces;
    atomic_size_t pieces_taken;
};

static int compare_values(const Vector *left, size_t a, const Vector *right, size_t b)
{
    if (vector_is_text(left))
        return text_compare(vector_text(left, a), vector_text(right, b));
    if (left->lane == LANE_F64) {
        double x = ((const double *)left->values)[a], y = ((const double *)right->values)[b];
        return (x > y) - (x < y);
    }
    i128 x = lane_get(left->lane, left->values, a), y = lane_get(right->lane, right->values, b);
    return (x > y) - (x < y);
}

int order_compare(const OrderKey *left, size_t a, const OrderKey *right, size_t b, size_t key_count)
{
    for (size_t k = 0; k < key_count; k++) {
        bool a_null = vector_is_null(&left[k].vector, a), b_null = vector_is_null(&right[k].vector, b);
        if (a_null != b_null)
            return a_null == left[k].nulls_first ? -1 : 1;
        int order = a_null ? 0 : compare_values(&left[k].vector, a, &right[k].vector, b);
        if (order != 0)
            return (order < 0) != left[k].descending ? -1 : 1;
    }
    return 0;
}

/* Pieces: each is sorted from start to end by one thread. */

static int compare_entries(const void *left, const void *right, void *context)
{
    const Order *order = context;
    uint32_t a = entry_row(&order->words, *(const uint64_t *)left),
             b = entry_row(&order->words, *(const uint64_t *)right);
    int by_keys = order_compare(order->keys, a, order->keys, b, order->key_count);
    return by_keys ? by_keys : (a > b) - (a < b);
}

static void refine(Order *order, WordCursor cursor, uint64_t *entries, uint64_t *spare, size_t count,
                   unsigned depth);

static void sort_loaded(Order *order, WordCursor cursor, uint64_t *entries, uint64_t *spare, size_t count,
                        unsigned depth)
{
    const SortWords *words = &order->words;
    radix_sort(entries, spare, count);
    if (words->fields.items[cursor.field].kind != FIELD_TEXT &&
        sort_words_ended(words, sort_words_next(words, cursor, 0)))
        return;
    for (size_t from = 0, to = 1, fetched = 0; from < count; from = to++) {
        if (from >= fetched && count > CACHED_ROWS) {
            sort_words_prefetch_ties(words, cursor, entries + from, count - from);
            fetched = from + TIES_AHEAD;
        }
        while (to < count && (entries[to] ^ entries[from]) >> words->row_bits == 0)
            to++;
        if (to - from > 1)
            refine(order, sort_words_next(words, cursor, entries[from]), entries + from, spare + from,
                   to - from, depth + 1);
    }
}

static void refine(Order *order, WordCursor cursor, uint64_t *entries, uint64_t *spare, size_t count,
                   unsigned depth)
{
    if (sort_words_ended(&order->words, cursor))
        return;
    if (depth > REFINEMENTS_MAX) {
        qsort_r(entries, count, sizeof *entries, compare_entries, order);
        return;
    }
    cursor.offset += sort_words_shared(&order->words, cursor, entries[0], entries + 1, count - 1);
    sort_words_load(&order->words, cursor, entries, count);
    sort_loaded(order, cursor, entries, spare, count, depth);
}

static uint64_t *entries_at(const Order *order, unsigned side, size_t position)
{
    return (uint64_t *)order->sides[side].data + position;
}

static void sort_piece(Order *order, Range piece)
{
    uint64_t *entries = entries_at(order, piece.side, piece.from),
             *spare = entries_at(order, !piece.side, piece.from);
    size_t count = piece.to - piece.from;
    (piece.loaded ? sort_loaded : refine)(order, piece.cursor, entries, spare, count, 0);
    uint32_t *sorted = (uint32_t *)order->sorted.data + piece.from;
    for (size_t i = 0; i < count; i++)
        sorted[i] = entry_row(&order->words, entries[i]);
}

bool order_finish(Order *order)
{
    for (size_t rows = 0; rows < PIECE_ROWS;) {
        size_t taken = atomic_fetch_add(&order->pieces_taken, 1);
        if (taken >= order->pieces.count)
            return true;
        Range piece = order->pieces.items[taken];
        sort_piece(order, piece);
        rows += piece.to - piece.from;
    }
    return false;
}

/* Division of long ranges into pieces. */

static void add_range(Order *order, Range range)
{
    if (range.to <= order->wanted_from || range.from >= order->wanted_to) /* as good as sorted */
        range = (Range){range.from, range.to, sort_words_end(&order->words), false, range.side};
    if (sort_words_ended(&order->words, range.cursor)) /* sorted: it only has to be copied out */
        for (; range.to - range.from > PIECE_ROWS; range.to -= PIECE_ROWS)
            LIST_PUSH(&order->arena, &order->pieces,
                      (Range){range.to - PIECE_ROWS, range.to, range.cursor, false, range.side});
    if (range.to - range.from > PIECE_ROWS)
        LIST_PUSH(&order->arena, &order->long_ranges, range);
    else if (range.to > range.from)
        LIST_PUSH(&order->arena, &order->pieces, range);
}

static void start_pass(Division *division, const Pass *pass)
{
    division->pass = pass;
    division->position = division->range.from;
}

static uint64_t first_entry(const Order *order)
{
    return *entries_at(order, order->division.range.side, order->division.range.from);
}

static void scatter_visit(Order *order, uint64_t *entries, size_t count)
{
    Division *division = &order->division;
    scatter(entries, count, division->shift, 1 << DIVIDE_BITS, division->offsets,
            entries_at(order, !division->range.side, 0));
}

static void scatter_conclude(Order *order)
{
    Range part = order->division.range;
    part.side = !part.side;
    for (size_t digit = 0; digit < 1 << DIVIDE_BITS; digit++, part.from = part.to) {
        part.to = order->division.offsets[digit];
        add_range(order, part);
    }
}

static void count_visit(Order *order, uint64_t *entries, size_t count)
{
    count_digits(entries, count, order->division.shift, 1 << DIVIDE_BITS, order->division.offsets);
}

static void count_conclude(Order *order)
{
    static const Pass scatter_pass = {scatter_visit, scatter_conclude};
    counts_to_offsets(order->division.offsets, 1 << DIVIDE_BITS, order->division.range.from);
    start_pass(&order->division, &scatter_pass);
}

static void survey_visit(Order *order, uint64_t *entries, size_t count)
{
    Division *division = &order->division;
    if (!division->range.loaded)
        sort_words_load(&order->words, division->range.cursor, entries, count);
    uint64_t first = first_entry(order), differing = 0, previous = division->previous;
    bool descends = false;
    for (size_t i = 0; i < count; previous = entries[i++]) {
        differing |= entries[i] ^ first;
        descends |= entries[i] < previous;
    }
    division->differing |= differing;
    division->ascending &= !descends;
    division->previous = previous;
}

/* The first position in an ascending range whose entry is at least `bound`. */
static uint32_t lower_bound(const Order *order, Range range, uint64_t bound)
{
    while (range.from < range.to) {
        uint32_t middle = range.from + (range.to - range.from) / 2;
        if (*entries_at(order, range.side, middle) < bound)
            range.from = middle + 1;
        else
            range.to = middle;
    }
    return range.from;
}

/* Entries that are in order already need only be cut apart, between unequal words. */
static void cut_ascending(Order *order, Range rest)
{
    uint64_t row_mask = entry_row(&order->words, UINT64_MAX);
    while (rest.to - rest.from > PIECE_ROWS) {
        Range part = rest;
        uint64_t entry = *entries_at(order, rest.side, rest.from + PIECE_ROWS);
        part.to = lower_bound(order, rest, entry & ~row_mask);
        if (part.to == part.from) /* one long tie */
            part = (Range){rest.from, lower_bound(order, rest, entry | row_mask),
                           sort_words_next(&order->words, rest.cursor, entry), false, rest.side};
        add_range(order, part);
        rest.from = part.to;
    }
    add_range(order, rest);
}

static void survey_conclude(Order *order)
{
    static const Pass count_pass = {count_visit, count_conclude};
    Division *division = &order->division;
    division->range.loaded = true;
    if (division->ascending) {
        cut_ascending(order, division->range);
        return;
    }
    /* No more digits than it takes to make pieces, and none that reach into the row numbers. */
    uint32_t rows = division->range.to - division->range.from;
    unsigned bits = MIN(bit_width(rows / PIECE_ROWS) + 3, DIVIDE_BITS);
    division->shift = MAX(digit_shift(division->differing, bits), order->words.row_bits);
    memset(division->offsets, 0, sizeof(uint32_t) << DIVIDE_BITS);
    start_pass(division, &count_pass);
}

static const Pass survey_pass = {survey_visit, survey_conclude};

static void prefix_visit(Order *order, uint64_t *entries, size_t count)
{
    Division *division = &order->division;
    if (division->shared > 0) {
        uint32_t shared =
            sort_words_shared(&order->words, division->range.cursor, first_entry(order), entries, count);
        division->shared = MIN(division->shared, shared);
    }
}

static void prefix_conclude(Order *order)
{
    order->division.range.cursor.offset += order->division.shared;
    start_pass(&order->division, &survey_pass);
}

static void start_division(Order *order, Range range)
{
    static const Pass prefix_pass = {prefix_visit, prefix_conclude};
    uint32_t *offsets = order->division.offsets;
    order->division =
        (Division){.range = range,
                   .shared = UINT32_MAX,
                   .ascending = true,
                   .offsets = offsets ? offsets : arena_array(&order->arena, uint32_t, 1 << DIVIDE_BITS)};
    start_pass(&order->division, range.loaded ? &survey_pass : &prefix_pass);
}

static bool number_rows(Order *order)
{
    size_t end = MIN(order->rows, order->numbered + 4 * (size_t)TURN_ROWS);
    uint64_t *entries = entries_at(order, 0, 0);
    for (size_t row = order->numbered; row < end; row++)
        entries[row] = row;
    order->numbered = end;
    return end == order->rows;
}

bool order_divide(Order *order)
{
    Division *division = &order->division;
    if (!number_rows(order))
        return false;
    if (!division->pass) {
        if (order->long_ranges.count == 0)
            return true;
        start_division(order, order->long_ranges.items[--order->long_ranges.count]);
    }
    const Pass *pass = division->pass;
    uint32_t count = MIN(division->range.to - division->position, (uint32_t)TURN_ROWS);
    pass->visit(order, entries_at(order, division->range.side, division->position), count);
    division->position += count;
    if (division->position == division->range.to) {
        division->pass = NULL;
        pass->conclude(order);
    }
    return false;
}

bool order_step(Order *order)
{
    return order_divide(order) && order_finish(order);
}

static Status acquire_arrays(Order *order, Error *err)
{
    Budget *budget = order->arena.budget;
    if (order->rows > ORDER_ROWS_MAX)
        return fail(err, ERR_MEMORY, "cannot sort %zu rows in one piece", order->rows);
    size_t room = room_for_rows(budget, order->rows);
    TRY(memory_acquire(budget, room * sizeof(uint64_t), &order->sides[0], err));
    TRY(memory_acquire(budget, room * sizeof(uint64_t), &order->sides[1], err));
    return memory_acquire(budget, room * sizeof(uint32_t), &order->sorted, err);
}

Status order_new(const OrderKey *keys, size_t key_count, size_t rows, Budget *budget, Order **out, Error *err)
{
    Arena arena = arena_make(budget);
    Order *order = arena_new(&arena, Order);
    order->arena = arena;
    order->keys = arena_copy(&order->arena, keys, key_count * sizeof *keys);
    order->key_count = key_count;
    order->rows = order->wanted_to = rows;
    Status status = acquire_arrays(order, err);
    if (status != OK) {
        order_free(order);
        return status;
    }
    order->words = sort_words_make(order->keys, key_count, rows, &order->arena);
    add_range(order, (Range){.to = (uint32_t)rows});
    *out = order;
    return OK;
}

void order_confine(Order *order, size_t from, size_t to)
{
    order->wanted_from = from;
    order->wanted_to = to;
}

const uint32_t *order_rows(Order *order)
{
    memory_release(order->arena.budget, &order->sides[0]);
    memory_release(order->arena.budget, &order->sides[1]);
    return order->sorted.data;
}

void order_free(Order *order)
{
    if (!order)
        return;
    order_rows(order);
    memory_release(order->arena.budget, &order->sorted);
    arena_free(&order->arena);
}
