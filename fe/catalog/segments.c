#include "fe/catalog/segments.h"
#include <stdlib.h>

static int compare_id(const void *key, const void *item)
{
    uint64_t left = *(const uint64_t *)key, right = ((const StoredSegment *)item)->file->id;
    return (left > right) - (left < right);
}

StoredSegment *segments_find(StoredSegments segments, uint64_t id)
{
    return segments.count ? bsearch(&id, segments.items, segments.count, sizeof *segments.items, compare_id)
                          : NULL;
}

StoredSegments segments_among(StoredSegments segments, DataFiles files, Arena *arena)
{
    StoredSegments found = {0};
    FOR_EACH (file, files) {
        const StoredSegment *segment = segments_find(segments, (*file)->id);
        if (segment)
            LIST_PUSH(arena, &found, *segment);
    }
    return found;
}

StoredSegments snapshot_segments(const Snapshot *snapshot, const Tablet *tablet, Arena *arena)
{
    DataFiles files = snapshot_files(snapshot, tablet, arena);
    StoredSegments segments = {0};
    FOR_EACH (file, files)
        if (!(*file)->deletes_from)
            LIST_PUSH(arena, &segments, (StoredSegment){.file = *file});
    FOR_EACH (file, files) {
        if (!(*file)->deletes_from)
            continue;
        StoredSegment *segment = segments_find(segments, (*file)->deletes_from);
        assert(segment && !segment->deletions);
        segment->deletions = *file;
    }
    return segments;
}
