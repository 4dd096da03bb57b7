#include "storage/load/text/cutter.h"
#include "storage/load/text/problem.h"

static Str pending_text(const Cutter *cutter)
{
    return (Str){cutter->pending.data, cutter->pending_length};
}

/* Sets *flow to FLOW_BLOCKED if the client has not sent enough. */
static Status read_more(Cutter *cutter, Flow *flow, Error *err)
{
    size_t length = cutter->pending_length;
    size_t size =
        length < BLOCK_BYTES / 2 ? BLOCK_BYTES - length : MIN(BLOCK_BYTES, RECORD_BYTES_MAX - length);
    TRY(memory_grow(cutter->budget, &cutter->pending, length, length + size, err));
    size_t taken =
        text_input_take(cutter->input, (Bytes){(char *)cutter->pending.data + length, size}, &cutter->ended);
    cutter->pending_length += taken;
    if (taken == 0 && !cutter->ended)
        *flow = FLOW_BLOCKED;
    return OK;
}

static Status start_file(Cutter *cutter, Error *err)
{
    cutter->started = true;
    Str byte_order_mark = STR("\xEF\xBB\xBF");
    if (str_starts_with(pending_text(cutter), byte_order_mark)) {
        cutter->pending_length -= byte_order_mark.length;
        memmove(cutter->pending.data, (char *)cutter->pending.data + byte_order_mark.length,
                cutter->pending_length);
    }
    return problem_check_file(cutter->syntax, pending_text(cutter), cutter->ended, err);
}

/* The length of the first `*count` records, or of all the whole ones. Takes those off *count. */
static size_t measure_records(const Syntax *syntax, Str text, uint64_t *count)
{
    size_t length = 0;
    for (; *count > 0; --*count) {
        Record record = syntax_read_record(syntax, str_slice(text, length, text.length), NULL);
        if (record.state == RECORD_UNFINISHED)
            break;
        length += record.length;
    }
    return length;
}

/* Also tells the block how to find their fields. */
static size_t measure_whole_records(const Syntax *syntax, Str text, TextBlock *block)
{
    block->simple = syntax_is_simple(syntax, text, &block->delimiters);
    if (block->simple && !block->delimiters.quote) {
        const char *last = memrchr(text.data, block->delimiters.terminator, text.length);
        return last ? (size_t)(last + 1 - text.data) : 0;
    }
    Quoting quoting = block->simple ? load_kernels()->check_quoting(text, block->delimiters) : (Quoting){0};
    block->simple = quoting.well_formed && !quoting.any_doubled;
    return quoting.well_formed ? quoting.records_length
                               : measure_records(syntax, text, &(uint64_t){UINT64_MAX});
}

/* Hands the first `length` pending bytes over, by trading memory with the block. */
static Status hand_over(Cutter *cutter, size_t length, TextBlock *block, Error *err)
{
    Str text = pending_text(cutter), rest = str_slice(text, length, text.length);
    TRY(memory_grow(cutter->budget, &block->memory, 0, MAX(rest.length, BLOCK_BYTES), err));
    memcpy(block->memory.data, rest.data, rest.length);
    Bytes spare = block->memory;
    block->memory = cutter->pending;
    cutter->pending = spare;
    cutter->pending_length = rest.length;
    cutter->searched = 0;

    uint64_t to_skip = cutter->syntax->format.skip_lines - cutter->records_skipped;
    size_t skipped = measure_records(cutter->syntax, str_slice(text, 0, length), &to_skip);
    cutter->records_skipped = cutter->syntax->format.skip_lines - to_skip;
    block->text = str_slice(text, skipped, length);
    block->offset = cutter->offset;
    block->first_line = 1 + cutter->lines + syntax_count_lines(cutter->syntax, str_slice(text, 0, skipped));
    cutter->offset += length;
    block->lines = syntax_count_lines(cutter->syntax, block->text);
    cutter->lines = block->first_line - 1 + block->lines;
    return OK;
}

static Status cut(Cutter *cutter, TextBlock *block, Error *err)
{
    const Syntax *syntax = cutter->syntax;
    Str text = pending_text(cutter), terminator = syntax->format.terminator;
    size_t length = measure_whole_records(syntax, text, block);
    if (length == 0 && cutter->ended) { /* the last line needs no terminator */
        TRY(memory_grow(cutter->budget, &cutter->pending, text.length, text.length + terminator.length, err));
        memcpy((char *)cutter->pending.data + text.length, terminator.data, terminator.length);
        cutter->pending_length += terminator.length;
        if (measure_whole_records(syntax, pending_text(cutter), block) == cutter->pending_length)
            length = cutter->pending_length;
    }
    if (length > 0)
        return hand_over(cutter, length, block, err);
    cutter->searched = text.length;
    if (cutter->ended || text.length >= RECORD_BYTES_MAX)
        return problem_endless_record(syntax, cutter->lines + 1, cutter->ended, err);
    return OK;
}

Status cutter_next(Cutter *cutter, TextBlock *block, Flow *flow, Error *err)
{
    block->text = (Str){0};
    if (!cutter->ended)
        TRY(read_more(cutter, flow, err));
    if (*flow == FLOW_BLOCKED)
        return OK;
    if (!cutter->started)
        TRY(start_file(cutter, err));
    if (cutter->pending_length == 0) {
        *flow = FLOW_DONE;
        return OK;
    }
    /* Searching a long record only each time that it doubles keeps the work linear. */
    bool due = cutter->ended || cutter->pending_length >= MIN(2 * cutter->searched, RECORD_BYTES_MAX);
    return due ? cut(cutter, block, err) : OK;
}

void cutter_free(Cutter *cutter)
{
    memory_release(cutter->budget, &cutter->pending);
}
