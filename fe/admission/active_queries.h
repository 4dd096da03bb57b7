/* fe/admission/active_queries.h: the statements that are in the queues of every frontend. */
#pragma once
#include "fe/admission/admission.h"
#include "fe/session/inquiry.h"

/* On a statement thread. Everyone's, frontend by frontend. */
ActiveQueries cluster_active_queries(Inquirer inquirer);

ColleagueHandler serve_active_queries; /* its owner is the Frontend */
