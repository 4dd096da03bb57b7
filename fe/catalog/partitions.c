#include "fe/catalog/partitions.h"
#include "fe/catalog/changes.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/tables.h"
#include "sql/base/words.h"
#include "sql/plan/periods.h"
#include <ctype.h>
#include <stdlib.h>

enum { MADE_NAME_BYTES_MAX = 50 };

static Str key_text(const Partitioning *partitioning, Values key, Arena *arena)
{
    Buffer text = {0};
    partition_key_print(partitioning, key, partitioning->kind == PARTITION_RANGE, &text);
    return buffer_finish(&text, arena);
}

static Str range_text(const Partitioning *partitioning, const TablePartition *range, Arena *arena)
{
    return str_format(arena, "%.*s [%s, %s)", STR_ARG(range->name),
                      key_text(partitioning, range->lower, arena).data,
                      key_text(partitioning, range->upper, arena).data);
}

const TablePartition *range_overlapping(const Partitioning *partitioning, const TablePartition *range)
{
    const TablePartition *around = partitioning_find(partitioning, range->lower);
    size_t next = ranges_up_to(partitioning, range->lower);
    if (around || next == partitioning->partitions.count)
        return around;
    const TablePartition *after = &partitioning->partitions.items[next];
    return partition_keys_compare(partitioning, after->lower, range->upper) < 0 ? after : NULL;
}

static Status check_range(const Partitioning *partitioning, const TablePartition *range, Arena *arena,
                          Error *err)
{
    if (partition_keys_compare(partitioning, range->lower, range->upper) >= 0)
        return fail(err, ERR_INVALID, "The lower values must smaller than upper values: %s",
                    range_text(partitioning, range, arena).data);
    const TablePartition *other = range_overlapping(partitioning, range);
    if (other)
        return fail(err, ERR_INVALID, "Range %s is intersected with range: %s",
                    range_text(partitioning, range, arena).data, range_text(partitioning, other, arena).data);
    return OK;
}

Status partitioning_add(Partitioning *partitioning, TablePartition partition, Arena *arena, Error *err)
{
    size_t count = partitioning->partitions.count, at = count;
    if (count >= PARTITIONS_MAX)
        return fail(err, ERR_INVALID, "A table may have at most %d partitions", PARTITIONS_MAX);
    if (partitioning->kind == PARTITION_RANGE) {
        TRY(check_range(partitioning, &partition, arena, err));
        at = ranges_up_to(partitioning, partition.lower);
    }
    LIST_PUSH(arena, &partitioning->partitions, partition);
    TablePartition *items = partitioning->partitions.items;
    memmove(items + at + 1, items + at, (count - at) * sizeof *items);
    items[at] = partition;
    return OK;
}

void partitioning_remove(Partitioning *partitioning, TablePartition *partition)
{
    const TablePartition *end = partitioning->partitions.items + --partitioning->partitions.count;
    memmove(partition, partition + 1, (size_t)(end - partition) * sizeof *partition);
}

/* ---- Checking ---- */

static Status check_names(const Partitioning *partitioning, Arena *arena, Error *err)
{
    size_t count = partitioning->partitions.count;
    Str *names = arena_array(arena, Str, count);
    for (size_t i = 0; i < count; i++)
        names[i] = partitioning->partitions.items[i].name;
    qsort(names, count, sizeof *names, word_order);
    for (size_t i = 1; i < count; i++)
        if (str_equal(names[i - 1], names[i]))
            return fail(err, ERR_INVALID, "Duplicate partition name %.*s", STR_ARG(names[i]));
    return OK;
}

static int compare_keys(const void *a, const void *b, void *partitioning)
{
    return partition_keys_compare(partitioning, *(const Values *)a, *(const Values *)b);
}

static Status check_listed(const Partitioning *partitioning, Arena *arena, Error *err)
{
    LIST(Values) keys = {0};
    size_t defaults = 0;
    FOR_EACH (partition, partitioning->partitions) {
        defaults += partition_catches_all(partitioning, partition);
        for (size_t i = 0; i < partition->listed.count; i += partitioning->columns.count)
            LIST_PUSH(arena, &keys, partition_key_at(partitioning, partition->listed, i));
    }
    if (defaults > 1)
        return fail(err, ERR_INVALID, "A table may have only one partition that lists no values");
    if (keys.count > 0)
        qsort_r(keys.items, keys.count, sizeof *keys.items, compare_keys, (void *)partitioning);
    for (size_t i = 1; i < keys.count; i++)
        if (partition_keys_compare(partitioning, keys.items[i - 1], keys.items[i]) == 0)
            return fail(err, ERR_INVALID,
                        "The partition key %s is conflict with current partitions: it is listed twice",
                        key_text(partitioning, keys.items[i], arena).data);
    return OK;
}

Status partitioning_check(const Partitioning *partitioning, Arena *arena, Error *err)
{
    size_t tablets = 0;
    FOR_EACH (partition, partitioning->partitions)
        tablets += partition->shard_count;
    if (tablets > TABLE_TABLETS_MAX)
        return fail(err, ERR_INVALID,
                    "A table may have at most %d tablets, which are its partitions times their buckets",
                    TABLE_TABLETS_MAX);
    TRY(check_names(partitioning, arena, err));
    return partitioning->kind == PARTITION_LIST ? check_listed(partitioning, arena, err) : OK;
}

Status edit_renew_catch_all(Edit *edit, Partitioning *partitioning, Error *err)
{
    FOR_EACH (partition, partitioning->partitions) {
        if (!partition_catches_all(partitioning, partition) || partition->id == 0)
            continue;
        if (partition_totals(snapshot_partition(edit_state(edit), partition->id)).rows > 0)
            return fail(err, ERR_INVALID,
                        "Partition %.*s takes all unlisted values, and may hold those of the new one: copy "
                        "its rows elsewhere and truncate it first",
                        STR_ARG(partition->name));
        partition->id = 0;
    }
    return OK;
}

/* ---- Groups ---- */

static bool fits(const TableGroup *group, PartitionWish wish)
{
    return group->shards.count == wish.buckets && allocation_equal(group->allocation, wish.allocation);
}

static Status found_group(Edit *edit, const TableGroup *own, PartitionWish wish, const TableGroup **out,
                          Error *err)
{
    Arena *arena = edit_arena(edit);
    Sites sites = replicas_sites(edit_state(edit), edit_liveness(edit), arena);
    TRY(placement_check(sites, wish.allocation, arena, err));
    TableGroup group = {.id = edit_new_ids(edit, 1),
                        .kind = GROUP_PRIVATE,
                        .database = own->database,
                        .allocation = wish.allocation,
                        .vault = own->vault};
    while (group.shards.count < wish.buckets)
        LIST_PUSH(arena, &group.shards, (Shard){0});
    placement_fill(sites, &group, arena);
    edit_put(edit, RECORD_GROUP, &group);
    *out = snapshot_group(edit_state(edit), group.id);
    return OK;
}

Status edit_partition_group(Edit *edit, const Table *table, PartitionWish wish, const TableGroup **out,
                            Error *err)
{
    const TableGroup *own = *out = snapshot_group(edit_state(edit), table->group);
    wish.buckets = wish.buckets ? wish.buckets : (uint32_t)own->shards.count;
    wish.allocation = wish.allocation.count && !own->vault ? wish.allocation : own->allocation;
    if (fits(own, wish))
        return OK;
    if (own->kind == GROUP_NAMED)
        return fail(err, ERR_COLOCATE, "Colocate tables must have same %s in every partition",
                    wish.buckets != own->shards.count ? "bucket num" : "replication allocation");
    Ids groups = table_groups(table, edit_arena(edit));
    FOR_EACH (id, groups) {
        *out = snapshot_group(edit_state(edit), *id);
        if (fits(*out, wish))
            return OK;
    }
    return found_group(edit, own, wish, out, err);
}

/* ---- Automatic partitions ---- */

/* As in Doris: letters and digits as they are, other bytes in hexadecimal, and then the length. */
static Str name_of_key(const Partitioning *partitioning, Values key, Arena *arena)
{
    Buffer name = {0};
    buffer_append_byte(&name, 'p');
    for (size_t i = 0; i < key.count; i++) {
        if (key.items[i].null) {
            buffer_append_byte(&name, 'X');
            continue;
        }
        Str text = partition_value_text(partition_type(partitioning, i), key.items[i], arena);
        for (size_t at = 0; at < text.length; at++)
            buffer_printf(&name, isalnum((uint8_t)text.data[at]) ? "%c" : "%x", (uint8_t)text.data[at]);
        buffer_printf(&name, "%zu", text.length);
    }
    name.length = MIN(name.length, MADE_NAME_BYTES_MAX);
    return buffer_finish(&name, arena);
}

static Str free_name(const Table *table, const TablePartition *made, Arena *arena)
{
    const Partitioning *partitioning = table->partitioning;
    Str stem =
        partitioning->kind == PARTITION_LIST
            ? name_of_key(partitioning, made->listed, arena)
            : str_format(arena, "p%.*s",
                         STR_ARG(period_label(
                             UNIT_SECOND,
                             moment_of_value(partition_type(partitioning, 0), made->lower.items[0]), arena)));
    /* A suffix that counts the partitions is nearly always free at once. */
    Str name = stem;
    for (size_t suffix = partitioning->partitions.count; table_find_partition(table, name); suffix++)
        name = str_format(arena, "%s_%zu", stem.data, suffix);
    return name;
}

static const TablePartition *find_made(const Partitioning *partitioning, const TablePartition *made)
{
    return partitioning_find(partitioning, partitioning->kind == PARTITION_LIST ? made->listed : made->lower);
}

/* Whether files that were written for `made` belong in `found`. */
static bool stands_in(const Partitioning *partitioning, const TablePartition *found,
                      const TablePartition *made)
{
    return found->shard_count == made->shard_count &&
           (partitioning->kind == PARTITION_LIST ||
            partition_keys_compare(partitioning, made->upper, found->upper) <= 0);
}

static Status add_lacking(Edit *edit, const CatalogTable *old, const Partitioning *made, Error *err)
{
    Arena *arena = edit_arena(edit);
    CatalogTable table = *old;
    Partitioning *partitioning = table_copy_partitioning(&table, arena);
    FOR_EACH (partition, made->partitions) {
        if (find_made(old->schema.partitioning, partition))
            continue;
        TablePartition added = *partition;
        added.name = free_name(&table.schema, partition, arena);
        TRY(partitioning_add(partitioning, added, arena, err));
    }
    size_t added = partitioning->partitions.count - old->schema.partitioning->partitions.count;
    if (added == 0)
        return OK;
    TRY(partitioning_check(partitioning, arena, err));
    edit_describe(edit, "add %zu automatic partitions to %.*s.%.*s", added, STR_ARG(old->schema.database),
                  STR_ARG(old->schema.name));
    edit_redefine_table(edit, old, table);
    return OK;
}

Status change_add_made_partitions(Edit *edit, void *argument, Error *err)
{
    MadePartitions *write = argument;
    const CatalogTable *table;
    TRY(load_find_table(edit_state(edit), write->table, &table, err));
    TRY(add_lacking(edit, table, &write->made, err));
    const Partitioning *partitioning = snapshot_same_table(edit_state(edit), table)->schema.partitioning;
    FOR_EACH (made, write->made.partitions) {
        const TablePartition *found = find_made(partitioning, made);
        if (!stands_in(partitioning, found, made))
            return fail(err, ERR_INVALID, "The partitions of '%.*s.%.*s' were altered during the load",
                        STR_ARG(table->schema.database), STR_ARG(table->schema.name));
        made->id = found->id;
    }
    return OK;
}
