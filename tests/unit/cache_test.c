/* The file cache, over a vault in a directory. */
#include "proto/vault/vault.h"
#include "storage/cache/visit.h"
#include "storage/segment/mapping.h"
#include "tests/unit/support/made_table.h"
#include "tests/unit/test.h"
#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VAULT = 7, FILES = 3, COLUMNS = 3, GROUPS = 5, READERS = 4 };

typedef struct {
    Arena arena;
    MadeTable *made;
    Segment *original;
    FileRef files[FILES]; /* each with the original's bytes */
    const char *root, *directory;
    _Atomic uint64_t work[WORK_COUNTER_COUNT];
    CacheOptions options;
    FileCache *cache;
} Fixture;

static Fixture fixture;

static void stop_cache(void)
{
    if (!fixture.cache)
        return;
    vaults_stop(fixture.options.vaults);
    scheduler_stop(fixture.options.disk);
    cache_close(fixture.cache);
    fixture.cache = NULL;
}

static void start_cache(uint64_t limit, int64_t idle_micros)
{
    Error err;
    stop_cache();
    CacheOptions *options = &fixture.options;
    *options = (CacheOptions){fixture.directory, limit, idle_micros, .work = fixture.work};
    VaultSettings settings = {VAULT, 1, STR("shelf"), VAULT_DIRECTORY, .root = str_of(fixture.root)};
    Buffer news = message_write(vaults_message, &(VaultList){&settings, 1, 1});
    assert_ok(scheduler_start(2, &options->disk, &err));
    assert_ok(vaults_start(STR("token"), fixture.work, &options->vaults, &err));
    assert_ok(vaults_take_message(options->vaults, 1, buffer_str(&news), &fixture.arena, &err));
    assert_ok(cache_open(options, &fixture.cache, &err));
    buffer_free(&news);
}

static void start_empty(uint64_t limit)
{
    start_cache(limit, 0);
    cache_clear(fixture.cache);
}

static int set_up(void **state)
{
    (void)state;
    Error err;
    Recipe wild = {.type = type_of(TYPE_BIGINT), .cells = CELLS_WILD};
    fixture.made = made_table_new((Recipe[]){wild, wild, wild}, COLUMNS, (uint64_t)GROUPS * GROUP_ROWS);
    assert_ok(made_table_load(fixture.made, &err));
    assert_int_equal(fixture.made->segments.count, 1);
    fixture.original = fixture.made->segments.items[0];
    fixture.root = mkdtemp((char *)str_copy(&fixture.arena, STR("/tmp/cache_test.XXXXXX")).data);
    fixture.directory = str_format(&fixture.arena, "%s/cache", fixture.root).data;

    Vault *vault;
    VaultSettings settings = {VAULT, 1, STR("shelf"), VAULT_DIRECTORY, .root = str_of(fixture.root)};
    Str bytes = segment_bytes(fixture.original), pieces[FILES] = {bytes, bytes, bytes};
    Str key = vault_object_key(vault_cluster_folder(1, &fixture.arena), 1, &fixture.arena);
    assert_ok(vault_open(&settings, STR("token"), &vault, &err));
    assert_ok(vault_check(vault, &err));
    assert_ok(vault_put(vault, key, pieces, FILES, &err));
    vault_release(vault);
    for (uint64_t i = 0; i < FILES; i++)
        fixture.files[i] = (FileRef){
            i + 1, bytes.length, fixture.made->files.items[0].checksum, {VAULT, 1, i * bytes.length}};
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    stop_cache();
    made_table_free(fixture.made);
    int removed = nftw(fixture.root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&fixture.arena);
    return removed;
}

/* One file, visited. It polls, so its waker leads nowhere. */
typedef struct {
    Arena arena;
    Waker waker;
    Lease lease;
    Segment *segment;
} Reader;

static Status reader_begin(Reader *reader, FileRef file, Error *err)
{
    FileSet set = {.files = {&file, 1, 1}};
    Visit *visit = visit_begin(fixture.cache, (FileSets){&set, 1, 1}, 0);
    *reader = (Reader){.lease = {.visit = visit, .arena = &reader->arena}};
    for (bool ready = false; !ready; usleep(10))
        TRY(visit_await(visit, &reader->waker, &ready, err));
    visit_catch_up(visit);
    return visit_segment(visit, file, &reader->segment, err);
}

static void reader_end(Reader *reader)
{
    lease_release(&reader->lease);
    segment_release(reader->segment);
    visit_finish(reader->lease.visit);
    arena_free(&reader->arena);
}

static SegmentColumn *column_of(Segment *segment, size_t column)
{
    return segment_column(segment, fixture.made->table.columns.items[column].field);
}

static Status compare_chunk(Reader *reader, size_t column, uint32_t group, Error *err)
{
    const BlockHeader *expected, *actual;
    const SegmentColumn *original = column_of(fixture.original, column);
    TRY(column_block(original, group * GROUP_BLOCKS, &expected, err));
    TRY(column_block(column_of(reader->segment, column), group * GROUP_BLOCKS, &actual, err));
    return memcmp(expected, actual, original->chunks[group].size) == 0
               ? OK
               : fail(err, ERR_CORRUPT, "wrong bytes");
}

static Status hold_chunk(Reader *reader, size_t column, uint32_t group, Error *err)
{
    lease_add_group(&reader->lease, column_of(reader->segment, column), group);
    for (bool ready = false; !ready; usleep(10))
        TRY(lease_await(&reader->lease, &reader->waker, &ready, err));
    return compare_chunk(reader, column, group, err);
}

/* Returns how many bytes that took from the vault. */
static uint64_t read_column(size_t file, size_t column)
{
    Error err;
    Reader reader;
    uint64_t before = fixture.work[WORK_VAULT_BYTES_READ];
    assert_ok(reader_begin(&reader, fixture.files[file], &err));
    for (uint32_t group = 0; group < GROUPS; group++) {
        assert_ok(hold_chunk(&reader, column, group, &err));
        lease_release(&reader.lease);
    }
    reader_end(&reader);
    return fixture.work[WORK_VAULT_BYTES_READ] - before;
}

static uint64_t column_bytes(void)
{
    uint64_t bytes = 0;
    for (uint32_t group = 0; group < GROUPS; group++)
        bytes += round_up(column_of(fixture.original, 0)->chunks[group].size, STRIPE_BYTES);
    return bytes;
}

static const char *only_copy(void)
{
    struct dirent **names;
    assert_int_equal(scandir(fixture.directory, &names, NULL, alphasort), 3);
    const char *path = str_format(&fixture.arena, "%s/%s", fixture.directory, names[2]->d_name).data;
    for (size_t i = 0; i < 3; i++)
        free(names[i]);
    free(names);
    return path;
}

static void a_column_is_read_once_and_outlasts_a_restart(void **state)
{
    (void)state;
    start_empty(GIB);
    assert_in_range(read_column(1, 0), column_bytes(), column_bytes() + 64 * KIB);
    assert_int_equal(read_column(1, 0), 0);
    start_cache(GIB, 0);
    assert_int_equal(read_column(1, 0), 0);
    assert_in_range(cache_usage(fixture.cache).bytes, column_bytes(), column_bytes() + 64 * KIB);
}

static void the_least_recently_used_goes_first(void **state)
{
    (void)state;
    start_empty(column_bytes() * 2 + 256 * KIB);
    read_column(0, 0);
    read_column(1, 0);
    read_column(0, 0);
    read_column(2, 0);
    assert_int_equal(read_column(0, 0), 0);
    assert_true(read_column(1, 0) >= column_bytes());
}

static void a_time_to_live_outranks_recency_even_after_a_restart(void **state)
{
    (void)state;
    uint64_t limit = fixture.files[0].bytes + column_bytes();
    start_empty(limit);
    cache_add(fixture.cache, fixture.files[0], segment_bytes(fixture.original), 3600);
    for (int restarts = 0; restarts < 2; restarts++) {
        for (size_t column = 0; column < COLUMNS; column++)
            read_column(1, column);
        for (size_t column = 0; column < COLUMNS; column++)
            assert_int_equal(read_column(0, column), 0);
        start_cache(limit, 0);
    }
}

static void what_is_idle_expires(void **state)
{
    (void)state;
    start_empty(GIB);
    read_column(0, 0);
    start_cache(GIB, 1);
    assert_int_equal(cache_usage(fixture.cache).bytes, 0);
}

static void *read_at_random(void *argument)
{
    Error *err = argument;
    unsigned seed = (unsigned)err->status;
    err->status = OK;
    for (int round = 0; round < 60 && err->status == OK; round++) {
        Reader reader;
        Status status = reader_begin(&reader, fixture.files[rand_r(&seed) % FILES], err);
        size_t column = (size_t)rand_r(&seed) % COLUMNS;
        uint32_t group = (uint32_t)rand_r(&seed) % GROUPS;
        if (status == OK) {
            lease_add_group(&reader.lease, column_of(reader.segment, column), (group + 1) % GROUPS);
            lease_read_ahead(&reader.lease);
            status = hold_chunk(&reader, column, group, err);
        }
        if (round % 16 == 0)
            cache_clear(fixture.cache);
        if (status == OK && hold_chunk(&reader, (column + 1) % COLUMNS, group, err) == OK &&
            compare_chunk(&reader, column, group, err) == OK &&
            cache_usage(fixture.cache).bytes > fixture.options.limit)
            error_set(err, ERR_INVALID, "the limit is passed");
        reader_end(&reader);
    }
    return NULL;
}

static void leased_bytes_never_change_and_the_limit_holds(void **state)
{
    (void)state;
    for (uint64_t limit = 1; limit < 8 * MIB; limit += 3 * MIB) {
        pthread_t threads[READERS];
        Error errors[READERS];
        start_empty(limit);
        for (size_t i = 0; i < READERS; i++) {
            errors[i].status = (Status)(i + 1);
            assert_int_equal(pthread_create(&threads[i], NULL, read_at_random, &errors[i]), 0);
        }
        for (size_t i = 0; i < READERS; i++)
            pthread_join(threads[i], NULL);
        for (size_t i = 0; i < READERS; i++)
            if (errors[i].status != OK)
                fail_msg("%s", errors[i].message);
    }
}

static void a_copy_that_is_cut_short_under_its_reader_is_replaced(void **state)
{
    (void)state;
    Error err;
    Reader reader;
    start_empty(GIB);
    mapping_set_rescuer(NULL, NULL);
    assert_ok(reader_begin(&reader, fixture.files[0], &err));
    assert_ok(hold_chunk(&reader, 0, 2, &err));
    assert_int_equal(truncate(only_copy(), 0), 0);
    assert_ok(compare_chunk(&reader, 0, 2, &err));
    assert_fails(visit_check_stayed_sound(reader.lease.visit, fixture.files[0], &err), ERR_UNAVAILABLE,
                 "changed");
    reader_end(&reader);
    assert_true(read_column(0, 0) >= column_bytes());
}

static void an_id_that_returns_with_other_bytes_is_another_file(void **state)
{
    (void)state;
    Error err;
    Reader reader;
    start_empty(GIB);
    read_column(0, 0);
    FileRef other = fixture.files[0];
    other.checksum++;
    other.place.offset += STRIPE_BYTES;
    assert_fails(reader_begin(&reader, other, &err), ERR_VAULT, "Storage vault 'shelf'");
    reader_end(&reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_is_read_once_and_outlasts_a_restart),
        cmocka_unit_test(the_least_recently_used_goes_first),
        cmocka_unit_test(a_time_to_live_outranks_recency_even_after_a_restart),
        cmocka_unit_test(what_is_idle_expires),
        cmocka_unit_test(leased_bytes_never_change_and_the_limit_holds),
        cmocka_unit_test(a_copy_that_is_cut_short_under_its_reader_is_replaced),
        cmocka_unit_test(an_id_that_returns_with_other_bytes_is_another_file),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
