#include "fe/backup/restore_tables.h"
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/shadows.h"
#include "fe/catalog/tables.h"
#include "fe/catalog/vaults.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/schema/table_definition.h"

#define DYNAMIC_SWITCH "dynamic_partition.enable"

/* ---- Where things go ---- */

/* This cluster may lack the backends that the other had. */
static Status choose_allocation(Restoration *restoration, Allocation former, Allocation *out, Error *err)
{
    const RestoreOptions *options = &restoration->options;
    *out = options->allocation.count > 0 ? options->allocation : former;
    if (check_allocation(&restoration->command, *out, 0, err) == OK)
        return OK;
    if (options->allocation.count > 0 || options->reserves_replicas)
        return err->status;
    *out = (Allocation){0};
    return OK;
}

/* A shared table stays shared: in the vault of the same name, or else the database's, or else the
 * backup's. */
static Status choose_vault(const Restoration *restoration, const Snapshot *state, const Database *database,
                           Str former, uint64_t *out, Error *err)
{
    const RestoreOptions *options = &restoration->options;
    Str name = options->has_vault ? options->vault : former;
    const StorageVault *named = snapshot_vault_named(state, name);
    *out = 0;
    if (name.length == 0)
        return OK;
    if (options->has_vault)
        TRY(require_known_vault(state, name, &named, err));
    *out = named ? named->settings.id : database_vault(state, database);
    *out = *out ? *out : restoration->source_vault;
    return require_vault_usage(&restoration->command, state, *out, err);
}

static Properties with_property(Properties properties, const char *key, Str value, Arena *arena)
{
    return properties_merge(properties, (Properties){&(Property){str_of(key), value}, 1, 1}, arena);
}

static Properties database_properties(const Restoration *restoration, const Snapshot *state, Arena *arena)
{
    Properties kept = {0};
    FOR_EACH (property, restoration->image->database.properties)
        if (!str_is(property->key, VAULT_PROPERTY) || property->value.length == 0 ||
            snapshot_vault_named(state, property->value))
            LIST_PUSH(arena, &kept, *property);
    kept = with_property(kept, UNFINISHED_PROPERTY, STR("true"), arena);
    const RestoreOptions *options = &restoration->options;
    return options->has_vault ? with_property(kept, VAULT_PROPERTY, options->vault, arena) : kept;
}

static Status make_database(Restoration *restoration, Edit *edit, Error *err)
{
    TRY(require_free_database_name(edit_state(edit), restoration->database, err));
    Database database = {.id = edit_new_ids(edit, 1),
                         .name = restoration->database,
                         .properties = database_properties(restoration, edit_state(edit), edit_arena(edit))};
    Allocation former = restoration->image->database.allocation;
    if (former.count > 0)
        TRY(choose_allocation(restoration, former, &database.allocation, err));
    edit_put(edit, RECORD_DATABASE, &database);
    return OK;
}

/* ---- Groups ---- */

static Status wish_for(Restoration *restoration, const Snapshot *state, const Database *database,
                       const GroupImage *former, GroupWish *wish, Error *err)
{
    *wish = group_as_wish(&former->group);
    wish->allocation = (Allocation){0};
    if (wish->buckets > BUCKETS_MAX)
        return fail(err, ERR_CORRUPT, "A table in the snapshot has more than %d shards", BUCKETS_MAX);
    TRY(choose_vault(restoration, state, database, former->vault, &wish->vault, err));
    return wish->vault ? OK
                       : choose_allocation(restoration, former->group.allocation, &wish->allocation, err);
}

/* The group of the same name, if there is one and the table fits it. If it does not, the name is given up. */
static const TableGroup *join_namesake(Restoration *restoration, Edit *edit, const Database *database,
                                       const Table *schema, GroupWish *wish)
{
    const TableGroup *existing;
    Error clash;
    if (group_to_join(edit, database, schema, *wish, &existing, &clash) == OK)
        return existing;
    request_warn(restoration->command.request, clash.status,
                 "Table '%.*s' is restored outside its table group: %s", STR_ARG(schema->name),
                 clash.message);
    wish->name = (Str){0};
    return NULL;
}

static Status found_group(Restoration *restoration, Edit *edit, const Database *database,
                          const TableGroup *former, GroupWish wish, uint64_t *id, Error *err)
{
    TableGroup group;
    TRY(group_found(&restoration->command, edit, database, wish, &group, err));
    if (former->kind != GROUP_NAMED || wish.name.length > 0) {
        group.kind = former->kind;
        group.hash_types = former->hash_types;
        group.awaits_table = former->awaits_table;
    }
    edit_put(edit, RECORD_GROUP, &group);
    *id = group.id;
    return OK;
}

/* Turns *id from one of the image's into the catalog's. Tables that shared a group there share one here. */
static Status translate_group(Restoration *restoration, Edit *edit, const Database *database,
                              const Table *schema, uint64_t *id, Error *err)
{
    const GroupImage *former = image_group(restoration->image, *id);
    uint64_t *made = &restoration->made_groups.items[former - restoration->image->groups.items];
    if (!*made) {
        GroupWish wish;
        TRY(wish_for(restoration, edit_state(edit), database, former, &wish, err));
        const TableGroup *existing = join_namesake(restoration, edit, database, schema, &wish);
        if (existing)
            *made = existing->id;
        else
            TRY(found_group(restoration, edit, database, &former->group, wish, made, err));
    }
    *id = *made;
    return command_may_allocate(&restoration->command, snapshot_group(edit_state(edit), *id)->allocation,
                                err);
}

static Status found_empty_groups(Restoration *restoration, Edit *edit, const Database *database, Error *err)
{
    FOR_EACH (former, restoration->image->groups) {
        const TableGroup *group = &former->group;
        if (!group->awaits_table ||
            find_named_group(edit_state(edit), database->id, group->name, edit_arena(edit)))
            continue;
        GroupWish wish;
        TRY(wish_for(restoration, edit_state(edit), database, former, &wish, err));
        TRY(found_group(restoration, edit, database, group, wish, &(uint64_t){0}, err));
    }
    return OK;
}

/* ---- Tables ---- */

/* A dynamic rule is switched off, as in Doris: it would drop the old partitions that were just brought
 * back. */
static CatalogTable blank_of(const Restoration *restoration, const CatalogTable *former, Arena *arena)
{
    CatalogTable blank = table_truncated(former, arena);
    blank.schema.database = restoration->database;
    blank.pending = restoration->command.request->connection_id;
    blank.alteration = 0;
    blank.altered = 0;
    bool is_dynamic = false;
    FOR_EACH (property, blank.properties)
        is_dynamic |= str_starts_with(property->key, STR("dynamic_partition."));
    if (is_dynamic && !restoration->options.reserves_dynamic_rules)
        blank.properties = with_property(blank.properties, DYNAMIC_SWITCH, STR("false"), arena);
    return blank;
}

static Status stage_table(Restoration *restoration, Edit *edit, const Database *database,
                          const CatalogTable *former, uint64_t *id, Error *err)
{
    CatalogTable blank = blank_of(restoration, former, edit_arena(edit));
    Table *schema = &blank.schema;
    Partitioning *partitioning = table_copy_partitioning(&blank, edit_arena(edit));
    if (!table_is_partitioned(schema))
        schema->group = partitioning->partitions.items[0].group;
    TRY(translate_group(restoration, edit, database, schema, &schema->group, err));
    FOR_EACH (partition, partitioning->partitions)
        TRY(translate_group(restoration, edit, database, schema, &partition->group, err));
    edit_add_table(edit, blank, snapshot_group(edit_state(edit), schema->group));

    CatalogTable made = *snapshot_table(edit_state(edit), schema->database, schema->name);
    made.schema.revision = former->schema.revision;
    made.numbers_reserved = former->numbers_reserved;
    edit_put(edit, RECORD_TABLE, &made);
    *id = made.schema.id;
    return OK;
}

static Status require_free(const Restoration *restoration, const Snapshot *state, const CatalogTable *former,
                           const Database **database, Error *err)
{
    return require_free_name(state, (GrantLevel){restoration->database, former->schema.name}, database, err);
}

Status change_stage_restore(Edit *edit, void *argument, Error *err)
{
    Restoration *restoration = argument;
    const DatabaseImage *image = restoration->image;
    Arena *arena = restoration->command.arena;
    restoration->made_groups =
        (Ids){arena_array(arena, uint64_t, image->groups.count), image->groups.count, 0};
    restoration->tables = (Ids){arena_array(arena, uint64_t, image->tables.count), image->tables.count, 0};
    if (!snapshot_database(edit_state(edit), restoration->database))
        TRY(make_database(restoration, edit, err));
    for (size_t i = 0; i < image->tables.count; i++) {
        const CatalogTable *former = &image->tables.items[i].table;
        const Database *database;
        if (require_free(restoration, edit_state(edit), former, &database, err) != OK)
            return error_context(err, "RESTORE replaces nothing, so drop or rename what is in its way");
        if (!former->is_view)
            TRY(stage_table(restoration, edit, database, former, &restoration->tables.items[i], err));
    }
    edit_describe(edit, "begin to restore %.*s", STR_ARG(restoration->database));
    return OK;
}

/* A view runs with its definer's rights, so only an administrator may bring back another's. */
static Status make_view(const Restoration *restoration, Edit *edit, CatalogTable view, Error *err)
{
    const Snapshot *state = edit_state(edit);
    const Database *database;
    TRY(require_free(restoration, state, &view, &database, err));
    AccountName who = restoration->command.who;
    if (!access_is_admin(state, who) || !snapshot_account(state, view.view.definer))
        view.view.definer = who;
    view_follow_database(&view.view, view.schema.database, database->name);
    view.schema.database = database->name;
    view.schema.id = edit_new_ids(edit, 1);
    edit_put(edit, RECORD_TABLE, &view);
    return OK;
}

Status change_commit_restore(Edit *edit, void *argument, Error *err)
{
    Restoration *restoration = argument;
    for (size_t i = 0; i < restoration->tables.count; i++) {
        const CatalogTable *former = &restoration->image->tables.items[i].table;
        TRY(former->is_view ? make_view(restoration, edit, *former, err)
                            : change_commit_load(edit, &restoration->commits[i], err));
    }
    const Database *database;
    TRY(require_known_database(edit_state(edit), restoration->database, &database, err));
    TRY(found_empty_groups(restoration, edit, database, err));
    edit_settle_database(edit, database, true);
    command_describe(&restoration->command, edit);
    return OK;
}

Status change_abandon_restore(Edit *edit, void *argument, Error *err)
{
    const Restoration *restoration = argument;
    const Snapshot *state = edit_state(edit);
    FOR_EACH (id, restoration->tables) {
        const CatalogTable *table = snapshot_table_by_id(state, *id);
        if (table)
            TRY(change_abandon_table(edit, (void *)table, err));
    }
    const Database *database = snapshot_database(state, restoration->database);
    if (database)
        edit_settle_database(edit, database, false);
    edit_describe(edit, "abandon the restore of %.*s", STR_ARG(restoration->database));
    return OK;
}
