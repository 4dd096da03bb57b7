/* Once a scan has had to wait for a vault, a scout goes ahead of its slots. It judges zones as they will, and
 * asks for a stretch of row groups at a time, so that neighbouring chunks share requests. Only what the cache
 * lacks counts towards a stretch, or one missing column among many would come in small pieces. */
#include "storage/scan/state.h"

/* Where a query may want only a few rows, the lead starts small and grows with what has been used. */
#define FIRST_LEAD_BYTES (32 * MIB)
#define LEAD_BYTES_PER_SLOT (128 * MIB)
enum { LEAD_GROWTH = 16, STRETCHES_PER_SLOT = 2, SEGMENTS_AHEAD_MAX = 64 };

static bool is_read_to_the_end(const Operator *op)
{
    for (; op && op->plan->kind != PLAN_LIMIT && op->plan->kind != PLAN_SORT; op = op->parent)
        if (op->plan->kind == PLAN_AGGREGATE)
            return op->plan->aggregate.wanted.count == 0;
    return false;
}

/* A scan that is held to a rate has no use for a lead. */
static uint64_t lead_wanted(const Scan *scan)
{
    for (const ScanMeter *meter = scan->meter; meter; meter = meter->parent)
        if (meter->vaults.bytes_per_second)
            return 0;
    uint64_t most = MIN(visit_room_ahead(scan->visit), LEAD_BYTES_PER_SLOT * scan->op->slots);
    return is_read_to_the_end(scan->op) ? most
                                        : MIN(most, FIRST_LEAD_BYTES + LEAD_GROWTH * scan->bytes_leased);
}

static uint64_t lead_in(const ScanSegment *segment)
{
    uint32_t claimed = segment->next_group;
    return segment->scouted > claimed ? (segment->scouted - claimed) * segment->group_bytes : 0;
}

/* A short remainder is not worth requests of its own. */
static bool is_nearly_through(const ScanSegment *segment, uint32_t first, uint32_t turn)
{
    return segment->groups - turn <= (turn - first) / 2;
}

static Status ask_for_groups(Scan *scan, ScanSegment *segment, uint64_t bytes, Error *err)
{
    ScanSlot *scout = scan->scout;
    uint32_t claimed = segment->next_group, latest = claimed - (claimed > 0); /* which may be waiting */
    uint32_t first = MAX(segment->scouted, latest), turn = first;
    for (; turn < segment->groups && (scout->group.bytes < bytes || is_nearly_through(segment, first, turn));
         turn++) {
        bool possible;
        TRY(sieve_enter_group(scout->sieve, group_in_turn(scan, segment, turn), &possible, err));
        if (!possible)
            continue;
        scan_want_group(scan, scout, segment, group_in_turn(scan, segment, turn));
        lease_keep_lacking(&scout->group);
    }
    if (segment->scouted == 0 && scout->group.bytes > 0)
        scan_want_dictionaries(scan, scout);
    segment->group_bytes = scout->group.bytes / MAX(turn - first, 1);
    segment->scouted = turn;
    return OK;
}

/* Returns how far ahead it now is there. Which groups are wanted may not be known until a dictionary has
 * come. */
static uint64_t scout_segment(Scan *scan, ScanSegment *segment, uint64_t stretch)
{
    if (segment->scouted == segment->groups || !has_groups_left(segment) || lead_in(segment) > stretch / 2)
        return lead_in(segment);
    ScanSlot *scout = scan_open_slot(scan, scan->scout);
    Error ignored; /* the slots will meet it again */
    if (scan_enter_segment(scan, scout, segment, &ignored) != OK || !has_groups_left(segment) ||
        (!scout->footer_only && ask_for_groups(scan, segment, stretch, &ignored) != OK)) {
        segment->scouted = segment->groups;
        lease_release(&scout->searched);
    }
    uint64_t awaited = scout->footer_only ? scout->searched.bytes : 0;
    lease_read_ahead(&scout->searched);
    lease_read_ahead(&scout->group);
    return lead_in(segment) + awaited;
}

void scan_read_ahead(Scan *scan, ScanSegment *current)
{
    uint64_t wanted = scan->cold ? lead_wanted(scan) : 0, lead = 0;
    if (wanted == 0 || atomic_exchange(&scan->scouting, true))
        return;
    uint64_t stretch = wanted / STRETCHES_PER_SLOT / scan->op->slots;
    scout_segment(scan, current, stretch);
    while (scan->first_unclaimed < scan->segment_count &&
           !has_groups_left(&scan->segments[scan->first_unclaimed]))
        scan->first_unclaimed++;
    size_t end = MIN(scan->segment_count, scan->first_unclaimed + SEGMENTS_AHEAD_MAX);
    for (size_t i = scan->first_unclaimed; i < end && lead + stretch <= wanted; i++)
        lead += scout_segment(scan, &scan->segments[i], stretch);
    scan->scouting = false;
}
