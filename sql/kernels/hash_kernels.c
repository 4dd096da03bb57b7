#include "sql/kernels/hash_kernels.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t of_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

const HashKernels KERNELS_NAME(hash_kernels) = {.of_bytes = of_bytes};
