/* sql/functions/function.h: the registry of scalar functions. The binder, the evaluator and the
 * function reference read the same rows. Rows are constant; any thread.
 *
 * Operators are functions too: add, subtract, multiply, divide, int_divide, mod, negative, and
 * like(text, pattern[, escape]). The binder lowers other special syntax as follows. A unit is a text
 * constant holding the word as typed (DAY, hour_minute, SQL_TSI_WEEK); the function checks it.
 *
 *     x + INTERVAL n unit, DATE_ADD / ADDDATE(x, INTERVAL n unit)    date_add(x, n, 'unit')
 *     x - INTERVAL n unit, DATE_SUB / SUBDATE(x, INTERVAL n unit)    date_sub(x, n, 'unit')
 *     TIMESTAMPADD(unit, n, x), TIMESTAMPDIFF(unit, a, b)            the same, with 'unit'
 *     EXTRACT(unit FROM x)                                           extract('unit', x)
 *     TRIM([BOTH | LEADING | TRAILING] [r] FROM s)                   trim | ltrim | rtrim(s[, r])
 *     SUBSTRING(s FROM a [FOR n]), POSITION(a IN s)                  substring(s, a[, n]), locate(a, s)
 *     s REGEXP p, s RLIKE p                                          regexp(s, p)
 *     a XOR b, a || b under PIPES_AS_CONCAT                          xor(a, b), concat(a, b)
 *     a & b, a | b, a ^ b, ~a                                        bitand, bitor, bitxor, bitnot
 *     a << b, a >> b                                                 bit_shift_left, bit_shift_right
 *     j -> p, j ->> p                                  json_extract(j, p), json_unquote(json_extract(j, p))
 *     CURRENT_DATE, CURRENT_TIME, CURRENT_TIMESTAMP, LOCALTIME, LOCALTIMESTAMP, UTC_DATE, UTC_TIME,
 *     UTC_TIMESTAMP, with or without parentheses                     a call of that name
 *
 * What depends on the session (database(), user(), version(), connection_id()) is not here, nor are
 * if, ifnull, nullif, coalesce and isnull. */
#pragma once
#include "sql/eval/context.h"
#include "sql/plan/expr.h"
#include "sql/vector/vector.h"

/* One call on one batch. Unless the function is FN_ENCODED, arguments and result are plain: text is
 * flat, LARGEINT and DECIMAL are LANE_I128, reals LANE_F64, and all else LANE_I64. An argument that is
 * an EXPR_CONSTANT is the same in every call. */
typedef struct {
    const Expr *expr; /* for the types of the result and the arguments */
    const Vector *args;
    uint32_t rows;

    /* The result, to be filled for every row that is not NULL. `nulls` starts as the union of the
     * arguments' (all 0 under FN_SEES_NULLS); the function may set more. */
    void *values;
    uint8_t *nulls;
    Vector result; /* what an FN_ENCODED function sets instead */

    Arena *scratch; /* lasts as long as the result */
    Arena *arena;   /* lasts as long as `state` */
    void *state;    /* NULL at first, then kept between one thread's calls */
    const EvalContext *context;
} Call;

enum {
    FN_SEES_NULLS = 1 << 0,    /* a NULL argument does not by itself make the result NULL */
    FN_MAKES_NULLS = 1 << 1,   /* may give NULL when no argument is */
    FN_VOLATILE = 1 << 2,      /* never folded, shared, moved or cached */
    FN_ENCODED = 1 << 3,       /* takes vectors as they come, and sets `result` with its NULLs and bounds */
    FN_READS_CONTEXT = 1 << 4, /* depends on the statement's time or zone */
};

enum { FUNCTION_PARAMS = 6, ANY_COUNT = UINT8_MAX };

typedef struct Row Row;

struct Function {
    const char *name;    /* lower case; unique */
    const char *aliases; /* separated by spaces */
    uint8_t min_args, max_args;
    TypeId params[FUNCTION_PARAMS]; /* arguments are cast to these; the last one given repeats */
    TypeId result;
    unsigned flags;
    Status (*eval)(Call *call, Error *err);

    /* Optional, after or in place of `params` and `result`: casts call->args and sets call->type. It may also
     * overwrite *call with another expression, in which case `eval` is never called. */
    Status (*resolve)(Expr *call, Arena *arena, Error *err);
    void (*release)(void *state); /* optional */
    const char *usage, *summary;  /* for the reference: "left(text, n)", "The first n characters." */

    /* For an `eval` that several functions share. */
    int variant;
    void (*each)(Row *row); /* see sql/functions/scalar/row.h */

    /* Optional, and tried before `eval`: a quicker way for the usual batch, which is called as if the
     * function were FN_ENCODED. False leaves the batch to `eval`, as for a row that might fail. */
    bool (*shortcut)(Call *call);
};

/* By name or alias, ignoring case; NULL if there is none. */
const Function *function_find(Str name);

/* A typed call, with its arguments cast. Fails with ERR_UNKNOWN_FUNCTION, ERR_ARGUMENT_COUNT or
 * ERR_TYPE, naming the function. */
MUST_USE Status function_call(Arena *arena, Str name, Exprs args, Expr **out, Error *err);

/* `arg` as a parameter of that type takes it. There is no cast where plain vectors are alike (any text
 * is a STRING, a smaller integer a BIGINT), and a DATETIME parameter also takes a DATE as it is. */
Expr *function_argument(Arena *arena, Expr *arg, TypeId param);

/* Each file of functions exports one of these. */
typedef struct {
    const char *title;
    const Function *functions;
    size_t count;
} FunctionFamily;

extern const FunctionFamily arithmetic_functions, like_functions;
extern const FunctionFamily *const function_families[]; /* ends with NULL */
