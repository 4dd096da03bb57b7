/* A slot that meets a bad row cannot report it: another may be parsing an earlier block. So it only
 * stops the cutting, and the last slot to run out of work gives the verdict. */
#include "storage/load/text_source.h"
#include "storage/load/text/parser.h"
#include <pthread.h>

typedef struct {
    _Alignas(CACHE_LINE) Parser parser;
    bool holds_block;
    uint64_t block_number;
    Batch parsed;
    bool waits; /* to hand that on */
} Slot;

typedef struct {
    Source source;
    Syntax syntax;
    Slot *slots;
    unsigned slot_count;
    bool in_order;
    Execution *execution;
    _Atomic uint64_t blocks_passed; /* given back, so that their rows have reached the sink */

    pthread_mutex_t lock; /* over the rest, and the parser of any slot that holds no block */
    Cutter cutter;
    uint64_t blocks_cut;
    unsigned blocks_held;
    bool stopped;
    Error unreadable; /* why the cutter stopped early */
} TextSource;

static TextCounts total_counts(const TextSource *text)
{
    TextCounts total = {0};
    uint64_t earliest = UINT64_MAX;
    for (const Slot *slot = text->slots; slot < text->slots + text->slot_count; slot++) {
        const Parser *parser = &slot->parser;
        total.rows_read += parser->counts.rows_read;
        total.rows_rejected += parser->counts.rows_rejected;
        if (parser->counts.rows_rejected > 0 && parser->first_rejection_offset < earliest) {
            earliest = parser->first_rejection_offset;
            total.first_rejection = parser->counts.first_rejection;
        }
    }
    return total;
}

static bool tolerates_bad_rows(const TextSource *text)
{
    return text->syntax.format.max_filter_ratio > 0;
}

static Status give_verdict(const TextSource *text, Error *err)
{
    TextCounts counts = total_counts(text);
    double allowed = text->syntax.format.max_filter_ratio;
    if (counts.rows_rejected > 0 && !tolerates_bad_rows(text)) {
        *err = counts.first_rejection;
        return err->status;
    }
    if (text->unreadable.status != OK) {
        *err = text->unreadable;
        return err->status;
    }
    if (counts.rows_rejected == 0 || (double)counts.rows_rejected / (double)counts.rows_read <= allowed)
        return OK;
    *err = counts.first_rejection;
    return error_context(
        err, "too many filtered rows (%" PRIu64 " of %" PRIu64 ", and max_filter_ratio is %g); the first",
        counts.rows_rejected, counts.rows_read, allowed);
}

static bool has_failed(const TextSource *text, const Parser *parser)
{
    return parser->counts.rows_rejected > 0 && !tolerates_bad_rows(text);
}

static Status trade_block(TextSource *text, Slot *slot, Flow *flow, Error *err)
{
    text->blocks_held -= slot->holds_block;
    text->blocks_passed += slot->holds_block;
    text->stopped |= has_failed(text, &slot->parser);
    slot->parser.block.text = (Str){0};
    if (!text->stopped)
        text->stopped = cutter_next(&text->cutter, &slot->parser.block, flow, &text->unreadable) != OK ||
                        *flow == FLOW_DONE;
    slot->holds_block = slot->parser.block.text.length > 0;
    text->blocks_held += slot->holds_block;
    slot->block_number = text->blocks_cut;
    text->blocks_cut += slot->holds_block;
    if (!text->stopped)
        return OK;
    *flow = FLOW_DONE;
    return text->blocks_held == 0 ? give_verdict(text, err) : OK;
}

static Status parse_batch(TextSource *text, Slot *slot, Batch *out, Flow *flow, Error *err)
{
    if (!parser_has_more(&slot->parser) || has_failed(text, &slot->parser)) {
        bool passes_block = slot->holds_block;
        pthread_mutex_lock(&text->lock);
        Status status = trade_block(text, slot, flow, err);
        pthread_mutex_unlock(&text->lock);
        if (text->in_order && passes_block)
            execution_wake(text->execution);
        if (status != OK || !slot->holds_block)
            return status;
        TRY(parser_start_block(&slot->parser, err));
    }
    parser_next_batch(&slot->parser, out);
    if (has_failed(text, &slot->parser))
        *out = (Batch){0};
    return OK;
}

/* In order, a slot parses one batch ahead and then waits until the blocks before its own have passed. */
static Status text_next(Source *source, unsigned index, Batch *out, Flow *flow, Error *err)
{
    TextSource *text = CONTAINER_OF(source, TextSource, source);
    Slot *slot = &text->slots[index];
    if (!slot->waits)
        TRY(parse_batch(text, slot, &slot->parsed, flow, err));
    slot->waits = text->in_order && slot->holds_block && slot->block_number != text->blocks_passed;
    if (slot->waits) {
        *flow = FLOW_BLOCKED;
    } else {
        *out = slot->parsed;
        slot->parsed = (Batch){0};
    }
    return OK;
}

static void text_close(void *state)
{
    TextSource *text = state;
    TextCounts counts = total_counts(text);
    text_input_attach(text->cutter.input, NULL);
    text_input_set_counts(text->cutter.input, &counts);
    for (unsigned i = 0; i < text->slot_count; i++)
        parser_free(&text->slots[i].parser);
    cutter_free(&text->cutter);
    pthread_mutex_destroy(&text->lock);
}

Status text_source_build(TextInput *input, bool in_order, Operator *op, Stream *out, Error *err)
{
    const TextFormat *format = &op->plan->text.format;
    if (format->separator.length == 0 || format->terminator.length == 0 ||
        str_equal(format->separator, format->terminator))
        return fail(err, ERR_ARGUMENT,
                    "A load needs a field separator and a line terminator, and they must differ");
    if (format->enclose && (format->enclose == (uint8_t)format->separator.data[0] ||
                            format->enclose == (uint8_t)format->terminator.data[0]))
        return fail(err, ERR_ARGUMENT, "A load's quote must differ from its separator and terminator");
    if (op->plan->columns.count == 0)
        return fail(err, ERR_ARGUMENT, "A load needs at least one column");
    ValueRules rules = {.strict = format->strict};
    TRY(time_zone_find(format->time_zone, &rules.zone, err));

    TextSource *text = arena_new(op->arena, TextSource);
    text->source.next = text_next;
    text->syntax = syntax_of(*format);
    text->cutter = (Cutter){.syntax = &text->syntax, .input = input, .budget = &op->budget};
    text->slots = operator_slots(op, Slot);
    text->slot_count = op->slots;
    text->in_order = in_order;
    text->execution = op->execution;
    for (unsigned i = 0; i < op->slots; i++)
        text->slots[i].parser = (Parser){.syntax = &text->syntax,
                                         .columns = op->plan->columns,
                                         .rules = rules,
                                         .arena = arena_make(&op->budget)};
    pthread_mutex_init(&text->lock, NULL);
    op->state = text;
    op->close = text_close;
    text_input_attach(input, op->execution);
    stream_add_source(out, op, &text->source);
    return OK;
}
