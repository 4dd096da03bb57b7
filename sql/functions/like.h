/* sql/functions/like.h: LIKE on one text, for SHOW ... LIKE and the like. Any thread. */
#pragma once
#include "sql/base/str.h"

/* Case matters, and a backslash escapes. `scratch` is left as found. */
bool like_matches(Str text, Str pattern, Arena *scratch);
