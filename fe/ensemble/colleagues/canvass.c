#include "fe/ensemble/colleagues/canvass.h"
#include "sql/base/waiting.h"
#include <stdlib.h>

typedef struct Canvass Canvass;

typedef struct {
    Canvass *canvass;
    Answer *answer;
    RpcStream stream;
} Call;

struct Canvass {
    Loop *loop;
    Arena arena;
    Answers answers;
    Call *calls; /* one for each answer */
    size_t awaited;
    Timer end;
    CanvassDone *done;
    void *owner;
};

static void finish(Timer *timer)
{
    Canvass *canvass = CONTAINER_OF(timer, Canvass, end);
    for (size_t i = 0; i < canvass->answers.count; i++)
        rpc_close(&canvass->calls[i].stream);
    canvass->done(canvass->owner, canvass->answers);
    arena_free(&canvass->arena);
    free(canvass);
}

static void end_call(Call *call)
{
    Canvass *canvass = call->canvass;
    rpc_close(&call->stream);
    if (--canvass->awaited > 0)
        return;
    timer_stop(canvass->loop, &canvass->end);
    finish(&canvass->end);
}

static void on_answered(RpcStream *stream, Message message)
{
    Call *call = CONTAINER_OF(stream, Call, stream);
    Arena *arena = &call->canvass->arena;
    Outcome refusal = {0};
    if (message.type == MESSAGE_DATA)
        call->answer->body = str_copy(arena, message.body);
    else
        outcome_read(message, arena, &refusal);
    call->answer->error = refusal.error;
    end_call(call);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    end_call(CONTAINER_OF(stream, Call, stream));
}

static Answers silence_of(Frontend *frontend, uint32_t whom, Arena *arena)
{
    Answers answers = {0};
    Roster roster = ensemble_roster(frontend->ensemble, arena);
    FOR_EACH (colleague, roster) {
        if (colleague->id == ensemble_own_id(frontend->ensemble) ||
            (whom != EVERY_COLLEAGUE && colleague->id != whom))
            continue;
        LIST_PUSH(arena, &answers, (Answer){.from = *colleague});
        error_set(&answers.items[answers.count - 1].error, ERR_UNAVAILABLE,
                  "frontend %.*s:%u does not answer", STR_ARG(colleague->host), colleague->rpc_port);
    }
    return answers;
}

static void explain_absence(Answer *answer, Absence absence)
{
    answer->lost_at = absence.lost_at;
    error_set(&answer->error, ERR_UNAVAILABLE, "frontend %.*s:%u does not answer: %s",
              STR_ARG(answer->from.host), answer->from.rpc_port, absence.why);
}

void canvass(Frontend *frontend, Question question, CanvassDone *done, void *owner)
{
    static const StreamEvents events = {.received = on_answered, .broken = on_broken};
    Canvass *canvass = heap_new(sizeof *canvass);
    *canvass = (Canvass){.loop = frontend->loop, .end.fire = finish, .done = done, .owner = owner};
    canvass->answers = silence_of(frontend, question.whom, &canvass->arena);
    canvass->calls = arena_array(&canvass->arena, Call, canvass->answers.count);
    for (size_t i = 0; i < canvass->answers.count; i++) {
        Call *call = &canvass->calls[i];
        *call = (Call){.canvass = canvass, .answer = &canvass->answers.items[i]};
        Channel *channel = colleagues_channel(frontend->colleagues, call->answer->from.id);
        if (!channel) {
            explain_absence(call->answer, colleagues_absence(frontend->colleagues, call->answer->from.id));
            continue;
        }
        rpc_open(&call->stream, channel, &events, question.type, question.body);
        canvass->awaited++;
    }
    timer_start(canvass->loop, &canvass->end, canvass->awaited > 0 ? question.patience : 0);
}

typedef struct {
    Frontend *frontend;
    Question question;
    Arena *arena;
    Answers answers;
    Post post;
    Latch finished;
} Waiter;

static void wake_waiter(void *owner, Answers answers)
{
    Waiter *waiter = owner;
    Arena *arena = waiter->arena;
    waiter->answers = LIST_COPY(arena, answers);
    FOR_EACH (answer, waiter->answers) {
        answer->body = str_copy(arena, answer->body);
        answer->from = colleague_copy(answer->from, arena);
    }
    latch_open(&waiter->finished);
}

static void ask_for_waiter(Post *post)
{
    Waiter *waiter = CONTAINER_OF(post, Waiter, post);
    canvass(waiter->frontend, waiter->question, wake_waiter, waiter);
}

Answers canvass_and_wait(Frontend *frontend, Question question, Arena *arena)
{
    if (!frontend->ensemble)
        return (Answers){0};
    assert(!loop_is_current(frontend->loop));
    Waiter waiter = {frontend, question, arena, .post.run = ask_for_waiter};
    latch_init(&waiter.finished);
    loop_post(frontend->loop, &waiter.post);
    latch_await(&waiter.finished);
    return waiter.answers;
}

bool is_other_frontend(const Frontend *frontend, uint32_t id)
{
    return frontend->ensemble && id != EVERY_COLLEAGUE && id != ensemble_own_id(frontend->ensemble);
}

void canvass_answer(RpcStream *stream, const Error *error, Str body)
{
    if (error->status == OK)
        rpc_finish(stream, MESSAGE_DATA, body);
    else
        message_finish(stream, &(Outcome){.error = *error});
}
