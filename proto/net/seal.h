/* proto/net/seal.h: bytes that are kept outside the cluster, encrypted and authenticated under its token. The
 * result is a stored form. Any thread. */
#pragma once
#include "sql/base/str.h"

/* Each `purpose` has a key of its own. `plain` is under 2 GB. */
Str seal(const char *purpose, Str token, Str plain, Arena *arena);

/* False with another token or purpose, or if a bit has changed. */
MUST_USE bool unseal(const char *purpose, Str token, Str sealed, Arena *arena, Str *plain);
