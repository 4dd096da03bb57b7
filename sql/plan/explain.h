/* sql/plan/explain.h: fragments as text, for EXPLAIN and EXPLAIN ANALYZE. Any thread. */
#pragma once
#include "sql/exec/execution.h"
#include "sql/plan/distribute.h"

typedef struct {
    Str name;                  /* "host:port (tag)" */
    OperatorProfiles profiles; /* of all the fragments that it ran; none for a plain EXPLAIN */
} ExplainedBackend;

/* Appends lines that each end in '\n'. `backends` is indexed by backend number. */
void plan_explain(Fragments fragments, const ExplainedBackend *backends, Buffer *out);
