/* Statements on tables that exist: ALTER, DROP and TRUNCATE, and those that need no work here. */
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/tables.h"
#include "fe/statements/partitions/partition_definition.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/schema/table_definition.h"
#include "fe/statements/table_groups/table_groups.h"

typedef struct {
    Command *command;
    GrantLevel name;
    PropertyValues values;
} Alteration;

static Status find_base_table(const Edit *edit, GrantLevel name, const CatalogTable **out, Error *err)
{
    TRY(require_known_table(edit_state(edit), name, out, err));
    return require_kind(*out, false, err);
}

Status reallocate_table(Edit *edit, const CatalogTable *table, Allocation allocation, Error *err)
{
    Ids shared = table_groups(&table->schema, edit_arena(edit));
    FOR_EACH (id, shared) {
        const TableGroup *group = snapshot_group(edit_state(edit), *id);
        if (group->kind == GROUP_PRIVATE || allocation_equal(allocation, group->allocation))
            continue;
        if (group->kind == GROUP_NAMED)
            return fail(err, ERR_INVALID,
                        "Cannot change replication allocation of colocate table; use ALTER COLOCATE GROUP");
        table = edit_leave_group(edit, table, *id);
    }
    Ids own = table_groups(&table->schema, edit_arena(edit));
    FOR_EACH (id, own) {
        TableGroup group = *snapshot_group(edit_state(edit), *id);
        if (allocation_equal(allocation, group.allocation))
            continue;
        group.allocation = allocation;
        replicas_reallocate(edit, &group);
    }
    return OK;
}

static Status set_allocation(const Alteration *alteration, Edit *edit, const CatalogTable *table, Error *err)
{
    const PropertyValues *values = &alteration->values;
    if (!table_is_partitioned(&table->schema) || (values->for_present && values->for_future))
        return reallocate_table(edit, table, values->allocation, err);
    if (values->for_present)
        return fail(err, ERR_INVALID,
                    "This is a partitioned table, you should specify partitions with MODIFY PARTITION "
                    "clause. For future partitions, set default.replication_allocation; for all, present and "
                    "future, set that and replication_allocation together");
    return set_partition_defaults(edit, table, (PartitionWish){.allocation = values->allocation}, err);
}

/* Future partitions include dynamic ones, unless the statement gives those an allocation of their own. */
static Properties altered_properties(const CatalogTable *old, const PropertyValues *values, Arena *arena)
{
    Properties properties = LIST_COPY(arena, old->properties);
    Property *dynamic = (Property *)properties_find(properties, "dynamic_partition.replication_allocation");
    if (dynamic && values->for_present && values->for_future)
        dynamic->value = allocation_format(values->allocation, arena);
    return properties_merge(properties, values->kept, arena);
}

static Status change_alter(Edit *edit, void *argument, Error *err)
{
    const Alteration *alteration = argument;
    const PropertyValues *values = &alteration->values;
    const CatalogTable *old;
    TRY(find_base_table(edit, alteration->name, &old, err));
    const TableGroup *group = snapshot_group(edit_state(edit), old->schema.group);
    CatalogTable table = *old;
    table.properties = altered_properties(old, values, edit_arena(edit));
    if (values->has_min_load_replicas)
        table.min_load_replicas = values->min_load_replicas;
    bool reallocates = values->has_allocation && !group->vault;
    Allocation allocation = reallocates ? values->allocation : group->allocation;
    TRY(check_allocation(alteration->command, values->allocation, group->vault, err));
    TRY(check_min_load_replicas(table.min_load_replicas, allocation, err));
    command_describe(alteration->command, edit);
    edit_put(edit, RECORD_TABLE, &table);
    if (reallocates)
        TRY(set_allocation(alteration, edit, &table, err));
    return apply_dynamic_rule(alteration->command, edit, table.schema.id, err);
}

Status alter_table(Command *command, Error *err)
{
    Parser *parser = command->parser;
    Alteration alteration = {.command = command, .name = parse_table(command)};
    const CatalogTable *table;
    if (parser_accept(parser, "DISABLE KEYS") || parser_accept(parser, "ENABLE KEYS"))
        return finish_with_table(command, alteration.name, PRIV_ALTER, &table, err);
    if (parser_accept(parser, "REPLACE WITH TABLE"))
        return replace_table(command, alteration.name, err);
    if (parser_accept(parser, "DISTRIBUTED BY"))
        return redistribute_table(command, alteration.name, err);
    if (at_partition_clause(parser))
        return alter_partitions(command, alteration.name, err);
    if (!parser_peek(parser, "SET"))
        return alter_columns(command, alteration.name, err);
    parser_expect(parser, "SET");
    Properties given = parse_properties(parser);
    TRY(finish_with_table(command, alteration.name, PRIV_ALTER, &table, err));
    TRY(properties_read(command, given, OF_TABLE, &alteration.values, err));
    if (alteration.values.has_group || alteration.values.group.has_vault)
        return move_table(command, alteration.name, alteration.values, err);
    return command_change(command, change_alter, &alteration, err);
}

typedef struct {
    Command *command;
    LIST(GrantLevel) names;
    bool views, if_present, force;
} Removal;

static Status change_drop(Edit *edit, void *argument, Error *err)
{
    const Removal *removal = argument;
    command_describe(removal->command, edit);
    FOR_EACH (name, removal->names) {
        const CatalogTable *table;
        if (require_known_table(edit_state(edit), *name, &table, err) != OK) {
            error_set(err, ERR_BAD_TABLE, "Unknown table '%.*s.%.*s'", STR_ARG(name->database),
                      STR_ARG(name->table));
            TRY(command_tolerate(removal->command, removal->if_present, err));
            continue;
        }
        TRY(require_kind(table, removal->views, err));
        edit_remove_table(edit, table, removal->force);
    }
    return OK;
}

static Status drop(Command *command, bool views, Error *err)
{
    Parser *parser = command->parser;
    Removal removal = {.command = command, .views = views, .if_present = parser_accept(parser, "IF EXISTS")};
    do
        LIST_PUSH(command->arena, &removal.names, parse_table(command));
    while (parser_accept(parser, ","));
    removal.force = parser_accept(parser, "FORCE");
    if (!parser_accept(parser, "CASCADE"))
        parser_accept(parser, "RESTRICT");
    TRY(parser_finish(parser));
    FOR_EACH (name, removal.names)
        TRY(command_require(command, PRIV_DROP, *name, err));
    return command_change(command, change_drop, &removal, err);
}

Status drop_tables(Command *command, Error *err)
{
    return drop(command, false, err);
}

Status drop_views(Command *command, Error *err)
{
    return drop(command, true, err);
}

typedef struct {
    GrantLevel name;
    Names partitions; /* none for all */
    bool force;
} Truncation;

static Status change_truncate(Edit *edit, void *argument, Error *err)
{
    const Truncation *truncation = argument;
    GrantLevel name = truncation->name;
    const CatalogTable *table;
    TRY(find_base_table(edit, name, &table, err));
    edit_describe(edit, "truncate table %.*s.%.*s", STR_ARG(name.database), STR_ARG(name.table));
    TablePartitions named;
    TRY(table_find_partitions(&table->schema, truncation->partitions, edit_arena(edit), &named, err));
    CatalogTable emptied = named.count > 0 ? *table : table_truncated(table, edit_arena(edit));
    Partitioning *partitioning = table_copy_partitioning(&emptied, edit_arena(edit));
    FOR_EACH (partition, named)
        partitioning->partitions.items[*partition - table->schema.partitioning->partitions.items].id = 0;
    edit_remove_partitions(edit, table, emptied, truncation->force);
    return OK;
}

Status truncate_table(Command *command, Error *err)
{
    parser_accept(command->parser, "TABLE");
    GrantLevel name = parse_table(command);
    Truncation truncation = {name, .partitions = accept_partition_names(command->parser)};
    truncation.force = parser_accept(command->parser, "FORCE");
    const CatalogTable *table;
    TRY(finish_with_table(command, name, PRIV_LOAD | PRIV_DROP, &table, err));
    TRY(command_may_fill(command, command->snapshot, &table->schema, err));
    return command_change(command, change_truncate, &truncation, err);
}

static Status accept_index(Command *command, GrantLevel name, Names columns, Error *err)
{
    const CatalogTable *table;
    TRY(finish_with_table(command, name, PRIV_ALTER, &table, err));
    TRY(require_kind(table, false, err));
    return accept_index_on(command, &table->schema, columns, err);
}

static GrantLevel parse_indexed_table(Command *command, const char *condition)
{
    parser_accept(command->parser, condition);
    parse_name(command->parser);
    if (parser_accept(command->parser, "USING"))
        parse_word(command->parser);
    parser_expect(command->parser, "ON");
    return parse_table(command);
}

Status create_index(Command *command, Error *err)
{
    GrantLevel name = parse_indexed_table(command, "IF NOT EXISTS");
    return accept_index(command, name, parse_index_columns(command->parser), err);
}

Status drop_index(Command *command, Error *err)
{
    return accept_index(command, parse_indexed_table(command, "IF EXISTS"), (Names){0}, err);
}

/* Dumps and their restores send these. A statement reads one snapshot and a load is atomic, but no table can
 * be held still from one statement to the next. */
Status lock_tables(Command *command, Error *err)
{
    Parser *parser = command->parser;
    LIST(Grant) wanted = {0};
    do {
        Grant lock = {parse_table(command), PRIV_SELECT};
        if (parser_accept(parser, "AS") ||
            (parser_at_name(parser) && !parser_peek(parser, "WRITE") && !parser_peek(parser, "READ") &&
             !parser_peek(parser, "LOW_PRIORITY")))
            parse_name(parser);
        if (!parser_accept(parser, "READ LOCAL") && !parser_accept(parser, "READ")) {
            parser_accept(parser, "LOW_PRIORITY");
            parser_expect(parser, "WRITE");
            lock.privileges = PRIV_LOAD;
        }
        LIST_PUSH(command->arena, &wanted, lock);
    } while (parser_accept(parser, ","));
    FOR_EACH (lock, wanted) {
        const CatalogTable *table;
        TRY(finish_with_table(command, lock->level, lock->privileges, &table, err));
    }
    request_warn(command->request, ERR_UNSUPPORTED,
                 "No lock is taken: other sessions can still read and write");
    return OK;
}

Status unlock_tables(Command *command, Error *err)
{
    (void)err;
    return parser_finish(command->parser);
}

static void parse_analyze_options(Parser *parser)
{
    while (parser_accept(parser, "WITH")) {
        if (!parser_accept(parser, "SAMPLE")) {
            parse_word(parser);
            continue;
        }
        parse_word(parser);
        parse_unsigned(parser);
    }
    if (parser_accept(parser, "PROPERTIES"))
        parse_properties(parser);
}

/* Loads keep the statistics current, so there is nothing to do but check the names. */
Status analyze(Command *command, Error *err)
{
    Parser *parser = command->parser;
    if (parser_accept(parser, "DATABASE")) {
        Str database = parse_database(command);
        parse_analyze_options(parser);
        TRY(parser_finish(parser));
        return access_use_database(command->snapshot, command->who, database, err);
    }
    parser_expect(parser, "TABLE");
    LIST(GrantLevel) names = {0};
    do
        LIST_PUSH(command->arena, &names, parse_table(command));
    while (parser_accept(parser, ","));
    Names columns = parser_peek(parser, "(") ? parse_name_list(parser) : (Names){0};
    parse_analyze_options(parser);
    FOR_EACH (name, names) {
        const CatalogTable *table;
        TRY(finish_with_table(command, *name, PRIV_SELECT, &table, err));
        TRY(schema_require_columns(&table->schema, columns, err));
    }
    return OK;
}
