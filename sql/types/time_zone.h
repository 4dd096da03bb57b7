/* sql/types/time_zone.h: fixed offsets and the system's tz database. A zone is read once and kept for
 * the life of the process. Any thread; the first use of a named zone reads a small file. */
#pragma once
#include "sql/base/str.h"

typedef struct ZoneRules ZoneRules;

/* A zeroed TimeZone is UTC. */
typedef struct {
    const ZoneRules *rules; /* absent for a fixed offset */
    int32_t offset;         /* seconds east of UTC */
} TimeZone;

/* "+08:00", "UTC", "Europe/Paris", or "SYSTEM" or "", which are UTC so that every node agrees. Fails
 * with ERR_UNKNOWN_TIME_ZONE. */
MUST_USE Status time_zone_find(Str name, TimeZone *out, Error *err);

/* Both in microseconds since 1970. A local time that happens twice is taken as the earlier; one that
 * the clocks skip is taken as the moment at which they do. */
int64_t time_zone_to_local(TimeZone zone, int64_t utc);
int64_t time_zone_to_utc(TimeZone zone, int64_t local);

/* From local times in one zone to those in another. */
void time_zone_convert(TimeZone from, TimeZone to, const int64_t *in, int64_t *restrict out, size_t count);
