#include "fe/statements/schema/properties.h"
#include "fe/catalog/replicas.h"
#include "fe/catalog/vaults.h"
#include "fe/statements/schema/table_definition.h"
#include "sql/base/words.h"
#include "sql/types/convert.h"

enum {
    PROPERTY_BYTES_MAX = 65535,
    OF_TABLES = OF_NEW_TABLE | OF_TABLE,
    OF_GROUPS = OF_NEW_GROUP | OF_GROUP,
    OF_ALL = OF_DATABASE | OF_TABLES | OF_GROUPS | OF_PARTITION
};

Status property_check(Properties given, const Property *property, Error *err)
{
    for (const Property *earlier = given.items; earlier < property; earlier++)
        if (str_equal_fold(earlier->key, property->key))
            return fail(err, ERR_INVALID, "Property '%.*s' is given twice", STR_ARG(property->key));
    if (property->value.length > PROPERTY_BYTES_MAX)
        return fail(err, ERR_TOO_LONG, "A property's value may have at most %d bytes", PROPERTY_BYTES_MAX);
    return OK;
}

Status property_bool(Property property, bool *out, Error *err)
{
    *out = str_is(property.value, "true");
    if (!*out && !str_is(property.value, "false"))
        return fail(err, ERR_INVALID, "Property '%.*s' must be true or false, not '%.*s'",
                    STR_ARG(property.key), STR_ARG(property.value));
    return OK;
}

Status property_limit(Property property, uint64_t max, uint64_t *out, Error *err)
{
    Value value;
    bool whole = value_parse(type_of(TYPE_BIGINT), property.value, &value) == CONVERTED &&
                 !memchr(property.value.data, '.', property.value.length);
    if (!whole || value.integer < -1 || value.integer == 0 || value.integer > max)
        return fail(err, ERR_INVALID, "Property '%.*s' must be between 1 and %" PRIu64 ", or -1, not '%.*s'",
                    STR_ARG(property.key), max, STR_ARG(property.value));
    *out = value.integer < 0 ? 0 : (uint64_t)value.integer;
    return OK;
}

void warn_no_effect(Command *command, Property property)
{
    request_warn(command->request, ERR_UNSUPPORTED,
                 "Property '%.*s' tunes Doris's internals and has no effect here", STR_ARG(property.key));
}

Properties properties_merge(Properties old, Properties changed, Arena *arena)
{
    Properties merged = LIST_COPY(arena, old);
    FOR_EACH (property, changed) {
        Property *same = (Property *)properties_find(merged, str_copy(arena, property->key).data);
        if (same)
            *same = *property;
        else
            LIST_PUSH(arena, &merged, *property);
    }
    return merged;
}

typedef struct {
    Command *command;
    PropertyOwner owner;
    PropertyValues *values;
} Reading;

static Status read_allocation(Reading *reading, Property property, Error *err)
{
    Arena *arena = reading->command->arena;
    PropertyValues *values = reading->values;
    bool is_default = str_is(str_slice(property.key, 0, strlen("default.")), "default.");
    bool *given = is_default ? &values->for_future : &values->for_present;
    if (*given)
        return fail(err, ERR_INVALID, "Give only one of replication_allocation and replication_num");
    *given = values->has_allocation = true;
    if (reading->owner == OF_DATABASE && property.value.length == 0)
        return OK;
    Allocation earlier = values->allocation;
    bool is_number =
        str_is(property.key, "replication_num") || str_is(property.key, "default.replication_num");
    TRY((is_number ? allocation_parse_number : allocation_parse)(property.value, arena, &values->allocation,
                                                                 err));
    if (earlier.count > 0 && !allocation_equal(earlier, values->allocation))
        return fail(err, ERR_INVALID,
                    "replication_allocation and default.replication_allocation must be the same when they "
                    "are set together");
    return OK;
}

static Status check_group_name(Str name, Error *err)
{
    if (name.length > NAME_BYTES_MAX)
        return fail(err, ERR_NAME_TOO_LONG, "The name of a table group may have %d bytes", NAME_BYTES_MAX);
    return OK;
}

static Status read_group(Reading *reading, Property property, Error *err)
{
    PropertyValues *values = reading->values;
    if (values->has_group && !str_equal(values->group.name, property.value))
        return fail(err, ERR_INVALID, "table_group and colocate_with name different groups");
    values->has_group = true;
    values->group.name = property.value;
    values->group.colocated |= str_is(property.key, "colocate_with");
    return check_group_name(property.value, err);
}

static Status keep_default_group(Reading *reading, Property property, Error *err)
{
    LIST_PUSH(reading->command->arena, &reading->values->kept,
              (Property){STR(DEFAULT_GROUP_PROPERTY), property.value});
    return check_group_name(property.value, err);
}

/* A database keeps the name, and a table's is that of its group. */
static Status read_vault(Reading *reading, Property property, Error *err)
{
    Command *command = reading->command;
    GroupWish *wish = &reading->values->group;
    wish->has_vault = true;
    if (reading->owner == OF_DATABASE)
        LIST_PUSH(command->arena, &reading->values->kept, (Property){STR(VAULT_PROPERTY), property.value});
    if (property.value.length == 0)
        return OK;
    const StorageVault *vault;
    TRY(require_known_vault(command->snapshot, property.value, &vault, err));
    wish->vault = vault->settings.id;
    return OK;
}

static Status keep_cache_ttl(Reading *reading, Property property, Error *err)
{
    uint64_t seconds;
    LIST_PUSH(reading->command->arena, &reading->values->kept, property);
    return str_is(property.value, "0") ? OK : property_limit(property, INT32_MAX, &seconds, err);
}

/* A dump's id for something that it also names. */
static Status ignore(Reading *reading, Property property, Error *err)
{
    (void)err;
    warn_no_effect(reading->command, property);
    return OK;
}

static Status read_shard_count(Reading *reading, Property property, Error *err)
{
    uint64_t count;
    TRY(property_limit(property, BUCKETS_MAX, &count, err));
    reading->values->group.buckets = (uint32_t)count;
    return OK;
}

static Status read_min_load_replicas(Reading *reading, Property property, Error *err)
{
    uint64_t count;
    TRY(property_limit(property, REPLICAS_MAX, &count, err));
    reading->values->has_min_load_replicas = true;
    reading->values->min_load_replicas = (uint32_t)count;
    return OK;
}

static Status read_without_keys(Reading *reading, Property property, Error *err)
{
    LIST_PUSH(reading->command->arena, &reading->values->kept, property);
    return property_bool(property, &reading->values->without_keys, err);
}

/* Doris's other way, merging on read, gives the same results. */
static Status read_merge_on_write(Reading *reading, Property property, Error *err)
{
    bool enabled;
    LIST_PUSH(reading->command->arena, &reading->values->kept, property);
    TRY(property_bool(property, &enabled, err));
    if (!enabled)
        warn_no_effect(reading->command, property);
    return OK;
}

static Status keep_switch(Reading *reading, Property property, Error *err)
{
    bool on;
    TRY(property_bool(property, &on, err));
    property.value = on ? STR("true") : STR("false");
    LIST_PUSH(reading->command->arena, &reading->values->kept, property);
    return OK;
}

static Status read_sequence(Reading *reading, Property property, Error *err)
{
    if (reading->values->sequence.key.data)
        return fail(err, ERR_INVALID, "The sequence_col and sequence_type cannot be set at the same time");
    reading->values->sequence = property;
    LIST_PUSH(reading->command->arena, &reading->values->kept, property);
    return OK;
}

static Status keep_without_effect(Reading *reading, Property property, Error *err)
{
    (void)err;
    LIST_PUSH(reading->command->arena, &reading->values->kept, property);
    warn_no_effect(reading->command, property);
    return OK;
}

/* They are read together, once they are the table's. */
static Status keep_dynamic(Reading *reading, Property property, Error *err)
{
    if (str_is(property.key, "dynamic_partition.replication_num")) { /* so that either replaces the other */
        Allocation allocation;
        TRY(allocation_parse_number(property.value, reading->command->arena, &allocation, err));
        property = (Property){STR("dynamic_partition.replication_allocation"),
                              allocation_format(allocation, reading->command->arena)};
    }
    LIST_PUSH(reading->command->arena, &reading->values->kept, property);
    return OK;
}

/* Dumps list some of these even when they are off. */
static Status refuse(Reading *reading, Property property, Error *err)
{
    (void)reading;
    if (property.value.length == 0 || str_is(property.value, "false"))
        return OK;
    return fail(err, ERR_UNSUPPORTED, "Property '%.*s' is not supported", STR_ARG(property.key));
}

/* These tune the inside of Doris. */
static const char *const TUNING_KEYS[] = {
    "bloom_filter_columns",
    "bloom_filter_fpp",
    "compaction_policy",
    "compression",
    "enable_mow_light_delete",
    "enable_single_replica_compaction",
    "estimate_partition_size",
    "group_commit_data_bytes",
    "group_commit_interval_ms",
    "in_memory",
    "inverted_index_storage_format",
    "is_being_synced",
    "light_schema_change",
    "row_store_columns",
    "row_store_page_size",
    "skip_write_index_on_load",
    "storage_cooldown_time",
    "storage_format",
    "storage_medium",
    "storage_page_size",
    "store_row_column",
    "time_series_compaction_empty_rowsets_threshold",
    "time_series_compaction_file_count_threshold",
    "time_series_compaction_goal_size_mbytes",
    "time_series_compaction_level_threshold",
    "time_series_compaction_time_threshold_seconds",
    NULL,
};

static const struct {
    Words keys; /* one that ends in a dot is a prefix */
    unsigned owners;
    Status (*read)(Reading *reading, Property property, Error *err);
} known[] = {
    {WORDS("replication_allocation", "replication_num"), OF_ALL, read_allocation},
    {WORDS("default.replication_allocation", "default.replication_num"), OF_TABLE, read_allocation},
    {WORDS("colocate_with", "table_group"), OF_TABLES, read_group},
    {WORDS(DEFAULT_GROUP_PROPERTY), OF_DATABASE, keep_default_group},
    {WORDS(VAULT_PROPERTY), OF_DATABASE | OF_TABLES | OF_NEW_GROUP, read_vault},
    {WORDS(CACHE_TTL_PROPERTY), OF_TABLES, keep_cache_ttl},
    {WORDS("shard_count", "shards", "buckets", "bucket_num"), OF_GROUPS, read_shard_count},
    {WORDS("min_load_replica_num"), OF_TABLES, read_min_load_replicas},
    {WORDS("enable_duplicate_without_keys_by_default"), OF_NEW_TABLE, read_without_keys},
    {WORDS("function_column.sequence_col", "function_column.sequence_type"), OF_NEW_TABLE, read_sequence},
    {WORDS("enable_unique_key_merge_on_write"), OF_TABLES, read_merge_on_write},
    {WORDS("disable_auto_compaction"), OF_TABLES, keep_switch},
    {WORDS("binlog.enable", "binlog.ttl_seconds", "binlog.max_bytes", "binlog.max_history_nums"),
     OF_DATABASE | OF_TABLES, keep_without_effect},
    {WORDS("storage_vault_id"), OF_NEW_TABLE, ignore},
    {TUNING_KEYS, OF_TABLES, keep_without_effect},
    {WORDS("dynamic_partition."), OF_TABLES, keep_dynamic},
    {WORDS("in_memory", "storage_cooldown_time", "storage_medium"), OF_PARTITION, keep_without_effect},
    {WORDS("enable_unique_key_partial_update", "enable_unique_key_skip_bitmap_column", "function_column.",
           "storage_policy"),
     OF_DATABASE | OF_TABLES | OF_PARTITION, refuse},
};

static bool is_among(Str key, Words keys)
{
    for (; *keys; keys++) {
        Str candidate = str_of(*keys);
        bool is_prefix = candidate.data[candidate.length - 1] == '.';
        if (is_prefix ? str_starts_with(key, candidate) : str_equal_fold(key, candidate))
            return true;
    }
    return false;
}

static Status read_property(Reading *reading, Property property, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].owners & reading->owner && is_among(property.key, known[i].keys))
            return known[i].read(reading, property, err);
    return fail(err, ERR_INVALID, "Unknown properties: [%.*s]", STR_ARG(property.key));
}

Status properties_read(Command *command, Properties given, PropertyOwner owner, PropertyValues *out,
                       Error *err)
{
    *out = (PropertyValues){0};
    FOR_EACH (property, given) {
        TRY(property_check(given, property, err));
        TRY(read_property(&(Reading){command, owner, out}, *property, err));
    }
    return OK;
}

Status check_allocation(Command *command, Allocation allocation, uint64_t vault, Error *err)
{
    if (vault || allocation.count == 0)
        return OK;
    TRY(command_may_allocate(command, allocation, err));
    Sites sites = replicas_sites(command->snapshot, &command->liveness, command->arena);
    return placement_check(sites, allocation, command->arena, err);
}

Status check_min_load_replicas(uint32_t count, Allocation allocation, Error *err)
{
    if (allocation.count > 0 && count > allocation_total(allocation))
        return fail(err, ERR_INVALID, "min_load_replica_num is %u, and the table has only %u replicas", count,
                    allocation_total(allocation));
    return OK;
}
