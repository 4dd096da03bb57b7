/* Apart from the kernels, so that it is built once and for the oldest processor. */
#include "storage/segment/pack_kernels.h"

_Alignas(CACHE_LINE) RunShuffle run_shuffles[OFFSET_LANES][128];

__attribute__((constructor)) static void fill_run_shuffles(void)
{
    for (unsigned lane = 0; lane < OFFSET_LANES; lane++) {
        for (unsigned starts = 0; starts < COUNT_OF(run_shuffles[0]); starts++) {
            for (unsigned byte = 0; byte < sizeof(RunShuffle); byte++) {
                unsigned row = byte >> lane, run = (unsigned)__builtin_popcount(starts & ((1u << row) - 1));
                run_shuffles[lane][starts][byte] = (uint8_t)((run << lane) + byte - (row << lane));
            }
        }
    }
}
