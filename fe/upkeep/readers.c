#include "fe/upkeep/readers.h"
#include "fe/ensemble/colleagues/canvass.h"
#include "fe/query/coordinator.h"
#include "sql/base/clock.h"
#include <stdlib.h>

#define ASK_MICROS (200 * MICROS_PER_MILLI)
#define PATIENCE_MICROS (300 * MICROS_PER_MILLI)

/* One that etcd has given up on may still be running queries, so its answer counts for this long even so. */
#define TRUST_MICROS (2 * MICROS_PER_SECOND)

typedef struct {
    Arena arena;
    InUse in_use;
    int64_t heard_at;
} Report;

struct Readers {
    Frontend *frontend;
    IdMap heard; /* Report, by frontend */
    Timer timer; /* runs unless they are being asked */
};

static void in_use_message(Codec *codec, void *message)
{
    InUse *in_use = message;
    codec_u64(codec, &in_use->oldest_version);
    CODEC_LIST(codec, &in_use->tables);
    FOR_EACH (table, in_use->tables) {
        codec_u64(codec, &table->id);
        codec_u64(codec, &table->version);
    }
}

static Status answer(void *owner, const ColleagueCall *call, Error *err)
{
    (void)err;
    Frontend *frontend = owner;
    InUse in_use = holds_in_use_here(&frontend->coordinator->holds, frontend->catalog, call->scratch);
    message_answer(call->channel, MESSAGE_DATA, in_use_message, &in_use);
    return OK;
}

void readers_serve(Frontend *frontend)
{
    colleagues_serve(frontend->colleagues, MESSAGE_HOLDS, answer, frontend);
}

static void take_answer(Readers *readers, const Answer *answer)
{
    Report *report = id_map_get(&readers->heard, answer->from.id);
    if (!report)
        id_map_put(&readers->heard, answer->from.id, report = heap_new(sizeof *report));
    arena_reset(&report->arena);
    InUse in_use = {0};
    bool understood = message_read(answer->body, in_use_message, &report->arena, &in_use, &(Error){0}) == OK;
    report->in_use = understood ? in_use : (InUse){0};
    report->heard_at = clock_monotonic();
}

static void take_answers(void *owner, Answers answers)
{
    Readers *readers = owner;
    FOR_EACH (answer, answers)
        if (answer->error.status == OK)
            take_answer(readers, answer);
    timer_start(readers->frontend->loop, &readers->timer, ASK_MICROS);
}

static void ask(Timer *timer)
{
    Readers *readers = CONTAINER_OF(timer, Readers, timer);
    canvass(readers->frontend, (Question){.type = MESSAGE_HOLDS, .patience = PATIENCE_MICROS}, take_answers,
            readers);
}

void readers_add_in_use(const Readers *readers, InUse *in_use, Arena *arena)
{
    static const Report UNHEARD = {.heard_at = INT64_MIN};
    Ensemble *ensemble = readers->frontend->ensemble;
    Roster roster = ensemble_roster(ensemble, arena);
    FOR_EACH (frontend, roster) {
        const Report *report = id_map_get(&readers->heard, frontend->id);
        report = report ? report : &UNHEARD;
        bool counts = frontend->present || clock_monotonic() < report->heard_at + TRUST_MICROS;
        if (!counts || frontend->id == ensemble_own_id(ensemble))
            continue;
        in_use->oldest_version = MIN(in_use->oldest_version, report->in_use.oldest_version);
        FOR_EACH (table, report->in_use.tables)
            LIST_PUSH(arena, &in_use->tables, *table);
    }
}

void readers_start(Frontend *frontend)
{
    if (!frontend->ensemble)
        return;
    Readers *readers = frontend->coordinator->holds.readers = heap_new(sizeof *readers);
    *readers = (Readers){.frontend = frontend, .timer.fire = ask};
    ask(&readers->timer);
}

bool readers_stop(Frontend *frontend)
{
    Readers *readers = frontend->coordinator->holds.readers;
    if (!readers || !timer_is_running(&readers->timer))
        return !readers;
    timer_stop(frontend->loop, &readers->timer);
    size_t cursor = 0;
    for (Report *report; (report = id_map_next(&readers->heard, &cursor));) {
        arena_free(&report->arena);
        free(report);
    }
    id_map_free(&readers->heard);
    free(readers);
    frontend->coordinator->holds.readers = NULL;
    return true;
}
