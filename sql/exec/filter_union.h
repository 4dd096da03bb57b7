/* sql/exec/filter_union.h: takes joins' runtime filters across an exchange. Each receiver writes what its
 * own joins know, and a sender may drop the rows that no receiver wants. While no scan runs. */
#pragma once
#include "sql/base/codec.h"
#include "sql/exec/key_set.h"
#include "sql/exec/runtime_filter.h"

void filter_write(RuntimeFilter *filter, Buffer *out);

/* Reads one filter from each of the readers, and publishes what passes any of them. Its set is *set, which
 * starts zeroed and which the caller frees. */
MUST_USE Status filter_unite(RuntimeFilter *filter, Codec *readers, size_t count, KeySet *set, Budget *budget,
                             Error *err);
