/* fe/statements/schema/properties.h: reading the PROPERTIES of databases, tables and groups. One that only
 * tunes Doris's internals is kept, with a warning. One that would change results works or is refused. */
#pragma once
#include "fe/statements/table_groups/table_groups.h"

typedef enum {
    OF_DATABASE = 1,
    OF_NEW_TABLE = 2,
    OF_TABLE = 4,
    OF_GROUP = 8,
    OF_PARTITION = 16,
    OF_NEW_GROUP = 32
} PropertyOwner;

typedef struct {
    bool has_allocation;
    bool for_present, for_future; /* partitions: it was given without `default.`, and with it */
    Allocation allocation;        /* only a database's may be given and empty, which unsets it */
    bool has_group;
    GroupWish group; /* without an allocation, and with the vault if one is named */
    bool has_min_load_replicas;
    uint32_t min_load_replicas; /* 0 for a majority */
    bool without_keys;
    Property sequence; /* function_column.sequence_col or sequence_type */
    Properties kept;   /* those that SHOW CREATE prints as they were given */
} PropertyValues;

MUST_USE Status properties_read(Command *command, Properties given, PropertyOwner owner, PropertyValues *out,
                                Error *err);

/* Against the caller's rights and the live backends. An allocation is ignored where there is a vault. */
MUST_USE Status check_allocation(Command *command, Allocation allocation, uint64_t vault, Error *err);

/* `old`, with `changed` replacing those of the same keys. */
Properties properties_merge(Properties old, Properties changed, Arena *arena);

/* Refuses a key that is given twice, and a value too long to keep. */
MUST_USE Status property_check(Properties given, const Property *property, Error *err);

MUST_USE Status property_bool(Property property, bool *out, Error *err);

/* From 1 to `max`; or -1, which unsets it and reads as 0. */
MUST_USE Status property_limit(Property property, uint64_t max, uint64_t *out, Error *err);

void warn_no_effect(Command *command, Property property);

MUST_USE Status check_min_load_replicas(uint32_t count, Allocation allocation, Error *err);

/* move_table.c: the rest of ALTER TABLE, after its properties and after DISTRIBUTED BY. */
MUST_USE Status move_table(Command *command, GrantLevel name, PropertyValues values, Error *err);
MUST_USE Status redistribute_table(Command *command, GrantLevel name, Error *err);
