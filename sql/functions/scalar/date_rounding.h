/* sql/functions/scalar/date_rounding.h: month_floor, hour_ceil and their like, whose rows are in the table of
 * date_math.c. The variant is a Unit, with UPWARDS for a ceiling. */
#pragma once
#include "sql/functions/function.h"

MUST_USE Status resolve_floor(Expr *call, Arena *arena, Error *err);
void round_to_period(Row *row);
bool period_shortcut(Call *call);
