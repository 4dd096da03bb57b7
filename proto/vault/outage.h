/* proto/vault/outage.h: that a store has answered nobody through all of one request's retries, so that those
 * who were waiting meanwhile need not each find it out again. Times are clock_monotonic. Any thread. */
#pragma once
#include "sql/base/arena.h"
#include "sql/base/error.h"
#include <pthread.h>

typedef struct {
    _Atomic int64_t answered_at;
    _Atomic int64_t seen_at; /* when the last attempt that failed began */
    _Atomic int64_t lapses_at;
    pthread_mutex_t lock; /* for writing those two, and for `error` */
    Error error;
} Outage;

Outage *outage_new(Arena *arena);
void outage_note_answer(Outage *outage);
bool outage_has_answer_since(const Outage *outage, int64_t since);

/* A request has run out of retries. It is no outage if another was answered since its first attempt. */
void outage_note_failure(Outage *outage, int64_t first_attempt, int64_t last_attempt, const Error *error);

/* Fails as that request did, if it has only just failed, was last tried after `since`, and the store has not
 * answered again. */
MUST_USE Status outage_check(Outage *outage, int64_t since, Error *err);

/* What the thread last gave to vault_note_queued, once; and otherwise the present. */
int64_t outage_take_queued_at(void);
