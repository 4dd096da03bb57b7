/* fe/query/suspects.h: what a job has learnt from its failed attempts, and where that puts the next one. One
 * thread at a time. */
#pragma once
#include "fe/query/dispatch.h"

typedef struct {
    Ids blamed;
    Ids accusers; /* that blamed another for a broken link */
    Ids crowded;  /* short of memory, which counts only until something fails */
} Suspects;

/* `accuser` is the backend that says so, or 0. A `culprit` of 0 is nobody. */
void suspects_add(Suspects *suspects, uint64_t culprit, uint64_t accuser, Arena *arena);

/* As dispatch_place, keeping off as many as it can of these and of the backends that say they are
 * impaired. */
MUST_USE Status suspects_place(const Suspects *suspects, const JobSpec *work, Arena *arena, Dispatch *out,
                               Error *err);
