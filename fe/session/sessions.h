/* fe/session/sessions.h: the MySQL port and the clients connected to it. See README.md. */
#pragma once
#include "fe/frontend.h"
#include "proto/net/connection.h"
#include "sql/parse/parser.h"

typedef struct Sessions Sessions;

/* At start-up, once the frontend has its other parts. Fails with ERR_IO if the port is taken. */
MUST_USE Status sessions_start(Frontend *frontend, TlsContext *tls, Sessions **out, Error *err);

/* On the loop: while `held`, clients that connect wait for their greeting. */
void sessions_hold(Sessions *sessions, bool held);

/* Any thread. Fails, and says where to connect, if this frontend is reserved for other resource groups than
 * the user's. `compute_group` is their choice, or empty. */
MUST_USE Status sessions_check_reservation(const Sessions *sessions, AccountName who, Str compute_group,
                                           Error *err);

/* On the loop: serves one end of a connection_pair, as a client that has logged in as `who`. */
void sessions_adopt(Sessions *sessions, Connection *connection, AccountName who);

/* The end of a duty (duties.h): cancels every write, and rolls back every transaction that has written. */
bool sessions_stop_writes(Frontend *frontend);

/* On the loop: closes the port, cancels every statement, serves the loop until they have ended, and
 * frees everything. NULL is fine. */
void sessions_stop(Sessions *sessions);
