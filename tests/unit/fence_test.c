#include "sql/base/clock.h"
#include "storage/agent/uplink/fence.h"
#include "tests/unit/test.h"

static const Mandate LONE = {0}, FOLLOWER = {7, 0}, OLD = {7, 10}, NEW = {7, 11}, ELSEWHERE = {8, 99};

static void only_the_highest_epoch_writes(void **state)
{
    (void)state;
    Fence fence = {0};
    assert_true(fence_admits(&fence, LONE, 0));
    assert_false(fence_admits(&fence, FOLLOWER, 0));
    fence_note(&fence, OLD, 0);
    assert_true(fence_admits(&fence, OLD, 0));
    for (int64_t now = 1; now < 60 * MICROS_PER_SECOND; now += HEARTBEAT_MICROS) {
        const Mandate all[] = {OLD, NEW, ELSEWHERE, LONE, FOLLOWER};
        for (size_t i = 0; i < COUNT_OF(all); i++)
            fence_note(&fence, all[i], now);
        for (size_t i = 0; i < COUNT_OF(all); i++)
            assert_int_equal(fence_admits(&fence, all[i], now), i == 1);
    }
}

static void a_leader_that_is_gone_soon_locks_nobody_out(void **state)
{
    (void)state;
    Fence fence = {0};
    fence_note(&fence, NEW, 0);
    assert_false(fence_admits(&fence, OLD, MICROS_PER_SECOND));
    int64_t later = 2 * MICROS_PER_SECOND;
    assert_true(fence_admits(&fence, LONE, later) && fence_admits(&fence, ELSEWHERE, later));
    fence_note(&fence, OLD, later); /* etcd has been restored */
    assert_true(fence_admits(&fence, OLD, later));
    assert_false(fence_admits(&fence, FOLLOWER, 2 * later));
}

static void reads_are_not_fenced(void **state)
{
    (void)state;
    assert_true(fence_stops(MESSAGE_WRITE) && fence_stops(MESSAGE_DELETE) && fence_stops(MESSAGE_STORE));
    assert_false(fence_stops(MESSAGE_RUN) || fence_stops(MESSAGE_LOOK_UP) || fence_stops(UINT8_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_highest_epoch_writes),
        cmocka_unit_test(a_leader_that_is_gone_soon_locks_nobody_out),
        cmocka_unit_test(reads_are_not_fenced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
