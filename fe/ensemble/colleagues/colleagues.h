/* fe/ensemble/colleagues/colleagues.h: this frontend's channels to the others of its roster, over their
 * cluster ports. It opens its streams on a channel that it has dialled, and serves theirs on one that they
 * have. A lone frontend has NULL, which every call takes. All on the loop. */
#pragma once
#include "fe/ensemble/ensemble.h"
#include "proto/rpc/messages.h"

typedef struct Colleagues Colleagues;

/* Once the frontend has its ensemble. *out stays NULL for a lone frontend. */
MUST_USE Status colleagues_start(Frontend *frontend, Colleagues **out, Error *err);
void colleagues_stop(Colleagues *colleagues); /* breaks every stream; only the next two calls may follow */
void colleagues_free(Colleagues *colleagues); /* after loop_free */

/* NULL unless that frontend answers. Streams opened on it break when it no longer does. */
Channel *colleagues_channel(Colleagues *colleagues, uint32_t frontend);

typedef struct {
    int64_t lost_at; /* clock_wall(); 0 if it has never answered */
    char why[160];
} Absence;

/* Of a frontend that has no channel. */
Absence colleagues_absence(Colleagues *colleagues, uint32_t frontend);

/* As ensemble_watch, and `changed` is also called when a channel comes or goes. */
void colleagues_watch(Colleagues *colleagues, EnsembleWatcher *watcher);
void colleagues_unwatch(Colleagues *colleagues, EnsembleWatcher *watcher);

/* A stream that another frontend has opened. All but the channel lasts only while its handler runs. */
typedef struct {
    uint32_t from;
    Channel *channel;
    Str body;
    Arena *scratch;
} ColleagueCall;

/* If it fails it has accepted nothing, and the error is sent. */
typedef Status ColleagueHandler(void *owner, const ColleagueCall *call, Error *err);

/* With no handler, such streams are refused. */
void colleagues_serve(Colleagues *colleagues, MessageType type, ColleagueHandler *handler, void *owner);

/* Within the `opened` of a channel that the cluster port has accepted, for its GREETING. True if the channel
 * now belongs to this module; otherwise it has been told why not. */
bool colleagues_adopt(Colleagues *colleagues, Channel *channel, Str greeting);
