/* fe/write/crowd.h: how long small writes to a shared table wait for each other, since each load costs an
 * object. It learns how many writers there are, so that none waits for company that will not come. README.md
 * argues the rule. One thread; all times are clock_monotonic. */
#pragma once
#include "sql/base/base.h"

/* Zeroed. */
typedef struct {
    size_t usual;        /* writes to a load */
    int64_t look_micros; /* if the crowd may have grown, how long the first newcomer is awaited */
    unsigned loads_since_look;
    int64_t looked_at, first_arrival, last_arrival;
} Crowd;

/* A write has joined the `waiting`, which count it. It `overlaps` if a load is under way. */
void crowd_note_arrival(Crowd *crowd, size_t waiting, bool overlaps, int64_t now);

/* When the load of those that are waiting should start, unless more arrive. It may be past. */
int64_t crowd_start_time(const Crowd *crowd, size_t waiting);

void crowd_note_load(Crowd *crowd, size_t writes, int64_t now);
