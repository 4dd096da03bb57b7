/* An aggregate over frames that move. Counts and most sums are differences of running totals. The rest
 * use a tree of partial results, in which any frame is a few nodes on each level; group_concat, whose
 * result is as long as its frame, has the leaves alone. */
#include "sql/exec/window/feed.h"
#include "sql/exec/window/totals.h"

enum { FANOUT = 4, LEVELS_MAX = 17 };

typedef struct {
    Evaluator evaluator;
    Feed feed;
    Tally tally;
    bool has_tally;
    Arena arena;
    RowBuffer *levels[LEVELS_MAX]; /* a node sums up FANOUT of the level below; the first is the rows */
    unsigned height;
    Totals totals; /* in place of the upper levels */
} FrameAggregate;

static Status append_nodes(FrameAggregate *self, unsigned level, const Batch *nodes, Error *err)
{
    if (level == self->height) {
        Columns columns = {0};
        for (size_t c = 0; c < nodes->column_count; c++)
            LIST_PUSH(&self->arena, &columns, (Column){.type = type_held_as(&nodes->columns[c])});
        self->levels[self->height++] = arena_lines(&self->arena, sizeof(RowBuffer));
        row_buffer_init(self->levels[level], columns, self->feed.budget, &self->arena);
    }
    return row_buffer_append(self->levels[level], nodes, err);
}

static Tally *empty_tally(FrameAggregate *self)
{
    if (!self->has_tally)
        self->tally = tally_make(&self->feed.recipe, self->feed.budget);
    self->has_tally = true;
    tally_reset(&self->tally);
    return &self->tally;
}

static Status add_parents(FrameAggregate *self, unsigned level, size_t made, Arena *scratch, Error *err)
{
    Batch children = row_buffer_batch(self->levels[level - 1], made * FANOUT / BATCH_ROWS, scratch);
    uint32_t *parents = arena_alloc(scratch, children.rows * sizeof *parents), count = children.rows / FANOUT;
    for (uint32_t child = 0; child < children.rows; child++)
        parents[child] = child / FANOUT;
    Vector *partial = arena_array(scratch, Vector, children.column_count);
    Tally *tally = empty_tally(self);
    TRY(tally_absorb(tally, children.columns, (Assignment){parents, count * FANOUT, count}, scratch, err));
    TRY(tally_read(tally, (GroupRange){0, count}, partial, scratch, err));
    return append_nodes(self, level, &(Batch){partial, children.column_count, count}, err);
}

static Status prepare(Evaluator *evaluator, const Partitions *set, bool *done, Arena *scratch, Error *err)
{
    FrameAggregate *self = CONTAINER_OF(evaluator, FrameAggregate, evaluator);
    *done = false;
    if (self->feed.place < partitions_rows(set)) {
        Batch rows;
        const uint32_t *partitions;
        TRY(feed_next(&self->feed, set, scratch, &rows, &partitions, err));
        totals_survey(&self->totals, &rows);
        return append_nodes(self, 0, &rows, err);
    }
    if (totals_would_serve(&self->totals, &self->feed.recipe, self->levels[0])) {
        TRY(totals_extend(&self->totals, self->levels[0], &self->arena, scratch, err));
        *done = self->totals.rows == self->levels[0]->rows;
        return OK;
    }
    for (unsigned level = 1; level <= self->height && !self->feed.recipe.holistic; level++) {
        size_t made = level < self->height ? self->levels[level]->rows : 0;
        if (made < self->levels[level - 1]->rows / FANOUT)
            return add_parents(self, level, made, scratch, err);
    }
    *done = true;
    return OK;
}

static Status evaluate_by_totals(const FrameAggregate *self, const Evaluation *at, Vector *out, Error *err)
{
    uint32_t count = at->stretch.count;
    Vector *partial = totals_of_frames(&self->totals, self->levels[0], at->frames, count, at->arena);
    return recipe_finish(&self->feed.recipe, partial, count, out, at->arena, err);
}

/* Nodes of one level on their way into the tally, which has a group for each frame. */
typedef struct {
    Tally *tally;
    const RowBuffer *level;
    uint32_t frame_count, count;
    Arena *arena;
    uint32_t nodes[BATCH_ROWS], frames[BATCH_ROWS];
} Pending;

static Status absorb_pending(Pending *pending, Error *err)
{
    ArenaMark mark = arena_mark(pending->arena);
    Batch nodes = row_buffer_gather(pending->level, pending->nodes, pending->count, pending->arena);
    TRY(tally_absorb(pending->tally, nodes.columns,
                     (Assignment){pending->frames, nodes.rows, pending->frame_count}, pending->arena, err));
    arena_rewind(pending->arena, mark);
    pending->count = 0;
    return OK;
}

static inline Status take_nodes(Pending *pending, uint32_t frame, uint32_t from, uint32_t to, Error *err)
{
    for (uint32_t node = from; node < to; node++) {
        pending->nodes[pending->count] = node;
        pending->frames[pending->count] = frame;
        if (++pending->count == BATCH_ROWS)
            TRY(absorb_pending(pending, err));
    }
    return OK;
}

/* Takes the nodes at each frame's two ends that no whole parent covers, and leaves the rest to the
 * parents. */
static Status absorb_frames(const FrameAggregate *self, Tally *tally, Frame *frames, uint32_t count,
                            Arena *arena, Error *err)
{
    Pending *pending = arena_alloc(arena, sizeof *pending);
    *pending = (Pending){.tally = tally, .frame_count = count, .arena = arena};
    bool more = true;
    for (unsigned level = 0; more; level++) {
        pending->level = self->levels[level];
        more = false;
        for (uint32_t i = 0; i < count; i++) {
            Frame frame = frames[i],
                  parents = {(uint32_t)(round_up(frame.from, FANOUT) / FANOUT), frame.to / FANOUT};
            bool climbs = level + 1 < self->height && parents.from < parents.to;
            TRY(take_nodes(pending, i, frame.from, climbs ? parents.from * FANOUT : frame.to, err));
            TRY(take_nodes(pending, i, climbs ? parents.to * FANOUT : frame.to, frame.to, err));
            frames[i] = climbs ? parents : (Frame){0};
            more |= climbs;
        }
        TRY(absorb_pending(pending, err));
    }
    return OK;
}

static Status evaluate(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err)
{
    const FrameAggregate *self = CONTAINER_OF(evaluator, FrameAggregate, evaluator);
    if (self->totals.sums)
        return evaluate_by_totals(self, at, out, err);

    /* Peers have one frame between them. */
    Frame *frames = arena_alloc(at->arena, at->stretch.count * sizeof *frames);
    uint32_t *frame_of = arena_alloc(at->arena, at->stretch.count * sizeof *frame_of), count = 0;
    for (size_t i = 0; i < at->stretch.count; i++) {
        if (i == 0 || at->frames[i].from != at->frames[i - 1].from ||
            at->frames[i].to != at->frames[i - 1].to)
            frames[count++] = at->frames[i];
        frame_of[i] = count - 1;
    }
    Tally *tally = empty_tally(CONTAINER_OF(at->own, FrameAggregate, evaluator));
    TRY(absorb_frames(self, tally, frames, count, at->arena, err));
    for (bool sealed = false; !sealed;)
        TRY(tally_seal(tally, &sealed, err));
    Vector results;
    TRY(tally_results(tally, &self->feed.recipe, (GroupRange){0, count}, &results, at->arena, err));
    *out = vector_gather(&results, frame_of, at->stretch.count, at->arena);
    return OK;
}

static void clear(Evaluator *evaluator)
{
    FrameAggregate *self = CONTAINER_OF(evaluator, FrameAggregate, evaluator);
    feed_clear(&self->feed);
    tally_free(&self->tally);
    self->has_tally = false;
    while (self->height > 0)
        row_buffer_free(self->levels[--self->height]);
    arena_free(&self->arena);
    self->totals = NO_TOTALS;
}

Status frame_aggregate_evaluator(const WindowCall *call, Operator *op, Evaluator **out, Error *err)
{
    FrameAggregate *self = arena_new(op->arena, FrameAggregate);
    self->evaluator = (Evaluator){.call = call,
                                  .uses_frames = true,
                                  .reads_whole_frames = call->call.function->flags & AGG_HOLISTIC,
                                  .prepare = prepare,
                                  .evaluate = evaluate,
                                  .clear = clear};
    self->arena = arena_make(&op->budget);
    self->totals = NO_TOTALS;
    *out = &self->evaluator;
    return feed_init(&self->feed, call, op, err);
}
