/* sql/parse/shape.h: a query with its values taken out, so that queries that differ only in those can be
 * told to be alike without being parsed. Any thread. */
#pragma once
#include "sql/parse/lexer.h"
#include "sql/plan/expr.h"

enum { SHAPE_VALUES_MAX = 16 };

typedef struct {
    Str text;     /* as typed, but with `?` for each integer and string */
    Exprs values; /* a constant for each `?` in that */
} QueryShape;

/* `parameters` are the values of the statement's own `?`. False if one is missing, if there are too many
 * values, or if it is not a SELECT. *out lives in `arena` and points into `text`. */
bool query_shape(Str text, SqlMode mode, Exprs parameters, Arena *arena, QueryShape *out);
