/* fe/auth/client_file.h: option files for `mysql --defaults-file`, readable by their owner alone. */
#pragma once
#include "sql/base/str.h"

/* Where a client on this machine finds a server that listens on `host`. */
const char *local_host_for(const char *host);

MUST_USE Status client_file_write(const char *path, Str user, Str password, const char *host, uint16_t port,
                                  Error *err);

/* Points the file, if there is one, at the server's present address. */
MUST_USE Status client_file_update(const char *path, const char *host, uint16_t port, Error *err);
