#include "fe/write/crowd.h"
#include "sql/base/clock.h"

enum { AMPLE_WRITES = 64 };
#define LINGER_MICROS_MAX (500 * MICROS_PER_MILLI)

/* The next write is awaited for one step, and another for each that speaks for its coming. */
#define STEP_MICROS (30 * MICROS_PER_MILLI)
enum { STEPS_MAX = 8 };

/* Writers that happen to take turns look like one. So a busy queue waits for more now and then. */
#define LOOK_MICROS MICROS_PER_SECOND
enum { LOADS_BETWEEN_LOOKS = 16 };

/* A crowd that fails to gather is expected to be this many times smaller, at most. */
enum { SHRINKAGE = 4 };

void crowd_note_arrival(Crowd *crowd, size_t waiting, bool overlaps, int64_t now)
{
    if (waiting == 1)
        crowd->first_arrival = now;
    crowd->last_arrival = now;
    crowd->may_have_grown |=
        overlaps || (crowd->loads_since_look >= LOADS_BETWEEN_LOOKS && now >= crowd->looked_at + LOOK_MICROS);
}

int64_t crowd_start_time(const Crowd *crowd, size_t waiting)
{
    if (waiting >= (crowd->may_have_grown ? AMPLE_WRITES : crowd->usual))
        return 0;
    size_t steps = waiting < crowd->usual ? crowd->usual : 1 + waiting - MAX(crowd->usual, 1);
    return MIN(crowd->last_arrival + (int64_t)MIN(steps, STEPS_MAX) * STEP_MICROS,
               crowd->first_arrival + LINGER_MICROS_MAX);
}

void crowd_note_load(Crowd *crowd, size_t writes, int64_t now)
{
    crowd->usual = MIN(MAX(writes, crowd->usual / SHRINKAGE), AMPLE_WRITES);
    crowd->loads_since_look = crowd->may_have_grown ? 0 : crowd->loads_since_look + 1;
    if (crowd->may_have_grown)
        crowd->looked_at = now;
    crowd->may_have_grown = false;
}
