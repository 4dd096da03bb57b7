/* fe/auth/root.h: root's account, and the root.cnf in the frontend's directory. These block. */
#pragma once
#include "fe/frontend.h"

/* For the leader: makes both, unless the catalog has the account. */
MUST_USE Status root_ensure(Frontend *frontend, Error *err);

/* At start-up: points the file, if there is one, at this frontend's address. */
MUST_USE Status root_prepare_file(const Frontend *frontend, Error *err);

/* For a new frontend, when the account reaches it from another: writes the file if it was given root's
 * password, and warns if it was given a different one. */
void root_write_given_password(const Frontend *frontend);

bool root_exists(const Frontend *frontend); /* this one does not block */
