/* sql/eval/context.h: what an expression may know about its statement. The same on every backend. */
#pragma once
#include "sql/base/codec.h"

typedef struct {
    int64_t now;   /* clock_wall() when the statement began */
    Str time_zone; /* the session's: "+08:00", "Europe/Paris" */
} EvalContext;

void eval_context_codec(Codec *codec, EvalContext *context);
