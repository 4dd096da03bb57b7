/* storage/scan/scan.h: the operator for a SCAN node. README.md says how it avoids work. */
#pragma once
#include "sql/exec/operator.h"
#include "storage/segment/segment.h"

/* Any number of scans may add to one of these at once. */
typedef struct {
    _Atomic uint64_t rows;  /* in the blocks that were not skipped */
    _Atomic uint64_t bytes; /* of column data read */
} ScanCounters;

/* As an OperatorBuilder, over these segments of op->plan->scan.table. It retains them until the
 * operator closes. `counters` may be NULL. */
MUST_USE Status scan_build(Operator *op, Segment *const *segments, size_t count, ScanCounters *counters,
                           Stream *out, Error *err);
