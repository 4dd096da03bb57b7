#include "fe/catalog/objects.h"
#include "fe/catalog/state.h"

bool table_is_shared(const Snapshot *snapshot, const Table *table)
{
    return snapshot_group(snapshot, table->group)->vault != 0;
}

const StoredObject *snapshot_object(const Snapshot *snapshot, uint64_t id)
{
    const Map *objects = snapshot->maps[RECORD_OBJECT];
    const StoredObject *used = map_find(objects, &(MapKey){.number = OBJECTS_USED, .subnumber = id});
    return used ? used : map_find(objects, &(MapKey){.number = OBJECTS_LOOSE, .subnumber = id});
}

StoredObjects snapshot_used_objects(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_OBJECT], &(MapKey){.number = OBJECTS_USED}, arena);
    return RETYPED(StoredObjects, records);
}

StoredObjects snapshot_loose_objects(const Snapshot *snapshot, Arena *arena)
{
    MapRecords records = map_list(snapshot->maps[RECORD_OBJECT], &(MapKey){.number = OBJECTS_LOOSE}, arena);
    return RETYPED(StoredObjects, records);
}

/* Its key says whether it has references, and so changes with its first and its last. */
static void count_reference(Edit *edit, StoredObject object, int change)
{
    if (object.references == 0 || object.references + (uint64_t)change == 0)
        edit_remove(edit, RECORD_OBJECT, &object);
    object.references += (uint64_t)change;
    edit_put(edit, RECORD_OBJECT, &object);
}

Status edit_refer_to_object(Edit *edit, ObjectPlace place, uint64_t bytes, Error *err)
{
    if (!place.object)
        return OK;
    const StoredObject *stored = snapshot_object(&edit->state, place.object);
    if (!stored || stored->condemned)
        return fail(err, ERR_INVALID, "object %" PRIu64 " was given up before its load could commit",
                    place.object);
    StoredObject object = *stored;
    object.bytes = MAX(object.bytes, place.offset + bytes);
    object.landed = true;
    count_reference(edit, object, 1);
    return OK;
}

void edit_share_object(Edit *edit, ObjectPlace place)
{
    if (!place.object)
        return;
    StoredObject object = *snapshot_object(&edit->state, place.object);
    object.cloned = true;
    count_reference(edit, object, 1);
}

void edit_release_object(Edit *edit, uint64_t object)
{
    if (object)
        count_reference(edit, *snapshot_object(&edit->state, object), -1);
}

void edit_presume_object(Edit *edit, ObjectPlace place)
{
    if (place.object && !snapshot_object(&edit->state, place.object))
        edit_put(edit, RECORD_OBJECT, &(StoredObject){.id = place.object, .vault = place.vault});
}

Status edit_add_prepared(Edit *edit, const PreparedWrite *record, Error *err)
{
    FOR_EACH (file, record->files)
        TRY(edit_refer_to_object(edit, file->place, file->bytes, err));
    edit_put(edit, RECORD_PREPARED, record);
    return OK;
}

void edit_remove_prepared(Edit *edit, uint64_t id)
{
    const PreparedWrite *record = snapshot_prepared(&edit->state, id);
    if (!record)
        return;
    FOR_EACH (file, record->files)
        edit_release_object(edit, file->place.object);
    edit_remove(edit, RECORD_PREPARED, record);
}
