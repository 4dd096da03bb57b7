/* proto/vault/sealing.h: a vault's keys, encrypted under the cluster's token. Any thread. */
#pragma once
#include "sql/base/str.h"

typedef struct {
    Str access_key, secret_key;
} VaultKeys;

/* The result is a stored form. */
Str keys_seal(VaultKeys keys, Str token, Arena *arena);

/* The keys are NUL-terminated. Fails with another token, or if a bit has changed. */
MUST_USE Status keys_unseal(Str sealed, Str token, Arena *arena, VaultKeys *out, Error *err);
