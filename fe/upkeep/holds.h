/* fe/upkeep/holds.h: which tables each running plan reads. A snapshot that is held keeps every file in it
 * from deletion; a hold narrows that to these tables, so that one long statement delays no other table's. All
 * on the loop. */
#pragma once
#include "fe/catalog/catalog.h"
#include "sql/base/id_map.h"
#include "sql/plan/plan.h"

typedef struct {
    const Snapshot *snapshot; /* NULL while it is not in force */
    Plans scans;
} Hold;

typedef struct {
    IdMap all;               /* by address */
    struct Readers *readers; /* the other frontends, while this one leads them */
} Holds;

/* The caller has a reference to `snapshot` until hold_end. Either call may be repeated. */
void hold_begin(Holds *holds, Hold *hold, const Snapshot *snapshot, Plans scans);
void hold_end(Holds *holds, Hold *hold);

/* A table as of a version of the catalog. */
typedef struct {
    uint64_t id, version;
} TableInUse;

/* What anyone may still read. Any thread may look at it. */
typedef struct {
    uint64_t oldest_version; /* of the holders of whole snapshots */
    LIST(TableInUse) tables;
} InUse;

InUse holds_in_use(const Holds *holds, Catalog *catalog, Arena *arena); /* by all frontends: for the leader */
InUse holds_in_use_here(const Holds *holds, Catalog *catalog, Arena *arena);
bool is_in_use(const InUse *in_use, const Garbage *garbage);
