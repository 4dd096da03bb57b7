/* Percentiles: all values are kept, then put together by group, and each group is searched for its rank. A
 * group's cell counts its values, and in the end says where they end. Of several percentiles of one column,
 * the first keeps the values and the others borrow them. */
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

static Status keep_numbers(Percentiles *self, const Vector *values, uint32_t rows, Budget *budget, Error *err)
{
    if (self->count + rows > UINT32_MAX)
        return fail(err, ERR_MEMORY, "cannot find percentiles of %zu rows in one piece", self->count + rows);
    size_t used = self->count * sizeof(double);
    TRY(memory_grow(budget, &self->numbers, used, used + rows * sizeof(double), err));
    double *room = (double *)self->numbers.data + self->count;
    if (values->lane == LANE_F64)
        memcpy(room, values->values, rows * sizeof *room);
    else
        expression_kernels()->to_real[values->lane](values->values, 1, room, rows);
    self->count += rows;
    return OK;
}

static Status absorb_numbers(States *states, const Vector *partial, Assignment to, Arena *arena, Error *err)
{
    TRY(states_reserve(states, to.group_count, sizeof(uint32_t), err));
    Percentiles *self = percentiles_of(states);
    const Vector *values = without_nulls(partial, 1, &to, arena);
    size_t used = (self->count - self->lone) * sizeof *to.groups, size = to.rows * sizeof *to.groups;
    uint32_t *cells = states->cells.data;
    TRY(keep_numbers(self, values, to.rows, states->heap.budget, err));
    if (states->count == 1) {
        self->lone = self->placed = cells[0] += to.rows;
        return OK;
    }
    for (size_t row = 0; row < to.rows; row++)
        cells[to.groups[row]]++;
    TRY(memory_grow(states->heap.budget, &self->groups, used, used + size, err));
    memcpy((char *)self->groups.data + used, to.groups, size);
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
    TRY(memory_acquire(states->heap.budget, self->count * sizeof(double), &self->placing, err));
    memcpy(self->placing.data, self->numbers.data, self->lone * sizeof(double));
    return OK;
}

static Status place_numbers(Percentiles *self, States *states, Error *err)
{
    if (!self->groups.data)
        return OK;
    if (!self->placing.data)
        TRY(start_placing(self, states, err));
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

static Status read_percentiles(States *states, GroupRange range, Vector *partial, Arena *arena, Error *err)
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

const AccumulatorKind collect_percentile = {.absorb = absorb_numbers,
                                            .read = read_percentiles,
                                            .seal = seal_percentiles,
                                            .release = release_percentiles};
const AccumulatorKind borrow_percentile = {.lift = lift_nothing,
                                           .absorb = absorb_nothing,
                                           .read = read_percentiles,
                                           .seal = seal_percentiles,
                                           .release = release_percentiles};
