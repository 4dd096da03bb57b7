#include "sql/exec/sort/threshold_kernels.h"

#define TEMPLATE "sql/exec/sort/threshold_lane.inc"
#include "sql/kernels/integer_lanes.inc"

static void decide(const int8_t *signs, int8_t winning, uint8_t *restrict before, uint8_t *restrict tied,
                   size_t n)
{
    for (size_t i = 0; i < n; i++) {
        before[i] |= tied[i] & (signs[i] == winning);
        tied[i] &= signs[i] == 0;
    }
}

const ThresholdKernels KERNELS_NAME(threshold_kernels) = {.compare = {PER_INTEGER_LANE(compare)},
                                                          .decide = decide};
