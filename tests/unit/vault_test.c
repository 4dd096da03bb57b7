#include "fe/catalog/image.h"
#include "proto/vault/sealing.h"
#include "proto/vault/vault.h"
#include "proto/vault/xml.h"
#include "sql/base/file.h"
#include "sql/base/hash.h"
#include "tests/unit/test.h"
#include <stdlib.h>
#include <unistd.h>

static Arena arena;
static Error err;

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static void sealed_keys_need_their_token_and_every_bit(void **state)
{
    (void)state;
    VaultKeys keys = {STR("access"), STR("secret")}, read;
    Str sealed = keys_seal(keys, STR("token"), &arena);
    assert_false(str_equal(sealed, keys_seal(keys, STR("token"), &arena)));
    assert_ok(keys_unseal(sealed, STR("token"), &arena, &read, &err));
    assert_string_equal(read.access_key.data, "access");
    assert_string_equal(read.secret_key.data, "secret");
    assert_int_equal(keys_unseal(sealed, STR("other"), &arena, &read, &err), ERR_IO);
    for (size_t at = 0; at < sealed.length; at++) {
        char *flipped = arena_copy(&arena, sealed.data, sealed.length);
        flipped[at] ^= 1;
        assert_int_equal(keys_unseal((Str){flipped, sealed.length}, STR("token"), &arena, &read, &err),
                         ERR_IO);
        assert_int_equal(keys_unseal(str_slice(sealed, 0, at), STR("token"), &arena, &read, &err), ERR_IO);
    }
}

static void a_directory_keeps_objects_within_itself(void **state)
{
    (void)state;
    char root[] = "/tmp/vault-XXXXXX", read[4] = "";
    assert_non_null(mkdtemp(root));
    Vault *vault;
    assert_ok(
        vault_open(&(VaultSettings){.kind = VAULT_DIRECTORY, .root = str_of(root)}, STR(""), &vault, &err));
    Str pieces[] = {STR("ab"), STR(""), STR("cde")}, keys[] = {STR("x/y/2"), STR("x/1"), STR("x/never")};
    assert_int_equal(vault_put(vault, keys[0], pieces, 3, &err), ERR_IO); /* as if it were not mounted */
    assert_ok(vault_check(vault, &err));
    assert_ok(vault_put(vault, keys[0], pieces, 3, &err));
    assert_ok(vault_put(vault, keys[1], pieces, 1, &err));

    assert_ok(vault_read(vault, &(VaultRange){keys[0], 1, {read, 3}, NULL}, 1, &err));
    assert_string_equal(read, "bcd");
    assert_int_equal(vault_read(vault, &(VaultRange){keys[0], 3, {read, 3}, NULL}, 1, &err), ERR_CORRUPT);
    assert_int_equal(vault_read(vault, &(VaultRange){keys[2], 0, {read, 1}, NULL}, 1, &err), ERR_CORRUPT);
    Str escapes[] = {STR("../a"), STR("/a"), STR("x/../../a"), STR("x//a"), STR("a\0b"), STR("x/"), STR("")};
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        assert_int_equal(vault_put(vault, escapes[i], pieces, 1, &err), ERR_IO);

    VaultObjects objects;
    assert_ok(vault_list(vault, STR("x"), &arena, &objects, &err));
    assert_int_equal(objects.count, 2);
    assert_true(str_equal(objects.items[0].key, keys[1]) && objects.items[1].bytes == 5);
    assert_ok(vault_delete(vault, keys, COUNT_OF(keys), &err));
    assert_ok(vault_list(vault, STR("x"), &arena, &objects, &err));
    assert_int_equal(objects.count, 0);
    vault_release(vault);
    assert_int_equal(rmdir(str_format(&arena, "%s/" PARTIAL_SUFFIX, root).data), 0);
    assert_int_equal(rmdir(root), 0);
}

static void xml_is_read_only_if_it_is_whole_and_plain(void **state)
{
    (void)state;
    XmlElements elements =
        xml_read(STR("  <?xml version='1.0'?><Error> <Code>a&amp;b</Code></Error>"), &arena);
    assert_true(xml_root_is(elements, "Error"));
    assert_string_equal(xml_text(elements, "Code").data, "a&b");
    assert_int_equal(xml_read(STR("<Error><Code>a</Code>"), &arena).count, 0);
    assert_int_equal(xml_read(STR("<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>"), &arena).count, 0);
}

/* One table of two shards, with a segment and its delete vector. */
static DatabaseImage sample_image(void)
{
    DatabaseImage image = {.database = {1, STR("shop")}};
    LIST_PUSH(&arena, &image.groups,
              (GroupImage){.group = {2, .shards = {arena_array(&arena, Shard, 2), 2, 2}}});
    Partitioning *whole = arena_new(&arena, Partitioning);
    LIST_PUSH(&arena, &whole->partitions, (TablePartition){.id = 4, .group = 2, .shard_count = 2});
    TableImage copy = {
        .table.schema = {3, STR("shop"), STR("t"), .key_count = 1, .partitioning = whole, .group = 2},
        .summaries = arena_new(&arena, ColumnSummary)};
    LIST_PUSH(&arena, &copy.table.schema.columns, (TableColumn){1, STR("k"), .type = type_of(TYPE_INT)});
    LIST_PUSH(&arena, &copy.table.schema.hash_columns, 0);
    FileImages files = {0};
    LIST_PUSH(&arena, &files, (DataFile){7, .shard = 1, .rows = 9, .place = {1, 1, 0}});
    LIST_PUSH(&arena, &files, (DataFile){8, .shard = 1, .rows = 2, .deletes_from = 7, .place = {1, 1, 64}});
    LIST_PUSH(&arena, &copy.files, files);
    LIST_PUSH(&arena, &image.tables, copy);
    return image;
}

static void assert_indexes_hold(const DatabaseImage *image, const TableImage *copy)
{
    const Table *schema = &copy->table.schema;
    assert_true(schema->key_count <= schema->columns.count);
    FOR_EACH (position, schema->hash_columns)
        assert_true(*position < schema->columns.count);
    for (size_t i = 0; i < copy->files.count; i++) {
        const GroupImage *group = image_group(image, schema->partitioning->partitions.items[i].group);
        assert_non_null(group);
        FOR_EACH (file, copy->files.items[i])
            assert_true(file->shard < group->group.shards.count);
    }
}

/* With the checksum put right, so that the damage reaches the reader. */
static void a_damaged_image_is_refused_or_hangs_together(void **state)
{
    (void)state;
    enum { HEADER_BYTES = 24, DAMAGED_BYTES = 200 };
    DatabaseImage image = sample_image(), read;
    Buffer encoded = image_encode(&image);
    Str sound = buffer_finish(&encoded, &arena);
    assert_ok(image_decode(sound, &arena, &read, &err));
    assert_int_equal(read.tables.items[0].files.items[0].items[1].deletes_from, 7);

    uint64_t seed = 1, refused = 0;
    Arena scratch = {0};
    for (int round = 0; round < 20000; round++, arena_reset(&scratch)) {
        char *bytes = arena_copy(&scratch, sound.data, sound.length);
        size_t length =
            round % 10 ? sound.length : HEADER_BYTES + random_next(&seed) % (sound.length - HEADER_BYTES);
        for (int flips = round % 3; flips >= 0; flips--)
            bytes[HEADER_BYTES + random_next(&seed) % MIN(sound.length - HEADER_BYTES, DAMAGED_BYTES)] =
                (char)(random_next(&seed) % (round % 2 ? 4 : 256));
        uint64_t checksum = hash_bytes(bytes + HEADER_BYTES, length - HEADER_BYTES);
        memcpy(bytes + HEADER_BYTES - sizeof checksum, &checksum, sizeof checksum);
        if (image_decode((Str){bytes, length}, &scratch, &read, &err) != OK) {
            refused++;
            continue;
        }
        FOR_EACH (copy, read.tables)
            if (!copy->table.is_view)
                assert_indexes_hold(&read, copy);
    }
    arena_free(&scratch);
    assert_in_range(refused, 1000, 19000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sealed_keys_need_their_token_and_every_bit),
        cmocka_unit_test(a_directory_keeps_objects_within_itself),
        cmocka_unit_test(xml_is_read_only_if_it_is_whole_and_plain),
        cmocka_unit_test(a_damaged_image_is_refused_or_hangs_together),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
