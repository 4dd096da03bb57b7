/* fe/catalog/labels.h: lets a client that does not know whether its load committed send it again. */
#pragma once
#include "fe/catalog/catalog.h"

/* Fails if a load has committed under this label in the table's database. An empty label is always free. */
MUST_USE Status label_check(const Snapshot *snapshot, const Table *table, Str label, Error *err);

/* The same, and then takes it for `load`. */
MUST_USE Status edit_take_label(Edit *edit, const Table *table, Str label, uint64_t load, Error *err);

/* Forgets those that are more than three days old. It takes no argument. */
ChangeFunction change_expire_labels;
