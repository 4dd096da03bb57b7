#include "fe/write/given_files.h"
#include <stdlib.h>

static int by_tablet(const void *a, const void *b)
{
    uint64_t left = ((const NewFile *)a)->tablet, right = ((const NewFile *)b)->tablet;
    return (left > right) - (left < right);
}

GivenFiles given_files(Load *load, Arena *arena)
{
    GivenFiles given = {.files = LIST_COPY(arena, load_commit(load)->files), .writer = load_writer(load)};
    qsort(given.files.items, given.files.count, sizeof(NewFile), by_tablet);
    given.keys = given.files.items[0].keys;
    FOR_EACH (file, given.files) {
        given.rows += file->rows;
        key_range_widen(&given.keys, &file->keys);
    }
    return given;
}

static NewFiles files_of(const GivenFiles *given, uint64_t tablet)
{
    NewFile *all = given->files.items;
    NewFile *first = bsearch(&(NewFile){.tablet = tablet}, all, given->files.count, sizeof *all, by_tablet);
    if (!first)
        return (NewFiles){0};
    while (first > all && first[-1].tablet == tablet)
        first--;
    NewFiles files = {.items = first};
    while (first + files.count < all + given->files.count && first[files.count].tablet == tablet)
        files.count++;
    return files;
}

static void add_holder(Ids *holders, uint64_t backend, uint64_t reader, Arena *arena)
{
    if (backend && backend != reader && !ids_contain(*holders, backend))
        LIST_PUSH(arena, holders, backend);
}

FileSet given_files_in(const GivenFiles *given, uint64_t tablet, uint64_t reader, Arena *arena)
{
    FileSet set = {0};
    NewFiles files = files_of(given, tablet);
    add_holder(&set.holders, given->writer, reader, arena);
    FOR_EACH (file, files) {
        LIST_PUSH(arena, &set.files, new_file_ref(file));
        FOR_EACH (holder, file->holders)
            add_holder(&set.holders, *holder, reader, arena);
    }
    return set;
}

static bool any_overlaps(NewFiles files, const KeyRange *keys)
{
    FOR_EACH (file, files)
        if (key_ranges_overlap(&file->keys, keys))
            return true;
    return false;
}

StoredSegments given_files_meet(const GivenFiles *given, const Snapshot *snapshot, const Tablet *tablet,
                                Arena *arena)
{
    NewFiles files = files_of(given, tablet->id);
    StoredSegments met = {0}, stored = files.count > 0 ? snapshot_segments(snapshot, tablet, arena) : met;
    FOR_EACH (segment, stored)
        if (any_overlaps(files, &segment->file->keys))
            LIST_PUSH(arena, &met, *segment);
    return met;
}
