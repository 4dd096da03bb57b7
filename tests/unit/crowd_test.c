/* Simulated writers, to count the loads that they make and the time that they wait. */
#include "fe/write/crowd.h"
#include "sql/base/clock.h"
#include "tests/unit/test.h"

enum { WRITES = 10000 };

typedef struct {
    size_t writers;
    int64_t client_micros; /* to make one write; the client makes one at a time */
    int64_t load_micros;
} Scene;

typedef struct {
    size_t loads;
    int64_t micros;
} Tally;

static Tally play(Crowd *crowd, Scene scene, int64_t began)
{
    size_t idle = scene.writers, waiting = 0, loading = 0, sent = 0;
    int64_t now = began, ready_at = began + scene.client_micros, loaded_at = 0;
    Tally tally = {0};
    while (sent < WRITES || waiting + loading > 0) {
        int64_t arrival = idle > 0 && sent < WRITES ? ready_at : INT64_MAX;
        int64_t turn = loading ? loaded_at : waiting ? MAX(crowd_start_time(crowd, waiting), now) : INT64_MAX;
        now = MIN(arrival, turn);
        if (arrival < turn) {
            idle--, sent++;
            ready_at = now + scene.client_micros;
            crowd_note_arrival(crowd, ++waiting, loading > 0, now);
        } else if (loading) {
            ready_at = idle > 0 ? ready_at : now + scene.client_micros;
            idle += loading;
            loading = 0;
        } else {
            crowd_note_load(crowd, waiting, now);
            loading = waiting;
            waiting = 0;
            loaded_at = now + scene.load_micros;
            tally.loads++;
        }
    }
    tally.micros = now - began;
    return tally;
}

static void a_crowd_makes_few_loads_at_any_pace(void **state)
{
    (void)state;
    static const int64_t paces[] = {50, 1000, 5000, 20000};
    for (size_t client = 0; client < COUNT_OF(paces); client++)
        for (size_t store = 0; store < COUNT_OF(paces); store++)
            assert_in_range(
                play(&(Crowd){0}, (Scene){500, paces[client], paces[store]}, MICROS_PER_SECOND).loads, 1,
                WRITES / 20);
}

static void a_few_writers_hardly_wait_even_after_a_crowd(void **state)
{
    (void)state;
    for (size_t writers = 1; writers <= 8; writers++) {
        Crowd crowd = {0};
        Scene few = {writers, 100, 5000};
        Tally tally = play(&crowd, few, play(&crowd, (Scene){500, 100, 5000}, 0).micros);
        int64_t unhindered = WRITES * few.client_micros + WRITES / (int64_t)writers * few.load_micros;
        assert_in_range(tally.micros, 1, unhindered + unhindered / 10 + MICROS_PER_SECOND);
    }
}

static void a_lone_writer_loses_less_than_a_hundredth(void **state)
{
    (void)state;
    Scene quick = {1, 100, 2000}, slow = {1, 100 * MICROS_PER_MILLI, 2000};
    int64_t unhindered = WRITES * (quick.client_micros + quick.load_micros);
    assert_in_range(play(&(Crowd){0}, quick, 0).micros, 1, unhindered + unhindered / 100);
    assert_int_equal(play(&(Crowd){0}, slow, 0).micros, WRITES * (slow.client_micros + slow.load_micros));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowd_makes_few_loads_at_any_pace),
        cmocka_unit_test(a_few_writers_hardly_wait_even_after_a_crowd),
        cmocka_unit_test(a_lone_writer_loses_less_than_a_hundredth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
