/* The end of a resharding: the writes that were under way are waited for, new ones are detained, and a last
 * round and the switch follow. */
#include "fe/catalog/history.h"
#include "fe/reshard/reshard_state.h"
#include "fe/statements/registry.h"

#define WAIT_POLL_MICROS (20 * MICROS_PER_MILLI)

/* ---- The switch ---- */

static Status change_switch(Edit *edit, void *argument, Error *err)
{
    Reshard *reshard = argument;
    const CatalogTable *table, *shadow = shadow_in(reshard, edit);
    TRY(reshard_find_table(reshard, edit_state(edit), &table, err));
    if (!copied_is_current(&reshard->copied, edit_state(edit), table))
        return OK;
    if (shadow->schema.rows != table->schema.rows)
        return fail(err, ERR_CORRUPT, "The resharded copy has %" PRIu64 " rows, and the table %" PRIu64,
                    shadow->schema.rows, table->schema.rows);
    edit_describe(edit, "%.*s", STR_ARG(reshard->request->text));
    edit_switch_to_shadow(edit, shadow, table);
    reshard->switched_at = snapshot_version(edit_state(edit));
    reshard->rows = table->schema.rows;
    return OK;
}

static void switch_over(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    reshard->error.status =
        catalog_change_by(frontend_of(reshard)->catalog, request_account(reshard->request), change_switch,
                          reshard, &reshard->error);
    if (reshard->error.status != OK)
        reshard->switched_at = reshard->rows = 0;
}

static void switched(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    Gates *gates = reshard->gate.gates;
    gates->switched_at = MAX(gates->switched_at, reshard->switched_at);
    if (reshard->switched_at)
        reshard_finish(reshard);
    else
        reshard_begin_round(reshard); /* a merge or a statement on partitions came between */
}

/* ---- Waiting for writers, whose files are for the old layout ---- */

/* The greatest id, up to `most`, of the table's open loads; or 0. A merge may as well fail. */
static uint64_t last_open_load(const Reshard *reshard, uint64_t most)
{
    uint64_t last = 0;
    size_t cursor = 0;
    for (const Load *load; (load = id_map_next(&reshard->coordinator->loads.open, &cursor));)
        if (load_table(load) == reshard->source.table && !load_is_merge(load) && load_id(load) <= most)
            last = MAX(last, load_id(load));
    return last;
}

static void poll_drain(Timer *timer)
{
    Reshard *reshard = CONTAINER_OF(timer, Reshard, timer);
    if (reshard_has_failed(reshard))
        return;
    if (!gate_has_writers(&reshard->gate) && !last_open_load(reshard, UINT64_MAX)) {
        gate_set(&reshard->gate, GATE_SHUT);
        reshard_begin_round(reshard);
    } else if (clock_monotonic() < reshard->deadline) {
        after(reshard, DRAIN_POLL_MICROS, poll_drain);
    } else {
        gate_set(&reshard->gate, GATE_OPEN);
        reshard->patience = MIN(2 * reshard->patience, PATIENCE_MICROS_MAX);
        reshard->has_waited = false;
        reshard_begin_round(reshard);
    }
}

static Status change_report(Edit *edit, void *argument, Error *err)
{
    (void)err;
    const Reshard *reshard = argument;
    edit_describe(edit, "note what resharding table %" PRIu64 " waits for", reshard->source.table);
    edit_note_shadow_wait(
        edit, shadow_in(reshard, edit),
        reshard->reported
            ? str_format(edit_arena(edit), "transaction %" PRIu64 " has yet to end", reshard->reported)
            : (Str){0});
    return OK;
}

static void report(Errand *errand)
{
    Reshard *reshard = CONTAINER_OF(errand, Reshard, errand);
    reshard->error.status =
        catalog_change(frontend_of(reshard)->catalog, change_report, reshard, &reshard->error);
}

static void poll_wait(Timer *timer);

static void reported(Errand *errand)
{
    after(CONTAINER_OF(errand, Reshard, errand), 0, poll_wait);
}

/* Nobody is detained meanwhile, so a transaction that stays open holds up only the resharding. */
static void poll_wait(Timer *timer)
{
    Reshard *reshard = CONTAINER_OF(timer, Reshard, timer);
    if (reshard_has_failed(reshard))
        return;
    uint64_t load = last_open_load(reshard, reshard->awaited);
    int64_t waited = clock_monotonic() - reshard->deadline;
    if (waited > PATIENCE_MICROS && load != reshard->reported) {
        reshard->reported = load;
        if (load) /* it may be long */
            gate_set(&reshard->gate, GATE_OPEN);
        off_loop(reshard, report, reported);
    } else if (!load) {
        reshard->has_waited = true;
        reshard->round_micros = INT64_MAX;
        reshard_begin_round(reshard);
    } else {
        after(reshard, WAIT_POLL_MICROS, poll_wait);
    }
}

void reshard_approach_switch(Reshard *reshard)
{
    if (reshard->gate.state == GATE_SHUT) {
        off_loop(reshard, switch_over, switched);
    } else if (!reshard->has_waited) {
        reshard->awaited = last_open_load(reshard, UINT64_MAX);
        reshard->deadline = clock_monotonic();
        after(reshard, 0, poll_wait);
    } else if (reshard->copied.rows_deleted && reshard->gate.state == GATE_OPEN) {
        /* So that appends need not wait for a step to be redone. */
        gate_set(&reshard->gate, GATE_APPENDS_ONLY);
        reshard_begin_round(reshard);
    } else {
        gate_set(&reshard->gate, GATE_CLOSING);
        reshard->deadline = clock_monotonic() + reshard->patience;
        after(reshard, 0, poll_drain);
    }
}
