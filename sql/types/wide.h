/* sql/types/wide.h: decimal arithmetic whose intermediate result may pass 128 bits. Any thread. */
#pragma once
#include "sql/base/base.h"

/* a * b / divisor (not 0), rounded half away from zero. False if that does not fit 128 bits. */
bool multiply_divide(i128 a, i128 b, i128 divisor, i128 *out);
