/* fe/write/small_write.h: a write that is small and simple enough to share a load with others: an INSERT of
 * constants, or a short file with a row on each line. group_commit.h does the sharing. */
#pragma once
#include "fe/query/job.h"
#include "sql/bind/bind.h"
#include <sys/queue.h>

/* Of its packed rows, or its file. */
#define SMALL_WRITE_BYTES_MAX MIB

typedef struct SmallWrite {
    Job *job; /* its plan is bound, and is optimised only if it goes alone */

    /* Writes of one shape differ only in their rows: they have the same table, columns, conversions, settings
     * and backends. */
    Str shape;
    Str data; /* packed rows, or lines */
    uint64_t rows;

    /* group_commit.c's. */
    enum { WRITE_READING, WRITE_WAITING, WRITE_SHARING, WRITE_ALONE } state;
    Timer reading;
    struct WriteQueue *queue; /* that it waits in, or holds up while it goes alone */
    struct SharedLoad *shared;
    bool cancelled;
    TAILQ_ENTRY(SmallWrite) link;
} SmallWrite;

/* On a statement thread, in place of optimising and preparing the job. NULL if the write has to go alone.
 * Otherwise its rows are packed, and `cells` is freed while its memory is still warm for the next
 * statement. */
SmallWrite *small_write_new(Job *job, const Bound *bound, Arena *cells, Arena *arena);

/* On the loop, once job->text holds the whole file. False if it cannot be told how many rows that has. */
bool small_write_take_file(SmallWrite *write);

/* The write's plan, but for `rows` that are `packed`; or that are in a file, which leaves it unchanged. */
Plan *small_write_plan_for(const SmallWrite *write, Str packed, uint64_t rows, Arena *arena);
