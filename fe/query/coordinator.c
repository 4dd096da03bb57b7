#include "fe/merge/merge.h"
#include "fe/txn/prepared.h"
#include "sql/base/clock.h"
#include <stdlib.h>

static void note_commit(Loads *loads, Ids tablets)
{
    merge_consider(CONTAINER_OF(loads, Coordinator, loads)->merges, tablets);
}

static void witness_commit(void *ids)
{
    load_ids_witness(ids);
}

static void close_loads(Loads *loads)
{
    catalog_observe(loads->frontend->catalog, (CommitObserver){0});
    numbers_stop(&loads->numbers);
    objects_stop(&loads->objects);
    load_ids_close(&loads->ids);
    id_map_free(&loads->open);
    id_map_free(&loads->turns.lines);
    ledger_free(loads->frontend->ledger);
}

static Status open_loads(Loads *loads, Frontend *frontend, Error *err)
{
    *loads = (Loads){.frontend = frontend, .committed = note_commit};
    numbers_init(&loads->numbers, frontend);
    objects_init(&loads->objects, frontend, &loads->ids);
    locks_init(&loads->locks, frontend->loop);
    frontend->loads = loads;
    frontend->ledger = ledger_new();
    TRY(load_ids_open(&loads->ids, frontend->catalog, frontend->options.directory, err));
    catalog_observe(frontend->catalog, (CommitObserver){witness_commit, &loads->ids});
    return prepared_start(loads, err);
}

Status coordinator_start(Frontend *frontend, Coordinator **out, Error *err)
{
    Coordinator *coordinator = heap_new(sizeof *coordinator);
    coordinator->frontend = frontend;
    if (open_loads(&coordinator->loads, frontend, err) != OK) {
        prepared_stop(&coordinator->loads);
        close_loads(&coordinator->loads);
        free(coordinator);
        return err->status;
    }
    coordinator->next_link = hash_u64((uint64_t)clock_wall());
    coordinator->lookups.arena = arena_make(&frontend->budget);
    gates_init(&coordinator->gates, frontend->loop);
    coordinator->upkeep = upkeep_start(&coordinator->loads, &coordinator->holds);
    coordinator->scrubs = scrubs_start(frontend);
    coordinator->merges = merges_start(coordinator);
    *out = coordinator;
    return OK;
}

void coordinator_stop(Coordinator *coordinator)
{
    if (!coordinator)
        return;
    prepared_await_verdicts(&coordinator->loads);
    merges_stop(coordinator->merges);
    scrubs_stop(coordinator->scrubs);
    upkeep_stop(coordinator->upkeep);
    lookup_cache_clear(&coordinator->lookups);
    prepared_stop(&coordinator->loads); /* only now, or the upkeep would delete their files */
    close_loads(&coordinator->loads);
    id_map_free(&coordinator->write_queues);
    id_map_free(&coordinator->gates.by_table);
    id_map_free(&coordinator->holds.all);
    profiles_free(&coordinator->profiles);
    free(coordinator);
}
