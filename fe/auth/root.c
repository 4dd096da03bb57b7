#include "fe/auth/root.h"
#include "fe/auth/client_file.h"
#include "fe/catalog/access.h"
#include "fe/catalog/changes.h"
#include "sql/base/log.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { PASSWORD_LENGTH = 24 };

static void file_path(const Frontend *frontend, char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/root.cnf", frontend->options.directory);
}

Status root_update_file(const Frontend *frontend, Error *err)
{
    char path[PATH_MAX];
    file_path(frontend, path);
    return client_file_update(path, frontend->options.host, frontend->options.mysql_port, err);
}

/* The file comes first: after a crash between the two steps, the next start takes both again. */
Status root_ensure(Frontend *frontend, Error *err)
{
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    bool exists = access_has_root(snapshot);
    snapshot_release(snapshot);
    if (exists)
        return OK;

    char path[PATH_MAX], generated[PASSWORD_LENGTH];
    file_path(frontend, path);
    secret_generate(generated, sizeof generated);
    const char *given = getenv("BULKHEAD_ROOT_PASSWORD");
    Str password = given && *given ? str_of(given) : (Str){generated, sizeof generated};
    TRY(client_file_write(path, STR("root"), password, frontend->options.host, frontend->options.mysql_port,
                          err));
    log_info("root's password is in %s", path);
    PasswordVerifier verifier = password_verifier(password);
    return catalog_change(frontend->catalog, change_create_root, &verifier, err);
}
