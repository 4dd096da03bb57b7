#include "sql/eval/context.h"

void eval_context_codec(Codec *codec, EvalContext *context)
{
    codec_i64(codec, &context->now);
    codec_str(codec, &context->time_zone);
}
