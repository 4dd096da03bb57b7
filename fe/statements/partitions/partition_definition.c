#include "fe/statements/partitions/partition_definition.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/tables.h"
#include "fe/statements/partitions/dynamic_partitions.h"
#include "fe/statements/schema/properties.h"
#include "sql/plan/periods.h"
#include "sql/types/convert.h"

/* ---- Columns ---- */

static Status add_column(const Table *schema, Partitioning *partitioning, Str name, Arena *arena, Error *err)
{
    const TableColumn *column = table_find_column(schema, name);
    if (!column)
        return fail(err, ERR_UNKNOWN_KEY_COLUMN, "Partition column[%.*s] does not exist in column list",
                    STR_ARG(name));
    FOR_EACH (earlier, partitioning->columns)
        if (earlier->field == column->field)
            return fail(err, ERR_DUPLICATE_COLUMN, "Duplicated partition column %.*s", STR_ARG(name));
    if (table_is_unique(schema) && table_position(schema, column) >= schema->key_count)
        return fail(err, ERR_INVALID,
                    "The partition column '%.*s' must be a key column, so that rows with one key meet in one "
                    "partition",
                    STR_ARG(name));
    bool is_range = partitioning->kind == PARTITION_RANGE;
    if (type_is_real(column->type) || (is_range && type_is_text(column->type)))
        return fail(err, ERR_INVALID, "Column[%.*s] type[%s] cannot be a %s partition key", STR_ARG(name),
                    type_name(column->type).text, is_range ? "range" : "list");
    LIST_PUSH(arena, &partitioning->columns, (PartitionColumn){column->field, column->type});
    return OK;
}

/* One that the column can tell apart. */
static Status read_unit(Str name, Type type, Unit *out, Error *err)
{
    if (!type_is_temporal(type))
        return fail(err, ERR_INVALID, "Partitions by '%.*s' need a DATE or DATETIME column", STR_ARG(name));
    if (!period_unit_find(name, out))
        return fail(err, ERR_INVALID,
                    "Unsupported time unit '%.*s': use YEAR, QUARTER, MONTH, WEEK, DAY or HOUR",
                    STR_ARG(name));
    if (type.id == TYPE_DATE && *out < UNIT_DAY)
        return fail(err, ERR_INVALID, "A DATE column cannot be partitioned by '%.*s'", STR_ARG(name));
    return OK;
}

static Status resolve_truncation(const Table *schema, const PartitionClause *clause,
                                 Partitioning *partitioning, Error *err)
{
    if ((clause->automatic && clause->kind == PARTITION_RANGE) != (clause->unit.data != NULL))
        return fail(err, ERR_INVALID,
                    "AUTO PARTITION BY takes RANGE(date_trunc(column, 'unit')) or LIST(columns)");
    if (!clause->unit.data)
        return OK;
    const TableColumn *column = table_find_column(schema, clause->columns.items[0]);
    Unit unit = UNIT_DAY;
    TRY(read_unit(clause->unit, column->type, &unit, err));
    partitioning->unit = str_of(units[unit].name);
    return column->nullable ? fail(err, ERR_INVALID,
                                   "AUTO RANGE PARTITION doesn't support NULL column: make '%.*s' NOT NULL",
                                   STR_ARG(column->name))
                            : OK;
}

Status schema_partition(Table *schema, const PartitionClause *clause, Arena *arena, Error *err)
{
    if (clause->kind == PARTITION_NONE)
        return OK;
    if (clause->columns.count > PARTITION_COLUMNS_MAX)
        return fail(err, ERR_TOO_MANY_COLUMNS, "A table may have at most %d partition columns",
                    PARTITION_COLUMNS_MAX);
    Partitioning *partitioning = arena_new(arena, Partitioning);
    *partitioning = (Partitioning){.kind = clause->kind, .automatic = clause->automatic};
    schema->partitioning = partitioning;
    FOR_EACH (name, clause->columns)
        TRY(add_column(schema, partitioning, *name, arena, err));
    return resolve_truncation(schema, clause, partitioning, err);
}

Status specs_read_properties(Command *command, PartitionSpecs specs, Error *err)
{
    FOR_EACH (spec, specs) {
        PropertyValues values;
        TRY(properties_read(command, spec->properties, OF_PARTITION, &values, err));
        spec->wish.allocation = values.allocation;
    }
    return OK;
}

/* ---- Keys ---- */

typedef struct {
    Command *command;
    Edit *edit;
    Arena *arena;
    CatalogTable table;
    Partitioning *partitioning; /* the table's copy */
} Adding;

static Status read_value(const Adding *adding, size_t column, PartitionLiteral literal, Values *key,
                         Error *err)
{
    const Table *schema = &adding->table.schema;
    const TableColumn *stored = &schema->columns.items[partition_position(schema, column)];
    Value value = {.null = literal.kind == LITERAL_NULL};
    if (literal.kind == LITERAL_MAXVALUE)
        return fail(err, ERR_INVALID, "MAXVALUE can only be in the upper bound of a range");
    if (value.null && !stored->nullable)
        return fail(err, ERR_INVALID, "Can't have null partition value: column '%.*s' is NOT NULL",
                    STR_ARG(stored->name));
    if (!value.null && value_parse(stored->type, literal.text, &value) != CONVERTED)
        return fail(err, ERR_BAD_VALUE, "Invalid partition value '%.*s' for column '%.*s' of type %s",
                    STR_ARG(literal.text), STR_ARG(stored->name), type_name(stored->type).text);
    LIST_PUSH(adding->arena, key, value);
    return OK;
}

static Status fail_width(const Adding *adding, LiteralKey given, Error *err)
{
    return fail(err, ERR_INVALID, "A partition's key has %zu values, and the table has %zu partition columns",
                given.count, adding->partitioning->columns.count);
}

/* A value that is missing is the least. So is a type's least value, as which dumps write that. */
static Status read_bound(const Adding *adding, LiteralKey given, bool is_upper, Values *out, Error *err)
{
    size_t width = adding->partitioning->columns.count;
    if (given.count > width)
        return fail_width(adding, given, err);
    for (size_t i = 0; i < given.count; i++) {
        if (is_upper && given.items[i].kind == LITERAL_MAXVALUE)
            return OK;
        TRY(read_value(adding, i, given.items[i], out, err));
        out->items[i].null |= out->items[i].integer == type_min(partition_type(adding->partitioning, i));
    }
    while (out->count < width)
        LIST_PUSH(adding->arena, out, (Value){.null = true});
    return OK;
}

static Status read_listed(const Adding *adding, const PartitionSpec *spec, Values *out, Error *err)
{
    FOR_EACH (key, spec->listed) {
        if (key->count != adding->partitioning->columns.count)
            return fail_width(adding, *key, err);
        for (size_t i = 0; i < key->count; i++)
            TRY(read_value(adding, i, key->items[i], out, err));
    }
    return OK;
}

/* LESS THAN starts where the range before it ends. */
static void start_after_previous(const Partitioning *partitioning, TablePartition *range)
{
    size_t before = ranges_up_to(partitioning, range->upper);
    const TablePartition *ranges = partitioning->partitions.items;
    while (before > 0 && partition_keys_compare(partitioning, ranges[before - 1].upper, range->upper) >= 0)
        before--;
    if (before > 0)
        range->lower = ranges[before - 1].upper;
}

/* ---- Partitions ---- */

static Status add(Adding *adding, TablePartition partition, PartitionWish wish, Error *err)
{
    const TableGroup *group;
    TRY(edit_partition_group(adding->edit, &adding->table.schema, wish, &group, err));
    TRY(command_may_allocate(adding->command, group->allocation, err));
    TRY(check_min_load_replicas(adding->table.min_load_replicas, group->allocation, err));
    partition.group = group->id;
    partition.shard_count = (uint32_t)group->shards.count;
    return partitioning_add(adding->partitioning, partition, adding->arena, err);
}

/* Names the range that starts at range->lower, and ends it after one step or at `end`. */
static void take_step(const Adding *adding, const PartitionSpec *spec, Unit unit, Value end,
                      TablePartition *range)
{
    Arena *arena = adding->arena;
    Type type = partition_type(adding->partitioning, 0);
    Value first = range->lower.items[0];
    if (spec->unit.length > 0) {
        int64_t start = moment_of_value(type, first),
                next = period_add(unit, period_start(unit, start), (int32_t)spec->step);
        range->upper = moment_bound(type, MIN(next, moment_of_value(type, end)), arena);
        range->name = str_format(arena, "p_%.*s", STR_ARG(period_label(unit, start, arena)));
        return;
    }
    first = first.null ? (Value){.integer = type_min(type)} : first;
    Value next = end;
    if ((u128)end.integer - (u128)first.integer > spec->step)
        next.integer = first.integer + spec->step;
    range->upper = (Values){arena_copy(arena, &next, sizeof next), 1, 1};
    Str from = partition_value_text(type, first, arena), to = partition_value_text(type, next, arena);
    range->name = str_format(arena, "p_%.*s_%.*s", STR_ARG(from), STR_ARG(to));
}

static Status add_series(Adding *adding, const PartitionSpec *spec, TablePartition whole, Error *err)
{
    const Partitioning *partitioning = adding->partitioning;
    Type type = partition_type(partitioning, 0);
    Unit unit = UNIT_DAY;
    if (partitioning->columns.count > 1 || whole.upper.count == 0 ||
        partition_keys_compare(partitioning, whole.lower, whole.upper) >= 0)
        return fail(err, ERR_INVALID,
                    "FROM .. TO takes one partition column, and two values of which the first is less");
    if (spec->step < 1 || (spec->unit.length > 0 && spec->step > INT32_MAX))
        return fail(err, ERR_INVALID, "The INTERVAL of partitions must be between 1 and %d", INT32_MAX);
    if (spec->unit.length > 0)
        TRY(read_unit(spec->unit, type, &unit, err));
    else if (!type_is_integer(type))
        return fail(err, ERR_INVALID,
                    "FROM .. TO takes an integer column, or a date and a unit such as INTERVAL 1 DAY");
    for (TablePartition range = whole; partition_keys_compare(partitioning, range.lower, whole.upper) < 0;
         range.lower = range.upper) {
        take_step(adding, spec, unit, whole.upper.items[0], &range);
        TRY(add(adding, range, spec->wish, err));
    }
    return OK;
}

static Status add_spec(Adding *adding, const PartitionSpec *spec, Error *err)
{
    TablePartition partition = {.name = spec->name};
    bool is_list = adding->partitioning->kind == PARTITION_LIST;
    if (is_list != (spec->kind == SPEC_LIST))
        return fail(err, ERR_INVALID,
                    is_list ? "You can only use in values to create list partitions"
                            : "You can only use fixed or less than values to create range partitions");
    if (is_list) {
        TRY(read_listed(adding, spec, &partition.listed, err));
        return add(adding, partition, spec->wish, err);
    }
    TRY(read_bound(adding, spec->lower, false, &partition.lower, err));
    TRY(read_bound(adding, spec->upper, true, &partition.upper, err));
    if (spec->kind == SPEC_LESS_THAN)
        start_after_previous(adding->partitioning, &partition);
    if (partition.lower.count < adding->partitioning->columns.count)
        return fail(err, ERR_INVALID,
                    "No range can start with LESS THAN after one that ends with MAXVALUE: give both bounds");
    return spec->kind == SPEC_SERIES ? add_series(adding, spec, partition, err)
                                     : add(adding, partition, spec->wish, err);
}

static Adding begin_adding(Command *command, Edit *edit, const CatalogTable *old)
{
    Adding adding = {.command = command, .edit = edit, .arena = edit_arena(edit), .table = *old};
    adding.partitioning = table_copy_partitioning(&adding.table, adding.arena);
    return adding;
}

static Status finish_adding(const Adding *adding, const CatalogTable *old, Error *err)
{
    TRY(partitioning_check(adding->partitioning, adding->arena, err));
    TRY(edit_renew_catch_all(adding->edit, adding->partitioning, err));
    edit_redefine_table(adding->edit, old, adding->table);
    return OK;
}

Status add_partitions(Command *command, Edit *edit, const CatalogTable *old, PartitionSpecs specs, Error *err)
{
    Adding adding = begin_adding(command, edit, old);
    uint64_t vault = snapshot_group(edit_state(edit), old->schema.group)->vault;
    FOR_EACH (spec, specs) {
        TRY(check_allocation(command, spec->wish.allocation, vault, err));
        TRY(add_spec(&adding, spec, err));
    }
    return finish_adding(&adding, old, err);
}

Status add_partitions_like(Command *command, Edit *edit, const CatalogTable *old, const Partitioning *model,
                           Error *err)
{
    Adding adding = begin_adding(command, edit, old);
    FOR_EACH (original, model->partitions) {
        TablePartition partition = *original;
        partition.id = 0;
        const TableGroup *group = snapshot_group(command->snapshot, original->group);
        TRY(add(&adding, partition,
                group->kind == GROUP_DEFAULT ? (PartitionWish){0}
                                             : (PartitionWish){original->shard_count, group->allocation},
                err));
    }
    return finish_adding(&adding, old, err);
}

Status apply_dynamic_rule(Command *command, Edit *edit, uint64_t id, Error *err)
{
    const CatalogTable *table = snapshot_table_by_id(edit_state(edit), id);
    const TableGroup *group = snapshot_group(edit_state(edit), table->schema.group);
    DynamicRule rule;
    TRY(dynamic_rule_read(table, edit_arena(edit), &rule, err));
    if (!rule.enabled)
        return OK;
    if (group->vault)
        rule.allocation = (Allocation){0};
    if (group->kind == GROUP_NAMED) {
        TRY(edit_partition_group(edit, &table->schema,
                                 (PartitionWish){(uint32_t)rule.buckets, rule.allocation}, &group, err));
    } else if (rule.allocation.count > 0) {
        Sites sites = replicas_sites(edit_state(edit), &command->liveness, edit_arena(edit));
        TRY(placement_check(sites, rule.allocation, edit_arena(edit), err));
        TRY(check_min_load_replicas(table->min_load_replicas, rule.allocation, err));
    }
    TRY(command_may_allocate(command, rule.allocation.count > 0 ? rule.allocation : group->allocation, err));
    return edit_follow_clock(edit, table, command->request->context.now, err);
}
