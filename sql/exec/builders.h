/* sql/exec/builders.h: the engine's own operators, one for each kind of plan node. */
#pragma once
#include "sql/exec/operator.h"

OperatorBuilder values_build, numbers_build, filter_build, project_build, aggregate_build, repeat_build,
    join_build, sort_build, limit_build, window_build, union_build, share_build;
