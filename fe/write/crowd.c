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

/* Writers that take turns would keep up their pace, so it takes no longer than that to find them. */
static int64_t look_length(const Crowd *crowd, int64_t now)
{
    int64_t pace = now - crowd->first_arrival;
    bool is_due = crowd->loads_since_look >= LOADS_BETWEEN_LOOKS && now >= crowd->looked_at + LOOK_MICROS;
    return is_due && pace < STEP_MICROS ? MIN(2 * pace, STEP_MICROS) : 0;
}

void crowd_note_arrival(Crowd *crowd, size_t waiting, bool overlaps, int64_t now)
{
    if (waiting == 1) {
        crowd->look_micros = look_length(crowd, now);
        crowd->first_arrival = now;
    }
    if (overlaps)
        crowd->look_micros = STEP_MICROS;
    crowd->last_arrival = now;
}

int64_t crowd_start_time(const Crowd *crowd, size_t waiting)
{
    if (waiting >= (crowd->look_micros ? AMPLE_WRITES : crowd->usual))
        return 0;
    size_t steps = waiting < crowd->usual ? crowd->usual : 1 + waiting - MAX(crowd->usual, 1);
    int64_t pause = steps == 1 ? crowd->look_micros : (int64_t)MIN(steps, STEPS_MAX) * STEP_MICROS;
    return MIN(crowd->last_arrival + pause, crowd->first_arrival + LINGER_MICROS_MAX);
}

void crowd_note_load(Crowd *crowd, size_t writes, int64_t now)
{
    crowd->usual = MIN(MAX(writes, crowd->usual / SHRINKAGE), AMPLE_WRITES);
    crowd->loads_since_look = crowd->look_micros ? 0 : crowd->loads_since_look + 1;
    if (crowd->look_micros)
        crowd->looked_at = now;
    crowd->look_micros = 0;
}
