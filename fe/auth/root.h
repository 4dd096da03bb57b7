/* fe/auth/root.h: root's account, and the root.cnf in the frontend's directory. These block. */
#pragma once
#include "fe/frontend.h"

/* For the leader: makes both, unless the catalog has the account. */
MUST_USE Status root_ensure(Frontend *frontend, Error *err);

/* Points the file, if there is one, at this frontend's present address. */
MUST_USE Status root_update_file(const Frontend *frontend, Error *err);
