#include "proto/mysql/parameters.h"
#include "proto/mysql/rows.h"
#include "tests/unit/test.h"
#include <stdlib.h>

static Buffer packet_of(size_t length)
{
    Buffer out = {0};
    size_t begin = packet_begin(&out);
    char *payload = buffer_reserve(&out, length);
    for (size_t i = 0; i < length; i++)
        payload[i] = (char)(i % 251);
    out.length += length;
    packet_end(&out, begin);
    packets_number(&out, 0, &(uint8_t){0});
    return out;
}

/* Input comes `step` bytes at a time, and what is left unconsumed is offered again. */
static void feed_whole(PacketReader *reader, Str wire, size_t step)
{
    Error err;
    uint8_t sequence = 0;
    size_t consumed = 0, arrived = 0;
    do {
        arrived = MIN(arrived + step, wire.length);
        Str input = str_slice(wire, consumed, arrived);
        assert_ok(packet_reader_feed(reader, &input, &sequence, &err));
        consumed = arrived - input.length;
    } while (!reader->complete);
    assert_int_equal(consumed, wire.length);
}

static void packets_survive_any_fragmentation(void **state)
{
    (void)state;
    const size_t lengths[] = {
        0, 1, 300, FRAME_BYTES_MAX - 1, FRAME_BYTES_MAX, 2 * (size_t)FRAME_BYTES_MAX + 5};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        Buffer wire = packet_of(lengths[i]);
        assert_int_equal(wire.length, lengths[i] + FRAME_HEADER * (lengths[i] / FRAME_BYTES_MAX + 1));
        PacketReader reader = {.limit = lengths[i]};
        feed_whole(&reader, buffer_str(&wire), lengths[i] < KIB ? 1 : 65537);
        assert_int_equal(reader.fault, OK);
        assert_int_equal(reader.packet.length, lengths[i]);
        for (size_t at = 0; at < lengths[i]; at += 97)
            assert_int_equal((uint8_t)reader.packet.data[at], at % 251);
        packet_reader_free(&reader);
        buffer_free(&wire);
    }
}

static void a_packet_past_the_limit_is_skipped_without_memory(void **state)
{
    (void)state;
    Budget budget;
    budget_init(&budget, NULL, "the test", SIZE_MAX);
    Buffer wire = packet_of(1001);
    PacketReader reader = {.budget = &budget, .limit = 1000};
    feed_whole(&reader, buffer_str(&wire), 7);
    assert_int_equal(reader.fault, ERR_PACKET_TOO_LARGE);
    assert_int_equal(budget.peak, 0);
    buffer_free(&wire);
}

static Value random_value(Type type, uint64_t *seed)
{
    static const char LETTERS[400] = "every length, on both sides of the inline limit and of 251";
    uint64_t bits = random_next(seed);
    if (bits % 7 == 0 || type.id == TYPE_NULL)
        return (Value){.null = true};
    if (type_is_text(type))
        return (Value){.text = {LETTERS, random_next(seed) % (bits % 2 ? 16 : sizeof LETTERS)}};
    if (type_is_real(type))
        return (Value){.real = (float)(int32_t)bits / 64};
    return (Value){.integer = (bits % 2 ? type_min(type) : type_max(type)) / (i128)(1 + (bits >> 8) % 1000)};
}

static void batches_encode_as_their_rows_do(void **state)
{
    (void)state;
    enum { ROWS = 150 };
    Arena arena = {0};
    Columns columns = {0};
    ResultColumns described = {0};
    Value values[ROWS][TYPE_COUNT];
    Vector vectors[TYPE_COUNT];
    uint64_t seed = 7;
    for (TypeId id = 0; id < TYPE_COUNT; id++) {
        Type type = id == TYPE_DECIMAL ? type_decimal(38, 9) : type_of(id);
        LIST_PUSH(&arena, &columns, (Column){.type = type});
        LIST_PUSH(&arena, &described, (ResultColumn){.type = type});
        for (size_t row = 0; row < ROWS; row++)
            values[row][id] = random_value(type, &seed);
        vectors[id] = vector_of_values(type, &values[0][id], TYPE_COUNT, ROWS, &arena);
    }
    for (RowFormat format = 0; format < ROW_FORMAT_COUNT; format++) {
        Buffer together = {0}, singly = {0};
        mysql_write_rows(format, columns, &(Batch){vectors, TYPE_COUNT, ROWS}, &arena, &together);
        for (size_t row = 0; row < ROWS; row++)
            mysql_write_row(format, described, values[row], &arena, &singly);
        assert_true(str_equal(buffer_str(&together), buffer_str(&singly)));
        buffer_free(&together);
        buffer_free(&singly);
    }
    arena_free(&arena);
}

/* Each input is a block of its exact size, so that a sanitizer sees any read past it. */
static void random_bytes_are_read_safely(void **state)
{
    (void)state;
    uint64_t seed = 3;
    size_t accepted = 0;
    for (int round = 0; round < 20000; round++) {
        size_t length = random_next(&seed) % 64;
        char *bytes = heap_new(length + 1);
        for (size_t i = 1; i <= length; i++)
            bytes[i] = (char)(random_next(&seed) % (round % 2 ? 14 : 256));
        Str input = {bytes + 1, length};
        Arena arena = {0};
        Parameter parameters[3] = {0};
        Exprs values;
        LoginRequest login;
        Error err;
        accepted +=
            mysql_read_parameters(input, parameters, COUNT_OF(parameters), &arena, &values, &err) == OK;
        accepted += mysql_read_login(input, &login, &err) == OK;
        accepted += mysql_read_change_user(input, CLIENT_PLUGIN_AUTH, &login, &err) == OK;
        arena_free(&arena);
        free(bytes);
    }
    assert_true(accepted > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_survive_any_fragmentation),
        cmocka_unit_test(a_packet_past_the_limit_is_skipped_without_memory),
        cmocka_unit_test(batches_encode_as_their_rows_do),
        cmocka_unit_test(random_bytes_are_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
