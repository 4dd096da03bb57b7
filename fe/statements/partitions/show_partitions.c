/* A table's partitions as SHOW CREATE TABLE, SHOW PARTITIONS, SHOW DYNAMIC PARTITION TABLES and
 * information_schema give them. */
#include "fe/catalog/groups.h"
#include "fe/catalog/replicas.h"
#include "fe/statements/metadata/descriptions.h"
#include "fe/statements/partitions/dynamic_partitions.h"
#include "fe/statements/partitions/partition_definition.h"
#include "sql/base/words.h"

static Str column_names(const Table *schema, bool quoted, Arena *arena)
{
    Names names = {0};
    for (size_t i = 0; i < schema->partitioning->columns.count; i++) {
        Str name = schema->columns.items[partition_position(schema, i)].name;
        LIST_PUSH(arena, &names, quoted ? quote_name(name, arena) : name);
    }
    return join_names(names, ", ", arena);
}

/* What is in the parentheses of PARTITION BY. */
static Str partition_expression(const Table *schema, bool quoted, Arena *arena)
{
    Str columns = column_names(schema, quoted, arena), unit = schema->partitioning->unit;
    return unit.length > 0 ? str_format(arena, "date_trunc(%s, '%.*s')", columns.data, STR_ARG(unit))
                           : columns;
}

static const char *method_name(const Partitioning *partitioning)
{
    return partitioning->kind == PARTITION_RANGE ? "RANGE" : "LIST";
}

/* SHOW CREATE TABLE */

static void print_values(Buffer *sql, const Partitioning *partitioning, const TablePartition *partition)
{
    if (partitioning->kind == PARTITION_RANGE) {
        buffer_append_byte(sql, '[');
        partition_key_print(partitioning, partition->lower, true, sql);
        buffer_printf(sql, ", ");
        partition_key_print(partitioning, partition->upper, true, sql);
    }
    for (size_t i = 0; i < partition->listed.count; i += partitioning->columns.count) {
        buffer_printf(sql, "%s", i == 0 ? "(" : ", ");
        partition_key_print(partitioning, partition_key_at(partitioning, partition->listed, i), false, sql);
    }
    if (partition->lower.count + partition->listed.count > 0)
        buffer_append_byte(sql, ')');
}

/* Doris's dumps lose these. Here a restored partition is where it was. */
static void print_differences(Buffer *sql, const Command *command, const Table *schema,
                              const TablePartition *partition)
{
    Allocation own = snapshot_group(command->snapshot, partition->group)->allocation;
    if (!allocation_equal(own, snapshot_group(command->snapshot, schema->group)->allocation))
        buffer_printf(sql, " (\"replication_allocation\" = \"%s\")",
                      allocation_format(own, command->arena).data);
}

void print_partition_clause(Buffer *sql, const Command *command, const CatalogTable *table)
{
    const Table *schema = &table->schema;
    const Partitioning *partitioning = schema->partitioning;
    if (!table_is_partitioned(schema))
        return;
    buffer_printf(sql, "\n%sPARTITION BY %s(%s)\n(", partitioning->automatic ? "AUTO " : "",
                  method_name(partitioning), partition_expression(schema, true, command->arena).data);
    FOR_EACH (partition, partitioning->partitions) {
        buffer_printf(sql, "%sPARTITION %s%s", partition == partitioning->partitions.items ? "" : ",\n",
                      quote_name(partition->name, command->arena).data,
                      partition->lower.count    ? " VALUES "
                      : partition->listed.count ? " VALUES IN "
                                                : "");
        print_values(sql, partitioning, partition);
        print_differences(sql, command, schema, partition);
    }
    buffer_append_byte(sql, ')');
}

/* information_schema */

void list_partition_status(Listing *listing, const Command *command, const CatalogTable *table,
                           const TablePartition *partition)
{
    const Table *schema = &table->schema;
    const Partitioning *partitioning = schema->partitioning;
    if (table_is_partitioned(schema)) {
        Buffer values = {0};
        print_values(&values, partitioning, partition);
        listing_text(listing, partition->name);
        listing_null(listing);
        listing_number(listing, (uint64_t)(partition - partitioning->partitions.items) + 1);
        listing_null(listing);
        listing_constants(listing, method_name(partitioning));
        listing_null(listing);
        listing_text(listing, partition_expression(schema, false, listing->arena));
        listing_null(listing);
        listing_text(listing, buffer_finish(&values, listing->arena));
    } else {
        listing_constants(listing, "\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N|\\N");
    }
    const Partition *stored = snapshot_partition(command->snapshot, partition->id);
    Tablet totals = partition_totals(stored);
    listing_number(listing, totals.rows);
    listing_number(listing, totals.rows ? totals.bytes / totals.rows : 0);
    listing_number(listing, totals.bytes);
    listing_constants(listing, "\\N|0|\\N|\\N");
    listing_time(listing, stored->version_time, command->request->context.time_zone);
    listing_constants(listing, "\\N|\\N|||\\N");
}

/* SHOW PARTITIONS */

/* types: [DATEV2, INT]; keys: [2024-01-01, 7]; */
static void describe_key(Buffer *out, const Partitioning *partitioning, Values key, Arena *arena)
{
    Names types = {0}, values = {0};
    for (size_t i = 0; i < partitioning->columns.count; i++) {
        Type type = partition_type(partitioning, i);
        TypeName name = type_name(type);
        Str stem = word_upper((Str){name.text, strcspn(name.text, "(")}, arena);
        LIST_PUSH(arena, &types,
                  str_format(arena, "%.*s%s", STR_ARG(stem), type_is_temporal(type) ? "V2" : ""));
        Value value = i < key.count ? key.items[i] : (Value){.null = true};
        if (i < key.count && value.null && partitioning->kind == PARTITION_RANGE)
            value = (Value){.integer = type_min(type)};
        LIST_PUSH(arena, &values,
                  i >= key.count ? STR("MAXVALUE")
                  : value.null   ? STR("NULL")
                                 : partition_value_text(type, value, arena));
    }
    buffer_printf(out, "types: [%s]; keys: [%s]; ", join_names(types, ", ", arena).data,
                  join_names(values, ", ", arena).data);
}

static Str describe_range(const Partitioning *partitioning, const TablePartition *partition, Arena *arena)
{
    if (partitioning->kind == PARTITION_NONE)
        return STR("");
    Buffer text = {0};
    buffer_append_byte(&text, '[');
    if (partitioning->kind == PARTITION_RANGE) {
        describe_key(&text, partitioning, partition->lower, arena);
        buffer_printf(&text, "..");
        describe_key(&text, partitioning, partition->upper, arena);
    }
    for (size_t i = 0; i < partition->listed.count; i += partitioning->columns.count) {
        buffer_printf(&text, "%s", i > 0 ? ", " : "");
        describe_key(&text, partitioning, partition_key_at(partitioning, partition->listed, i), arena);
    }
    buffer_append_byte(&text, partitioning->kind == PARTITION_RANGE ? ')' : ']');
    return buffer_finish(&text, arena);
}

static void list_partition(Listing *listing, const Command *command, const Table *schema,
                           const TablePartition *defined)
{
    Arena *arena = listing->arena;
    const Partition *partition = snapshot_partition(command->snapshot, defined->id);
    const TableGroup *group = snapshot_group(command->snapshot, defined->group);
    Allocation allocation = group->allocation;
    Names hashed = {0};
    FOR_EACH (position, schema->hash_columns)
        LIST_PUSH(arena, &hashed, schema->columns.items[*position].name);
    uint64_t bytes = 0;
    FOR_EACH (tablet, partition->tablets)
        bytes += tablet->bytes * (group->vault ? 1 : tablet->replicas.count);
    listing_number(listing, partition->id);
    listing_text(listing, partition_name(schema, defined));
    listing_number(listing, partition->version);
    listing_time(listing, partition->version_time, command->request->context.time_zone);
    listing_constants(listing, "NORMAL");
    listing_text(listing, column_names(schema, false, arena));
    listing_text(listing, describe_range(schema->partitioning, defined, arena));
    listing_text(listing, hashed.count > 0 ? join_names(hashed, ", ", arena) : STR("RANDOM"));
    listing_number(listing, defined->shard_count);
    listing_number(listing, allocation_total(allocation));
    listing_constants(listing, "HDD|9999-12-31 23:59:59");
    listing_text(listing, group_vault_name(command->snapshot, group));
    listing_null(listing);
    listing_size(listing, bytes);
    listing_bool(listing, false);
    listing_text(listing, allocation_format(allocation, arena));
    listing_bool(listing, true);
}

Status show_partitions(Command *command, Error *err)
{
    parser_expect(command->parser, "FROM");
    GrantLevel name = parse_table(command);
    Names names = accept_partition_names(command->parser);
    ListingFilter filter = parse_listing_filter(command->parser);

    const CatalogTable *table;
    TablePartitions chosen;
    TRY(finish_with_table(command, name, ANY_PRIVILEGE, &table, err));
    TRY(require_kind(table, false, err));
    TRY(chosen_partitions(&table->schema, names, command->arena, &chosen, err));
    Listing listing = listing_make(
        command->arena,
        "PartitionId PartitionName:exact VisibleVersion VisibleVersionTime State PartitionKey Range "
        "DistributionKey Buckets ReplicationNum StorageMedium CooldownTime RemoteStoragePolicy "
        "LastConsistencyCheckTime DataSize IsInMemory ReplicaAllocation IsMutable");
    FOR_EACH (partition, chosen)
        list_partition(&listing, command, &table->schema, *partition);

    return listing_send(&listing, filter, command->request, err);
}

/* SHOW DYNAMIC PARTITION TABLES */

static void list_start_of(Listing *listing, const DynamicRule *rule)
{
    static const char *const ENDINGS[] = {"th", "st", "nd", "rd"};
    int day = rule->day_of_month;
    if (rule->unit == UNIT_WEEK)
        listing_text(listing, word_upper(str_of(weekday_names[rule->day_of_week - 1]), listing->arena));
    else if (rule->unit == UNIT_MONTH)
        listing_printf(listing, "%d%s", day, ENDINGS[day % 20 < 4 ? day % 20 : 0]);
    else
        listing_null(listing);
}

/* State and LastCreatePartitionMsg. Partitions that are due and have nowhere to go are an error. */
static void list_trouble(Listing *listing, const Command *command, const Table *schema,
                         const DynamicRule *rule, Allocation allocation)
{
    Error err = {0};
    if (dynamic_due(rule, schema, clock_wall(), listing->arena).count > 0)
        err.status = placement_check(replicas_sites(command->snapshot, &command->liveness, listing->arena),
                                     allocation, listing->arena, &err);
    listing_constants(listing, err.status == OK ? "NORMAL" : "ERROR");
    if (err.status == OK)
        listing_null(listing);
    else
        listing_printf(listing, "%s", err.message);
}

static void list_rule(Listing *listing, const Command *command, const CatalogTable *table,
                      const DynamicRule *rule)
{
    const TableGroup *group = snapshot_group(command->snapshot, table->schema.group);
    Allocation allocation = rule->allocation.count > 0 && group->kind != GROUP_NAMED && !group->vault
                                ? rule->allocation
                                : group->allocation;
    const Property *reserved = properties_find(table->properties, DYNAMIC_PREFIX "reserved_history_periods");
    listing_text(listing, table->schema.name);
    listing_bool(listing, rule->enabled);
    listing_text(listing, word_upper(str_of(units[rule->unit].name), listing->arena));
    listing_printf(listing, "%d", rule->start);
    listing_printf(listing, "%d", rule->end);
    listing_text(listing, rule->prefix);
    listing_number(listing, rule->buckets ? (uint64_t)rule->buckets : table->schema.shard_count);
    listing_number(listing, allocation_total(allocation));
    listing_text(listing, allocation_format(allocation, listing->arena));
    list_start_of(listing, rule);
    listing_time(listing, table->rescheduled, command->request->context.time_zone);
    listing_time(listing, table->rescheduled, command->request->context.time_zone);
    list_trouble(listing, command, &table->schema, rule, allocation);
    listing_null(listing);
    listing_text(listing, reserved ? reserved->value : STR("NULL"));
}

Status show_dynamic_partition_tables(Command *command, Error *err)
{
    Str database = parse_from_database(command);
    require_database(command, database);
    TRY(parser_finish(command->parser));
    TRY(access_use_database(command->snapshot, command->who, database, err));
    Listing listing = listing_make(
        command->arena,
        "TableName Enable TimeUnit Start End Prefix Buckets ReplicationNum ReplicaAllocation StartOf "
        "LastUpdateTime "
        "LastSchedulerTime State LastCreatePartitionMsg LastDropPartitionMsg ReservedHistoryPeriods");
    CatalogTables tables = visible_tables(command, database);
    FOR_EACH (table, tables) {
        DynamicRule rule;
        TRY(dynamic_rule_read(*table, command->arena, &rule, err));
        if (rule.given && table_is_partitioned(&(*table)->schema))
            list_rule(&listing, command, *table, &rule);
    }
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}
