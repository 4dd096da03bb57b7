/* fe/console/metrics.h: the cluster's numbers, in Prometheus's text format. Anyone may read them, so they
 * name no user, table or statement. */
#pragma once
#include "fe/frontend.h"

Str metrics_text(Frontend *frontend, Arena *arena); /* on the loop */
