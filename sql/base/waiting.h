/* sql/base/waiting.h: blocking a thread until another has done something, or a time has come. Any thread. */
#pragma once
#include "sql/base/base.h"
#include <semaphore.h>
#include <time.h>

/* One thread makes it and awaits it, and another opens it once. The waiter then sees all that the other has
 * written, and may free it. */
typedef struct {
    sem_t opened;
} Latch;

void latch_init(Latch *latch);
void latch_open(Latch *latch);
void latch_await(Latch *latch);

/* A time of clock.h, as the system's calls take it. */
struct timespec timespec_of(int64_t micros);
