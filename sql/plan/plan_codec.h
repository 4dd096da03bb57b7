/* sql/plan/plan_codec.h: a fragment as bytes. Any thread. */
#pragma once
#include "sql/plan/plan.h"

/* Writes *root, or reads it into the codec's arena. What is read is checked: every column is delivered
 * by an input, and lists that must agree in length do. After a fault *root is NULL and codec_finish
 * fails. Node ids are kept; tables come without statistics, defaults or comments. */
void plan_codec(Codec *codec, Plan **root);
