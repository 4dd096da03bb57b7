/* fe/ensemble/colleagues/canvass.h: asking the other frontends one question, and gathering what they answer
 * in time. Each serves it with a ColleagueHandler that calls message_answer with MESSAGE_DATA, or fails. A
 * lone frontend has nobody to ask. */
#pragma once
#include "fe/ensemble/colleagues/colleagues.h"

enum { EVERY_COLLEAGUE = 0 };

typedef struct {
    MessageType type;
    Str body;
    int64_t patience; /* in microseconds. One that has no channel is not waited for */
    uint32_t whom;    /* one frontend, or EVERY_COLLEAGUE */
} Question;

typedef struct {
    Colleague from;
    Error error; /* its refusal; ERR_UNAVAILABLE if it has not answered */
    Str body;
    int64_t lost_at; /* as in Absence, if it has no channel */
} Answer;
typedef LIST(Answer) Answers; /* one for each other frontend of the roster that was meant, in order of id */

/* On the loop, as is `done`, which is called once and never from within this call. The answers last as long
 * as that call. */
typedef void CanvassDone(void *owner, Answers answers);
void canvass(Frontend *frontend, Question question, CanvassDone *done, void *owner);

/* The same for any other thread, which it blocks. */
Answers canvass_and_wait(Frontend *frontend, Question question, Arena *arena);

/* Whether this id is another frontend's than this one's, and so can be a Question's `whom`. Any thread. */
bool is_other_frontend(const Frontend *frontend, uint32_t id);

/* For a handler that has accepted the stream, to answer later: with the error, or if that is OK, the body. */
void canvass_answer(RpcStream *stream, const Error *error, Str body);
