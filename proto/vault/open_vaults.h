/* proto/vault/open_vaults.h: a daemon's vaults by id, kept open so that their connections are reused. Any
 * thread; nothing here blocks. */
#pragma once
#include "proto/vault/vault.h"

typedef struct OpenVaults OpenVaults;

OpenVaults *open_vaults_new(Str token);    /* which is copied */
void open_vaults_free(OpenVaults *vaults); /* NULL is fine */

/* Does nothing unless the revision is the highest so far. If the vault cannot be opened, open_vaults_get
 * fails in the same way. */
MUST_USE Status open_vaults_learn(OpenVaults *vaults, const VaultSettings *settings, Error *err);

/* The caller releases *out. */
MUST_USE Status open_vaults_get(OpenVaults *vaults, uint64_t id, Vault **out, Error *err);
