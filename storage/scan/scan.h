/* storage/scan/scan.h: the operator for a SCAN node. README.md says how it avoids work. */
#pragma once
#include "sql/base/pacer.h"
#include "sql/exec/operator.h"
#include "storage/cache/visit.h"

typedef struct {
    _Atomic uint64_t bytes_per_second; /* or 0 for no limit */
    Pacer pacer;
} ReadLimit;

/* Any number of scans may add to one of these at once, and so to its ancestors. */
typedef struct ScanMeter {
    struct ScanMeter *parent;
    _Atomic uint64_t rows;  /* in the blocks that were not skipped */
    _Atomic uint64_t bytes; /* of column data read */
    ReadLimit scans, vaults;
} ScanMeter;

/* As an OperatorBuilder, over these segments of op->plan->scan.table. It retains them until the
 * operator closes. `meter` may be NULL, and so may their `ids` if it reads no addresses, and `visit` if all
 * are local. */
MUST_USE Status scan_build(Operator *op, Segment *const *segments, const uint64_t *ids, size_t count,
                           Visit *visit, ScanMeter *meter, Stream *out, Error *err);
