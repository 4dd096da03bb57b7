/* fe/auth/root.h: root's account, and the root.cnf in the frontend's directory. These block. */
#pragma once
#include "fe/frontend.h"

/* For the leader: makes both, unless the catalog has the account. */
MUST_USE Status root_ensure(Frontend *frontend, Error *err);

/* At start-up: points the file, if there is one, at this frontend's address. A new frontend that is given the
 * password writes one, since another may be the first to lead. */
MUST_USE Status root_prepare_file(const Frontend *frontend, Error *err);

bool root_exists(const Frontend *frontend); /* this one does not block */
