/* fe/launch/demo.h: the cluster of `bulkhead up --demo`: two resource groups, a user in each, and one table
 * with a replica in both. */
#pragma once
#include "fe/frontend.h"

const char *demo_tag(unsigned backend, unsigned backend_count);

/* Once the backends are alive: adds whatever is missing, and prints how to try it. The users' option files
 * go in `directory`. */
MUST_USE Status demo_prepare(Frontend *frontend, const char *directory, Arena *arena, Error *err);
