/* Both sides of a ring, within one process. */
#include "proto/rpc/ring.h"
#include "sql/base/hash.h"
#include "tests/unit/test.h"

enum { BODY_BYTES_MAX = 900000, WAITING_MAX = 4096 };

typedef struct {
    RingSlot slot;
    Str sent;
} Waiting;

static void bodies_arrive_whole_however_the_reader_lags(void **state)
{
    (void)state;
    static char source[2 * BODY_BYTES_MAX];
    static Waiting waiting[WAITING_MAX];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (char)random_next(&seed);
    RingAddress address;
    Ring *writer = ring_make(&address), *reader = ring_find(address);
    assert_non_null(reader);

    size_t put = 0, passed = 0, refused = 0;
    while (put < WAITING_MAX) {
        if (passed < put && random_next(&seed) % 100 < (put / 200 % 2 ? 40 : 70)) {
            Waiting next = waiting[passed++];
            Str body;
            assert_true(ring_read(reader, next.slot, next.sent.length, &body));
            assert_true(str_equal(body, next.sent));
            ring_pass(reader, body);
            continue;
        }
        size_t most = BODY_BYTES_MAX >> random_next(&seed) % 8;
        Str body = {source + random_next(&seed) % BODY_BYTES_MAX, 1 + random_next(&seed) % most};
        waiting[put] = (Waiting){ring_put(writer, body), body};
        assert_true(waiting[put].slot || passed < put);
        refused += !waiting[put].slot;
        put += waiting[put].slot != 0;
        for (int i = 0; i < 10; i++)
            ring_tend(writer);
    }
    assert_true(refused > 0);
    ring_free(reader);
    ring_free(writer);
}

static void nothing_is_put_for_a_reader_that_is_elsewhere(void **state)
{
    (void)state;
    RingAddress address;
    Ring *writer = ring_make(&address);
    RingAddress other_name = address, other_file = address;
    other_name.name[1]++;
    other_file.descriptor = 1;
    assert_null(ring_find(other_name));
    assert_null(ring_find(other_file));
    assert_int_equal(ring_put(writer, STR("body")), 0);
    ring_free(writer);
}

static void a_body_past_the_end_is_refused(void **state)
{
    (void)state;
    RingAddress address;
    Ring *writer = ring_make(&address), *reader = ring_find(address);
    Str body;
    assert_false(ring_read(reader, UINT16_MAX, 1, &body));
    assert_false(ring_read(reader, 1, GIB, &body));
    ring_free(reader);
    ring_free(writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bodies_arrive_whole_however_the_reader_lags),
        cmocka_unit_test(nothing_is_put_for_a_reader_that_is_elsewhere),
        cmocka_unit_test(a_body_past_the_end_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
