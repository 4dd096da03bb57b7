/* fe/catalog/retag.h: renaming a resource group wherever the catalog names it. Within a change, as in
 * edit.h. */
#pragma once
#include "fe/catalog/edit.h"

/* Renames it in backends, allocations, users' properties, grants and workload groups, so that no replica
 * moves and nobody's rights change. Fails if any of those has the new name already. */
MUST_USE Status edit_rename_tag(Edit *edit, Str from, Str to, Error *err);
