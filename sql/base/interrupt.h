/* sql/base/interrupt.h: how code deep inside one long call learns that its statement has been stopped.
 * Whoever runs a statement's work on a thread names the flag, and knows the reason behind it. */
#pragma once
#include "sql/base/error.h"
#include <stdatomic.h>

extern _Thread_local const atomic_bool *interrupt_flag; /* never NULL; set by interrupt_watch */

/* For the calling thread, until it is called again. NULL watches nothing. */
void interrupt_watch(const atomic_bool *flag);

static inline bool is_interrupted(void)
{
    return atomic_load_explicit(interrupt_flag, memory_order_relaxed);
}

static inline MUST_USE Status interrupt_check(Error *err)
{
    return is_interrupted() ? fail(err, ERR_CANCELLED, "Query execution was interrupted") : OK;
}
