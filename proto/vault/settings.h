/* proto/vault/settings.h: where a storage vault is, and where in one a file lies. Any thread. */
#pragma once
#include "sql/base/codec.h"

typedef enum { VAULT_S3, VAULT_DIRECTORY, VAULT_KIND_COUNT } VaultKind;

/* The catalog stores these and backends are sent them, so they hold no secret in the clear. */
typedef struct {
    uint64_t id;
    uint64_t revision; /* counts its changes, from 1 */
    Str name;
    VaultKind kind;
    Str root; /* the directory; or the prefix of every key, with no slash at either end */

    Str endpoint; /* with its scheme */
    Str region, bucket;
    bool path_style;
    Str sealed_keys; /* the access key and the secret key, encrypted under the cluster's token */
} VaultSettings;

/* This is a stored form. */
void vault_settings_codec(Codec *codec, VaultSettings *settings);

/* An object holds one large file, or several small ones end to end. All zero for a file that lives on
 * backends' own disks. */
typedef struct {
    uint64_t vault, object, offset;
} ObjectPlace;

void object_place_codec(Codec *codec, ObjectPlace *place);

/* Where one cluster keeps its tables' objects. Clusters may share a vault. */
Str vault_cluster_folder(uint64_t cluster, Arena *arena);
Str vault_object_key(Str folder, uint64_t object, Arena *arena);
