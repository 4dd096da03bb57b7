/* proto/rpc/report.h: what a backend tells the frontend about itself in each heartbeat. Plain data. */
#pragma once
#include "sql/base/base.h"

#define HEARTBEAT_MICROS INT64_C(500000)

/* Totals since the backend started. */
typedef enum {
    WORK_FRAGMENTS_RUN,
    WORK_ROWS_SCANNED,
    WORK_BYTES_SCANNED,
    WORK_BYTES_EXCHANGED, /* sent to and received from other backends by queries */
    WORK_ROWS_LOADED,     /* encoded here */
    WORK_FILES_RECEIVED,  /* encoded elsewhere */
    WORK_CACHE_HITS,      /* column ranges of shared tables that were at hand when they were wanted */
    WORK_CACHE_MISSES,    /* those that had to be read from a vault */
    WORK_VAULT_READS,
    WORK_VAULT_BYTES_READ,
    WORK_VAULT_WRITES, /* objects */
    WORK_VAULT_BYTES_WRITTEN,
    WORK_COUNTER_COUNT
} WorkCounter;

extern const char *const work_counter_names[WORK_COUNTER_COUNT]; /* "FragmentsRun" */

typedef struct {
    uint64_t sequence; /* from 1: rises with each heartbeat */
    uint64_t data_bytes, disk_available, disk_total;
    uint64_t memory_used, memory_limit;
    uint64_t running_queries;
    uint64_t damaged_files; /* that are yet to be replaced */
    uint64_t damage_found, scrubbed_bytes;
    uint64_t cache_bytes, cache_limit;
    bool cut_off;      /* from most of the other backends */
    bool cannot_write; /* its disk is full, or has just failed a write */
    uint64_t work[WORK_COUNTER_COUNT];
} BackendReport;
