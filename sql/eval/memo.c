/* An expression of one column is computed once per distinct input, and looked up from then on. The
 * inputs are a dictionary's entries or a window of integers, each with a code; one more code stands
 * for NULL. Results are filled in as their codes first appear. */
#include "sql/eval/node.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

enum {
    WINDOW = INT16_MAX,      /* integers, so that codes fit LANE_I16 */
    WINDOW_ROWS_MIN = 256,   /* smaller batches are not worth a window */
    EAGER_ENTRIES_MAX = 256, /* a dictionary this small is done whole, so that lookups need no check */
    TRIAL_ROWS = 64 * BATCH_ROWS,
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
    Dictionary results; /* of a text expression, once all are known */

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
    memo->known_count = 0;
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
    uint8_t *nulls = arena_alloc(scratch, count);
    void *values = arena_zeroed(scratch, count * sizeof(Text));
    for (size_t i = 0; i < count; i++) {
        nulls[i] = codes[i] == memo->null_code;
        if (!input->dictionary)
            ((int64_t *)values)[i] = (int64_t)(nulls[i] ? input->min : memo->base + codes[i]);
        else if (!nulls[i])
            ((Text *)values)[i] = input->dictionary->entries[codes[i]];
    }
    Vector out = vector_wrap(input->dictionary ? LANE_TEXT : LANE_I64, values,
                             mask_count(nulls, count) ? nulls : NULL, count);
    out.stable = input->stable;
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
    for (size_t i = 0; i < count; i++) {
        memo->nulls[codes[i]] = vector_is_null(&plain, i);
        memo->makes_nulls |= memo->nulls[codes[i]] && codes[i] != memo->null_code;
        memo->known_count += codes[i] != memo->null_code;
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
    uint32_t known_before = memo->known_count;
    if (evaluate_directly(node, &frame, &results, &ignored) == OK &&
        store(memo, &results, codes, count, outer->scratch, &ignored) == OK)
        return true;
    memo->known_count = known_before;
    for (size_t i = 0; i < count; i++)
        memo->known[codes[i]] = 0;
    return false;
}

static void fill_all(Memo *memo, Node *node, const Vector *input, Frame *frame)
{
    uint32_t *codes = arena_alloc(frame->scratch, memo->null_code * sizeof *codes);
    for (uint32_t code = 0; code < memo->null_code; code++)
        codes[code] = code;
    memset(memo->known, 1, memo->null_code);
    fill(memo, node, input, codes, memo->null_code, frame);
}

static bool fill_missing(Memo *memo, Node *node, const Vector *input, const Vector *codes, Frame *frame)
{
    if (memo->known_count == memo->null_code && (!input->nulls || memo->known[memo->null_code]))
        return true;
    Vector known = vector_of_mask(memo->known, NULL);
    const uint8_t *hits = vector_look_up(&known, codes, frame->rows, frame->scratch).values;
    if (mask_count(hits, frame->rows) == frame->rows)
        return true;

    const uint32_t *wide = vector_in_lane(codes, LANE_I32, frame->rows, frame->scratch).values;
    uint32_t *missing = arena_alloc(frame->scratch, frame->rows * sizeof *missing), count = 0;
    for (size_t row = 0; row < frame->rows; row++) {
        missing[count] = wide[row];
        count += !memo->known[wide[row]];
        memo->known[wide[row]] = 1;
    }
    memo->misses += count;
    return fill(memo, node, input, missing, count, frame);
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
    if (memo->rows >= TRIAL_ROWS) {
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
        fill_all(memo, node, input, frame);
    if (input->nulls)
        codes = encode_nulls(memo, &codes, input->nulls, frame);
    if (!fill_missing(memo, node, input, &codes, frame))
        return false;
    *out = look_up(memo, input, &codes, frame);
    return true;
}
