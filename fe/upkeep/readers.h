/* fe/upkeep/readers.h: the leader keeps asking the other frontends what they may still read. An answer stays
 * true, since a later statement reads no older snapshot than the latest of that time. On the loop. */
#pragma once
#include "fe/frontend.h"
#include "fe/upkeep/holds.h"

typedef struct Readers Readers;

void readers_serve(Frontend *frontend); /* at start-up: answers the leader from now on */

/* A duty (duties.h). */
void readers_start(Frontend *frontend);
bool readers_stop(Frontend *frontend);

/* A frontend that is present and has yet to answer may read anything. */
void readers_add_in_use(const Readers *readers, InUse *in_use, Arena *arena);
