#include "fe/membership/vault_news.h"
#include "fe/catalog/vaults.h"
#include "proto/rpc/sharing.h"
#include "sql/base/hash.h"

void vault_news_send(VaultNews *told, Catalog *catalog, RpcStream *control)
{
    if (told->catalog_version == catalog_version(catalog))
        return;
    const Snapshot *snapshot = catalog_snapshot(catalog);
    Arena arena = {0};
    VaultList list = {0};
    uint64_t digest = 0;
    StorageVaults vaults = snapshot_vaults(snapshot, &arena);
    FOR_EACH (vault, vaults) {
        const VaultSettings *settings = &(*vault)->settings;
        LIST_PUSH(&arena, &list, *settings);
        digest = hash_combine(digest, hash_combine(settings->id, settings->revision));
    }
    if (digest != told->digest)
        message_send(control, MESSAGE_VAULTS, vaults_message, &list);
    *told = (VaultNews){snapshot_version(snapshot), digest};
    arena_free(&arena);
    snapshot_release(snapshot);
}
