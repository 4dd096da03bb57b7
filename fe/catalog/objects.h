/* fe/catalog/objects.h: the objects that hold shared tables' files. README.md follows one through its life.
 * The records last as in records.h. */
#pragma once
#include "fe/catalog/edit.h"

/* The `backend` of a Garbage record whose files are in a vault. It keeps their references. */
enum { IN_VAULT = 0 };

typedef struct {
    uint64_t id; /* like a file's, it starts with a load's */
    uint64_t vault;
    uint64_t references; /* one for each file in it that a tablet, prepared write or Garbage lists */
    uint64_t bytes;      /* up to the end of the last file that has had one */
    bool landed;         /* its upload is known to be over */
    bool cloned;         /* so a file that leaves one table may live on in another */
    int64_t condemned;   /* clock_wall: since when it can gain no reference; or 0 */
    int64_t deleted;     /* clock_wall: when it last was; or 0 */
} StoredObject;
typedef LIST(const StoredObject *) StoredObjects;

/* Its partitions are all in the vault of its own group, or all local. */
bool table_is_shared(const Snapshot *snapshot, const Table *table);

const StoredObject *snapshot_object(const Snapshot *snapshot, uint64_t id);

/* Those that have references, and those that have none. Both are in order of id. */
StoredObjects snapshot_used_objects(const Snapshot *snapshot, Arena *arena);
StoredObjects snapshot_loose_objects(const Snapshot *snapshot, Arena *arena);

/* These do nothing for a file that is in no vault. Fails if the object is condemned or gone. */
MUST_USE Status edit_refer_to_object(Edit *edit, ObjectPlace place, uint64_t bytes, Error *err);
void edit_share_object(Edit *edit, ObjectPlace place); /* for a clone of a file that is listed */
void edit_release_object(Edit *edit, uint64_t object);

/* For a preview of a snapshot that may be older than the object's record. */
void edit_presume_object(Edit *edit, ObjectPlace place);

/* A prepared write holds references until it is removed. Removing one that is not there does nothing. */
MUST_USE Status edit_add_prepared(Edit *edit, const PreparedWrite *record, Error *err);
void edit_remove_prepared(Edit *edit, uint64_t id);
