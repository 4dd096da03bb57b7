#include "storage/load/text/cutter.h"
#include "storage/load/text/json_kernels.h"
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
    TRY(memory_grow(cutter->file.budget, &cutter->pending, length, length + size, err));
    size_t taken;
    TRY(unpacker_read(&cutter->file, (Bytes){(char *)cutter->pending.data + length, size}, &taken, flow,
                      err));
    cutter->pending_length += taken;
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
    return problem_check_file(cutter->syntax, pending_text(cutter), cutter->file.ended, err);
}

static size_t measure_one_by_one(const Syntax *syntax, Str text)
{
    for (size_t length = 0;;) {
        Record record = syntax_read_record(syntax, str_slice(text, length, text.length), NULL);
        if (record.state == RECORD_UNFINISHED)
            return length;
        length += record.length;
    }
}

static size_t measure_lines(Str text, char terminator)
{
    const char *last = memrchr(text.data, terminator, text.length);
    return last ? (size_t)(last + 1 - text.data) : 0;
}

static size_t measure_delimited(const Syntax *syntax, Str text, TextBlock *block)
{
    block->doubles_quotes = false;
    block->simple = syntax_is_simple(syntax, text, &block->delimiters);
    if (block->simple && !block->delimiters.quote)
        return measure_lines(text, block->delimiters.terminator);
    Quoting quoting = block->simple ? text_kernels()->check_quoting(text, block->delimiters) : (Quoting){0};
    block->simple = quoting.well_formed;
    block->doubles_quotes = quoting.any_doubled;
    return quoting.well_formed ? quoting.records_length : measure_one_by_one(syntax, text);
}

/* What is left at the end goes to a parser whatever it is, since that can say what is wrong with it. */
static size_t measure_json(Cutter *cutter, Str text, TextBlock *block)
{
    const JsonFormat *format = &cutter->syntax->format.json;
    block->in_array = cutter->in_array;
    if (format->by_line)
        return measure_lines(text, '\n');
    size_t length = json_kernels()->measure_documents(text, format->strips_array, &cutter->in_array);
    return length == 0 && cutter->file.ended ? text.length : length;
}

/* The length of the whole records that are pending. Also tells the block how to find their fields. */
static size_t measure_whole_records(Cutter *cutter, TextBlock *block)
{
    return cutter->syntax->format.kind == TEXT_JSON
               ? measure_json(cutter, pending_text(cutter), block)
               : measure_delimited(cutter->syntax, pending_text(cutter), block);
}

/* Takes the lines to skip and the header off the front of *text, as far as it holds them. */
static Status pass_preamble(Cutter *cutter, Str *text, Error *err)
{
    const Syntax *syntax = cutter->syntax;
    const TextFormat *format = &syntax->format;
    while (text->length > 0 && (cutter->records_skipped < format->skip_lines ||
                                cutter->header_lines_read < format->header_lines)) {
        Record record = syntax_read_record(syntax, *text, NULL);
        Str line = str_slice(*text, 0, record.length);
        bool is_skipped = cutter->records_skipped < format->skip_lines,
             is_blank = record_is_blank(syntax, record, line);
        bool may_name = is_skipped ? format->names == NAMES_IF_EXACT : cutter->header_lines_read == 0;
        if (may_name && !is_blank)
            TRY(field_order_follow(cutter->order, syntax, line, cutter->lines + 1, cutter->file.budget, err));
        cutter->records_skipped += is_skipped;
        cutter->header_lines_read += !is_skipped && !is_blank;
        cutter->lines += syntax_count_lines(syntax, line);
        *text = str_slice(*text, record.length, text->length);
    }
    return OK;
}

/* Hands the first `length` pending bytes over, by trading memory with the block. */
static Status hand_over(Cutter *cutter, size_t length, TextBlock *block, Error *err)
{
    Str text = pending_text(cutter), rest = str_slice(text, length, text.length);
    TRY(memory_grow(cutter->file.budget, &block->memory, 0, MAX(rest.length, BLOCK_BYTES), err));
    memcpy(block->memory.data, rest.data, rest.length);
    Bytes spare = block->memory;
    block->memory = cutter->pending;
    cutter->pending = spare;
    cutter->pending_length = rest.length;
    cutter->searched = 0;

    Str records = str_slice(text, 0, length);
    TRY(pass_preamble(cutter, &records, err));
    block->text = records;
    block->offset = cutter->offset;
    block->first_line = cutter->lines + 1;
    block->lines = syntax_count_lines(cutter->syntax, records);
    cutter->offset += length;
    cutter->lines += block->lines;
    return OK;
}

static Status cut(Cutter *cutter, TextBlock *block, Error *err)
{
    const Syntax *syntax = cutter->syntax;
    Str text = pending_text(cutter), terminator = syntax->format.terminator;
    size_t length = measure_whole_records(cutter, block);
    if (length == 0 && cutter->file.ended) { /* the last line needs no terminator */
        TRY(memory_grow(cutter->file.budget, &cutter->pending, text.length, text.length + terminator.length,
                        err));
        memcpy((char *)cutter->pending.data + text.length, terminator.data, terminator.length);
        cutter->pending_length += terminator.length;
        if (measure_whole_records(cutter, block) == cutter->pending_length)
            length = cutter->pending_length;
    }
    if (length > 0)
        return hand_over(cutter, length, block, err);
    cutter->searched = text.length;
    if (cutter->file.ended || text.length >= RECORD_BYTES_MAX)
        return problem_endless_record(syntax, cutter->lines + 1, cutter->file.ended, err);
    return OK;
}

Status cutter_next(Cutter *cutter, TextBlock *block, Flow *flow, Error *err)
{
    block->text = (Str){0};
    if (!cutter->file.ended)
        TRY(read_more(cutter, flow, err));
    if (*flow == FLOW_BLOCKED || (!cutter->file.ended && cutter->pending_length < BLOCK_BYTES / 2))
        return OK;
    if (!cutter->started)
        TRY(start_file(cutter, err));
    if (cutter->pending_length == 0) {
        *flow = FLOW_DONE;
        return cutter->in_array ? problem_endless_record(cutter->syntax, cutter->lines + 1, true, err) : OK;
    }
    /* Searching a long record only each time that it doubles keeps the work linear. */
    bool due = cutter->file.ended || cutter->pending_length >= MIN(2 * cutter->searched, RECORD_BYTES_MAX);
    return due ? cut(cutter, block, err) : OK;
}

void cutter_free(Cutter *cutter)
{
    memory_release(cutter->file.budget, &cutter->pending);
    unpacker_free(&cutter->file);
}
