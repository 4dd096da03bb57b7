#include "fe/catalog/labels.h"
#include "fe/catalog/state.h"
#include "sql/base/clock.h"

#define LABEL_LIFE_MICROS (MICROS_PER_SECOND * 3600 * 24 * 3)

static Label label_in(const Snapshot *snapshot, const Table *table, Str name)
{
    return (Label){.database = snapshot_database(snapshot, table->database)->id, .name = name};
}

Status label_check(const Snapshot *snapshot, const Table *table, Str label, Error *err)
{
    if (label.length == 0)
        return OK;
    Label wanted = label_in(snapshot, table, label);
    MapKey key = record_types[RECORD_LABEL].key(&wanted);
    const Label *used = map_find(snapshot->maps[RECORD_LABEL], &key);
    if (!used)
        return OK;
    return fail(err, ERR_INVALID, "Label [%.*s] has already been used, relate to txn [%" PRIu64 "]",
                STR_ARG(label), used->load);
}

Status edit_take_label(Edit *edit, const Table *table, Str label, uint64_t load, Error *err)
{
    if (label.length == 0)
        return OK;
    TRY(label_check(&edit->state, table, label, err));
    Label taken = label_in(&edit->state, table, label);
    taken.load = load;
    taken.committed = clock_wall();
    edit_put(edit, RECORD_LABEL, &taken);
    return OK;
}

Status change_expire_labels(Edit *edit, void *argument, Error *err)
{
    (void)argument, (void)err;
    edit_describe(edit, "forget old labels");
    int64_t oldest = clock_wall() - LABEL_LIFE_MICROS;
    MapRecords labels = map_list(edit->state.maps[RECORD_LABEL], NULL, edit->arena);
    FOR_EACH (label, labels)
        if (((const Label *)*label)->committed < oldest)
            edit_remove(edit, RECORD_LABEL, *label);
    return OK;
}
