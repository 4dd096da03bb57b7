/* fe/upkeep/sweep.h: the collector's last step, which deletes one vault's condemned objects. It holds no
 * snapshot while it waits for the store, so one that hangs delays nothing else. On the loop, but for
 * sweep_is_due. */
#pragma once
#include "fe/catalog/objects.h"
#include "fe/frontend.h"
#include "fe/vault/vault_jobs.h"

/* Zeroed but for the first two fields. It must not be freed while it is `running`. */
typedef struct {
    Frontend *frontend;
    uint64_t vault;
    bool running;

    VaultJob job;
    int64_t failed_at; /* if the last one did */
} Sweep;

/* `now` is clock_wall. */
bool sweep_is_due(const StoredObject *object, int64_t now);

/* Does nothing if it is running, or has only just failed. */
void sweep_start(Sweep *sweep);
