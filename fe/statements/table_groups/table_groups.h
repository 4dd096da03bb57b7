/* fe/statements/table_groups/table_groups.h: which table group a table joins or founds. Inside a change, but
 * for the last two. */
#pragma once
#include "fe/catalog/groups.h"
#include "fe/statements/command.h"

/* Each part may be missing. */
typedef struct {
    Str name;
    bool colocated; /* it was named by colocate_with */
    uint32_t buckets;
    Allocation allocation;
    bool has_vault;
    uint64_t vault; /* 0 for local disks */
} GroupWish;

GroupWish group_as_wish(const TableGroup *group);

/* Fails unless the vault, if there is one, still exists and the caller may put tables in it. */
MUST_USE Status require_vault_usage(const Command *command, const Snapshot *state, uint64_t vault,
                                    Error *err);

/* The group that is named, if it exists, or NULL. Fails if the table cannot join or found it. */
MUST_USE Status group_to_join(Edit *edit, const Database *database, const Table *schema, GroupWish wish,
                              const TableGroup **out, Error *err);

/* From these two, a new group comes back placed, and not yet stored. */
MUST_USE Status group_for_table(Command *command, Edit *edit, const Database *database, const Table *schema,
                                GroupWish wish, TableGroup *out, Error *err);
MUST_USE Status group_found(Command *command, Edit *edit, const Database *database, GroupWish wish,
                            TableGroup *out, Error *err);

/* After the database's properties have changed from those of `old`. */
MUST_USE Status check_default_group(Command *command, Edit *edit, const Database *old,
                                    const Database *database, Error *err);

Status fail_unknown_group(Str name, Error *err);

/* [database.]name; a global one has no database. */
GrantLevel parse_group_name(Command *command);
MUST_USE Status require_group(const Snapshot *snapshot, GrantLevel name, Arena *arena, const TableGroup **out,
                              Error *err);
