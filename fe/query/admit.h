/* fe/query/admit.h: puts a statement in its leaf's queue, and its work under that
 * leaf's rules. On whichever thread has the request. */
#pragma once
#include "fe/admission/ticket.h"
#include "fe/query/dispatch.h"

/* For the planner: the bytes that its own limit, its leaf's and the backends' leave the work on each, or 0 if
 * none is known. The choice of a pool awaits the plan, so this goes by the one that a small query would get.
 */
uint64_t admit_foresee_memory(const Request *request, const JobSpec *work);

/* Gives the request its ticket, unless it is in a queue already. That is enough for EXPLAIN. */
MUST_USE Status admit_choose(Request *request, JobSpec *work, Error *err);

/* In its place, for the EXPLAIN of a query that needs no leaf: the one that it would get, if any. */
void admit_explain_trivial(Request *request, const JobSpec *work);

/* After admit_choose. *waits is as for ticket_enter. */
MUST_USE Status admit_work(Request *request, JobSpec *work, bool *waits, Error *err);

/* Those that its leaf would have it pass over, since at their last heartbeat they lacked the memory. */
Ids admit_crowded_backends(const Request *request, const JobSpec *work);

/* Whether its leaf would have it wait for these, the backends of its plan, to have the memory. */
bool admit_awaits_memory(const Request *request, Backends backends);
