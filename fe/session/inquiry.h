/* fe/session/inquiry.h: a statement's question to the other frontends. On its thread, which waits for a
 * second at most. */
#pragma once
#include "fe/ensemble/canvass.h"
#include "fe/session/request.h"

typedef struct {
    MessageType type;
    MessageCodec *codec;
    const void *message;
} Inquiry;

/* The answers of all that give one. Each of the rest adds a warning. */
Answers request_ask_all(Request *request, Inquiry inquiry);

/* Fails with that frontend's refusal, or since it does not answer. With no such frontend, *out is NULL. */
MUST_USE Status request_ask_one(Request *request, uint32_t frontend, Inquiry inquiry, const Answer **out,
                                Error *err);

/* As listings name them: the host, and among several frontends also the port for clients. */
Str colleague_name(const Colleague *colleague, Arena *arena);
Str frontend_own_name(const Frontend *frontend, Arena *arena);
