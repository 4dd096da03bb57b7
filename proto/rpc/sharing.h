/* proto/rpc/sharing.h: the orders that concern storage vaults. As in messages.h. */
#pragma once
#include "proto/rpc/messages.h"

/* Every vault of the catalog. Frontends may lag each other, so a backend keeps the highest revision of
 * each. */
typedef LIST(VaultSettings) VaultList;

typedef struct {
    uint64_t object;
    FileSet contents; /* its files, end to end; any that the backend lacks are fetched first */
} NewObject;

/* Asks for objects to be put in a vault. Outcome.files are the objects that were not. */
typedef struct {
    uint64_t vault;
    Str folder; /* empty for the cluster's own: the files then also enter this backend's cache */
    LIST(NewObject) objects;
    uint64_t waited_micros; /* since its statement began, perhaps behind others that waited for the vault */
} StoreOrder;

MessageCodec vaults_message, store_message;
