/* What a leader's loads share, from one promotion to the demotion that follows. */
#include "fe/ensemble/ensemble.h"
#include "fe/txn/ledger.h"
#include "fe/txn/load.h"

static void witness_commit(void *ids)
{
    load_ids_witness(ids);
}

Status loads_open(Frontend *frontend, Error *err)
{
    LoadIds *ids = &frontend->loads->ids;
    TRY(load_ids_open(ids, frontend->catalog, frontend->options.directory,
                      ensemble_log_id(frontend->ensemble), err));
    if (!frontend->ensemble)
        catalog_observe(frontend->catalog, (CommitObserver){witness_commit, ids});
    return OK;
}

bool loads_close(Frontend *frontend)
{
    Loads *loads = frontend->loads;
    if (!numbers_stop(&loads->numbers) || !objects_stop(&loads->objects))
        return false;
    assert(loads->open.count == 0);
    if (!frontend->ensemble)
        catalog_observe(frontend->catalog, (CommitObserver){0});
    notices_stop(&loads->notices);
    load_ids_close(&loads->ids);
    id_map_free(&loads->open);
    id_map_free(&loads->turns.lines);
    ledger_forget(frontend->ledger);
    return true;
}
