/* storage/scan/state.h: the inside of a scan, for scan.c and read_ahead.c. */
#pragma once
#include "storage/scan/output.h"
#include "storage/scan/scan.h"

typedef struct {
    Segment *segment;
    uint64_t id;
    uint32_t groups;
    atomic_uint next_group, groups_done;
    Verdicts *verdicts; /* for each check */

    /* The scout's. */
    uint32_t scouted; /* groups */
    uint64_t group_bytes;
} ScanSegment;

typedef struct {
    _Alignas(CACHE_LINE) Arena arena;
    DictionaryPins pins;
    ColumnReader *readers;
    Sieve *sieve;
    Output output;
    uint64_t rows_examined;
    const Pacer *creditor; /* of the rate limit that it is furthest ahead of, until `rested_at` */
    int64_t rested_at;

    ScanSegment *segment; /* that the readers are on */
    size_t helped;        /* segments found to have no groups left, once all were started */
    bool footer_only;     /* the sieve has yet to have what is `searched` */
    bool in_group;
    uint32_t next_block, end_block; /* those that are left */
    uint32_t piece_start;           /* in its first block, if that is sifted in pieces; then BLOCK_ROWS */
    Survivors held;                 /* a whole batch that waits for the gathered rows before it */

    /* For a segment in a vault. */
    Lease searched, group;
} ScanSlot;

typedef struct {
    Source source;
    Operator *op;
    Checks checks;
    bool may_drop_rows; /* by a check, or a delete vector */
    bool backwards;     /* it takes segments, groups and blocks from the last to the first */
    const uint32_t *output_positions;
    const TextNeed *text_needs; /* of each column that is read */
    ScanSegment *segments;
    size_t segment_count;
    atomic_size_t next_segment;
    ScanSlot *slots;
    ScanMeter *meter;

    Visit *visit; /* NULL if every segment is local */
    Waker waker;
    atomic_bool cold; /* it has had to wait */
    _Atomic uint64_t bytes_leased;
    atomic_bool scouting; /* one slot at a time has the rest */
    ScanSlot *scout;
    size_t first_unclaimed; /* segment */
} Scan;

static inline bool has_groups_left(const ScanSegment *segment)
{
    return segment && segment->next_group < segment->groups;
}

/* Groups are claimed and scouted by turn. This is the one whose turn it is. */
static inline uint32_t group_in_turn(const Scan *scan, const ScanSegment *segment, uint32_t turn)
{
    return scan->backwards ? segment->groups - 1 - turn : turn;
}

ScanSlot *scan_open_slot(Scan *scan, ScanSlot *slot);

/* Points the slot's readers and sieve at it. If no row there can pass, it is left with no groups. */
MUST_USE Status scan_enter_segment(Scan *scan, ScanSlot *slot, ScanSegment *segment, Error *err);

/* Adds to the slot's `group` what it would decode in the segment that it has entered. */
void scan_want_group(const Scan *scan, ScanSlot *slot, const ScanSegment *segment, uint32_t group);
void scan_want_dictionaries(const Scan *scan, ScanSlot *slot);

/* Asks for what the slots will want next; first of all, in `current`. */
void scan_read_ahead(Scan *scan, ScanSegment *current);
