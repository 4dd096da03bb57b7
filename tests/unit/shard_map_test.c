/* How the shards of a shared table group are dealt among a compute group's backends. */
#include "fe/router/shard_map.h"
#include "tests/unit/test.h"

enum { BACKENDS_MAX = 12, SEEDS = 40, FIRST_ID = 10001 };

static const size_t SHARD_COUNTS[] = {1, 2, 3, 6, 7, 16, 33, 256};

/* The first `count` backends, but for those whose bits are set in `absent`. */
static Ids backends(size_t count, unsigned absent, Arena *arena)
{
    Ids ids = {0};
    for (size_t i = 0; i < count; i++)
        if (!(absent >> i & 1))
            LIST_PUSH(arena, &ids, FIRST_ID + i);
    return ids;
}

static size_t count_owned(Ids owners, uint64_t backend)
{
    size_t count = 0;
    FOR_EACH (owner, owners)
        count += *owner == backend;
    return count;
}

static void assert_even(Ids owners, Ids present)
{
    size_t total = 0;
    FOR_EACH (backend, present) {
        size_t count = count_owned(owners, *backend);
        assert_in_range(count, owners.count / present.count,
                        (owners.count + present.count - 1) / present.count);
        total += count;
    }
    assert_int_equal(total, owners.count);
}

static void check_absences(uint64_t seed, size_t shards, size_t count)
{
    Arena arena = {0};
    Ids members = backends(count, 0, &arena), before = shard_map(seed, shards, members, members, &arena);
    assert_even(before, members);
    for (unsigned absent = 1; absent < (1U << count) - 1; absent += 1 + absent / 2) {
        Ids present = backends(count, absent, &arena),
            after = shard_map(seed, shards, members, present, &arena);
        assert_even(after, present);
        for (size_t shard = 0; shard < shards; shard++)
            if (ids_contain(present, before.items[shard]))
                assert_int_equal(after.items[shard], before.items[shard]);
    }
    arena_free(&arena);
}

static void counts_stay_even_and_an_absence_moves_only_its_own_shards(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS / 4; seed++)
        for (size_t i = 0; i < COUNT_OF(SHARD_COUNTS); i++)
            for (size_t count = 1; count <= BACKENDS_MAX; count++)
                check_absences(seed, SHARD_COUNTS[i], count);
}

static size_t moved_by_joining(uint64_t seed, size_t shards, size_t count)
{
    Arena arena = {0};
    Ids fewer = backends(count, 0, &arena), more = backends(count + 1, 0, &arena);
    Ids before = shard_map(seed, shards, fewer, fewer, &arena),
        after = shard_map(seed, shards, more, more, &arena);
    size_t moved = 0;
    for (size_t shard = 0; shard < shards; shard++)
        moved += before.items[shard] != after.items[shard];
    arena_free(&arena);
    return moved;
}

/* Read backwards, this is a backend being dropped. */
static void a_newcomer_moves_under_twice_the_shards_that_it_must(void **state)
{
    (void)state;
    enum { SHARDS = 96 };
    for (size_t count = 1; count < 8; count++) {
        size_t moved = 0;
        for (uint64_t seed = 1; seed <= SEEDS; seed++)
            moved += moved_by_joining(seed, SHARDS, count);
        assert_in_range(moved / SEEDS, SHARDS / (count + 1), 2 * (size_t)SHARDS / (count + 1));
    }
}

static void tables_of_one_shard_spread_over_the_backends(void **state)
{
    (void)state;
    enum { TABLES = 400, COUNT = 4 };
    Arena arena = {0};
    Ids members = backends(COUNT, 0, &arena), owners = {0};
    for (uint64_t group = 1; group <= TABLES; group++)
        LIST_PUSH(&arena, &owners, shard_map(group, 1, members, members, &arena).items[0]);
    FOR_EACH (backend, members)
        assert_in_range(count_owned(owners, *backend), TABLES / COUNT * 7 / 10, TABLES / COUNT * 13 / 10);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_stay_even_and_an_absence_moves_only_its_own_shards),
        cmocka_unit_test(a_newcomer_moves_under_twice_the_shards_that_it_must),
        cmocka_unit_test(tables_of_one_shard_spread_over_the_backends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
