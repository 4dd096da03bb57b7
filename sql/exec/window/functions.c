/* The functions that number rows, and those that fetch a value from another row. */
#include "sql/exec/window/evaluator.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

#define NO_PLACE UINT32_MAX

typedef struct {
    Evaluator evaluator;
    Budget *budget;
    WindowKind kind;
    int64_t constant;
    Starts present; /* under IGNORE NULLS: the places whose value is not NULL */
    uint32_t surveyed;
} WindowValue;

/* The first parts take one more row than the others. */
static int64_t tile_of(int64_t row, int64_t rows, int64_t tiles)
{
    int64_t size = rows / tiles, larger = rows % tiles, in_larger = larger * (size + 1);
    return 1 + (row < in_larger ? row / (size + 1) : larger + (row - in_larger) / size);
}

static Status evaluate_number(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err)
{
    (void)err;
    const WindowValue *self = CONTAINER_OF(evaluator, WindowValue, evaluator);
    int64_t *numbers = arena_alloc(at->arena, at->stretch.count * sizeof *numbers);
    for (uint32_t i = 0; i < at->stretch.count; i++) {
        Place place = at->stretch.places[i];
        int64_t row = at->stretch.from + i - place.start;
        numbers[i] = self->kind == WINDOW_ROW_NUMBER ? row + 1
                     : self->kind == WINDOW_RANK     ? place.peers_start - place.start + 1
                     : self->kind == WINDOW_DENSE_RANK
                         ? place.dense_rank
                         : tile_of(row, place.end - place.start, self->constant);
    }
    *out = vector_narrow(LANE_I64, numbers, NULL, at->stretch.count, at->arena);
    return OK;
}

static Status evaluate_fraction(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err)
{
    (void)err;
    const WindowValue *self = CONTAINER_OF(evaluator, WindowValue, evaluator);
    double *fractions = arena_alloc(at->arena, at->stretch.count * sizeof *fractions);
    for (uint32_t i = 0; i < at->stretch.count; i++) {
        Place place = at->stretch.places[i];
        double rows = place.end - place.start;
        fractions[i] = self->kind == WINDOW_CUME_DIST ? (place.peers_end - place.start) / rows
                                                      : (place.peers_start - place.start) / MAX(rows - 1, 1);
    }
    *out = vector_wrap(LANE_F64, fractions, NULL, at->stretch.count);
    return OK;
}

static Status find_present(Evaluator *evaluator, const Partitions *set, bool *done, Arena *scratch,
                           Error *err)
{
    (void)scratch;
    WindowValue *self = CONTAINER_OF(evaluator, WindowValue, evaluator);
    const Vector *values = partitions_column(set, evaluator->call->call.args.items[0].id);
    TRY(memory_grow(self->budget, &self->present.places, 0, partitions_rows(set) * sizeof(uint32_t), err));
    for (uint32_t left = MIN(partitions_rows(set) - self->surveyed, (uint32_t)BATCH_ROWS); left > 0;
         left--, self->surveyed++)
        if (!vector_is_null(values, set->order[self->surveyed]))
            ((uint32_t *)self->present.places.data)[self->present.count++] = self->surveyed;
    *done = self->surveyed == partitions_rows(set);
    return OK;
}

static void forget_present(Evaluator *evaluator)
{
    WindowValue *self = CONTAINER_OF(evaluator, WindowValue, evaluator);
    memory_release(self->budget, &self->present.places);
    self->present.count = self->surveyed = 0;
}

static int64_t present_place(const WindowValue *self, Frame frame)
{
    const uint32_t *places = self->present.places.data;
    uint32_t first = places_before(places, self->present.count, frame.from),
             end = places_before(places, self->present.count, frame.to);
    return first == end ? NO_PLACE : places[self->kind == WINDOW_FIRST_VALUE ? first : end - 1];
}

/* Where row i of the stretch takes its value from, or NO_PLACE. */
static uint32_t source_place(const WindowValue *self, const Evaluation *at, uint32_t i)
{
    Frame frame =
        at->frames ? at->frames[i] : (Frame){at->stretch.places[i].start, at->stretch.places[i].end};
    int64_t current = at->stretch.from + i;
    int64_t place = self->evaluator.prepare            ? present_place(self, frame)
                    : self->kind == WINDOW_LAG         ? current - self->constant
                    : self->kind == WINDOW_LEAD        ? current + self->constant
                    : self->kind == WINDOW_FIRST_VALUE ? frame.from
                    : self->kind == WINDOW_LAST_VALUE  ? (int64_t)frame.to - 1
                                                       : frame.from + self->constant - 1;
    return place >= frame.from && place < frame.to ? (uint32_t)place : NO_PLACE;
}

/* Flat vectors: `other` in the rows that `take` marks, and `base` in the rest. */
static Vector blend(Vector base, Vector other, const uint8_t *take, uint32_t rows, Arena *arena)
{
    Lane lane = MAX(base.lane, other.lane);
    void *values = arena_copy(arena, vector_in_lane(&base, lane, rows, arena).values, rows * lane_size(lane));
    uint8_t *nulls = arena_alloc(arena, rows);
    vector_kernels()->blend[moving_lane(lane)](vector_in_lane(&other, lane, rows, arena).values, take, values,
                                               rows);
    for (size_t row = 0; row < rows; row++)
        nulls[row] = vector_is_null(take[row] ? &other : &base, row);
    return vector_wrap(lane, values, nulls, rows);
}

static Status evaluate_value(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err)
{
    (void)err;
    const WindowValue *self = CONTAINER_OF(evaluator, WindowValue, evaluator);
    Columns args = evaluator->call->call.args;
    uint32_t count = at->stretch.count, *rows = arena_alloc(at->arena, count * sizeof *rows);
    uint8_t *missing = arena_alloc(at->arena, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = source_place(self, at, i);
        missing[i] = place == NO_PLACE;
        rows[i] = at->set->order[missing[i] ? 0 : place];
    }
    *out = vector_gather(partitions_column(at->set, args.items[0].id), rows, count, at->arena);
    if (args.count == 1) {
        out->nulls = mask_union(out->nulls, missing, count, at->arena);
        return OK;
    }
    Vector defaults = vector_gather(partitions_column(at->set, args.items[1].id),
                                    at->set->order + at->stretch.from, count, at->arena);
    *out = blend(*out, defaults, missing, count, at->arena);
    return OK;
}

static const struct {
    Status (*evaluate)(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err);
    int usual, least; /* of its constant */
} methods[WINDOW_KIND_COUNT] = {
    [WINDOW_ROW_NUMBER] = {evaluate_number, 0, 0},  [WINDOW_RANK] = {evaluate_number, 0, 0},
    [WINDOW_DENSE_RANK] = {evaluate_number, 0, 0},  [WINDOW_PERCENT_RANK] = {evaluate_fraction, 0, 0},
    [WINDOW_CUME_DIST] = {evaluate_fraction, 0, 0}, [WINDOW_NTILE] = {evaluate_number, 1, 1},
    [WINDOW_LAG] = {evaluate_value, 1, 0},          [WINDOW_LEAD] = {evaluate_value, 1, 0},
    [WINDOW_FIRST_VALUE] = {evaluate_value, 0, 0},  [WINDOW_LAST_VALUE] = {evaluate_value, 0, 0},
    [WINDOW_NTH_VALUE] = {evaluate_value, 1, 1},
};

Status function_evaluator(const WindowCall *call, Operator *op, Evaluator **out, Error *err)
{
    WindowKind kind = window_kind(call->function);
    Value constant = {.integer = methods[kind].usual};
    if (call->call.constants.count > 0)
        constant = call->call.constants.items[0]->value;
    if (constant.null || constant.integer < methods[kind].least)
        return fail(err, ERR_ARGUMENT, "Incorrect arguments to %s: the number must be at least %d",
                    call->function->name, methods[kind].least);

    bool ignores_nulls = (kind == WINDOW_FIRST_VALUE || kind == WINDOW_LAST_VALUE) && constant.integer != 0;
    WindowValue *self = arena_new(op->arena, WindowValue);
    *self = (WindowValue){.evaluator = {.call = call,
                                        .uses_frames = call->function->uses_frame,
                                        .prepare = ignores_nulls ? find_present : NULL,
                                        .evaluate = methods[kind].evaluate,
                                        .clear = forget_present},
                          .budget = &op->budget,
                          .kind = kind,
                          .constant = (int64_t)MIN(constant.integer, (i128)UINT32_MAX)};
    *out = &self->evaluator;
    return OK;
}
