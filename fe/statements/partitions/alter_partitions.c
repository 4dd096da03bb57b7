/* ALTER TABLE's clauses on partitions. */
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/tables.h"
#include "fe/statements/partitions/dynamic_partitions.h"
#include "fe/statements/partitions/partition_definition.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/schema/table_definition.h"

typedef struct Clause Clause;

struct Clause {
    Command *command;
    Status (*apply)(const Clause *clause, Edit *edit, const CatalogTable *old, Error *err);
    bool tolerant, force; /* IF [NOT] EXISTS, FORCE */
    PartitionSpec spec;   /* what is added; or the properties, buckets or new name that are set */
    Names partitions;     /* none for all */
    bool has_distribution;
    Names hash_columns;
};

typedef struct {
    Command *command;
    GrantLevel name;
    LIST(Clause) clauses;
} Clauses;

/* ---- Checks ---- */

static Status require_partitioned(const CatalogTable *table, Error *err)
{
    if (table_is_partitioned(&table->schema))
        return OK;
    return fail(err, ERR_INVALID, "Table '%.*s' is not partitioned", STR_ARG(table->schema.name));
}

static Status require_by_hand(const CatalogTable *table, Arena *arena, Error *err)
{
    DynamicRule rule;
    TRY(require_partitioned(table, err));
    TRY(dynamic_rule_read(table, arena, &rule, err));
    if (rule.enabled)
        return fail(err, ERR_INVALID,
                    "Cannot add/drop partition on a Dynamic Partition Table. First use ALTER TABLE %s SET "
                    "(\"dynamic_partition.enable\" = \"false\")",
                    quote_name(table->schema.name, arena).data);
    return OK;
}

static Status check_distribution(const Clause *clause, const Table *schema, Error *err)
{
    bool same = clause->hash_columns.count == schema->hash_columns.count;
    for (size_t i = 0; same && i < schema->hash_columns.count; i++)
        same = str_equal_fold(clause->hash_columns.items[i],
                              schema->columns.items[schema->hash_columns.items[i]].name);
    if (clause->has_distribution && !same)
        return fail(err, ERR_INVALID,
                    "Cannot assign a distribution with different distribution cols: only BUCKETS may differ");
    return OK;
}

/* The counterpart of one of the old table's partitions in a copied list. */
static TablePartition *in_copy(Partitioning *copy, const CatalogTable *old, const TablePartition *partition)
{
    return &copy->partitions.items[partition - old->schema.partitioning->partitions.items];
}

/* ---- Clauses ---- */

static Status apply_add(const Clause *clause, Edit *edit, const CatalogTable *old, Error *err)
{
    TRY(require_by_hand(old, edit_arena(edit), err));
    TRY(check_distribution(clause, &old->schema, err));
    if (table_find_partition(&old->schema, clause->spec.name)) {
        error_set(err, ERR_INVALID, "Duplicate partition name %.*s", STR_ARG(clause->spec.name));
        return command_tolerate(clause->command, clause->tolerant, err);
    }
    return add_partitions(clause->command, edit, old, (PartitionSpecs){(PartitionSpec *)&clause->spec, 1, 1},
                          err);
}

static Status apply_drop(const Clause *clause, Edit *edit, const CatalogTable *old, Error *err)
{
    TRY(require_by_hand(old, edit_arena(edit), err));
    const TablePartition *dropped = table_find_partition(&old->schema, clause->spec.name);
    if (!dropped) {
        error_set(err, ERR_INVALID,
                  "Error in list of partitions to DROP: Unknown partition '%.*s' in table '%.*s'",
                  STR_ARG(clause->spec.name), STR_ARG(old->schema.name));
        return command_tolerate(clause->command, clause->tolerant, err);
    }
    CatalogTable table = *old;
    Partitioning *partitioning = table_copy_partitioning(&table, edit_arena(edit));
    partitioning_remove(partitioning, in_copy(partitioning, old, dropped));
    edit_remove_partitions(edit, old, table, clause->force);
    return OK;
}

static Status apply_rename(const Clause *clause, Edit *edit, const CatalogTable *old, Error *err)
{
    TablePartitions named;
    TRY(require_partitioned(old, err));
    TRY(chosen_partitions(&old->schema, clause->partitions, edit_arena(edit), &named, err));
    CatalogTable table = *old;
    Partitioning *partitioning = table_copy_partitioning(&table, edit_arena(edit));
    in_copy(partitioning, old, named.items[0])->name = clause->spec.name;
    TRY(partitioning_check(partitioning, edit_arena(edit), err));
    edit_redefine_table(edit, old, table);
    return OK;
}

/* Whether a group's replicas may move without taking along anything but the chosen partitions. */
static bool holds_only(const TableGroup *group, const Table *schema, TablePartitions chosen)
{
    size_t others = 0;
    FOR_EACH (partition, schema->partitioning->partitions)
        others += partition->group == group->id;
    FOR_EACH (partition, chosen)
        others -= (*partition)->group == group->id;
    return others == 0 && group->kind == GROUP_PRIVATE && group->id != schema->group;
}

/* Moves the chosen partitions of one group into a group of their own, and returns that. */
static const TableGroup *split_group(Edit *edit, const TableGroup *group, const CatalogTable *old,
                                     TablePartitions chosen, Partitioning *copy)
{
    const TableGroup *own = edit_clone_group(edit, group);
    FOR_EACH (partition, chosen)
        if ((*partition)->group == group->id)
            in_copy(copy, old, *partition)->group = own->id;
    return own;
}

static Status reallocate_partitions(Edit *edit, const CatalogTable *old, TablePartitions chosen,
                                    Allocation allocation, Error *err)
{
    Arena *arena = edit_arena(edit);
    CatalogTable table = *old;
    Partitioning *copy = table_copy_partitioning(&table, arena);
    Ids seen = {0}, moving = {0};
    FOR_EACH (partition, chosen) {
        const TableGroup *group = snapshot_group(edit_state(edit), (*partition)->group);
        if (ids_contain(seen, group->id) || allocation_equal(allocation, group->allocation))
            continue;
        if (group->kind == GROUP_NAMED)
            return fail(err, ERR_INVALID,
                        "Cannot change replication allocation of colocate table; use ALTER COLOCATE GROUP");
        LIST_PUSH(arena, &seen, group->id);
        LIST_PUSH(
            arena, &moving,
            (holds_only(group, &old->schema, chosen) ? group : split_group(edit, group, old, chosen, copy))
                ->id);
    }
    edit_redefine_table(edit, old, table);
    FOR_EACH (id, moving) {
        TableGroup group = *snapshot_group(edit_state(edit), *id);
        group.allocation = allocation;
        replicas_reallocate(edit, &group);
    }
    return OK;
}

static Status apply_modify(const Clause *clause, Edit *edit, const CatalogTable *old, Error *err)
{
    TablePartitions chosen;
    Allocation allocation = clause->spec.wish.allocation;
    TRY(chosen_partitions(&old->schema, clause->partitions, edit_arena(edit), &chosen, err));
    uint64_t vault = snapshot_group(edit_state(edit), old->schema.group)->vault;
    if (allocation.count == 0 || vault)
        return OK;
    TRY(check_allocation(clause->command, allocation, vault, err));
    TRY(check_min_load_replicas(old->min_load_replicas, allocation, err));
    if (!table_is_partitioned(&old->schema))
        return reallocate_table(edit, old, allocation, err);
    return reallocate_partitions(edit, old, chosen, allocation, err);
}

Status set_partition_defaults(Edit *edit, const CatalogTable *old, PartitionWish wish, Error *err)
{
    const TableGroup *group;
    TRY(edit_partition_group(edit, &old->schema, wish, &group, err));
    CatalogTable table = *old;
    table.schema.group = group->id;
    edit_redefine_table(edit, old, table);
    return OK;
}

static Status apply_distribution(const Clause *clause, Edit *edit, const CatalogTable *old, Error *err)
{
    TRY(require_partitioned(old, err));
    TRY(check_distribution(clause, &old->schema, err));
    return set_partition_defaults(edit, old, clause->spec.wish, err);
}

/* ---- Grammar ---- */

static void accept_distribution(Parser *parser, Clause *clause)
{
    if (!parser_accept(parser, "DISTRIBUTED BY"))
        return;
    TableDefinition given = {0};
    parse_distribution(parser, &given);
    clause->has_distribution = true;
    clause->hash_columns = given.hash_columns;
    clause->spec.wish.buckets = given.buckets;
}

static void finish_add(Parser *parser, Clause *clause)
{
    accept_distribution(parser, clause);
    if (clause->spec.properties.count == 0 && parser_accept(parser, "PROPERTIES"))
        clause->spec.properties = parse_properties(parser);
}

static void parse_add(Parser *parser, Clause *clause)
{
    clause->tolerant = parser_accept(parser, "IF NOT EXISTS");
    clause->spec = parse_partition_spec(parser);
    finish_add(parser, clause);
}

static void parse_add_series(Parser *parser, Clause *clause)
{
    clause->spec = parse_partition_series(parser);
    finish_add(parser, clause);
}

static void parse_drop(Parser *parser, Clause *clause)
{
    clause->tolerant = parser_accept(parser, "IF EXISTS");
    clause->spec.name = parse_name(parser);
    clause->force = parser_accept(parser, "FORCE");
}

static void parse_rename(Parser *parser, Clause *clause)
{
    LIST_PUSH(parser->arena, &clause->partitions, parse_name(parser));
    parser_accept(parser, "TO");
    clause->spec.name = parse_name(parser);
    check_name(parser, clause->spec.name, ERR_INVALID, "partition");
}

static void parse_modify(Parser *parser, Clause *clause)
{
    clause->partitions = parse_partition_names(parser);
    parser_expect(parser, "SET");
    clause->spec.properties = parse_properties(parser);
}

static void parse_temporary(Parser *parser, Clause *clause)
{
    (void)clause;
    parser_unsupported(parser,
                       "A temporary partition (INSERT OVERWRITE replaces a partition's rows at once)");
}

static const struct {
    const char *keywords;
    void (*parse)(Parser *parser, Clause *clause);
    Status (*apply)(const Clause *clause, Edit *edit, const CatalogTable *old, Error *err);
} KINDS[] = {
    {"ADD PARTITION", parse_add, apply_add},
    {"ADD PARTITIONS", parse_add_series, apply_add},
    {"DROP PARTITION", parse_drop, apply_drop},
    {"RENAME PARTITION", parse_rename, apply_rename},
    {"MODIFY PARTITION", parse_modify, apply_modify},
    {"MODIFY DISTRIBUTION", accept_distribution, apply_distribution},
    {"ADD TEMPORARY PARTITION", parse_temporary, NULL},
    {"DROP TEMPORARY PARTITION", parse_temporary, NULL},
    {"REPLACE PARTITION", parse_temporary, NULL},
};

bool at_partition_clause(const Parser *parser)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (parser_peek(parser, KINDS[i].keywords))
            return true;
    return false;
}

static Clause parse_clause(Command *command)
{
    Clause clause = {.command = command};
    for (size_t i = 0; i < COUNT_OF(KINDS) && !clause.apply; i++)
        if (parser_accept(command->parser, KINDS[i].keywords)) {
            clause.apply = KINDS[i].apply;
            KINDS[i].parse(command->parser, &clause);
        }
    if (!clause.apply)
        parser_expected(command->parser, "another clause on partitions");
    return clause;
}

static Status change_partitions(Edit *edit, void *argument, Error *err)
{
    const Clauses *statement = argument;
    command_describe(statement->command, edit);
    FOR_EACH (clause, statement->clauses) {
        const CatalogTable *table;
        TRY(require_known_table(edit_state(edit), statement->name, &table, err));
        TRY(require_kind(table, false, err));
        TRY(clause->apply(clause, edit, table, err));
    }
    return OK;
}

Status alter_partitions(Command *command, GrantLevel name, Error *err)
{
    enum { CLAUSES_MAX = 100 }; /* each stores the whole list */
    Clauses statement = {.command = command, .name = name};
    do
        LIST_PUSH(command->arena, &statement.clauses, parse_clause(command));
    while (parser_accept(command->parser, ","));
    const CatalogTable *table;
    TRY(finish_with_table(command, name, PRIV_ALTER, &table, err));
    if (statement.clauses.count > CLAUSES_MAX)
        return fail(err, ERR_TOO_LONG, "ALTER TABLE may have at most %d clauses on partitions", CLAUSES_MAX);
    FOR_EACH (clause, statement.clauses)
        TRY(specs_read_properties(command, (PartitionSpecs){&clause->spec, 1, 1}, err));
    return command_change(command, change_partitions, &statement, err);
}
