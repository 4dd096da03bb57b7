/* sql/functions/scalar/date_format.h: what writing and reading MySQL's date formats have in common. */
#pragma once
#include "sql/functions/scalar/row.h"

enum { ABBREVIATION = 3 }; /* the letters of Jan or Mon */

#define CLOCK_SPECIFIERS "fHhIiklprSsT"
#define DATE_SPECIFIERS "abcDdejMmUuVvWwXxYy"

/* Doris also takes a few formats in Java's notation. */
Str native_format(Str format);

Str expansion_of(char specifier); /* what it is short for; empty if it is not */
unsigned week_mode_of(char specifier);
bool format_has(Str format, const char *specifiers);

Status resolve_str_to_date(Expr *call, Arena *arena, Error *err);
Status eval_str_to_date(Call *call, Error *err);
