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

static Str given_password(void)
{
    const char *given = getenv("BULKHEAD_ROOT_PASSWORD");
    return str_of(given ? given : "");
}

bool root_exists(const Frontend *frontend)
{
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    bool exists = access_has_root(snapshot);
    snapshot_release(snapshot);
    return exists;
}

Status root_prepare_file(const Frontend *frontend, Error *err)
{
    const FrontendOptions *options = &frontend->options;
    char path[PATH_MAX];
    file_path(frontend, path);
    if (given_password().length > 0 && !root_exists(frontend))
        return client_file_write(path, STR("root"), given_password(), options->host, options->mysql_port,
                                 err);
    return client_file_update(path, options->host, options->mysql_port, err);
}

/* The file comes first: after a crash between the two steps, the next start takes both again. */
Status root_ensure(Frontend *frontend, Error *err)
{
    if (root_exists(frontend))
        return OK;
    const FrontendOptions *options = &frontend->options;
    char path[PATH_MAX], generated[PASSWORD_LENGTH];
    file_path(frontend, path);
    secret_generate(generated, sizeof generated);
    Str password = given_password().length > 0 ? given_password() : (Str){generated, sizeof generated};
    TRY(client_file_write(path, STR("root"), password, options->host, options->mysql_port, err));
    log_info("root's password is in %s", path);
    PasswordVerifier verifier = password_verifier(password);
    return catalog_change(frontend->catalog, change_create_root, &verifier, err);
}
