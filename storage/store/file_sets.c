#include "storage/store/file_sets.h"

static void catch_up(FileSource source)
{
    file_store_catch_up(source.store);
    if (source.visit)
        visit_catch_up(source.visit);
}

static Status open_file(FileSource source, FileRef file, Segment **out, Error *err)
{
    return file.place.vault ? visit_segment(source.visit, file, out, err)
                            : file_store_segment(source.store, file, out, err);
}

Status source_segment(FileSource source, FileRef file, Segment **out, Error *err)
{
    catch_up(source);
    return open_file(source, file, out, err);
}

static Status open_set(FileSource source, const FileSet *set, Arena *arena, Segments *out, Error *err)
{
    size_t first = out->count, count = set->files.count - set->masked.count;
    for (size_t i = 0; i < count; i++) {
        Segment *segment;
        TRY(open_file(source, set->files.items[i], &segment, err));
        LIST_PUSH(arena, out, segment);
    }
    for (size_t i = 0; i < set->masked.count; i++) {
        Segment **place = &out->items[first + set->masked.items[i]], *whole = *place, *deletions;
        TRY(open_file(source, set->files.items[count + i], &deletions, err));
        *place = segment_with_deletions(whole, deletions);
        segment_release(whole);
        segment_release(deletions);
    }
    return OK;
}

Status source_segments(FileSource source, FileSets sets, Arena *arena, Segments *out, Error *err)
{
    catch_up(source);
    FOR_EACH (set, sets)
        TRY(open_set(source, set, arena, out, err));
    return OK;
}

bool file_store_verify_sets(FileStore *store, FileSets sets)
{
    bool intact = true;
    FOR_EACH (set, sets)
        FOR_EACH (file, set->files)
            intact &= file->place.vault || file_store_verify(store, *file);
    return intact;
}

Status source_check_stayed_sound(FileSource source, FileSets sets, int64_t since, Error *err)
{
    catch_up(source);
    FOR_EACH (set, sets)
        FOR_EACH (file, set->files)
            if (file->place.vault)
                TRY(visit_check_stayed_sound(source.visit, *file, err));
            else if (!file_store_stayed_sound(source.store, *file, since))
                return fail(err, ERR_CORRUPT, "file %016" PRIx64 " is corrupt", file->id);
    return OK;
}
