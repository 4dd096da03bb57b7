/* storage/segment/mapping.h: the first look at part of a mapped file. */
#pragma once
#include "sql/base/str.h"
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Touching a page that the disk cannot supply raises SIGBUS. Asking for it first gives an error instead. */
static inline bool mapping_is_readable(const void *data, size_t size)
{
    size_t slack = (uintptr_t)data % (size_t)getpagesize();
    return madvise((char *)data - slack, size + slack, MADV_POPULATE_READ) == 0 || errno != EFAULT;
}

static inline bool mapping_has_checksum(const void *data, size_t size, uint64_t checksum)
{
    return mapping_is_readable(data, size) && hash_bytes(data, size) == checksum;
}
