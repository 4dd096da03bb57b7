/* An expression of one column is computed once per distinct input, and looked up from then on. The
 * inputs are a dictionary's entries or a window of integers, each with a code; one more code stands
 * for NULL. Results are filled in as their codes first appear. */
#include "sql/base/clock.h"
#include "sql/eval/node.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

enum {
    WINDOW = INT16_MAX,      /* integers, so that codes fit LANE_I16 */
    WINDOW_ROWS_MIN = 256,   /* smaller batches are not worth a window */
    EAGER_ENTRIES_MAX = 256, /* a dictionary this small is done whole, so that lookups need no check */
    TRIAL_ROWS = 64 * BATCH_ROWS,
    WINDOW_TRIAL_ROWS = WINDOW, /* by when a third of random integers in it have repeated */
    SWEEP_AFTER_SHARE = 32,     /* of a dictionary's entries, once rows have asked for one in this many */
    MISS_NANOS = 100,           /* what fetching an entry out of order costs */
};

struct Memo {
    Arena arena;            /* the results for the current inputs */
    uint64_t dictionary_id; /* or 0 for the window */
    i128 base;              /* the window's first integer */
    uint32_t null_code;     /* also the number of other codes */

    uint8_t *known, *nulls;
    uint32_t known_count; /* not counting null_code */
    bool makes_nulls;     /* from inputs that are not NULL */
    Vector table;
    void *values;
    Dictionary results;  /* of a text expression, once all are known */
    uint32_t swept;      /* the codes before this one are known */
    int64_t sweep_nanos; /* time that misses have earned for it */

    uint64_t rows, misses; /* since the last verdict */
    uint64_t rest;         /* rows to let pass before trying again */
};

void memo_free(Memo *memo)
{
    if (memo)
        arena_free(&memo->arena);
}

static bool restart(Memo *memo, Type type, uint64_t dictionary_id, uint32_t count)
{
    arena_reset(&memo->arena);
    memo->dictionary_id = dictionary_id;
    memo->null_code = count;
    memo->known_count = memo->swept = 0;
    memo->sweep_nanos = 0;
    memo->makes_nulls = false;
    memo->results.id = 0;
    memo->table = (Vector){.lane = lane_for_type(type), .min = I128_MAX, .max = I128_MIN, .stable = true};

    size_t slots = (size_t)count + 1, size = round_up(slots * lane_size(memo->table.lane), CACHE_LINE);
    Bytes all;
    Error ignored; /* without the memory, the expression is simply computed row by row */
    if (arena_bytes(&memo->arena, size + 2 * slots, &all, &ignored) != OK) {
        memo->known = NULL;
        return false;
    }
    memo->table.values = memo->values = all.data;
    memo->known = memset((uint8_t *)all.data + size, 0, 2 * slots);
    memo->nulls = memo->known + slots;
    return true;
}

/* Points the memo at inputs that cover `input`, and gives each row's code. */
static bool encode(Memo *memo, Type type, const Vector *input, Frame *frame, Vector *codes)
{
    const Dictionary *dictionary = input->dictionary;
    if (dictionary) {
        *codes = *input;
        return (memo->known && memo->dictionary_id == dictionary->id) ||
               restart(memo, type, dictionary->id, dictionary->count);
    }
    if (!memo->known || memo->dictionary_id || input->min < memo->base || input->max - memo->base >= WINDOW) {
        if (!restart(memo, type, 0, WINDOW))
            return false;
        memo->base = input->min - (WINDOW - 1 - (input->max - input->min)) / 2;
    }
    int16_t *offsets = arena_alloc(frame->scratch, frame->rows * sizeof *offsets);
    expression_kernels()->affine[input->lane](input->values, 1, -memo->base, LANE_I16, offsets, frame->rows);
    *codes = (Vector){.lane = LANE_I16, .values = offsets, .max = WINDOW - 1};
    return true;
}

static Vector encode_nulls(const Memo *memo, const Vector *codes, const uint8_t *nulls, Frame *frame)
{
    Vector out =
        vector_constant(type_of(TYPE_INT), (Value){.integer = memo->null_code}, frame->rows, frame->scratch);
    void *values =
        arena_copy(frame->scratch, vector_in_lane(codes, out.lane, frame->rows, frame->scratch).values,
                   frame->rows * lane_size(out.lane));
    vector_kernels()->blend[out.lane](out.values, nulls, values, frame->rows);
    return (Vector){.lane = out.lane, .values = values, .max = memo->null_code};
}

/* The inputs that `codes` stand for. */
static Vector decode(const Memo *memo, const Vector *input, const uint32_t *codes, uint32_t count,
                     Arena *scratch)
{
    Vector wanted = {.lane = LANE_I32, .values = codes, .max = memo->null_code}, out;
    const uint8_t *nulls = vector_between(&wanted, memo->null_code, memo->null_code, false, count, scratch);
    if (input->dictionary) {
        Text *texts = arena_alloc(scratch, count * sizeof *texts);
        for (size_t i = 0; i < count; i++)
            texts[i] = UNLIKELY(nulls[i]) ? text_of("", 0) : input->dictionary->entries[codes[i]];
        out = (Vector){.lane = LANE_TEXT, .values = texts, .stable = input->stable};
    } else {
        int64_t *integers = arena_alloc(scratch, count * sizeof *integers);
        for (size_t i = 0; i < count; i++)
            integers[i] = (int64_t)(nulls[i] ? input->min : memo->base + codes[i]);
        out = vector_wrap(LANE_I64, integers, NULL, count);
    }
    out.nulls = mask_count(nulls, count) ? nulls : NULL;
    return out;
}

static Status store(Memo *memo, const Vector *results, const uint32_t *codes, uint32_t count, Arena *scratch,
                    Error *err)
{
    Lane lane = memo->table.lane;
    Vector plain = lane_is_integer(lane) ? vector_in_lane(results, lane, count, scratch)
                                         : vector_flatten(results, count, scratch);
    if (lane == LANE_TEXT && !plain.stable) {
        Text *texts = arena_copy(scratch, plain.values, count * sizeof *texts);
        TRY(texts_keep(texts, count, &memo->arena, err));
        plain.values = texts;
    }
    vector_kernels()->scatter[moving_lane(lane)](plain.values, codes, memo->values, count);
    for (size_t i = 0; plain.nulls && i < count; i++) {
        memo->nulls[codes[i]] = plain.nulls[i];
        memo->makes_nulls |= plain.nulls[i] && codes[i] != memo->null_code;
    }
    memo->table.min = MIN(memo->table.min, plain.min);
    memo->table.max = MAX(memo->table.max, plain.max);
    memo->table.stable &= plain.stable;
    return OK;
}

/* Computes the results for `codes`, which are marked known. After a failure they are unknown again. */
static bool fill(Memo *memo, Node *node, const Vector *input, const uint32_t *codes, uint32_t count,
                 Frame *outer)
{
    if (count == 0)
        return true;
    Vector inputs = decode(memo, input, codes, count, outer->scratch), results;
    Frame frame = frame_new(outer->program, count);
    frame.sole_column = node->sole_column;
    frame.sole_input = &inputs;
    Error ignored; /* computing row by row finds it again, if it concerns a real row */
    if (evaluate_directly(node, &frame, &results, &ignored) == OK &&
        store(memo, &results, codes, count, outer->scratch, &ignored) == OK) {
        memo->known_count += count - (inputs.nulls != NULL);
        return true;
    }
    for (size_t i = 0; i < count; i++)
        memo->known[codes[i]] = 0;
    return false;
}

/* Computes the unknown results among the next batch of codes. An entry that fails ends the sweep. */
static void sweep(Memo *memo, Node *node, const Vector *input, Frame *frame)
{
    uint32_t end = MIN(memo->swept + BATCH_ROWS, memo->null_code), count = 0;
    uint32_t *codes = arena_alloc(frame->scratch, (end - memo->swept) * sizeof *codes);
    for (uint32_t code = memo->swept; code < end; code++) {
        codes[count] = code;
        count += !memo->known[code];
    }
    memset(memo->known + memo->swept, 1, end - memo->swept);
    memo->swept = fill(memo, node, input, codes, count, frame) ? end : memo->null_code;
}

/* Entries are far cheaper in order than as rows ask for them, but some may never be asked for. So a sweep
 * gets the time that the misses have lost, and no more. */
static void sweep_after_misses(Memo *memo, Node *node, const Vector *input, uint32_t misses, Frame *frame)
{
    if (!input->dictionary || memo->known_count < memo->null_code / SWEEP_AFTER_SHARE)
        return;
    memo->sweep_nanos += (int64_t)misses * MISS_NANOS;
    while (memo->sweep_nanos > 0 && memo->swept < memo->null_code) {
        int64_t started = clock_monotonic();
        ArenaMark mark = arena_mark(frame->scratch);
        sweep(memo, node, input, frame);
        arena_rewind(frame->scratch, mark);
        memo->sweep_nanos -= (clock_monotonic() - started) * 1000;
    }
}

static bool fill_missing(Memo *memo, Node *node, const Vector *input, const Vector *codes, Frame *frame)
{
    if (memo->known_count == memo->null_code && (!input->nulls || memo->known[memo->null_code]))
        return true;
    Vector known = vector_of_mask(memo->known, NULL);
    const uint8_t *hits = vector_look_up(&known, codes, frame->rows, frame->scratch).values;
    Selection missed =
        mask_select(mask_inverse(hits, frame->rows, frame->scratch), frame->rows, frame->scratch);
    if (missed.count == 0)
        return true;

    Vector wanted = vector_select(codes, missed, frame->scratch);
    const uint32_t *wide = vector_in_lane(&wanted, LANE_I32, missed.count, frame->scratch).values;
    uint32_t *missing = arena_alloc(frame->scratch, missed.count * sizeof *missing), count = 0;
    for (size_t i = 0; i < missed.count; i++) {
        missing[count] = wide[i];
        count += !memo->known[wide[i]];
        memo->known[wide[i]] = 1;
    }
    memo->misses += count;
    if (!fill(memo, node, input, missing, count, frame))
        return false;
    sweep_after_misses(memo, node, input, count, frame);
    return true;
}

static Vector look_up(Memo *memo, const Vector *input, const Vector *codes, Frame *frame)
{
    Vector table = memo->table, nulls = vector_of_mask(memo->nulls, NULL), out;
    if (table.lane == LANE_TEXT && memo->known_count == memo->null_code && !input->nulls) {
        if (!memo->results.id)
            memo->results =
                (Dictionary){.id = dictionary_new_id(), .entries = memo->values, .count = memo->null_code};
        out = *codes;
        out.dictionary = &memo->results;
        out.stable = table.stable;
    } else {
        out = vector_look_up(&table, codes, frame->rows, frame->scratch);
        if (lane_is_integer(out.lane))
            out = vector_in_lane(&out, lane_for_range(out.min, out.max), frame->rows, frame->scratch);
    }
    bool any_null = memo->makes_nulls || (input->nulls && memo->nulls[memo->null_code]);
    out.nulls = any_null ? vector_look_up(&nulls, codes, frame->rows, frame->scratch).values : NULL;
    return out;
}

static bool suits(const Node *node, const Vector *input, uint32_t rows)
{
    if (input->dictionary)
        return input->dictionary->count <= rows ||
               (node->costly && input->dictionary->count <= (size_t)rows * BATCH_ROWS);
    return node->costly && input->lane <= LANE_I64 && input->max - input->min < WINDOW &&
           rows >= WINDOW_ROWS_MIN && input->min > INT64_MIN + WINDOW;
}

/* Inputs that seldom repeat only pay for the bookkeeping, so the memo then rests for a while. */
static bool is_resting(Memo *memo, uint32_t rows)
{
    if (memo->rest > 0) {
        memo->rest -= MIN(memo->rest, rows);
        return true;
    }
    if (memo->rows >= (memo->dictionary_id ? TRIAL_ROWS : WINDOW_TRIAL_ROWS)) {
        memo->rest = memo->misses > memo->rows - memo->rows / 8 ? 8 * memo->rows : 0;
        memo->rows = memo->misses = 0;
    }
    memo->rows += rows;
    return false;
}

bool memo_evaluate(Node *node, Frame *frame, const Vector *input, Vector *out)
{
    if (!suits(node, input, frame->rows))
        return false;
    Program *program = frame->program;
    if (!node->memo) {
        node->memo = arena_new(&program->arena, Memo);
        node->memo->arena = arena_make(program->arena.budget);
    }
    Memo *memo = node->memo;
    uint64_t previous_id = memo->dictionary_id;
    Vector codes;
    if (is_resting(memo, frame->rows) || !encode(memo, node->expr->type, input, frame, &codes))
        return false;
    if (memo->dictionary_id != previous_id && memo->null_code <= MIN(EAGER_ENTRIES_MAX, frame->rows))
        sweep(memo, node, input, frame);
    if (input->nulls)
        codes = encode_nulls(memo, &codes, input->nulls, frame);
    if (!fill_missing(memo, node, input, &codes, frame))
        return false;
    *out = look_up(memo, input, &codes, frame);
    return true;
}
