/* storage/segment/mapping.h: a mapped file that outlives the failure of its disk. Any thread. */
#pragma once
#include "sql/base/hash.h"
#include "sql/base/str.h"
#include <errno.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

typedef struct Mapping Mapping;

/* As a MappingRescuer, for one mapping: it returns the descriptor of a good copy, or -1. */
typedef int StandIn(Mapping *mapping);

struct Mapping {
    const char *path;
    StandIn *stand_in; /* optional */
    void *data;        /* NULL unless it is open */
    size_t size;
    LIST_ENTRY(Mapping) link;
};

/* Blocks. It is zeroed but for `stand_in`. `path` outlives it, and it must not move while it is open. */
MUST_USE Status mapping_open(Mapping *mapping, const char *path, Error *err);
void mapping_close(Mapping *mapping); /* a zeroed one is fine */

/* Linux lets a process have 65,530 mappings, and one that has used them up cannot even allocate memory. So
 * past these counts a file is read into memory instead. The cache gives way first. */
enum { MAPPINGS_MAX_FOR_CACHE = 40000, MAPPINGS_MAX = 50000 };
size_t mapping_count(void);

/* Called on a thread that has touched a page which the file cannot supply. It blocks until a good copy is at
 * `path`, which then takes the mapping's place. If it returns false, the process ends. */
typedef bool MappingRescuer(void *context, const char *path);
void mapping_set_rescuer(MappingRescuer *rescuer, void *context); /* once, before any is open */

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
