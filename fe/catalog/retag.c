#include "fe/catalog/retag.h"
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/state.h"
#include "fe/catalog/workloads.h"
#include "sql/base/words.h"
#include <stdlib.h>

typedef struct {
    Edit *edit;
    const Snapshot *state;
    Arena *arena;
    Str from, to;
    bool clashes; /* something has the new name */
} Renaming;

/* Each of these three says whether it changed anything. A list is replaced by a copy. */
static bool rename_one(Renaming *renaming, Str *tag)
{
    renaming->clashes |= str_equal(*tag, renaming->to);
    if (!str_equal(*tag, renaming->from))
        return false;
    *tag = renaming->to;
    return true;
}

static bool rename_among(Renaming *renaming, Str **tags, size_t count)
{
    if (count == 0)
        return false;
    bool changed = false;
    *tags = arena_copy(renaming->arena, *tags, count * sizeof **tags);
    for (size_t i = 0; i < count; i++)
        changed |= rename_one(renaming, &(*tags)[i]);
    qsort(*tags, count, sizeof **tags, word_order);
    return changed;
}

static bool rename_in_allocation(Renaming *renaming, Allocation *allocation)
{
    bool changed = false;
    *allocation = LIST_COPY(renaming->arena, *allocation);
    FOR_EACH (share, *allocation)
        changed |= rename_one(renaming, &share->tag);
    if (changed) /* a TagCount starts with its tag */
        qsort(allocation->items, allocation->count, sizeof *allocation->items, word_order);
    return changed;
}

static void rename_in_backends(Renaming *renaming)
{
    Backends backends = snapshot_backends(renaming->state, renaming->arena);
    FOR_EACH (stored, backends) {
        Backend backend = **stored;
        if (rename_one(renaming, &backend.tag))
            edit_put(renaming->edit, RECORD_BACKEND, &backend);
    }
}

static void rename_in_databases(Renaming *renaming)
{
    Databases databases = snapshot_databases(renaming->state, renaming->arena);
    FOR_EACH (stored, databases) {
        Database database = **stored;
        if (rename_in_allocation(renaming, &database.allocation))
            edit_put(renaming->edit, RECORD_DATABASE, &database);
    }
    DroppedDatabases binned = bin_databases(renaming->state, renaming->arena);
    FOR_EACH (stored, binned) {
        DroppedDatabase dropped = **stored;
        if (rename_in_allocation(renaming, &dropped.database.allocation))
            edit_put(renaming->edit, RECORD_DROPPED_DATABASE, &dropped);
    }
}

static void rename_in_dynamic_rule(Renaming *renaming, CatalogTable table)
{
    table.properties = LIST_COPY(renaming->arena, table.properties);
    Property *rule =
        (Property *)properties_find(table.properties, "dynamic_partition.replication_allocation");
    Allocation allocation = {0};
    if (!rule || allocation_parse(rule->value, renaming->arena, &allocation, &(Error){0}) != OK ||
        !rename_in_allocation(renaming, &allocation))
        return;
    rule->value = allocation_format(allocation, renaming->arena);
    edit_put(renaming->edit, RECORD_TABLE, &table);
}

static void rename_in_tables(Renaming *renaming)
{
    TableGroups groups = snapshot_groups(renaming->state, renaming->arena);
    FOR_EACH (stored, groups) {
        TableGroup group = **stored;
        if (rename_in_allocation(renaming, &group.allocation))
            edit_put(renaming->edit, RECORD_GROUP, &group);
    }
    const Str places[] = {{0}, RECYCLE_BIN};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        CatalogTables tables = snapshot_tables(renaming->state, places[i], renaming->arena);
        FOR_EACH (table, tables)
            rename_in_dynamic_rule(renaming, **table);
    }
}

static void rename_in_properties(Renaming *renaming, UserProperties properties)
{
    bool changed = rename_one(renaming, &properties.compute_group);
    changed |= rename_among(renaming, &properties.tags.items, properties.tags.count);
    if (changed)
        edit_put(renaming->edit, RECORD_USER_PROPERTIES, &properties);
}

static void rename_in_accounts(Renaming *renaming)
{
    Str last_user = {0}; /* the accounts of one name come together, and share their properties */
    Accounts accounts = snapshot_accounts(renaming->state, (Str){0}, renaming->arena);
    FOR_EACH (stored, accounts) {
        Account account = **stored;
        Names *granted = &account.usages[USAGE_COMPUTE_GROUP];
        if (rename_among(renaming, &granted->items, granted->count))
            edit_put(renaming->edit, RECORD_ACCOUNT, &account);
        if (!str_equal(account.name.user, last_user))
            rename_in_properties(renaming, *snapshot_user_properties(renaming->state, account.name.user));
        last_user = account.name.user;
    }
}

static void rename_in_workload_groups(Renaming *renaming)
{
    WorkloadGroups groups = snapshot_workload_groups(renaming->state, (Str){0}, renaming->arena);
    FOR_EACH (stored, groups) {
        WorkloadGroup group = **stored;
        bool changed = rename_one(renaming, &group.scope);
        changed |= rename_among(renaming, &group.tags.items, group.tags.count);
        if (!changed)
            continue;
        edit_remove(renaming->edit, RECORD_WORKLOAD_GROUP, *stored);
        edit_put(renaming->edit, RECORD_WORKLOAD_GROUP, &group);
    }
}

/* Or another group would adopt them, and do this one's merging. A tag that only they remember is free. */
static void rename_in_files(Renaming *renaming)
{
    MapRecords files = map_list(renaming->state->maps[RECORD_FILE], NULL, renaming->arena);
    FOR_EACH (stored, files) {
        DataFile file = *(const DataFile *)*stored;
        if (!str_equal(file.writer_tag, renaming->from))
            continue;
        file.writer_tag = renaming->to;
        edit_put(renaming->edit, RECORD_FILE, &file);
    }
}

static void rename_in_prepared_writes(Renaming *renaming)
{
    MapRecords writes = map_list(renaming->state->maps[RECORD_PREPARED], NULL, renaming->arena);
    FOR_EACH (stored, writes) {
        PreparedWrite write = *(const PreparedWrite *)*stored;
        bool changed = rename_one(renaming, &write.writer_tag);
        changed |= rename_one(renaming, &write.compute_group);
        if (changed)
            edit_put(renaming->edit, RECORD_PREPARED, &write);
    }
}

Status edit_rename_tag(Edit *edit, Str from, Str to, Error *err)
{
    Renaming renaming = {edit, edit_state(edit), edit_arena(edit), from, to, false};
    rename_in_backends(&renaming);
    rename_in_databases(&renaming);
    rename_in_tables(&renaming);
    rename_in_accounts(&renaming);
    rename_in_workload_groups(&renaming);
    if (renaming.clashes)
        return fail(
            err, ERR_INVALID,
            "Compute group '%.*s' already exists: a backend, allocation, user or workload group names it",
            STR_ARG(to));
    rename_in_files(&renaming);
    rename_in_prepared_writes(&renaming);
    return OK;
}
