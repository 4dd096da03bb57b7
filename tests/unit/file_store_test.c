#include "sql/base/file.h"
#include "storage/segment/mapping.h"
#include "storage/store/store.h"
#include "tests/unit/support/made_table.h"
#include "tests/unit/test.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum { FILES = 8, MAPPED = 3 };

static Error err;

static FileRef ref_of(const WrittenFile *file)
{
    return (FileRef){.id = file->id, .bytes = file->bytes, .checksum = file->checksum};
}

/* Copies the table's files into the store, and closes the originals. */
static void fill_store(FileStore *store, MadeTable *made)
{
    for (size_t i = 0; i < made->files.count; i++) {
        FileRef file = ref_of(&made->files.items[i]);
        Str contents = segment_bytes(made->segments.items[i]);
        assert_ok(file_replace(file_store_path(store, file.id, &made->arena), contents, &err));
        assert_ok(file_store_add(store, file, (Str){0}, true, &err));
        segment_release(made->segments.items[i]);
    }
    made->segments.count = 0;
}

static void remove_store(FileStore *store, MadeTable *made)
{
    FOR_EACH (file, made->files)
        assert_ok(file_store_delete(store, file->id, &err));
    file_store_close(store);
    assert_int_equal(rmdir(str_format(&made->arena, "%s/data", made->directory).data), 0);
    assert_int_equal(rmdir(str_format(&made->arena, "%s/log", made->directory).data), 0);
}

static MadeTable *make_files(void)
{
    MadeTable *made =
        made_table_new(&(Recipe){type_of(TYPE_STRING), CELLS_DISTINCT, NULLS_SCATTERED}, 1, 2000);
    made->table.shard_count = FILES;
    LIST_PUSH(&made->arena, &made->table.hash_columns, 1);
    assert_ok(made_table_load(made, &err));
    assert_int_equal(made->files.count, FILES);
    return made;
}

static void files_past_the_limit_of_mappings_are_scanned_from_memory(void **state)
{
    (void)state;
    MadeTable *made = make_files();
    Budget memory;
    FileStore *store;
    budget_init(&memory, NULL, "the test", SIZE_MAX);
    assert_ok(file_store_open(&(StoreOptions){made->directory, NULL, MAPPED, &memory}, &store, &err));
    fill_store(store, made);
    FOR_EACH (file, made->files)
        assert_ok(
            file_store_segment(store, ref_of(file), &made->segments.items[made->segments.count++], &err));
    assert_int_equal(mapping_count(), MAPPED);
    assert_ok(made_table_check_scan(made, (Exprs){0}, &err));

    Segment *segment;
    FileRef last = ref_of(&made->files.items[FILES - 1]);
    memory.limit = memory.used;
    assert_fails(file_store_segment(store, last, &segment, &err), ERR_MEMORY, "the test");
    memory.limit = SIZE_MAX;
    assert_int_equal(truncate(file_store_path(store, last.id, &made->arena), 100), 0);
    assert_int_equal(file_store_segment(store, last, &segment, &err), ERR_CORRUPT);

    remove_store(store, made);
    made_table_free(made);
    assert_int_equal(memory.used, 0);
}

/* A store in which one file has three names. */
typedef struct {
    MadeTable *made;
    StoreOptions options;
    FileStore *store;
    FileRef names[3];
    uint64_t bytes; /* that it used before it had any links */
} Linked;

/* So that the next change gets another stamp, where those are coarse. */
static void let_stamps_advance(void)
{
    usleep(20000);
}

static int link_files(void **state)
{
    Linked *linked = *state = heap_new(sizeof *linked);
    linked->made = make_files();
    linked->options = (StoreOptions){linked->made->directory, .mappings_max = MAPPINGS_MAX};
    assert_ok(file_store_open(&linked->options, &linked->store, &err));
    fill_store(linked->store, linked->made);
    linked->bytes = file_store_usage(linked->store).bytes;
    linked->names[0] = linked->names[1] = linked->names[2] = ref_of(&linked->made->files.items[0]);
    for (size_t i = 1; i < 3; i++) {
        FileSet set = {.files = {linked->names, 1, 1}, .first_link = linked->names[i].id += FILES * i};
        let_stamps_advance();
        assert_ok(file_store_link(linked->store, (FileSets){&set, 1, 1}, &err));
    }
    let_stamps_advance();
    return 0;
}

static int remove_linked(void **state)
{
    Linked *linked = *state;
    for (size_t i = 0; i < 3; i++)
        assert_ok(file_store_delete(linked->store, linked->names[i].id, &err));
    assert_int_equal(file_store_usage(linked->store).bytes, linked->bytes - linked->names[0].bytes);
    remove_store(linked->store, linked->made);
    made_table_free(linked->made);
    free(linked);
    return 0;
}

static Status try_to_read(Linked *linked, FileRef file)
{
    Segment *segment = NULL;
    file_store_catch_up(linked->store);
    Status status = file_store_segment(linked->store, file, &segment, &err);
    segment_release(segment);
    return status;
}

/* Only reading the whole file would show that the checksum is not its own. */
static bool opens_unverified(Linked *linked, FileRef file)
{
    file.checksum++;
    return try_to_read(linked, file) == OK;
}

static void gaining_or_losing_a_name_has_no_file_verified(void **state)
{
    Linked *linked = *state;
    assert_true(opens_unverified(linked, linked->names[1]));
    assert_ok(file_store_delete(linked->store, linked->names[0].id, &err));
    assert_true(opens_unverified(linked, linked->names[2]));
    assert_int_equal(file_store_usage(linked->store).bytes, linked->bytes);
}

static void names_are_known_for_twins_after_a_restart(void **state)
{
    Linked *linked = *state;
    file_store_close(linked->store);
    assert_ok(file_store_open(&linked->options, &linked->store, &err));
    gaining_or_losing_a_name_has_no_file_verified(state);
}

static void a_write_under_one_name_is_noticed_under_the_others(void **state)
{
    Linked *linked = *state;
    FileRef *names = linked->names;
    for (size_t i = 0; i < 3; i++)
        assert_ok(try_to_read(linked, names[i]));
    const char *path = file_store_path(linked->store, names[0].id, &linked->made->arena);
    assert_int_equal(truncate(path, (off_t)names[0].bytes + 1), 0);
    assert_int_equal(try_to_read(linked, names[1]), ERR_CORRUPT);
    for (size_t i = 0; i < 2; i++)
        assert_ok(file_store_delete(linked->store, names[i].id, &err));
    assert_int_equal(try_to_read(linked, names[2]), ERR_CORRUPT);
}

static bool links_are_refused;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
int link(const char *from, const char *to)
{
    errno = EPERM;
    return links_are_refused ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

static void a_file_that_cannot_be_linked_is_copied(void **state)
{
    Linked *linked = *state;
    FileRef *names = linked->names;
    assert_ok(file_store_delete(linked->store, names[2].id, &err));
    links_are_refused = true;
    FileSet set = {.files = {names, 1, 1}, .first_link = names[2].id};
    assert_ok(file_store_link(linked->store, (FileSets){&set, 1, 1}, &err));
    links_are_refused = false;
    assert_true(file_store_has(linked->store, names[2]) && file_store_verify(linked->store, names[2]));
    assert_int_equal(file_store_usage(linked->store).bytes, linked->bytes + names[2].bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_past_the_limit_of_mappings_are_scanned_from_memory),
        cmocka_unit_test_setup_teardown(gaining_or_losing_a_name_has_no_file_verified, link_files,
                                        remove_linked),
        cmocka_unit_test_setup_teardown(names_are_known_for_twins_after_a_restart, link_files, remove_linked),
        cmocka_unit_test_setup_teardown(a_write_under_one_name_is_noticed_under_the_others, link_files,
                                        remove_linked),
        cmocka_unit_test_setup_teardown(a_file_that_cannot_be_linked_is_copied, link_files, remove_linked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
