/* sql/functions/aggregate_signature.h: checks that aggregates and window functions share. */
#pragma once
#include "sql/functions/aggregate.h"

MUST_USE Status signature_check_count(const char *name, size_t count, unsigned min, unsigned max, Error *err);

/* Adds the value of `arg` as `type` to the call's constants. Fails with ERR_ARGUMENT if it is not one. */
MUST_USE Status signature_add_constant(Signature *call, const char *name, Expr *arg, TypeId type,
                                       Arena *arena, Error *err);
