/* fe/router/reach.h: within the router, which backends a piece of work may use. Any thread; results live in
 * the routing's arena. */
#pragma once
#include "fe/router/router.h"

/* Those that are used only when route_backends cannot do the work: of the user's granted compute groups, or
 * of all with allow_resource_tag_downgrade. None once a group has been chosen. */
Backends reach_spares(const Routing *routing, Work work);

/* For work that needs no replica: route_backends, less those that must be left to fall idle. */
Backends reach_staying(const Routing *routing, Work work);

/* Those of them that are in the one group that works on shared tables. */
Backends reach_one_group(const Routing *routing, Work work);

/* For errors: whose work it is and where that may run; and why a backend cannot answer a query. */
Str reach_describe(const Routing *routing);
const char *reach_obstacle(const Routing *routing, const Backend *backend);
