/* storage/agent/files/alarm.h: a waker on the loop whose owner may leave while a wake-up is on its way. */
#pragma once
#include "proto/rpc/pipe.h"

Waker *alarm_new(Loop *loop, void (*ring)(void *owner), void *owner);

/* On the loop, once nothing will wake it again. It does not ring afterwards. NULL is fine. */
void alarm_free(Waker *alarm);
