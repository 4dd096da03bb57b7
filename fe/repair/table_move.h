/* fe/repair/table_move.h: how far a table is on its way to another group or layout, for SQL and the console.
 * Not on the loop. */
#pragma once
#include "fe/catalog/snapshot.h"

typedef struct {
    const TableGroup *target; /* NULL if the table is not moving */
    bool reshards, changes_vault;
    uint64_t rows_done;
    Str reason; /* why it waits, or empty */
} TableMove;

TableMove table_move(const Snapshot *snapshot, const Table *table, Liveness liveness, Arena *arena);
