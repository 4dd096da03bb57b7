#include "sql/base/hash.h"
#include "sql/kernels/hash_kernels.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size)
{
    return size <= XXH3_MIDSIZE_MAX ? XXH3_64bits(data, size) : hash_kernels()->of_bytes(data, size);
}
