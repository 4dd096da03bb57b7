#include "sql/exec/window/frames.h"
#include "sql/eval/program.h"

static Status evaluate_offset(FrameBound bound, Operator *op, Value *out, Error *err)
{
    if (bound.kind != BOUND_PRECEDING && bound.kind != BOUND_FOLLOWING)
        return OK;
    TRY(expr_evaluate(bound.offset, op->context, op->arena, out, err));
    if (out->null || (type_is_real(bound.offset->type) ? out->real < 0 : out->integer < 0))
        return fail(err, ERR_WINDOW_FRAME, "a window frame's offset must not be negative or NULL");
    return OK;
}

Status frame_rule_make(const WindowCall *call, Operator *op, FrameRule *out, Error *err)
{
    *out = (FrameRule){.call = call};
    TRY(evaluate_offset(call->start, op, &out->start_offset, err));
    return evaluate_offset(call->end, op, &out->end_offset, err);
}

/* How many rows after the current one a bound lies. */
static int64_t row_distance(BoundKind kind, Value offset)
{
    bool unbounded = kind == BOUND_UNBOUNDED_PRECEDING || kind == BOUND_UNBOUNDED_FOLLOWING;
    int64_t rows = unbounded ? UINT32_MAX : (int64_t)MIN(offset.integer, (i128)UINT32_MAX);
    return kind < BOUND_CURRENT_ROW ? -rows : rows;
}

static void count_off_frames(const FrameRule *rule, Stretch stretch, Frame *frames)
{
    int64_t from = stretch.from + row_distance(rule->call->start.kind, rule->start_offset);
    int64_t to = MAX(from, stretch.from + row_distance(rule->call->end.kind, rule->end_offset) + 1);
    for (uint32_t i = 0; i < stretch.count; i++) {
        int64_t start = stretch.places[i].start, end = stretch.places[i].end;
        frames[i] = (Frame){(uint32_t)MIN(MAX(from + i, start), end), (uint32_t)MIN(MAX(to + i, start), end)};
    }
}

/* One side of the RANGE frames of a stretch. */
typedef struct {
    BoundKind kind;
    Value offset;
    bool is_end;
    const uint32_t *order;
    OrderKey key; /* for a range with an offset */
} Side;

/* The sign of the key at `place` less the current row's, moved by the offset. Neither is NULL. */
static int compare_to_limit(const Side *side, uint32_t place, uint32_t current)
{
    const Vector *key = &side->key.vector;
    bool adds = (side->kind == BOUND_FOLLOWING) != side->key.descending;
    if (key->lane == LANE_F64) {
        const double *values = key->values;
        double value = values[side->order[place]],
               limit = values[side->order[current]] + (adds ? side->offset.real : -side->offset.real);
        return (value > limit) - (value < limit);
    }
    i128 value = lane_get(key->lane, key->values, side->order[place]), limit;
    if (__builtin_add_overflow(lane_get(key->lane, key->values, side->order[current]),
                               adds ? side->offset.integer : -side->offset.integer, &limit))
        return adds ? -1 : 1;
    return (value > limit) - (value < limit);
}

static bool precedes_bound(const Side *side, uint32_t place, uint32_t current)
{
    if (vector_is_null(&side->key.vector, side->order[place]))
        return side->key.nulls_first;
    int order = compare_to_limit(side, place, current);
    return order == 0 ? side->is_end : (order < 0) != side->key.descending;
}

/* Gallops from `low`, as the bound is seldom far from the last row's. */
static uint32_t search_range(const Side *side, uint32_t low, uint32_t high, uint32_t current)
{
    for (uint64_t stride = 1; low < high; stride = MIN(2 * stride, UINT32_MAX)) {
        uint32_t probe = low + (uint32_t)MIN(stride - 1, (high - low) / 2);
        if (precedes_bound(side, probe, current))
            low = probe + 1;
        else
            high = probe;
    }
    return low;
}

static uint32_t find_bound(const Side *side, const Place *place, uint32_t current, uint32_t previous)
{
    if (side->kind == BOUND_UNBOUNDED_PRECEDING)
        return place->start;
    if (side->kind == BOUND_UNBOUNDED_FOLLOWING)
        return place->end;
    if (side->kind == BOUND_CURRENT_ROW || vector_is_null(&side->key.vector, side->order[current]))
        return side->is_end ? place->peers_end : place->peers_start;
    return search_range(side, MAX(previous, place->start), place->end, current);
}

Frame *frames_find(const FrameRule *rule, const Partitions *set, Stretch stretch, Arena *arena)
{
    const WindowCall *call = rule->call;
    Frame *frames = arena_alloc(arena, stretch.count * sizeof *frames), last = {0};
    if (!call->by_range) {
        count_off_frames(rule, stretch, frames);
        return frames;
    }
    OrderKey key = sorted_rows_keys(&set->rows, set->keys, arena)[set->keys.count - 1];
    Side start = {call->start.kind, rule->start_offset, false, set->order, key};
    Side end = {call->end.kind, rule->end_offset, true, set->order, key};
    for (uint32_t i = 0; i < stretch.count; i++) {
        last.from = find_bound(&start, &stretch.places[i], stretch.from + i, last.from);
        last.to = find_bound(&end, &stretch.places[i], stretch.from + i, last.to);
        frames[i] = (Frame){last.from, MAX(last.from, last.to)};
    }
    return frames;
}
