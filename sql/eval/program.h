/* sql/eval/program.h: expressions compiled for one thread and run a batch at a time. Common
 * subexpressions are computed once, and functions of a dictionary once per entry. */
#pragma once
#include "sql/eval/context.h"
#include "sql/plan/expr.h"
#include "sql/vector/vector.h"

typedef struct Program Program;

/* Batches will have the columns `input`; those that no expression reads may be left unset. The
 * expressions and the context must outlive the program. */
Program *program_new(Exprs exprs, Columns input, const EvalContext *context, Budget *budget);
void program_free(Program *program); /* NULL is fine */
void program_rest(Program *program); /* likewise; gives back the memory of its last results */

/* out[i] is expression i. Results last until the next run, and no longer than the input. */
MUST_USE Status program_run(Program *program, const Batch *input, Vector *out, Error *err);

/* (*keep)[row] is 1 where every expression is true, and 0 where one is false or NULL. */
MUST_USE Status program_test(Program *program, const Batch *input, const uint8_t **keep, Error *err);

/* Evaluates an expression that reads no column. Text lives in `arena`. */
MUST_USE Status expr_evaluate(Expr *expr, const EvalContext *context, Arena *arena, Value *out, Error *err);
