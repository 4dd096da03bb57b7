#include "proto/vault/open_vaults.h"
#include "sql/base/id_map.h"
#include <pthread.h>
#include <stdlib.h>

typedef struct {
    uint64_t revision;
    Vault *vault; /* NULL if it could not be opened */
    Error failure;
} Known;

struct OpenVaults {
    Arena arena;
    Str token;
    pthread_mutex_t lock;
    IdMap known;
};

OpenVaults *open_vaults_new(Str token)
{
    OpenVaults *vaults = heap_new(sizeof *vaults);
    vaults->token = str_copy(&vaults->arena, token);
    pthread_mutex_init(&vaults->lock, NULL);
    return vaults;
}

void open_vaults_free(OpenVaults *vaults)
{
    if (!vaults)
        return;
    size_t cursor = 0;
    for (Known *known; (known = id_map_next(&vaults->known, &cursor));) {
        vault_release(known->vault);
        free(known);
    }
    id_map_free(&vaults->known);
    pthread_mutex_destroy(&vaults->lock);
    arena_free(&vaults->arena);
    free(vaults);
}

Status open_vaults_learn(OpenVaults *vaults, const VaultSettings *settings, Error *err)
{
    Status status = OK;
    pthread_mutex_lock(&vaults->lock);
    Known *known = id_map_get(&vaults->known, settings->id);
    if (!known || settings->revision > known->revision) {
        if (!known)
            id_map_put(&vaults->known, settings->id, known = heap_new(sizeof *known));
        vault_release(known->vault);
        *known = (Known){.revision = settings->revision};
        status = vault_open(settings, vaults->token, &known->vault, &known->failure);
        if (status != OK)
            *err = known->failure;
    }
    pthread_mutex_unlock(&vaults->lock);
    return status;
}

Status open_vaults_get(OpenVaults *vaults, uint64_t id, Vault **out, Error *err)
{
    Status status = OK;
    pthread_mutex_lock(&vaults->lock);
    const Known *known = id_map_get(&vaults->known, id);
    if (!known)
        status = fail(err, ERR_IO, "Storage vault %" PRIu64 " is not known here", id);
    else if (!known->vault)
        status = (*err = known->failure).status;
    else
        *out = vault_retain(known->vault);
    pthread_mutex_unlock(&vaults->lock);
    return status;
}
