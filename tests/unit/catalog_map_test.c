#include "fe/catalog/map.h"
#include "sql/base/hash.h"
#include "tests/unit/test.h"

enum { FAMILIES = 4, MEMBERS = 50, KEYS = FAMILIES * MEMBERS, VERSIONS = 1000 };

static MapKey key_of(size_t i)
{
    return (MapKey){.number = i / MEMBERS, .subnumber = i % MEMBERS};
}

static void assert_holds(const Map *map, const int *model)
{
    Arena arena = {0};
    for (size_t family = 0; family < FAMILIES; family++) {
        MapRecords listed = map_list(map, &(MapKey){.number = family}, &arena);
        size_t seen = 0;
        for (size_t i = family * MEMBERS; i < (family + 1) * MEMBERS; i++) {
            MapKey key = key_of(i);
            const int *record = map_find(map, &key);
            assert_int_equal(record ? *record : 0, model[i]);
            if (record)
                assert_ptr_equal(listed.items[seen++], record);
        }
        assert_int_equal(seen, listed.count);
    }
    arena_free(&arena);
}

static void every_version_stays_as_it_was(void **state)
{
    (void)state;
    static int models[VERSIONS][KEYS];
    Map *maps[VERSIONS] = {0};
    uint64_t seed = 7;
    for (int version = 1; version < VERSIONS; version++) {
        size_t i = random_next(&seed) % KEYS;
        bool removes = random_next(&seed) % 3 == 0;
        MapEntry *entry = map_entry_new(sizeof version);
        entry->key = key_of(i);
        memcpy(entry->record, &version, sizeof version);
        maps[version] =
            removes ? map_remove(maps[version - 1], &entry->key) : map_put(maps[version - 1], entry);
        map_entry_release(entry);
        memcpy(models[version], models[version - 1], sizeof models[0]);
        models[version][i] = removes ? 0 : version;
    }
    for (int i = 0; i < VERSIONS; i++) {
        int version = i * 7 % VERSIONS;
        assert_holds(maps[version], models[version]);
        map_release(maps[version]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_version_stays_as_it_was)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
