/* fe/repair/reconciler.h: runs a round of repair whenever the catalog or a backend has changed, and drops the
 * backends that have been drained. On the loop, unless said otherwise. */
#pragma once
#include "fe/frontend.h"

typedef struct Reconciler Reconciler;

/* Every frontend has one, for its settings. */
Reconciler *reconciler_new(Frontend *frontend);
void reconciler_free(Reconciler *reconciler); /* once no statement is running; NULL is fine */

/* A duty (duties.h). */
void reconciler_start(Frontend *frontend);
bool reconciler_stop(Frontend *frontend);

/* After the frontend's options have changed. */
void reconciler_follow_options(Reconciler *reconciler);

RepairOptions reconciler_settings(Reconciler *reconciler); /* any thread */

/* Any thread. When this frontend last started or came to lead (clock_wall): no earlier silence counts. */
int64_t reconciler_began(const Reconciler *reconciler);
