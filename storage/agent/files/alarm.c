#include "storage/agent/files/alarm.h"
#include <stdlib.h>

typedef struct {
    Waker waker;
    void (*ring)(void *owner);
    void *owner; /* NULL once it has left */
} Alarm;

static void woken(Waker *waker)
{
    Alarm *alarm = CONTAINER_OF(waker, Alarm, waker);
    if (alarm->owner)
        alarm->ring(alarm->owner);
    else
        free(alarm);
}

Waker *alarm_new(Loop *loop, void (*ring)(void *owner), void *owner)
{
    Alarm *alarm = heap_new(sizeof *alarm);
    *alarm = (Alarm){{.loop = loop, .woken = woken}, ring, owner};
    return &alarm->waker;
}

void alarm_free(Waker *waker)
{
    if (!waker)
        return;
    Alarm *alarm = CONTAINER_OF(waker, Alarm, waker);
    alarm->owner = NULL;
    if (!waker->queued)
        free(alarm);
}
