/* fe/ensemble/colleagues.h: this frontend's channels to the others of its roster, over their cluster ports.
 * A lone frontend has NULL, which every call takes. All on the loop. */
#pragma once
#include "fe/ensemble/ensemble.h"
#include "proto/rpc/messages.h"

typedef struct Colleagues Colleagues;

/* NULL unless that frontend answers. Streams opened on it break when it no longer does. */
Channel *colleagues_channel(Colleagues *colleagues, uint32_t frontend);

/* The frontend `from` has opened a stream. If this fails it has accepted nothing, and the error is sent. */
typedef Status ColleagueHandler(void *owner, uint32_t from, Channel *channel, Str body, Error *err);

/* With no handler, such streams are refused. */
void colleagues_serve(Colleagues *colleagues, MessageType type, ColleagueHandler *handler, void *owner);
