/* fe/membership/vault_news.h: keeps one backend's list of storage vaults up to date. On the loop. */
#pragma once
#include "fe/catalog/catalog.h"
#include "proto/rpc/channel.h"

/* What it has been told. Zeroed for a new connection. */
typedef struct {
    uint64_t catalog_version, digest;
} VaultNews;

/* Call it before each order: the list then travels ahead of any that needs it, on the same connection. */
void vault_news_send(VaultNews *told, Catalog *catalog, RpcStream *control);
