/* storage/scan/sieve_state.h: the inside of a Sieve, for sieve.c and zones.c. It belongs to one slot. */
#pragma once
#include "storage/scan/sieve.h"

/* How a check is run on a block. */
typedef enum { BY_RANGE, BY_VERDICTS, BY_FILTER, BY_PROGRAM } Method;

/* A check, and what this slot knows about it. */
typedef struct {
    const Check *check;
    ColumnReader *reader; /* of its first column */
    Program *program;
    Verdicts *verdicts; /* set while the segment has a dictionary that it could be evaluated on */
    bool has_range;
    ValueRange values;
    StoredRange range;        /* the same, in this segment */
    LIST(StoredRange) places; /* if there are any, no row outside them can pass */
    Outlook in_group, in_block;

    Method method;                /* the last one used */
    double tested, passed, nanos; /* recent totals */
    uint64_t rests_until;         /* a count of blocks */
    uint64_t screens_from;        /* another */
} Trial;

struct Sieve {
    Operator *op;
    ColumnReader *readers;
    Trial *trials;
    Trial **order;
    size_t count;
    uint32_t segment_rows;
    Segment *deletions;
    uint64_t blocks_sifted;
    Arena scratch;
    Arena lasting; /* holds the places */
    LIST(DecodedBlock *) decoded;
    uint8_t *keep;
    uint16_t *list;
};

static inline bool has_verdicts(const Trial *trial)
{
    return trial->verdicts && trial->verdicts->complete;
}

/* Sets each trial's `in_block`, for a block of the current group, until one says that no row is possible. */
MUST_USE Status sieve_judge_block(Sieve *sieve, uint32_t number, bool *possible, Error *err);
