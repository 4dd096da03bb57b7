/* sql/functions/scalar/letter_case.h: lower, upper and initcap, for the table in strings.c. */
#pragma once
#include "sql/functions/scalar/row.h"

enum { CASE_LOWER, CASE_UPPER, CASE_INITIAL }; /* the variants of eval_case */

Status eval_case(Call *call, Error *err);
