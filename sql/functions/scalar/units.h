/* sql/functions/scalar/units.h: the units of INTERVAL, EXTRACT and date_trunc. */
#pragma once
#include "sql/functions/function.h"
#include "sql/vector/quotients.h"

typedef enum {
    UNIT_MICROSECOND,
    UNIT_MILLISECOND,
    UNIT_SECOND,
    UNIT_MINUTE,
    UNIT_HOUR,
    UNIT_DAY,
    UNIT_WEEK,
    UNIT_MONTH,
    UNIT_QUARTER,
    UNIT_YEAR,
    UNIT_COUNT
} Unit;

typedef struct {
    const char *name;
    int64_t micros; /* or 0 for those that count months */
    int months;
    int digits; /* of its field in a compound unit; 0 if it is never one */
} UnitInfo;

extern const UnitInfo units[UNIT_COUNT];

enum { BACKWARDS = 1 << 8, UPWARDS = 1 << 9 }; /* in a function's variant, beside its Unit */

static inline const UnitInfo *unit_of(const Function *function)
{
    return &units[function->variant & ~(BACKWARDS | UPWARDS)];
}

/* DAY_SECOND runs from UNIT_DAY to UNIT_SECOND; a simple unit from itself to itself. */
typedef struct {
    Unit largest, smallest;
} UnitSpan;

bool unit_span_find(Str name, UnitSpan *out);

/* The name that a call's argument holds, which must be a constant. These fail with ERR_ARGUMENT. */
MUST_USE Status unit_name_argument(const Expr *call, size_t arg, Arena *arena, Str *out, Error *err);
MUST_USE Status unit_span_argument(const Expr *call, size_t arg, Arena *arena, UnitSpan *out, Error *err);
MUST_USE Status unit_argument(const Expr *call, size_t arg, Arena *arena, Unit *out, Error *err);

/* For what reads a time of day: a DATE, DATETIME or TIME as it is, and anything else as a TIME. */
Expr *clock_argument(Arena *arena, Expr *arg);

/* A number of seconds, as a BIGINT or a DECIMAL of at most six places; and its value in a row. */
Expr *seconds_argument(Arena *arena, Expr *arg);
i128 seconds_arg_micros(const Row *row, size_t arg);

/* For shortcuts. Each gives false if bounds do not prove that all is in range. */

/* A DATE, DATETIME or TIME argument in microseconds, all of them within the calendar. */
bool moments_of(const Call *call, size_t arg, Vector *out);

/* The result is `a op b`, or `a` and a constant added. */
bool give_combined(Call *call, Arithmetic op, const Vector *a, const Vector *b);
bool give_plus(Call *call, const Vector *a, i128 constant);

/* The result is so many units of microseconds, which for a DATE are whole days. */
bool give_multiples(Call *call, const Vector *counts, int64_t unit);
