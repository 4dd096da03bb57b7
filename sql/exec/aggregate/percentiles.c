/* Percentiles: all values are kept, then put together by group, and each group is searched for its rank. A
 * group's cell counts its values, and in the end says where they end. Of several percentiles of one column,
 * the first keeps the values and the others borrow them.
 *
 * The partial form is a single number, or a *pack*: a text of all of a group's values, as doubles. */
#include "sql/exec/aggregate/accumulator.h"
#include "sql/exec/aggregate/percentile.h"
#include "sql/exec/aggregate/rank_search.h"
#include "sql/vector/quotients.h"

enum { VALUES_PER_TURN = 256 * 1024 };

typedef struct {
    Bytes numbers; /* as they came, and once they are placed by group */
    size_t count;
    size_t lone;  /* came while there was one group. A large group usually has its bucket to itself */
    Bytes groups; /* of the others */
    Bytes placing;
    size_t placed;
    bool started; /* placing, so the cells no longer count */

    Bytes results;
    uint32_t searched; /* groups */
    RankSearch search; /* in the next one, if it has values */
} Percentiles;

static Percentiles *percentiles_of(States *states)
{
    if (!states->kept)
        states->kept = arena_new(&states->heap, Percentiles);
    return states->kept;
}

static void release_percentiles(States *states)
{
    Percentiles *self = states->kept;
    memory_release(states->heap.budget, &self->numbers);
    memory_release(states->heap.budget, &self->groups);
    memory_release(states->heap.budget, &self->placing);
    memory_release(states->heap.budget, &self->results);
}

/* Makes room for more numbers, at *out. */
static Status extend_numbers(States *states, size_t count, double **out, Error *err)
{
    Percentiles *self = states->kept;
    if (self->count + count > UINT32_MAX)
        return fail(err, ERR_MEMORY, "cannot find percentiles of %zu rows in one piece", self->count + count);
    size_t used = self->count * sizeof(double);
    TRY(memory_grow(states->heap.budget, &self->numbers, used, used + count * sizeof(double), err));
    *out = (double *)self->numbers.data + self->count;
    self->count += count;
    if (states->count == 1)
        self->lone = self->placed = *(uint32_t *)states->cells.data = (uint32_t)self->count;
    return OK;
}

/* Makes room for the groups of the last numbers, which are not lone. */
static Status extend_groups(States *states, size_t count, uint32_t **out, Error *err)
{
    Percentiles *self = states->kept;
    size_t total = self->count - self->lone;
    TRY(memory_grow(states->heap.budget, &self->groups, (total - count) * sizeof **out, total * sizeof **out,
                    err));
    *out = (uint32_t *)self->groups.data + total - count;
    return OK;
}

static Status keep_numbers(States *states, const Vector *values, Assignment to, Error *err)
{
    double *numbers;
    uint32_t *groups, *cells = states->cells.data;
    TRY(extend_numbers(states, to.rows, &numbers, err));
    if (values->lane == LANE_F64)
        memcpy(numbers, values->values, to.rows * sizeof *numbers);
    else
        expression_kernels()->to_real[values->lane](values->values, 1, numbers, to.rows);
    if (states->count == 1)
        return OK;
    TRY(extend_groups(states, to.rows, &groups, err));
    memcpy(groups, to.groups, to.rows * sizeof *groups);
    for (size_t row = 0; row < to.rows; row++)
        cells[to.groups[row]]++;
    return OK;
}

static Status keep_pack(States *states, Str pack, uint32_t group, Error *err)
{
    double *numbers;
    uint32_t *groups, *cells = states->cells.data, count = (uint32_t)(pack.length / sizeof *numbers);
    TRY(extend_numbers(states, count, &numbers, err));
    memcpy(numbers, pack.data, pack.length);
    if (states->count == 1)
        return OK;
    TRY(extend_groups(states, count, &groups, err));
    for (size_t i = 0; i < count; i++)
        groups[i] = group;
    cells[group] += count;
    return OK;
}

static Status absorb_numbers(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    TRY(states_reserve(states, to.group_count, sizeof(uint32_t), err));
    percentiles_of(states);
    const Vector *values = without_nulls(partial, 1, &to, arena);
    if (!vector_is_text(values))
        return to.rows > 0 ? keep_numbers(states, values, to, err) : OK;
    for (size_t row = 0; row < to.rows; row++)
        if (vector_text(values, row)->length > 0)
            TRY(keep_pack(states, text_str(vector_text(values, row)), to.groups[row], err));
    return OK;
}

static Status start_placing(Percentiles *self, States *states, Error *err)
{
    uint32_t *cells = states->cells.data;
    for (uint32_t group = 0, start = 0; group < states->count; group++) {
        uint32_t count = cells[group];
        cells[group] = start;
        start += count;
    }
    cells[0] = (uint32_t)self->lone;
    self->started = true;
    if (self->placed == self->count)
        return OK;
    TRY(memory_acquire(states->heap.budget, self->count * sizeof(double), &self->placing, err));
    memcpy(self->placing.data, self->numbers.data, self->lone * sizeof(double));
    return OK;
}

/* Takes a turn. */
static Status place_numbers(Percentiles *self, States *states, Error *err)
{
    if (!self->started && states->count > 1)
        TRY(start_placing(self, states, err));
    if (self->placed == self->count)
        return OK;
    const uint32_t *groups = self->groups.data;
    const double *numbers = self->numbers.data;
    uint32_t *cells = states->cells.data;
    size_t end = MIN(self->placed + VALUES_PER_TURN, self->count);
    for (size_t row = self->placed; row < end; row++)
        ((double *)self->placing.data)[cells[groups[row - self->lone]]++] = numbers[row];
    self->placed = end;
    if (end == self->count) {
        memory_release(states->heap.budget, &self->groups);
        memory_release(states->heap.budget, &self->numbers);
        self->numbers = self->placing;
        self->placing = (Bytes){0};
    }
    return OK;
}

/* Of a table that has few enough values to place at once. */
static Status read_packs(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    Percentiles *self = percentiles_of(states);
    do
        TRY(place_numbers(self, states, err));
    while (self->placed < self->count);
    const double *numbers = self->numbers.data;
    Text *packs = arena_array(arena, Text, range.count);
    for (size_t i = 0; i < range.count; i++) {
        Members members = members_of(states, range.from + i);
        if (members.count > 0)
            packs[i] = text_of((const char *)(numbers + members.start), members.count * sizeof *numbers);
    }
    *partial = (Vector){.values = packs, .lane = LANE_TEXT};
    return OK;
}

static bool search_groups(Percentiles *self, const Accumulator *accumulator, const States *keeper)
{
    double *all = ((Percentiles *)keeper->kept)->numbers.data, *results = self->results.data;
    for (ptrdiff_t effort = VALUES_PER_TURN; self->searched < keeper->count; self->searched++) {
        Members members = members_of(keeper, self->searched);
        if (members.count == 0)
            continue;
        double *numbers = all + members.start, found[2];
        PercentilePlace place = percentile_place(members.count, accumulator->constant.real);
        if (self->search.values != numbers)
            self->search = rank_search_make(numbers, members.count, place.below);
        if (effort <= 0 || !rank_search_continue(&self->search, &effort, found))
            return false;
        results[self->searched] = percentile_between(place, &(Vector){.lane = LANE_F64, .values = found},
                                                     accumulator->call->args.items[0].type, 0, 1);
    }
    return true;
}

static Status seal_percentiles(States *states, bool *done, Error *err)
{
    const States *keeper = states - states->accumulator->keeper_distance;
    Percentiles *self = states->kept;
    if (!self->results.data)
        TRY(memory_acquire(states->heap.budget, keeper->count * sizeof(double), &self->results, err));
    TRY(place_numbers(self, states, err));
    *done = self->placed == self->count && search_groups(self, states->accumulator, keeper);
    return OK;
}

static Status conclude_percentiles(States *states, GroupRange range, Vector *partial, Arena *arena,
                                   Error *err)
{
    (void)err;
    const States *keeper = states - states->accumulator->keeper_distance;
    const double *results = percentiles_of(states)->results.data;
    double *values = arena_alloc(arena, range.count * sizeof *values);
    uint8_t *nulls = arena_alloc(arena, range.count);
    for (size_t i = 0; i < range.count; i++) {
        nulls[i] = members_of(keeper, range.from + i).count == 0;
        values[i] = nulls[i] ? 0 : results[range.from + i];
    }
    *partial = vector_wrap(LANE_F64, values, mask_count(nulls, range.count) ? nulls : NULL, range.count);
    return OK;
}

/* A column that never varies takes no room in the buckets. */
static void lift_nothing(const Accumulator *accumulator, const Vector *args, uint32_t rows, Vector *partial,
                         Arena *arena)
{
    (void)accumulator, (void)args;
    *partial = vector_filled(0, rows, arena);
}

static Status absorb_nothing(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    (void)partial, (void)to, (void)arena, (void)err;
    percentiles_of(states);
    return OK;
}

static Status read_nothing(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
{
    (void)states, (void)err;
    *partial = vector_filled(0, range.count, arena);
    return OK;
}

const AccumulatorKind collect_percentile = {.absorb = absorb_numbers,
                                            .read = read_packs,
                                            .conclude = conclude_percentiles,
                                            .seal = seal_percentiles,
                                            .release = release_percentiles};
const AccumulatorKind borrow_percentile = {.lift = lift_nothing,
                                           .absorb = absorb_nothing,
                                           .read = read_nothing,
                                           .conclude = conclude_percentiles,
                                           .seal = seal_percentiles,
                                           .release = release_percentiles};
