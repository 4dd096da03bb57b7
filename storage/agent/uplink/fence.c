#include "storage/agent/uplink/fence.h"
#include "sql/base/clock.h"

/* From when a leader was last connected. By then any that it deposed has run out of lease. */
#define MEMORY_MICROS (1500 * MICROS_PER_MILLI)

bool fence_stops(uint8_t type)
{
    static const bool WRITES[MESSAGE_TYPE_COUNT] = {
        [MESSAGE_WRITE] = true, [MESSAGE_MARK] = true,  [MESSAGE_STORE] = true,
        [MESSAGE_FETCH] = true, [MESSAGE_VOUCH] = true, [MESSAGE_DELETE] = true,
    };
    return type < MESSAGE_TYPE_COUNT && WRITES[type];
}

void fence_note(Fence *fence, Mandate mandate, int64_t now)
{
    if (mandate.epoch > 0 && fence_admits(fence, mandate, now))
        *fence = (Fence){mandate, now + MEMORY_MICROS};
}

bool fence_admits(const Fence *fence, Mandate mandate, int64_t now)
{
    if (mandate.log && !mandate.epoch)
        return false;
    return now >= fence->lapses_at ||
           (mandate.log == fence->highest.log && mandate.epoch >= fence->highest.epoch);
}
