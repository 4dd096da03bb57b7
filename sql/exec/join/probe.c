#include "sql/exec/join/probe.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

void prober_init(Prober *prober, Operator *op, const JoinLayout *layout, const RightFacts *facts)
{
    *prober = (Prober){.op = op,
                       .layout = layout,
                       .facts = facts,
                       .for_input = arena_make(&op->budget),
                       .for_output = arena_make(&op->budget)};
}

void prober_free(Prober *prober)
{
    program_free(prober->conditions);
    program_free(prober->test);
    prober->conditions = prober->test = NULL;
    arena_free(&prober->for_input);
    arena_free(&prober->for_output);
}

static Vector null_column(Type type, uint32_t rows, Arena *arena)
{
    return vector_constant(type, (Value){.null = true}, rows, arena);
}

static Vector left_of_pairs(const Vector *column, uint32_t rows, Pairs pairs, Arena *arena)
{
    if (pairs.left_mask && pairs.count >= rows / 8)
        return vector_compact(column, pairs.left_mask, rows, pairs.count, arena);
    return vector_select(column, (Selection){pairs.left, pairs.count}, arena);
}

static Vector column_of_pairs(Origin origin, const JoinTable *table, const Batch *in, Pairs pairs,
                              Arena *arena)
{
    if (origin.side == SIDE_LEFT) {
        const Vector *column = &in->columns[origin.position];
        return pairs.is_run && !vector_is_text(column)
                   ? vector_constant(origin.type, vector_value(column, pairs.left[0]), pairs.count, arena)
                   : left_of_pairs(column, in->rows, pairs, arena);
    }
    const TableColumnData *column = &table->columns[origin.position];
    return pairs.is_run && !column->dictionary.id
               ? vector_slice(&column->vector, pairs.right[0])
               : join_table_gather(table, origin.position, pairs.right, pairs.count, arena);
}

static Batch join_pairs(Origins origins, const JoinTable *table, const Batch *in, Pairs pairs, Arena *arena)
{
    Vector *columns = arena_alloc(arena, origins.count * sizeof *columns);
    for (size_t c = 0; c < origins.count; c++)
        columns[c] = column_of_pairs(origins.items[c], table, in, pairs, arena);
    return (Batch){columns, (uint32_t)origins.count, pairs.count};
}

static Pairs keep_pairs(Pairs pairs, const uint8_t *keep, Arena *arena)
{
    uint32_t kept = mask_count(keep, pairs.count);
    if (kept == pairs.count)
        return pairs;
    Vector left = {.lane = LANE_I16, .values = pairs.left}, right = {.lane = LANE_I32, .values = pairs.right};
    return (Pairs){.left = vector_compact(&left, keep, pairs.count, kept, arena).values,
                   .right = vector_compact(&right, keep, pairs.count, kept, arena).values,
                   .count = kept};
}

/* For keys that do not pack, so that equal hashes prove nothing. */
static Pairs confirm_keys(const JoinTable *table, const Batch *in, Pairs pairs, Arena *arena)
{
    const JoinLayout *layout = table->layout;
    for (size_t k = 0; k < layout->key_count && pairs.count > 0; k++) {
        Vector left = left_of_pairs(&in->columns[layout->left_keys[k]], in->rows, pairs, arena);
        Vector right = vector_gather(&table->columns[k].vector, pairs.right, pairs.count, arena);
        pairs = keep_pairs(pairs, vector_same(&left, &right, pairs.count, arena), arena);
    }
    return pairs;
}

static Program *compiled(Prober *prober, Program **program, Exprs exprs)
{
    if (!*program)
        *program = program_new(exprs, prober->layout->tested, prober->op->context, &prober->op->budget);
    return *program;
}

static Status apply_conditions(Prober *prober, const JoinTable *table, const Batch *in, Pairs *pairs,
                               Error *err)
{
    const JoinLayout *layout = prober->layout;
    if (layout->plan->conditions.count == 0 || pairs->count == 0)
        return OK;
    Batch tested = join_pairs(layout->tested_origins, table, in, *pairs, &prober->for_output);
    const uint8_t *keep;
    TRY(program_test(compiled(prober, &prober->conditions, layout->plan->conditions), &tested, &keep, err));
    *pairs = keep_pairs(*pairs, keep, &prober->for_output);
    return OK;
}

/* Leaves the pairs for which the mark's test is true, and notes where it is NULL. */
static Status apply_test(Prober *prober, const JoinTable *table, const Batch *in, Pairs *pairs, Error *err)
{
    Expr *test = prober->layout->plan->test;
    if (!test || pairs->count == 0)
        return OK;
    Batch tested = join_pairs(prober->layout->tested_origins, table, in, *pairs, &prober->for_output);
    Vector result;
    TRY(program_run(compiled(prober, &prober->test, (Exprs){&test, 1, 1}), &tested, &result, err));
    for (size_t i = 0; result.nulls && i < pairs->count; i++)
        prober->unknown[pairs->left[i]] |= result.nulls[i];
    *pairs =
        keep_pairs(*pairs, vector_is_true(&result, pairs->count, &prober->for_output), &prober->for_output);
    return OK;
}

static Status note_matches(Prober *prober, JoinTable *table, Pairs pairs, Error *err)
{
    for (size_t i = 0; table->matched && i < pairs.count; i++) {
        _Atomic uint8_t *matched = &table->matched[pairs.right[i]];
        if (!atomic_load_explicit(matched,
                                  memory_order_relaxed)) /* writing would take the line from other cores */
            atomic_store_explicit(matched, 1, memory_order_relaxed);
    }
    uint8_t *matched = prober->matched, repeated = 0;
    for (size_t i = 0; matched && i < pairs.count; i++) {
        repeated |= matched[pairs.left[i]];
        matched[pairs.left[i]] = 1;
    }
    if (repeated && prober->layout->plan->kind == JOIN_SINGLE)
        return fail(err, ERR_SUBQUERY_ROWS, "Subquery returns more than 1 row");
    return OK;
}

static Status next_matches(Prober *prober, JoinTable *table, const Batch *in, Pairs *pairs, Error *err)
{
    *pairs = candidates_next(&prober->candidates, prober->matched, &prober->for_output);
    TRY(apply_conditions(prober, table, in, pairs, err)); /* first, as equal hashes seldom deceive */
    if (!table->packing.span)
        *pairs = confirm_keys(table, in, *pairs, &prober->for_output);
    TRY(apply_test(prober, table, in, pairs, err));
    return note_matches(prober, table, *pairs, err);
}

/* An outer join in which no left row has two matches: the left columns pass through untouched. */
static Batch join_in_place(Prober *prober, const JoinTable *table, const Batch *in, Pairs pairs)
{
    Arena *arena = &prober->for_output;
    uint32_t *right = arena_array(arena, uint32_t, in->rows);
    for (size_t i = 0; i < pairs.count; i++)
        right[pairs.left[i]] = pairs.right[i];
    const uint8_t *unmatched = pairs.count < in->rows ? mask_inverse(prober->matched, in->rows, arena) : NULL;

    Origins origins = prober->layout->output;
    Vector *columns = arena_alloc(arena, origins.count * sizeof *columns);
    for (size_t c = 0; c < origins.count; c++) {
        Origin origin = origins.items[c];
        if (origin.side == SIDE_LEFT) {
            columns[c] = in->columns[origin.position];
        } else {
            columns[c] = join_table_gather(table, origin.position, right, in->rows, arena);
            columns[c].nulls = mask_union(columns[c].nulls, unmatched, in->rows, arena);
        }
    }
    return (Batch){columns, (uint32_t)origins.count, in->rows};
}

static Vector mark_column(Prober *prober, const Batch *in)
{
    const JoinLayout *layout = prober->layout;
    Arena *arena = &prober->for_output;
    const uint8_t *doubt = prober->unknown;
    if (layout->key_count > 0 && layout->plan->keys.items[0].nulls == NULLS_UNKNOWN && prober->facts->any_row)
        doubt = prober->facts->any_null_key ? mask_filled(true, in->rows, arena)
                                            : in->columns[layout->left_keys[0]].nulls;
    uint8_t *nulls = doubt ? arena_alloc(arena, in->rows) : NULL;
    if (nulls)
        vector_kernels()->mask_and_not(doubt, prober->matched, nulls, in->rows);
    return vector_of_mask(prober->matched, nulls);
}

/* The left rows that come out alone, once all their candidates are tried. */
static Batch left_rows(Prober *prober, const Batch *in)
{
    JoinOutput emits = prober->layout->emits;
    Arena *arena = &prober->for_output;
    Origins origins = prober->layout->output;
    Vector *columns = arena_alloc(arena, origins.count * sizeof *columns);
    for (size_t c = 0; c < origins.count; c++) {
        Origin origin = origins.items[c];
        columns[c] = origin.side == SIDE_LEFT    ? in->columns[origin.position]
                     : origin.side == SIDE_RIGHT ? null_column(origin.type, in->rows, arena)
                                                 : mark_column(prober, in);
    }
    Batch all = {columns, (uint32_t)origins.count, in->rows};
    if (emits.left_matched && emits.left_unmatched)
        return all;
    return batch_compact(
        &all, emits.left_matched ? prober->matched : mask_inverse(prober->matched, in->rows, arena), arena);
}

static void start(Prober *prober, const JoinTable *table, const Batch *in)
{
    JoinOutput emits = prober->layout->emits;
    Arena *arena = &prober->for_input;
    arena_reset(arena);
    prober->candidates = candidates_find(table, in, arena);
    prober->matched = table->keys_only ? arena_copy(arena, prober->candidates.possible, in->rows)
                      : emits.left_matched || emits.left_unmatched ? mask_filled(false, in->rows, arena)
                                                                   : NULL;
    prober->unknown = prober->layout->plan->test ? mask_filled(false, in->rows, arena) : NULL;
    prober->emitted = false;
}

Status prober_apply(Prober *prober, JoinTable *table, const Batch *in, Batch *out, Flow *flow, Error *err)
{
    const JoinLayout *layout = prober->layout;
    arena_reset(&prober->for_output);
    if (!prober->started)
        start(prober, table, in);
    Pairs pairs = {0};
    if (candidates_remain(&prober->candidates))
        TRY(next_matches(prober, table, in, &pairs, err));

    bool again = candidates_remain(&prober->candidates);
    if (!layout->emits.pairs || pairs.count == 0) {
        if (!again && prober->matched)
            *out = left_rows(prober, in);
    } else if (prober->matched && !again && !prober->emitted &&
               mask_count(prober->matched, in->rows) == pairs.count) {
        *out = join_in_place(prober, table, in, pairs);
    } else {
        *out = join_pairs(layout->output, table, in, pairs, &prober->for_output);
        prober->emitted = true;
        again |= prober->matched != NULL;
    }
    prober->started = again;
    *flow = again ? FLOW_AGAIN : FLOW_MORE;
    return OK;
}

static Batch pad_right(Prober *prober, const Batch *right)
{
    Origins origins = prober->layout->output;
    Vector *columns = arena_alloc(&prober->for_output, origins.count * sizeof *columns);
    for (size_t c = 0; c < origins.count; c++) {
        Origin origin = origins.items[c];
        columns[c] = origin.side == SIDE_RIGHT ? right->columns[origin.position]
                                               : null_column(origin.type, right->rows, &prober->for_output);
    }
    return (Batch){columns, (uint32_t)origins.count, right->rows};
}

Batch prober_pad_right(Prober *prober, const Batch *right)
{
    arena_reset(&prober->for_output);
    return pad_right(prober, right);
}

Batch prober_right_rows(Prober *prober, const JoinTable *table, size_t index)
{
    const JoinLayout *layout = prober->layout;
    Arena *arena = &prober->for_output;
    arena_reset(arena);
    size_t from = index * BATCH_ROWS;
    Vector *columns = arena_array(arena, Vector, layout->kept.count);
    for (size_t c = 0; c < layout->kept.count; c++)
        if (layout->is_read[c])
            columns[c] = vector_slice(&table->columns[c].vector, from);
    Batch all = pad_right(prober, &(Batch){columns, (uint32_t)layout->kept.count,
                                           (uint32_t)MIN(table->rows - from, BATCH_ROWS)});
    const uint8_t *matched = (const uint8_t *)table->matched + from;
    return batch_compact(&all, layout->emits.right_matched ? matched : mask_inverse(matched, all.rows, arena),
                         arena);
}
