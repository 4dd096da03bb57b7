/* sql/functions/scalar/families.h: one family for each file of this folder. */
#pragma once
#include "sql/functions/function.h"

extern const FunctionFamily string_functions, search_functions, regexp_functions, math_functions,
    rounding_functions, bit_functions, date_part_functions, date_math_functions, date_text_functions,
    clock_functions, encoding_functions, hash_functions, json_functions, other_functions;

/* Evaluates an argument that depends on no column or clock, and is not NULL. False for any other. */
bool constant_argument(Expr *arg, Arena *arena, Value *out);

/* For a `resolve` that turns *call into a call of another function. */
MUST_USE Status become_call(Expr *call, const char *name, Exprs args, Arena *arena, Error *err);
