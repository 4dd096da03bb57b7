#include "sql/base/interrupt.h"

static const atomic_bool never;

_Thread_local const atomic_bool *interrupt_flag = &never;

void interrupt_watch(const atomic_bool *flag)
{
    interrupt_flag = flag ? flag : &never;
}
