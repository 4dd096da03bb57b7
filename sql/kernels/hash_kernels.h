/* sql/kernels/hash_kernels.h: XXH3 with the widest vectors, for hash_bytes of long inputs. Any thread. */
#pragma once
#include "sql/kernels/isa.h"

typedef struct {
    uint64_t (*of_bytes)(const void *data, size_t size);
} HashKernels;

KERNELS_DECLARE(HashKernels, hash_kernels)
