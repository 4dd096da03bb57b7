/* sql/functions/scalar/regexp_literal.h: what a regular expression cannot match without. Any thread. */
#pragma once
#include "sql/base/str.h"

/* The longest part of a valid PCRE2 pattern that every match contains as it stands, if no option changes
 * how it is read. It is empty if there is none, or the pattern has syntax that is not understood here. */
Str regexp_required_literal(Str pattern);

/* Without a .* at its start or end, where that cannot change whether the pattern matches somewhere. */
Str regexp_without_margins(Str pattern);
