#include "fe/txn/readers.h"
#include "fe/ensemble/canvass.h"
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
} Reader;

struct Readers {
    Frontend *frontend;
    IdMap heard; /* Reader, by frontend */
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

static Status answer(void *owner, uint32_t from, Channel *channel, Str body, Error *err)
{
    (void)from, (void)body, (void)err;
    Frontend *frontend = owner;
    Arena arena = {0};
    InUse in_use = holds_in_use_here(&frontend->coordinator->holds, frontend->catalog, &arena);
    message_answer(channel, MESSAGE_DATA, in_use_message, &in_use);
    arena_free(&arena);
    return OK;
}

void readers_serve(Frontend *frontend)
{
    colleagues_serve(frontend->colleagues, MESSAGE_HOLDS, answer, frontend);
}

static void take_answer(Readers *readers, const Answer *answer)
{
    Reader *reader = id_map_get(&readers->heard, answer->from.id);
    if (!reader)
        id_map_put(&readers->heard, answer->from.id, reader = heap_new(sizeof *reader));
    arena_reset(&reader->arena);
    InUse in_use = {0};
    bool understood = message_read(answer->body, in_use_message, &reader->arena, &in_use, &(Error){0}) == OK;
    reader->in_use = understood ? in_use : (InUse){0};
    reader->heard_at = clock_monotonic();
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
    static const Reader UNHEARD = {.heard_at = INT64_MIN};
    Ensemble *ensemble = readers->frontend->ensemble;
    Roster roster = ensemble_roster(ensemble, arena);
    FOR_EACH (frontend, roster) {
        const Reader *reader = id_map_get(&readers->heard, frontend->id);
        reader = reader ? reader : &UNHEARD;
        bool counts = frontend->present || clock_monotonic() < reader->heard_at + TRUST_MICROS;
        if (!counts || frontend->id == ensemble_own_id(ensemble))
            continue;
        in_use->oldest_version = MIN(in_use->oldest_version, reader->in_use.oldest_version);
        FOR_EACH (table, reader->in_use.tables)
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
    if (!readers || !readers->timer.slot)
        return !readers;
    timer_stop(frontend->loop, &readers->timer);
    size_t cursor = 0;
    for (Reader *reader; (reader = id_map_next(&readers->heard, &cursor));) {
        arena_free(&reader->arena);
        free(reader);
    }
    id_map_free(&readers->heard);
    free(readers);
    frontend->coordinator->holds.readers = NULL;
    return true;
}
