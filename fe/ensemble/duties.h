/* fe/ensemble/duties.h: what only the leader does. Promotion takes the duties in order, and demotion in
 * reverse; the process goes on serving reads, and may be promoted again. */
#pragma once
#include "fe/frontend.h"

/* Each step is optional. */
typedef struct {
    /* On a thread that may block. If it fails, the promotion is given up, and `stop` is still called. */
    Status (*prepare)(Frontend *frontend, Error *err);

    /* On the loop. No client's write begins until the last duty has started. */
    void (*start)(Frontend *frontend);

    /* On the loop, which it must not run. It is called every few milliseconds until it returns true: by then
     * nothing of the duty's is under way, and all that it had is freed. */
    bool (*stop)(Frontend *frontend);
} Duty;

extern const Duty DUTIES[];
extern const size_t DUTY_COUNT;
