#include "sql/base/budget.h"

void budget_init(Budget *budget, Budget *parent, const char *name, size_t limit)
{
    *budget = (Budget){.parent = parent, .name = name, .limit = limit};
}

static void note_peaks(Budget *budget)
{
    for (; budget; budget = budget->parent) {
        size_t used = budget->used, peak = budget->peak;
        while (used > peak && !atomic_compare_exchange_weak(&budget->peak, &peak, used))
            continue;
    }
}

static Status exceeded(const Budget *budget, size_t wanted, Error *err)
{
    return fail(err, ERR_MEMORY, "out of memory: %s needs %.1f MB, and its memory limit is %.1f MB",
                budget->name, (double)wanted / MIB, (double)budget->limit / MIB);
}

static bool has_room(const Budget *level, size_t used, size_t bytes)
{
    return used <= level->limit && bytes <= level->limit - used;
}

static bool reclaim(const Budget *level)
{
    return level->reclaimable > 0 && level->reclaim();
}

static bool charge_level(Budget *level, size_t bytes)
{
    do {
        for (size_t used = level->used; has_room(level, used, bytes);)
            if (atomic_compare_exchange_weak(&level->used, &used, used + bytes))
                return true;
    } while (bytes <= level->limit && reclaim(level));
    return false;
}

Status budget_charge(Budget *budget, size_t bytes, Error *err)
{
    for (Budget *level = budget; level; level = level->parent) {
        if (charge_level(level, bytes))
            continue;
        for (; budget != level; budget = budget->parent)
            budget->used -= bytes;
        return exceeded(level, level->used + bytes, err);
    }
    note_peaks(budget);
    return OK;
}

void budget_overdraw(Budget *budget, size_t bytes)
{
    for (Budget *level = budget; level; level = level->parent)
        level->used += bytes;
    note_peaks(budget);
}

Status budget_check(const Budget *budget, Error *err)
{
    /* A shared limit is blamed on whoever holds a real part of it, not on a small neighbour. */
    size_t own = budget ? budget->used : 0;
    for (; budget; budget = budget->parent) {
        while (budget->used > budget->limit && reclaim(budget))
            continue;
        size_t used = budget->used;
        if (used > budget->limit && own >= MIN(used - budget->limit, budget->limit / 16))
            return exceeded(budget, used, err);
    }
    return OK;
}

void budget_refund(Budget *budget, size_t bytes)
{
    for (; budget; budget = budget->parent)
        budget->used -= bytes;
}

size_t budget_available(const Budget *budget)
{
    size_t available = SIZE_MAX;
    for (; budget; budget = budget->parent) {
        size_t reclaimable = budget->reclaimable, used = budget->used;
        used -= MIN(used, reclaimable);
        available = MIN(available, used < budget->limit ? budget->limit - used : 0);
    }
    return available;
}

size_t budget_limit(const Budget *budget)
{
    size_t limit = SIZE_MAX;
    for (; budget; budget = budget->parent)
        limit = MIN(limit, budget->limit);
    return limit;
}
