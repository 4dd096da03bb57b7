/* fe/admission/census.h: the counts of queues, over all frontends. */
#pragma once
#include "fe/admission/admission.h"
#include "fe/ensemble/colleagues/colleagues.h"

/* As admission_queues. It asks the others and blocks; one that does not answer is left out. */
QueueStatuses cluster_queues(Frontend *frontend, Arena *arena);

ColleagueHandler census_serve; /* for MESSAGE_COUNTS; its owner is the Admission */
