/* fe/session/inquiry.h: a question to all the other frontends, for a listing. On a statement thread, which
 * waits. */
#pragma once
#include "fe/ensemble/colleagues/canvass.h"
#include "fe/session/request.h"
#include "sql/base/clock.h"

#define INQUIRY_MICROS MICROS_PER_SECOND

typedef struct {
    Frontend *frontend;
    Request *request; /* that gets a warning for each frontend that is left out, or NULL */
    Arena *arena;
} Inquirer;

static inline Inquirer request_inquirer(Request *request)
{
    return (Inquirer){request->frontend, request, request->arena};
}

/* The answers of all that give one. */
Answers inquire(Inquirer inquirer, MessageType type, MessageCodec *codec, const void *question);

/* As listings name them: the host, and among several frontends also the port for clients. Any thread. */
Str colleague_name(const Colleague *colleague, Arena *arena);
Str frontend_own_name(const Frontend *frontend, Arena *arena);
