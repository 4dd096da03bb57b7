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
    return client_file_update(path, options->host, options->mysql_port, err);
}

static bool is_roots(const Frontend *frontend, Str password)
{
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    const Account *root = snapshot_account(snapshot, ROOT_ACCOUNT);
    bool matches = root && password_check(&root->password, password);
    snapshot_release(snapshot);
    return matches;
}

static Status write_file(const Frontend *frontend, Str password, Error *err)
{
    char path[PATH_MAX];
    file_path(frontend, path);
    return client_file_write(path, STR("root"), password, frontend->options.host,
                             frontend->options.mysql_port, err);
}

void root_write_given_password(const Frontend *frontend)
{
    Error err;
    if (given_password().length == 0)
        return;
    if (!is_roots(frontend, given_password()))
        log_warning(
            "BULKHEAD_ROOT_PASSWORD is not root's password in this cluster, so no root.cnf is written");
    else if (write_file(frontend, given_password(), &err) != OK)
        log_warning("%s", err.message);
}

/* The file comes first: after a crash between the two steps, the next start takes both again. */
Status root_ensure(Frontend *frontend, Error *err)
{
    if (root_exists(frontend))
        return OK;
    char generated[PASSWORD_LENGTH];
    secret_generate(generated, sizeof generated);
    Str password = given_password().length > 0 ? given_password() : (Str){generated, sizeof generated};
    TRY(write_file(frontend, password, err));
    log_info("root's password is in %s/root.cnf", frontend->options.directory);
    PasswordVerifier verifier = password_verifier(password);
    return catalog_change(frontend->catalog, change_create_root, &verifier, err);
}
