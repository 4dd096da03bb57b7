#include "proto/vault/outage.h"
#include "proto/vault/vault.h"
#include "sql/base/clock.h"

/* Long enough for queues to drain. A long load that comes to the store later must try for itself. */
#define OUTAGE_MICROS (2 * MICROS_PER_SECOND)

static _Thread_local int64_t queued_at;

void vault_note_queued(int64_t at)
{
    queued_at = at;
}

int64_t outage_take_queued_at(void)
{
    int64_t at = queued_at ? queued_at : clock_monotonic();
    queued_at = 0;
    return at;
}

Outage *outage_new(Arena *arena)
{
    Outage *outage = arena_new(arena, Outage);
    *outage = (Outage){.lock = PTHREAD_MUTEX_INITIALIZER};
    return outage;
}

void outage_note_answer(Outage *outage)
{
    outage->answered_at = clock_monotonic();
}

bool outage_has_answer_since(const Outage *outage, int64_t since)
{
    return outage->answered_at >= since;
}

void outage_note_failure(Outage *outage, int64_t first_attempt, int64_t last_attempt, const Error *error)
{
    pthread_mutex_lock(&outage->lock);
    if (!outage_has_answer_since(outage, first_attempt) && outage->seen_at < last_attempt) {
        outage->error = *error;
        outage->lapses_at = clock_monotonic() + OUTAGE_MICROS;
        outage->seen_at = last_attempt;
    }
    pthread_mutex_unlock(&outage->lock);
}

Status outage_check(Outage *outage, int64_t since, Error *err)
{
    if (outage->seen_at <= MAX(since, outage->answered_at) || clock_monotonic() >= outage->lapses_at)
        return OK;
    pthread_mutex_lock(&outage->lock);
    *err = outage->error;
    pthread_mutex_unlock(&outage->lock);
    return err->status;
}
