#include "sql/base/waiting.h"
#include "sql/base/clock.h"

enum { NANOS_PER_MICRO = 1000 };

void latch_init(Latch *latch)
{
    sem_init(&latch->opened, 0, 0);
}

void latch_open(Latch *latch)
{
    sem_post(&latch->opened);
}

void latch_await(Latch *latch)
{
    while (sem_wait(&latch->opened) != 0)
        continue; /* a signal */
    sem_destroy(&latch->opened);
}

struct timespec timespec_of(int64_t micros)
{
    return (struct timespec){micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND * NANOS_PER_MICRO};
}
