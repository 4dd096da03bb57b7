/* sql/functions/window.h: the registry of functions that exist only with OVER. Any aggregate
 * (aggregate.h) may take OVER as well. Rows are constant; any thread. */
#pragma once
#include "sql/functions/aggregate.h"

typedef enum {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE,
    WINDOW_LAG,
    WINDOW_LEAD,
    WINDOW_FIRST_VALUE,
    WINDOW_LAST_VALUE,
    WINDOW_NTH_VALUE,
    WINDOW_KIND_COUNT
} WindowKind;

struct WindowFunction {
    const char *name; /* lower case; unique */
    uint8_t min_args, max_args;
    bool uses_frame; /* the others ignore it */
    Status (*resolve)(const WindowFunction *function, Exprs args, Arena *arena, Signature *out, Error *err);
    const char *usage, *summary; /* for the reference */
};

extern const WindowFunction window_functions[WINDOW_KIND_COUNT];

static inline WindowKind window_kind(const WindowFunction *function)
{
    return (WindowKind)(function - window_functions);
}

/* Ignoring case; NULL if there is none. */
const WindowFunction *window_find(Str name);

/* As aggregate_resolve. IGNORE NULLS is a second argument, TRUE, to first_value and last_value. */
MUST_USE Status window_resolve(const WindowFunction *function, Exprs args, Arena *arena, Signature *out,
                               Error *err);

/* Whether the frame of every row is its whole partition. */
bool window_spans_partition(const WindowCall *call, const WindowPlan *plan);
