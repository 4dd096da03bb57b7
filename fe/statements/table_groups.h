/* fe/statements/table_groups.h: which table group a new table joins or founds. Inside a change. */
#pragma once
#include "fe/statements/command.h"

/* Each part may be missing. */
typedef struct {
    Str colocate_with;
    uint32_t buckets;
    Allocation allocation;
} GroupWish;

/* A new group comes back placed, and not yet stored. */
MUST_USE Status group_for_table(Command *command, Edit *edit, const Database *database, const Table *schema,
                                GroupWish wish, TableGroup *out, Error *err);

/* The colocate group that `name` means in `database`, or NULL. */
const TableGroup *find_named_group(const Snapshot *snapshot, uint64_t database, Str name, Arena *arena);

bool group_name_is_global(Str name);
