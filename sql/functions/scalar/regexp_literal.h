/* sql/functions/scalar/regexp_literal.h: what a regular expression cannot match without. Any thread. */
#pragma once
#include "sql/functions/scalar/families.h"

enum { PATTERN_BYTES_MAX = 32768 };

/* The longest part of a valid PCRE2 pattern that every match contains as it stands, if no option changes
 * how it is read. It is empty if there is none, or the pattern has syntax that is not understood here. */
Str regexp_required_literal(Str pattern);

/* For a call that asks only whether there is a match: simplifies a constant pattern, or makes it a LIKE. */
MUST_USE Status resolve_regexp(Expr *call, Arena *arena, Error *err);
