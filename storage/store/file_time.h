/* storage/store/file_time.h: the times of files, as by clock_wall. */
#pragma once
#include "sql/base/clock.h"
#include <time.h>

enum { NANOS_PER_MICRO = 1000 };

static inline int64_t file_time_micros(struct timespec time)
{
    return time.tv_sec * MICROS_PER_SECOND + time.tv_nsec / NANOS_PER_MICRO;
}
