/* The files that a load leaves: their shards, order, checksums and summaries, and what damage does. */
#include "sql/base/file.h"
#include "storage/segment/reader.h"
#include "tests/unit/support/made_table.h"
#include "tests/unit/test.h"
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const Recipe recipes[] = {
    {{.id = TYPE_STRING}, CELLS_FEW, NULLS_SCATTERED},
    {{.id = TYPE_INT}, CELLS_REPEATED, NULLS_SCATTERED},
    {{.id = TYPE_STRING}, CELLS_RISING, NULLS_NEVER},
};
enum { KEY_COUNT = 2, HASHED = 1 };

static MadeTable *make_sharded(uint64_t rows, uint32_t shards)
{
    MadeTable *made = made_table_new(recipes, COUNT_OF(recipes), rows);
    made->table.key_count = KEY_COUNT;
    made->table.shard_count = shards;
    LIST_PUSH(&made->arena, &made->table.hash_columns, HASHED);
    return made;
}

static void expect_sorted_rows_of_shard(MadeTable *made, Segment *segment, uint32_t shard)
{
    Error err;
    Arena arena = {0};
    DictionaryPins pins = {.arena = &arena};
    Value last[KEY_COUNT] = {{.null = true}, {.null = true}};
    uint32_t rows = (uint32_t)segment_rows(segment);
    for (uint32_t block = 0; block < blocks_for(rows); block++) {
        RowSet set = {.block = block, .count = block_size(rows, block)};
        Vector *keys = arena_array(&arena, Vector, KEY_COUNT);
        for (size_t i = 0; i < KEY_COUNT; i++) {
            ColumnReader reader = {.pins = &pins};
            assert_ok(segment_find_column(segment, made->table.columns.items[i].field, recipes[i].type,
                                          &reader.column, &err));
            assert_ok(reader_read(&reader, &set, 1, &arena, &keys[i], &err));
        }
        uint64_t hashes[BLOCK_ROWS];
        vector_hash(&keys[HASHED], set.count, hashes, &arena);
        for (size_t row = 0; row < set.count; row++) {
            int order = 0;
            for (size_t i = 0; i < KEY_COUNT; i++) {
                order = order ? order : value_compare(recipes[i].type, last[i], vector_value(&keys[i], row));
                last[i] = vector_value(&keys[i], row);
            }
            assert_true(order <= 0);
            assert_int_equal(hash_bucket(hashes[row], made->table.shard_count), shard);
        }
    }
    dictionary_release_all(&pins);
    arena_free(&arena);
}

static void expect_good_files(MadeTable *made)
{
    Error err;
    for (size_t i = 0; i < made->files.count; i++) {
        WrittenFile file = made->files.items[i];
        Str bytes;
        assert_ok(file_read_whole(made_path(made, file.id), &made->arena, &bytes, &err));
        assert_int_equal(file.bytes, bytes.length);
        assert_int_equal(file.checksum, hash_bytes(bytes.data, bytes.length));
        assert_int_equal(file.rows, segment_rows(made->segments.items[i]));
        expect_sorted_rows_of_shard(made, made->segments.items[i], file.shard);
    }
    assert_ok(made_table_check_scan(made, (Exprs){0}, &err));
}

static void each_shard_gets_one_sorted_file_and_the_load_is_summarised(void **state)
{
    (void)state;
    enum { ROWS = 120000 };
    Error err;
    MadeTable *made = make_sharded(ROWS, 3);
    assert_ok(made_table_load(made, &err));
    assert_int_equal(made->files.count, 3);
    expect_good_files(made);

    const double distinct[] = {12, 9001, ROWS, ROWS}, null_fraction[] = {0.2, 0.2, 0, 0};
    for (size_t i = 0; i < made->columns.count; i++) {
        ColumnStatistics statistics =
            summary_statistics(&made->summaries[i], made->columns.items[i].type, &made->arena);
        assert_int_equal(made->summaries[i].rows, ROWS);
        assert_true(fabs(statistics.distinct / distinct[i] - 1) < 0.05);
        assert_true(fabs(statistics.null_fraction - null_fraction[i]) < 0.01);
    }
    assert_true(made->summaries[HASHED].min.integer == -5 && made->summaries[HASHED].max.integer == 8995);
    made_table_free(made);
}

static void unique_text_among_nulls_is_stored_whole(void **state)
{
    (void)state;
    const Recipe texts[] = {{{.id = TYPE_STRING}, CELLS_WILD, NULLS_SCATTERED},
                            {{.id = TYPE_STRING}, CELLS_RISING, NULLS_SCATTERED},
                            {{.id = TYPE_STRING}, CELLS_RISING, NULLS_IN_STRETCHES}};
    Error err;
    MadeTable *made = made_table_new(texts, COUNT_OF(texts), 60000);
    assert_ok(made_table_load(made, &err));
    assert_ok(made_table_check_scan(made, (Exprs){0}, &err));
    made_table_free(made);
}

static void short_memory_makes_more_files(void **state)
{
    (void)state;
    Error err;
    MadeTable *made = make_sharded(300000, 2);
    made->memory_limit = 32 * MIB;
    assert_ok(made_table_load(made, &err));
    assert_true(made->files.count > 2);
    expect_good_files(made);
    made_table_free(made);
}

static void narrow_rows_leave_room_to_be_sorted(void **state)
{
    (void)state;
    Error err;
    MadeTable *made = made_table_new(&recipes[HASHED], 1, 700000);
    made->table.key_count = 1;
    made->memory_limit = 12 * MIB;
    assert_ok(made_table_load(made, &err));
    assert_int_equal(made->summaries[0].rows, 700000);
    made_table_free(made);
}

static void one_row_makes_a_tiny_file_and_none_makes_none(void **state)
{
    (void)state;
    Error err;
    for (uint64_t rows = 0; rows <= 1; rows++) {
        MadeTable *made = make_sharded(rows, 8);
        assert_ok(made_table_load(made, &err));
        assert_int_equal(made->files.count, rows);
        assert_int_equal(made->summaries[0].rows, rows);
        FOR_EACH (file, made->files)
            assert_true(file->bytes < KIB);
        expect_good_files(made);
        made_table_free(made);
    }
}

static void a_null_in_a_not_null_column_fails_and_leaves_no_file(void **state)
{
    (void)state;
    Error err;
    MadeTable *made = made_table_new(&(Recipe){type_of(TYPE_INT), CELLS_FEW, NULLS_IN_STRETCHES}, 1, 20000);
    made->table.columns.items[0].nullable = false;
    assert_fails(made_table_load(made, &err), ERR_NULL_VALUE, "'c0'");
    assert_int_equal(made->files.count, 0);
    made_table_free(made);
}

static void expect_failure_to_leave_no_file(MadeTable *made)
{
    Error err;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){KIB, usual.rlim_max}), 0);
    Status status = made_table_load(made, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_fails(status, ERR_IO, made->directory);
    assert_int_equal(made->files.count, 0);
    made_table_free(made);
}

static void a_failed_write_leaves_no_file(void **state)
{
    (void)state;
    expect_failure_to_leave_no_file(make_sharded(6000, 3));
    expect_failure_to_leave_no_file(make_sharded(60000, 2)); /* large enough to fail on the disk pool */
}

/* Whether the file, as it now is, is refused. If not, every row must be right. */
static bool is_refused(MadeTable *made)
{
    Error err;
    segment_release(made->segments.items[0]);
    made->segments.items[0] = NULL;
    Status status = segment_open(made_path(made, made->files.items[0].id), &made->segments.items[0], &err);
    if (status == OK)
        status = made_table_check_scan(made, (Exprs){0}, &err);
    assert_true(status == OK || status == ERR_CORRUPT);
    return status == ERR_CORRUPT;
}

static void flip(int fd, off_t at, uint8_t bits)
{
    uint8_t byte;
    assert_int_equal(pread(fd, &byte, 1, at), 1);
    byte ^= bits;
    assert_int_equal(pwrite(fd, &byte, 1, at), 1);
}

static void damage_is_refused(void **state)
{
    (void)state;
    enum { TRIALS = 400, FOOTER_BYTES = 700 };
    Error err;
    uint64_t seed = 1;
    MadeTable *made = make_sharded(1000, 1);
    assert_ok(made_table_load(made, &err));
    uint64_t size = made->files.items[0].bytes;
    int fd = open(made_path(made, made->files.items[0].id), O_RDWR), refusals = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        off_t at = (off_t)(size - 1 - random_next(&seed) % (trial % 2 ? size : FOOTER_BYTES));
        uint8_t bit = (uint8_t)(1 << random_next(&seed) % 8);
        flip(fd, at, bit);
        refusals += is_refused(made);
        flip(fd, at, bit);
    }
    assert_true(refusals > TRIALS * 9 / 10); /* the rest fell on padding */
    assert_false(is_refused(made));
    while (size > 0) {
        uint64_t cut = random_next(&seed) % 2 ? STRIPE_BYTES : 1 + random_next(&seed) % 200;
        size -= MIN(size, cut);
        assert_int_equal(ftruncate(fd, (off_t)size), 0);
        assert_true(is_refused(made));
    }
    close(fd);
    made_table_free(made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_shard_gets_one_sorted_file_and_the_load_is_summarised),
        cmocka_unit_test(unique_text_among_nulls_is_stored_whole),
        cmocka_unit_test(short_memory_makes_more_files),
        cmocka_unit_test(narrow_rows_leave_room_to_be_sorted),
        cmocka_unit_test(one_row_makes_a_tiny_file_and_none_makes_none),
        cmocka_unit_test(a_null_in_a_not_null_column_fails_and_leaves_no_file),
        cmocka_unit_test(a_failed_write_leaves_no_file),
        cmocka_unit_test(damage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
