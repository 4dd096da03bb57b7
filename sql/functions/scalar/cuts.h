/* sql/functions/scalar/cuts.h: left, right and substring. The variant says which. */
#pragma once
#include "sql/functions/scalar/row.h"

typedef enum { CUT_LEFT, CUT_RIGHT, CUT_MIDDLE } CutKind;

Status eval_cut(Call *call, Error *err);
