/* sql/kernels/md5_kernels.h: MD5 (RFC 1321) of many texts at once. Each of its steps waits for the one
 * before, so a library that takes one text at a time leaves most of the processor idle. Any thread. */
#pragma once
#include "sql/kernels/isa.h"
#include "sql/vector/text.h"

typedef struct {
    char bytes[16];
} Md5;

typedef struct {
    /* Leaves digests unset if the thread is interrupted (sql/base/interrupt.h). */
    void (*digest)(const Text *texts, Md5 *restrict out, size_t n);
} Md5Kernels;

KERNELS_DECLARE(Md5Kernels, md5_kernels)
