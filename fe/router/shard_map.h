/* fe/router/shard_map.h: which backend of a compute group reads each shard of a shared table group. It is a
 * pure function, so every frontend agrees, and a change of backends takes effect at once. README.md argues
 * it. Any thread. */
#pragma once
#include "sql/base/ids.h"

/* Gives each shard one of `present`, which are some of `members` and at least one. Their counts differ by at
 * most one, and a member's absence moves no shard but its own. `seed` tells table groups apart. */
Ids shard_map(uint64_t seed, size_t shard_count, Ids members, Ids present, Arena *arena);
