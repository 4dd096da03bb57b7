/* A seeded simulation of read leases: slow links, stalled logs, frozen processes, drifting clocks and changes
 * of leader, a millisecond at a time. */
#include "fe/ensemble/freshness/leases.h"
#include "sql/base/hash.h"
#include "tests/unit/test.h"

enum { FOLLOWERS = 3, IN_FLIGHT_MAX = 64, STEP = 1000, SECOND = 1000 * STEP, TRUST = SECOND };

typedef struct {
    int64_t arrives;
    LeaseRequest request;
    LeaseGrant grant;
} Letter;

typedef struct {
    Letter letters[IN_FLIGHT_MAX];
    size_t sent, taken;
} Wire;

typedef struct {
    int64_t offset, slowness; /* its clock loses this many millionths */
    int64_t frozen_until, stalled_until, asks_at;
    uint64_t version, reported;
    HeldLease held;
    GivenLease given;
    Wire up, down;
} Follower;

typedef struct {
    uint64_t seed;
    bool faults;
    int64_t now, sole_until, leads_from, leader_frozen_until;
    uint64_t logged, acknowledged;
    int64_t logged_at, longest_hold, slow_holds;
    uint64_t reads, leased_reads;
    Follower followers[FOLLOWERS];
} World;

static int64_t below(World *world, int64_t bound)
{
    return (int64_t)(random_next(&world->seed) % (uint64_t)bound);
}

static bool goes_wrong(World *world, int64_t one_in)
{
    return world->faults && below(world, one_in) == 0;
}

static void post(World *world, Wire *wire, Letter letter)
{
    letter.arrives = world->now + below(world, goes_wrong(world, 100) ? SECOND : 3 * STEP);
    if (wire->sent - wire->taken < IN_FLIGHT_MAX)
        wire->letters[wire->sent++ % IN_FLIGHT_MAX] = letter;
}

static const Letter *collect(const World *world, Wire *wire)
{
    bool has_come =
        wire->taken < wire->sent && wire->letters[wire->taken % IN_FLIGHT_MAX].arrives <= world->now;
    return has_come ? &wire->letters[wire->taken++ % IN_FLIGHT_MAX] : NULL;
}

static void read_on(World *world, const Follower *follower, int64_t clock)
{
    world->reads++;
    if (clock >= follower->held.until)
        return;
    world->leased_reads++;
    assert_true(follower->version >= world->acknowledged);
}

static void step_follower(World *world, Follower *follower)
{
    if (goes_wrong(world, 3000))
        *(below(world, 2) ? &follower->frozen_until : &follower->stalled_until) =
            world->now + below(world, 2 * SECOND);
    if (world->now < follower->frozen_until)
        return;
    int64_t clock = follower->offset + world->now - world->now * follower->slowness / SECOND;
    read_on(world, follower, clock);
    if (world->now >= follower->stalled_until && below(world, 3) == 0)
        follower->version = world->logged;
    for (const Letter *letter; (letter = collect(world, &follower->down));)
        follower->held.last = letter->grant;
    lease_take_up(&follower->held, follower->version);
    read_on(world, follower, clock);
    if (follower->version == follower->reported && clock < follower->asks_at)
        return;
    follower->reported = follower->version;
    follower->asks_at = clock + LEASE_RENEWAL_MICROS;
    post(world, &follower->up, (Letter){.request = {clock, follower->version}});
}

/* The next leader knows of no lease, has the whole log, and may say that what is in it exists. */
static void replace_leader(World *world)
{
    world->leads_from = world->sole_until;
    for (Follower *follower = world->followers; follower < world->followers + FOLLOWERS; follower++) {
        follower->given = (GivenLease){.owed = world->logged};
        follower->up.taken = follower->up.sent;
    }
}

static void acknowledge(World *world)
{
    int64_t hold = world->now - world->logged_at;
    world->longest_hold = MAX(world->longest_hold, hold);
    world->slow_holds += hold > LEASE_RENEWAL_MICROS;
    world->acknowledged = world->logged;
}

static void step_leader(World *world)
{
    if (goes_wrong(world, 4000))
        replace_leader(world);
    if (goes_wrong(world, 4000))
        world->leader_frozen_until = world->now + below(world, 2 * SECOND);
    if (world->now < MAX(world->leads_from, world->leader_frozen_until))
        return;
    if (below(world, world->faults ? 500 : 10) == 0)
        world->sole_until = world->now + TRUST;
    bool held_back = false;
    for (Follower *follower = world->followers; follower < world->followers + FOLLOWERS; follower++) {
        LeaderView view = {world->now, world->sole_until, world->logged};
        LeaseGrant grant;
        for (const Letter *letter; (letter = collect(world, &follower->up));)
            if (lease_grant(&follower->given, letter->request, view, &grant))
                post(world, &follower->down, (Letter){.grant = grant});
        held_back |= lease_holds_back(&follower->given, world->logged, world->now);
    }
    if (!held_back && world->acknowledged < world->logged)
        acknowledge(world);
    if (!held_back && below(world, 4) == 0) {
        world->logged++;
        world->logged_at = world->now;
    }
}

static World world_of(uint64_t seed, bool faults)
{
    World world = {.seed = seed, .faults = faults};
    for (Follower *follower = world.followers; follower < world.followers + FOLLOWERS; follower++) {
        follower->offset = below(&world, 100 * SECOND);
        follower->slowness = below(&world, 20000);
    }
    return world;
}

static void live(World *world, int64_t micros)
{
    for (int64_t end = world->now + micros; world->now < end; world->now += STEP) {
        step_leader(world);
        for (size_t i = 0; i < FOLLOWERS; i++)
            step_follower(world, &world->followers[i]);
    }
}

static void no_leased_read_misses_an_acknowledged_commit(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        World world = world_of(seed, true);
        live(&world, 60 * (int64_t)SECOND);
        assert_true(world.acknowledged > 100 && world.leased_reads > 1000 &&
                    world.leased_reads < world.reads);
    }
}

static void healthy_followers_keep_their_leases_under_steady_commits(void **state)
{
    (void)state;
    World world = world_of(1, false);
    live(&world, SECOND);
    world.reads = world.leased_reads = 0;
    live(&world, 10 * SECOND);
    assert_int_equal(world.leased_reads, world.reads);
    assert_int_equal(world.slow_holds, 0);
}

static void a_stuck_follower_holds_up_one_commit_for_one_lease(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        World world = world_of(seed, false);
        Follower *stuck = &world.followers[0];
        live(&world, SECOND);
        *(seed % 2 ? &stuck->frozen_until : &stuck->stalled_until) = 4 * SECOND;
        live(&world, 4 * SECOND);
        assert_int_equal(world.slow_holds, 1);
        assert_true(world.longest_hold <= LEASE_MICROS + 5 * STEP);
        assert_true(stuck->given.expires > world.now);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_leased_read_misses_an_acknowledged_commit),
        cmocka_unit_test(healthy_followers_keep_their_leases_under_steady_commits),
        cmocka_unit_test(a_stuck_follower_holds_up_one_commit_for_one_lease),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
