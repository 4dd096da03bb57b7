/* Row groups are the morsels. A slot takes a segment of its own while any is unstarted, so that whatever
 * is worked out per dictionary is worked out once; after that it helps with the others'. */
#include "sql/base/clock.h"
#include "storage/scan/state.h"
#include "storage/scan/text_needs.h"
#include "storage/segment/deletions.h"

enum {
    ROWS_WORTH_THREADS = 2 * BLOCK_ROWS,
    TURN_MICROS = 1000,
    REST_MICROS_MAX = 100000,
    LONG_TEXT_BYTES = 32, /* as stored */
    FIRST_PIECE_ROWS = 64,
    PIECE_GROWTH = 4,
    BACKWARD_BATCH_ROWS = 256, /* enough for a top-N to set its bound, which may rule out the next blocks */
};

ScanSlot *scan_open_slot(Scan *scan, ScanSlot *slot)
{
    if (slot->sieve)
        return slot;
    Operator *op = scan->op;
    slot->arena = arena_make(&op->budget);
    slot->pins.arena = &slot->arena;
    slot->searched = slot->group = (Lease){.visit = scan->visit, .arena = &slot->arena};
    slot->readers = arena_array(&slot->arena, ColumnReader, op->plan->scan.read.count);
    slot->sieve = sieve_new(op, scan->checks, slot->readers, &slot->arena);
    slot->output = (Output){
        .readers = slot->readers,
        .positions = scan->output_positions,
        .column_count = (uint32_t)op->plan->columns.count,
        .arena = arena_make(&op->budget),
        .lists = scan->may_drop_rows ? arena_alloc(&slot->arena, BATCH_ROWS * sizeof(uint16_t)) : NULL,
    };
    return slot;
}

/* ---- Morsels ---- */

static Status judge_segment(ScanSlot *slot, ScanSegment *segment, Error *err)
{
    bool possible;
    TRY(sieve_enter_segment(slot->sieve, segment->segment, segment->verdicts, &slot->searched,
                            &slot->footer_only, &possible, err));
    if (!possible)
        segment->next_group = segment->groups;
    return OK;
}

Status scan_enter_segment(Scan *scan, ScanSlot *slot, ScanSegment *segment, Error *err)
{
    const ScanPlan *plan = &scan->op->plan->scan;
    for (size_t i = 0; i < plan->read.count; i++) {
        uint32_t position = plan->positions.items[i];
        ColumnReader *reader = &slot->readers[i];
        reader->pins = &slot->pins;
        if (position == address_position(plan->table))
            reader_open_addresses(reader, segment->id);
        else
            TRY(reader_open(reader, segment->segment, &plan->table->columns.items[position], &slot->arena,
                            err));
        reader->need = scan->text_needs[i];
    }
    lease_release(&slot->searched);
    if (scan->visit)
        sieve_want_searched(slot->sieve, &slot->searched);
    return judge_segment(slot, segment, err);
}

void scan_want_group(const Scan *scan, ScanSlot *slot, const ScanSegment *segment, uint32_t group)
{
    for (size_t i = 0; i < scan->op->plan->scan.read.count; i++)
        lease_add_group(&slot->group, slot->readers[i].column, group);
    lease_add_group(&slot->group, deletions_of(segment->segment), group);
}

void scan_want_dictionaries(const Scan *scan, ScanSlot *slot)
{
    for (size_t i = 0; i < scan->op->plan->scan.read.count; i++)
        lease_add_dictionary(&slot->group, slot->readers[i].column);
}

static Status await_lease(Scan *scan, ScanSlot *slot, Lease *lease, Flow *flow, Error *err)
{
    if (lease_try(lease))
        return OK;
    scan->cold = true;
    scan_read_ahead(scan, slot->segment); /* first, so that the same requests bring this */
    bool ready;
    TRY(lease_await(lease, &scan->waker, &ready, err));
    *flow = ready ? FLOW_MORE : FLOW_BLOCKED;
    return OK;
}

/* NULL once every group has been claimed. */
static ScanSegment *choose_segment(Scan *scan, ScanSlot *slot)
{
    while (scan->next_segment < scan->segment_count) {
        size_t index = scan->next_segment++;
        if (index < scan->segment_count && has_groups_left(&scan->segments[index]))
            return &scan->segments[index];
    }
    for (; slot->helped < scan->segment_count; slot->helped++)
        if (has_groups_left(&scan->segments[slot->helped]))
            return &scan->segments[slot->helped];
    return NULL;
}

static void free_verdicts(Scan *scan, ScanSegment *segment)
{
    for (size_t i = 0; i < scan->checks.count; i++)
        verdicts_free(&segment->verdicts[i], &scan->op->budget);
}

static void leave_group(Scan *scan, ScanSlot *slot)
{
    slot->in_group = false;
    lease_release(&slot->group);
    if (++slot->segment->groups_done == slot->segment->groups)
        free_verdicts(scan, slot->segment);
}

static void lease_group(Scan *scan, ScanSlot *slot, uint32_t group)
{
    scan_want_group(scan, slot, slot->segment, group);
    scan->bytes_leased += slot->group.bytes;
    scan_want_dictionaries(scan, slot);
    scan_read_ahead(scan, slot->segment);
}

/* Claims the current segment's next group in which some row may pass, if there is one. */
static Status claim_group(Scan *scan, ScanSlot *slot, Error *err)
{
    ScanSegment *segment = slot->segment;
    for (uint32_t turn; !slot->in_group && (turn = segment->next_group++) < segment->groups;) {
        uint32_t group = group_in_turn(scan, segment, turn);
        TRY(sieve_enter_group(slot->sieve, group, &slot->in_group, err));
        if (!slot->in_group)
            leave_group(scan, slot);
        else if (scan->visit)
            lease_group(scan, slot, group);
        slot->next_block = group * GROUP_BLOCKS;
        slot->end_block =
            MIN(slot->next_block + GROUP_BLOCKS, blocks_for((uint32_t)segment_rows(segment->segment)));
    }
    return OK;
}

/* Leaves the slot outside any group only if it must wait, or at the end of the scan. */
static Status find_group(Scan *scan, ScanSlot *slot, Flow *flow, Error *err)
{
    while (!slot->in_group && *flow == FLOW_MORE) {
        if (!has_groups_left(slot->segment)) {
            slot->segment = choose_segment(scan, slot);
            if (slot->segment)
                TRY(scan_enter_segment(scan, slot, slot->segment, err));
            else
                *flow = FLOW_DONE;
        } else if (slot->footer_only) {
            TRY(await_lease(scan, slot, &slot->searched, flow, err));
            if (*flow == FLOW_MORE)
                TRY(judge_segment(slot, slot->segment, err));
        } else {
            TRY(claim_group(scan, slot, err));
        }
    }
    return OK;
}

/* Counts the groups that the zone maps leave, until there are enough for every slot. */
static unsigned slots_wanted(Source *source)
{
    Scan *scan = CONTAINER_OF(source, Scan, source);
    ScanSlot *slot = scan_open_slot(scan, scan->slots);
    unsigned groups = 0, slots = scan->op->slots;
    uint64_t rows = 0;
    Error ignored; /* the scan itself will meet it again */
    for (size_t i = 0; slots > 1 && i < scan->segment_count; i++) {
        ScanSegment *segment = &scan->segments[i];
        bool possible;
        if (scan_enter_segment(scan, slot, segment, &ignored) != OK)
            return 1;
        for (uint32_t group = segment->next_group; group < segment->groups; group++) {
            if (sieve_enter_group(slot->sieve, group, &possible, &ignored) != OK || !possible)
                continue;
            rows += MIN(segment_rows(segment->segment) - (uint64_t)group * GROUP_ROWS, GROUP_ROWS);
            if (++groups >= slots && rows >= ROWS_WORTH_THREADS)
                return slots;
        }
    }
    return rows >= ROWS_WORTH_THREADS ? groups : 1;
}

/* ---- Batches ---- */

static bool decodes_long_texts(const Scan *scan, const ScanSlot *slot)
{
    for (size_t i = 0; i < scan->op->plan->scan.read.count; i++) {
        const SegmentColumn *column = slot->readers[i].column;
        if (column && column->header->coding == CODING_TEXT && scan->text_needs[i] == NEEDS_BYTES &&
            column->chunks->size / column->chunks->rows >= LONG_TEXT_BYTES)
            return true;
    }
    return false;
}

static uint32_t block_in_turn(const Scan *scan, const ScanSlot *slot)
{
    return scan->backwards ? slot->end_block - 1 : slot->next_block;
}

static void leave_block(const Scan *scan, ScanSlot *slot)
{
    if (scan->backwards)
        slot->end_block--;
    else
        slot->next_block++;
}

/* A block of long texts takes milliseconds, when a LIMIT may want ten rows, or a top-N rule out the rest by a
 * few. So a slot's first comes in pieces that grow. */
static Status sift_piece(const Scan *scan, ScanSlot *slot, Error *err)
{
    uint32_t from = slot->piece_start, to = MAX(from * PIECE_GROWTH, FIRST_PIECE_ROWS);
    TRY(sieve_sift(slot->sieve, (Piece){block_in_turn(scan, slot), from, to}, &slot->held, err));
    if (from == 0)
        slot->rows_examined += slot->held.block_rows;
    if (from > 0 || slot->held.block_rows > 0)
        slot->piece_start = to < slot->held.block_rows ? to : BLOCK_ROWS;
    if (to >= slot->held.block_rows)
        leave_block(scan, slot);
    return OK;
}

/* Sifts blocks until one is a batch by itself, enough rows are gathered, or the group or the turn ends. */
static Status sift_blocks(const Scan *scan, ScanSlot *slot, Error *err)
{
    int64_t deadline = 0;
    for (bool full = false; !full && slot->next_block < slot->end_block;) {
        Survivors survivors;
        TRY(sieve_sift(slot->sieve, (Piece){block_in_turn(scan, slot), 0, BLOCK_ROWS}, &survivors, err));
        leave_block(scan, slot);
        slot->rows_examined += survivors.block_rows;
        if (survivors.block_rows == 0)
            continue;
        if (survivors.set.count > 0 && !output_should_gather(&slot->output, &survivors)) {
            slot->held = survivors;
            return OK;
        }
        if (survivors.set.count > 0) {
            sieve_list(slot->sieve, &survivors);
            full = output_gather(&slot->output, survivors.set);
        }
        int64_t now = clock_monotonic();
        deadline = deadline ? deadline : now + TURN_MICROS;
        full |= now > deadline || (scan->backwards && slot->output.gathered_rows >= BACKWARD_BATCH_ROWS);
    }
    return OK;
}

static void pay(ScanSlot *slot, ReadLimit *limit, uint64_t bytes)
{
    uint64_t rate = limit->bytes_per_second;
    if (rate == 0 || bytes == 0)
        return;
    int64_t now = clock_monotonic(),
            rested_at = now + pacer_pay(&limit->pacer, (double)bytes, (double)rate, now);
    if (!slot->creditor || rested_at > slot->rested_at) {
        slot->rested_at = rested_at;
        slot->creditor = &limit->pacer;
    }
}

/* Hands on what the slot has read since the last time. */
static void meter_reading(Scan *scan, ScanSlot *slot)
{
    uint64_t bytes = 0, vault_bytes = scan->visit ? visit_take_bytes_read(scan->visit) : 0;
    for (size_t i = 0; i < scan->op->plan->scan.read.count; i++) {
        bytes += slot->readers[i].bytes_read;
        slot->readers[i].bytes_read = 0;
    }
    for (ScanMeter *meter = scan->meter; meter; meter = meter->parent) {
        meter->rows += slot->rows_examined;
        meter->bytes += bytes;
        pay(slot, &meter->scans, bytes);
        pay(slot, &meter->vaults, vault_bytes);
    }
    slot->rows_examined = 0;
}

/* It rests a little at a time, so as to notice when a new limit has written off the debt. */
static bool must_rest(ScanSlot *slot)
{
    if (!slot->creditor)
        return false;
    int64_t left = MIN(slot->rested_at, slot->creditor->ready_at) - clock_monotonic();
    if (left > 0)
        scheduler_request_pause(MIN(left, REST_MICROS_MAX));
    else
        slot->creditor = NULL;
    return left > 0;
}

static Status next(Source *source, unsigned index, Batch *out, Flow *flow, Error *err)
{
    Scan *scan = CONTAINER_OF(source, Scan, source);
    ScanSlot *slot = scan_open_slot(scan, &scan->slots[index]);
    if (must_rest(slot))
        return OK;
    if (slot->held.set.count == 0) {
        if (slot->in_group && slot->next_block == slot->end_block) {
            leave_group(scan, slot);
            meter_reading(scan, slot);
            return OK;
        }
        TRY(slot->in_group ? sieve_refresh(slot->sieve, err) : find_group(scan, slot, flow, err));
        TRY(slot->in_group ? await_lease(scan, slot, &slot->group, flow, err) : OK);
        if (*flow != FLOW_MORE)
            return OK;
        if (slot->piece_start == 0 && !decodes_long_texts(scan, slot))
            slot->piece_start = BLOCK_ROWS;
        TRY(slot->piece_start < BLOCK_ROWS ? sift_piece(scan, slot, err) : sift_blocks(scan, slot, err));
        if (scan->meter && scan->meter->rows == 0) /* so that a query that is slow per row shows some */
            meter_reading(scan, slot);
    }
    if (slot->output.gathered_rows > 0)
        return output_flush(&slot->output, out, err);
    Survivors survivors = slot->held;
    slot->held = (Survivors){0};
    return survivors.set.count > 0 ? output_block(&slot->output, &survivors, out, err) : OK;
}

static void rest_slot(void *state, unsigned index)
{
    ScanSlot *slot = &((Scan *)state)->slots[index];
    if (!slot->sieve)
        return;
    sieve_rest(slot->sieve);
    arena_free(&slot->output.arena);
}

static void close_slot(Scan *scan, ScanSlot *slot)
{
    if (!slot->sieve)
        return;
    meter_reading(scan, slot);
    sieve_free(slot->sieve);
    lease_release(&slot->group);
    lease_release(&slot->searched);
    dictionary_release_all(&slot->pins);
    arena_free(&slot->output.arena);
    arena_free(&slot->arena);
}

static void close_scan(void *state)
{
    Scan *scan = state;
    for (size_t i = 0; i < scan->op->slots; i++)
        close_slot(scan, &scan->slots[i]);
    if (scan->scout)
        close_slot(scan, scan->scout);
    for (size_t i = 0; i < scan->segment_count; i++) {
        free_verdicts(scan, &scan->segments[i]);
        segment_release(scan->segments[i].segment);
    }
}

/* Keys and times tend to rise through a table, so each row would beat a descending top-N's bound. */
static bool wants_greatest_first(Checks checks)
{
    FOR_EACH (check, checks)
        if (check->filter && runtime_filter_favours_greatest(check->filter))
            return true;
    return false;
}

Status scan_build(Operator *op, Segment *const *segments, const uint64_t *ids, size_t count, Visit *visit,
                  ScanMeter *meter, Stream *out, Error *err)
{
    (void)err;
    Scan *scan = arena_new(op->arena, Scan);
    *scan = (Scan){.source = {.next = next, .slots_wanted = slots_wanted},
                   .op = op,
                   .checks = checks_of_scan(op),
                   .output_positions = operator_positions(op, op->plan->columns, op->plan->scan.read),
                   .text_needs = text_needs_of_scan(op),
                   .segments = arena_array(op->arena, ScanSegment, count),
                   .segment_count = count,
                   .slots = operator_slots(op, ScanSlot),
                   .meter = meter,
                   .visit = visit,
                   .waker.execution = op->execution,
                   .scout = visit ? arena_lines(op->arena, sizeof(ScanSlot)) : NULL};
    scan->backwards = wants_greatest_first(scan->checks);
    for (size_t i = 0; i < count; i++)
        scan->segments[scan->backwards ? count - 1 - i : i] =
            (ScanSegment){.segment = segment_retain(segments[i]),
                          .id = ids ? ids[i] : 0,
                          .groups = groups_for((uint32_t)segment_rows(segments[i])),
                          .verdicts = arena_array(op->arena, Verdicts, scan->checks.count)};
    scan->may_drop_rows = scan->checks.count > 0;
    for (size_t i = 0; i < count; i++)
        scan->may_drop_rows |= segment_deletions(segments[i]) != NULL;
    op->state = scan;
    op->close = close_scan;
    op->rest = rest_slot;
    stream_add_source(out, op, &scan->source);
    return OK;
}
