#include "fe/router/shard_map.h"
#include "sql/base/hash.h"

typedef struct {
    uint64_t seed;
    Ids backends;
    size_t *held;  /* by position in `backends` */
    size_t share;  /* what each must get */
    size_t extras; /* how many more of them may get one over that */
} Dealing;

static bool has_room(const Dealing *dealing, size_t backend)
{
    return dealing->held[backend] < dealing->share + (dealing->extras > 0);
}

static void count_shard(Dealing *dealing, size_t backend)
{
    dealing->extras -= dealing->held[backend]++ == dealing->share;
}

/* Rendezvous hashing: a shard ranks the backends in an order that does not depend on which others there
 * are. */
static size_t favourite(const Dealing *dealing, size_t shard, bool needs_room)
{
    size_t best = 0;
    uint64_t key = hash_u64(dealing->seed + shard), highest = 0;
    for (size_t i = 0; i < dealing->backends.count; i++) {
        uint64_t score = hash_u64(key ^ dealing->backends.items[i]);
        if (score >= highest && (!needs_room || has_room(dealing, i))) {
            best = i;
            highest = score;
        }
    }
    return best;
}

static void place_unowned(Dealing *dealing, Ids owners, bool takes_second_best)
{
    for (size_t shard = 0; shard < owners.count; shard++) {
        if (owners.items[shard])
            continue;
        size_t backend = favourite(dealing, shard, takes_second_best);
        if (has_room(dealing, backend)) {
            owners.items[shard] = dealing->backends.items[backend];
            count_shard(dealing, backend);
        }
    }
}

static void keep_owned(Dealing *dealing, Ids owners)
{
    FOR_EACH (owner, owners) {
        if (!*owner)
            continue;
        size_t backend = 0;
        while (backend < dealing->backends.count && dealing->backends.items[backend] != *owner)
            backend++;
        if (backend < dealing->backends.count)
            count_shard(dealing, backend);
        else
            *owner = 0;
    }
}

/* First choices are all met first, so that a shard that overflows pushes no other from its place. */
static void deal(uint64_t seed, Ids owners, Ids backends, Arena *arena)
{
    Dealing dealing = {hash_u64(seed), backends, arena_array(arena, size_t, backends.count),
                       owners.count / backends.count, owners.count % backends.count};
    keep_owned(&dealing, owners);
    place_unowned(&dealing, owners, false);
    place_unowned(&dealing, owners, true);
}

Ids shard_map(uint64_t seed, size_t shard_count, Ids members, Ids present, Arena *arena)
{
    assert(present.count > 0);
    Ids owners = {arena_array(arena, uint64_t, shard_count), shard_count, shard_count};
    deal(seed, owners, members, arena);
    if (present.count < members.count)
        deal(seed, owners, present, arena);
    return owners;
}
