#include "fe/auth/password.h"
#include "fe/merge/merge.h"
#include "fe/query/live_profile.h"
#include "fe/upkeep/readers.h"
#include "fe/write/group_commit.h"
#include <stdlib.h>

static void note_commit(Loads *loads, Ids tablets)
{
    Coordinator *coordinator = CONTAINER_OF(loads, Coordinator, loads);
    merge_consider(coordinator->merges, tablets);
    upkeep_note_commit(coordinator->upkeep);
}

Coordinator *coordinator_new(Frontend *frontend)
{
    Coordinator *coordinator = heap_new(sizeof *coordinator);
    coordinator->frontend = frontend;
    coordinator->next_link = secret_number();
    coordinator->lookups.arena = arena_make(&frontend->budget);
    gates_init(&coordinator->gates, frontend->loop);

    Loads *loads = frontend->loads = &coordinator->loads;
    *loads = (Loads){.frontend = frontend, .committed = note_commit, .notices.frontend = frontend};
    numbers_init(&loads->numbers, frontend);
    objects_init(&loads->objects, frontend, &loads->ids);
    locks_init(&loads->locks, frontend->loop);
    frontend->ledger = ledger_new();
    colleagues_serve(frontend->colleagues, MESSAGE_PROFILE, serve_live_profile, frontend);
    readers_serve(frontend);
    return coordinator;
}

void coordinator_free(Coordinator *coordinator)
{
    if (!coordinator)
        return;
    lookup_cache_clear(&coordinator->lookups);
    ledger_free(coordinator->frontend->ledger);
    group_commit_stop(coordinator);
    id_map_free(&coordinator->gates.by_table);
    id_map_free(&coordinator->holds.all);
    profiles_free(&coordinator->profiles);
    free(coordinator);
}
