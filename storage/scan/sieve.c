#include "sql/kernels/vector_kernels.h"
#include "storage/scan/sieve_state.h"
#include "storage/segment/deletions.h"
#include <time.h>

enum {
    REVIEW_BLOCKS = 8, /* between reorderings */
    REST_BLOCKS = 128, /* that a runtime filter sits out after proving useless */
    TRIAL_ROWS = 4 * BLOCK_ROWS,
};
#define USELESS_PASS_RATE 0.9

static const struct {
    double nanos;      /* per row, where it is not measured */
    double list_below; /* the share of surviving rows under which it pays to test only those */
} methods[] = {
    [BY_RANGE] = {0.1, 1.0 / 24},
    [BY_VERDICTS] = {0.4, 1.0 / 3},
    [BY_FILTER] = {1, 0.5},
    [BY_PROGRAM] = {5, 0.5},
};

/* Text that one check decodes may be wanted by the next, and for the output. */
static void keep_decoded_texts(Sieve *sieve, const Check *check, Arena *arena)
{
    for (size_t i = 0; i < check->columns.count; i++) {
        ColumnReader *reader = &sieve->readers[check->positions[i]];
        if (reader->decoded || !type_is_text(check->columns.items[i].type))
            continue;
        reader->decoded = arena_new(arena, DecodedBlock);
        reader->decoded->arena = arena_make(&sieve->op->budget);
        LIST_PUSH(arena, &sieve->decoded, reader->decoded);
    }
}

Sieve *sieve_new(Operator *op, Checks checks, ColumnReader *readers, Arena *arena)
{
    Sieve *sieve = arena_new(arena, Sieve);
    *sieve = (Sieve){.op = op,
                     .readers = readers,
                     .trials = arena_array(arena, Trial, checks.count),
                     .order = arena_array(arena, Trial *, checks.count),
                     .count = checks.count,
                     .scratch = arena_make(&op->budget),
                     .lasting = arena_make(&op->budget)};
    for (size_t i = 0; i < checks.count; i++) {
        const Check *check = &checks.items[i];
        sieve->trials[i] = (Trial){.check = check,
                                   .reader = check->columns.count ? &readers[check->positions[0]] : NULL,
                                   .method = check->exact    ? BY_RANGE
                                             : check->filter ? BY_FILTER
                                                             : BY_PROGRAM};
        sieve->order[i] = &sieve->trials[i];
        keep_decoded_texts(sieve, check, arena);
    }
    sieve->keep = arena_alloc(arena, BLOCK_ROWS + BLOCK_OVERRUN);
    sieve->list = arena_alloc(arena, BLOCK_ROWS * sizeof *sieve->list + KERNEL_OVERRUN);
    return sieve;
}

void sieve_rest(Sieve *sieve)
{
    for (size_t i = 0; i < sieve->count; i++)
        program_rest(sieve->trials[i].program);
    FOR_EACH (decoded, sieve->decoded) {
        (*decoded)->texts = NULL;
        arena_free(&(*decoded)->arena);
    }
    arena_free(&sieve->scratch);
}

void sieve_free(Sieve *sieve)
{
    if (!sieve)
        return;
    sieve_rest(sieve);
    for (size_t i = 0; i < sieve->count; i++)
        program_free(sieve->trials[i].program);
    arena_free(&sieve->lasting);
}

/* ---- Testing rows ---- */

static const StoredRange *range_of_trial(const Trial *trial)
{
    return has_verdicts(trial) ? &trial->verdicts->range : trial->has_range ? &trial->range : NULL;
}

static Program *program_of(Sieve *sieve, Trial *trial)
{
    const Check *check = trial->check;
    if (!trial->program)
        trial->program =
            program_new(check->conditions, check->columns, sieve->op->context, &sieve->op->budget);
    return trial->program;
}

static Method choose_method(const Trial *trial)
{
    const StoredRange *range = range_of_trial(trial);
    if (range && !range->loose) {
        const ColumnHeader *header = trial->reader->column->header;
        if (header->min > header->max || (u128)header->max - (u128)header->min <= UINT64_MAX)
            return BY_RANGE;
    }
    return has_verdicts(trial) ? BY_VERDICTS : trial->check->filter ? BY_FILTER : BY_PROGRAM;
}

static Status test_values(Sieve *sieve, Trial *trial, RowSet set, const uint8_t **pass, Error *err)
{
    const Check *check = trial->check;
    Arena *scratch = &sieve->scratch;
    Vector *columns = arena_alloc(scratch, check->columns.count * sizeof *columns);
    for (size_t i = 0; i < check->columns.count; i++)
        TRY(reader_read(&sieve->readers[check->positions[i]], &set, 1, scratch, &columns[i], err));
    if (check->filter) {
        uint8_t *keep = arena_alloc(scratch, set.count);
        runtime_filter_test(check->filter, &columns[0], set.count, keep, scratch);
        *pass = keep;
        return OK;
    }
    if (trial->verdicts) /* or the program would start a table of its own */
        columns[0] = vector_flatten(&columns[0], set.count, scratch);
    Batch batch = {.columns = columns, .column_count = (uint32_t)check->columns.count, .rows = set.count};
    return program_test(program_of(sieve, trial), &batch, pass, err);
}

static int64_t nanos_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static Status test_rows(Sieve *sieve, Trial *trial, RowSet set, const uint8_t **pass, Error *err)
{
    if (trial->method >= BY_FILTER) {
        int64_t started = nanos_now();
        TRY(test_values(sieve, trial, set, pass, err));
        trial->nanos += (double)(nanos_now() - started);
        return OK;
    }
    trial->nanos += methods[trial->method].nanos * set.count;
    if (trial->method == BY_VERDICTS)
        return verdicts_test(trial->verdicts, trial->reader, set, &sieve->scratch, pass, err);
    BlockRows rows;
    uint8_t *found = arena_alloc(&sieve->scratch, set.count + BLOCK_OVERRUN);
    TRY(reader_locate(trial->reader, set, &rows, err));
    range_test(range_of_trial(trial), rows, set.block * BLOCK_ROWS, found);
    *pass = found;
    return OK;
}

void sieve_list(Sieve *sieve, Survivors *survivors)
{
    if (!survivors->keep)
        return;
    vector_kernels()->mask_select(survivors->keep, sieve->list, survivors->block_rows);
    survivors->set.rows = sieve->list;
    survivors->keep = NULL;
}

static void keep_passing(Sieve *sieve, Survivors *survivors, const uint8_t *pass)
{
    uint32_t kept = 0, rows = survivors->block_rows;
    if (survivors->set.rows) {
        for (size_t i = 0; i < survivors->set.count; i++) {
            sieve->list[kept] = sieve->list[i];
            kept += pass[i];
        }
    } else {
        kept = (uint32_t)vector_kernels()->mask_and_count(survivors->keep ? survivors->keep : pass, pass,
                                                          sieve->keep, rows);
        survivors->keep = kept < rows ? sieve->keep : NULL;
    }
    survivors->set.count = kept;
}

static bool can_screen(const Sieve *sieve, const Trial *trial, const Survivors *survivors)
{
    const ValueRange *values = &trial->values;
    if (!trial->has_range || trial->range.of_rows || values->outside ||
        (values->low.value.null && values->high.value.null))
        return false;
    const ColumnHeader *header = trial->reader->column->header;
    return header->coding == CODING_TEXT && header->compressed && !survivors->set.rows &&
           sieve->blocks_sifted >= trial->screens_from;
}

/* Drops compressed texts by their first symbols, if that leaves so few that decoding them singly pays. */
static Status screen(Sieve *sieve, Trial *trial, Survivors *survivors, Error *err)
{
    enum { ROWS_PER_SURVIVOR_MIN = 4 };
    const SymbolTable *symbols;
    const BlockHeader *block;
    TRY(column_symbols(trial->reader->column, &symbols, err));
    TRY(column_block(trial->reader->column, survivors->set.block, &block, err));
    uint8_t *pass = arena_alloc(&sieve->scratch, block->rows + BLOCK_OVERRUN);
    range_screen(&trial->values, block, symbols, pass);
    if (mask_count(pass, block->rows) * ROWS_PER_SURVIVOR_MIN > block->rows) {
        trial->screens_from = sieve->blocks_sifted + REVIEW_BLOCKS;
        return OK;
    }
    uint32_t before = survivors->set.count;
    keep_passing(sieve, survivors, pass);
    trial->tested += before - survivors->set.count;
    trial->nanos += methods[BY_FILTER].nanos * block->rows;
    return OK;
}

/* With `strictly`, no row is tested that has already failed. */
static Status apply(Sieve *sieve, Trial *trial, bool strictly, Survivors *survivors, Error *err)
{
    if (trial->in_block == PASS_ALL || survivors->set.count == 0 || sieve->blocks_sifted < trial->rests_until)
        return OK;
    arena_reset(&sieve->scratch);
    TRY(can_screen(sieve, trial, survivors) ? screen(sieve, trial, survivors, err) : OK);
    uint32_t before = survivors->set.count;
    if (before == 0)
        return OK;
    if (trial->verdicts && !trial->verdicts->complete)
        verdicts_advance(trial->verdicts, before, program_of(sieve, trial), trial->reader, &sieve->scratch);

    Method method = choose_method(trial);
    if (method != trial->method)
        trial->nanos = methods[method].nanos * trial->tested;
    trial->method = method;
    if (strictly || before < methods[method].list_below * survivors->block_rows)
        sieve_list(sieve, survivors);
    RowSet set = survivors->set;
    set.count = set.rows ? set.count : survivors->block_rows;

    const uint8_t *pass;
    TRY(test_rows(sieve, trial, set, &pass, err));
    keep_passing(sieve, survivors, pass);
    trial->tested += set.count;
    trial->passed += (double)set.count * survivors->set.count / before;
    return OK;
}

/* ---- Adapting ---- */

/* Time spent for each row removed. One imagined row stands in until there are measurements. */
static double rank_of(const Trial *trial)
{
    return (trial->nanos + methods[trial->method].nanos) / (trial->tested - trial->passed + 0.5);
}

static void review(Sieve *sieve)
{
    for (size_t i = 0; i < sieve->count; i++) {
        Trial *trial = sieve->order[i];
        size_t at = i;
        for (; at > 0 && rank_of(sieve->order[at - 1]) > rank_of(trial); at--)
            sieve->order[at] = sieve->order[at - 1];
        sieve->order[at] = trial;
    }
    for (Trial *trial = sieve->trials; trial < sieve->trials + sieve->count; trial++) {
        if (trial->tested < TRIAL_ROWS)
            continue;
        if (trial->check->filter && trial->passed > USELESS_PASS_RATE * trial->tested)
            trial->rests_until = sieve->blocks_sifted + REST_BLOCKS;
        double fade = TRIAL_ROWS / 2.0 / trial->tested;
        trial->tested *= fade;
        trial->passed *= fade;
        trial->nanos *= fade;
    }
}

static void keep_piece(Sieve *sieve, Piece piece, Survivors *survivors)
{
    uint8_t within[BLOCK_ROWS + BLOCK_OVERRUN] = {0};
    memset(within + piece.from, 1, piece.to - piece.from);
    keep_passing(sieve, survivors, within);
    sieve_list(sieve, survivors);
}

static Status take_live_rows(Sieve *sieve, Piece piece, Survivors *out, Error *err)
{
    uint32_t block = piece.block, rows = block_size(sieve->segment_rows, block), live = rows;
    if (sieve->deletions)
        TRY(deletions_in_block(sieve->deletions, block, sieve->keep, &live, err));
    *out = (Survivors){.set = {.block = block, .count = live},
                       .block_rows = rows,
                       .keep = live > 0 && live < rows ? sieve->keep : NULL};
    if (live > 0 && (piece.from > 0 || piece.to < rows))
        keep_piece(sieve, piece, out);
    return OK;
}

Status sieve_sift(Sieve *sieve, Piece piece, Survivors *out, Error *err)
{
    bool possible;
    TRY(sieve_judge_block(sieve, piece.block, &possible, err));
    *out = (Survivors){0};
    if (!possible)
        return OK;
    TRY(take_live_rows(sieve, piece, out, err));
    if (sieve->blocks_sifted++ % REVIEW_BLOCKS == 0)
        review(sieve);

    Status status = OK;
    for (size_t i = 0; i < sieve->count && status == OK; i++)
        status = apply(sieve, sieve->order[i], false, out, err);
    if (status == OK)
        return OK;
    /* The query may rely on one condition to keep such rows from another, so try it as it was written. */
    TRY(take_live_rows(sieve, piece, out, err));
    for (size_t i = 0; i < sieve->count; i++)
        TRY(apply(sieve, &sieve->trials[i], true, out, err));
    return OK;
}
