/* storage/scan/verdicts.h: a condition's answer for each entry of one segment's dictionary. The slots
 * that scan the segment fill it in together, a block of entries at a time, and test rows one by one until
 * it is complete. A zeroed one is empty. */
#pragma once
#include "sql/eval/program.h"
#include "storage/scan/range.h"

typedef struct {
    atomic_bool claimed, allocated, complete;
    atomic_uint next_block, blocks_done;
    Bytes table;

    /* Once complete: the codes that pass. Unless it is loose, the table is not needed. */
    StoredRange range;
} Verdicts;

/* For a caller about to test `rows` rows of a block: does as much of the table as those make worthwhile.
 * If the condition fails on an entry or memory is short, the table just never completes. */
void verdicts_advance(Verdicts *verdicts, uint32_t rows, Program *condition, ColumnReader *reader,
                      Arena *scratch);

/* Once complete. *pass lives in `scratch`. */
MUST_USE Status verdicts_test(const Verdicts *verdicts, ColumnReader *reader, RowSet set, Arena *scratch,
                              const uint8_t **pass, Error *err);

void verdicts_free(Verdicts *verdicts, Budget *budget);
