/* fe/console/gate.h: HTTP requests that read the catalog wait until it is known to be current
 * (fe/ensemble/freshness/freshness.h). On the loop. */
#pragma once
#include "proto/http/exchange.h"

/* For a server whose owner is the Console. Calls `handle`, now or later; or else answers with status 503. */
void serve_when_current(HttpExchange *exchange, HttpHandler *handle);
