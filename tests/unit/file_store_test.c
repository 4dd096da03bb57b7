#include "sql/base/file.h"
#include "storage/segment/mapping.h"
#include "storage/store/store.h"
#include "tests/unit/support/made_table.h"
#include "tests/unit/test.h"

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

static void files_past_the_limit_of_mappings_are_scanned_from_memory(void **state)
{
    (void)state;
    MadeTable *made =
        made_table_new(&(Recipe){type_of(TYPE_STRING), CELLS_DISTINCT, NULLS_SCATTERED}, 1, 2000);
    made->table.shard_count = FILES;
    LIST_PUSH(&made->arena, &made->table.hash_columns, 1);
    assert_ok(made_table_load(made, &err));
    assert_int_equal(made->files.count, FILES);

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_past_the_limit_of_mappings_are_scanned_from_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
