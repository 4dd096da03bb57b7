/* sql/parse/secrets.h: which statements must not be quoted. Any thread. */
#pragma once
#include "sql/base/str.h"

/* Whether the text, which need not be valid SQL, may have a storage vault's keys in it. */
bool sql_may_hold_keys(Str text);
