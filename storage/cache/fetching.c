/* Streams a stretch from its vault. Each window of ranges is checked and kept as soon as it has come, while
 * it is in the processor's cache. So a long request neither takes much memory nor keeps a scan waiting for
 * its end. */
#include "storage/cache/state.h"

typedef struct {
    VaultStream stream;
    FileRef file;
    Stretch *unfinished;
    Stretch coming, later; /* the ranges of this window, and those after it */
    uint64_t offset;       /* of this window */
    Bytes buffer;
    Error fault; /* the first; what comes after it is dropped */
} Fetch;

static uint64_t end_of(Stretch stretch)
{
    return stretch.items->offset + stretch_bytes(stretch);
}

/* The most that a window can hold: it ends with the range that fills it. */
static uint64_t widest_window(Stretch stretch)
{
    uint64_t widest = 0;
    for (uint64_t offset = stretch.items->offset, end; stretch.count > 0; offset = end) {
        end = end_of(stretch_take(&stretch, WINDOW_BYTES));
        widest = MAX(widest, end - offset);
    }
    return widest;
}

static Bytes next_window(Fetch *fetch)
{
    if (fetch->later.count == 0)
        return (Bytes){0};
    fetch->coming = stretch_take(&fetch->later, WINDOW_BYTES);
    return (Bytes){fetch->buffer.data, end_of(fetch->coming) - fetch->offset};
}

static Status keep_window(const Fetch *fetch, Error *err)
{
    Stretch stretch = fetch->coming;
    const char *window = fetch->buffer.data;
    FOR_EACH (range, stretch)
        if (!range_is_intact(range, window + (range->offset - fetch->offset)))
            return vaults_blame(range->file->cache->options.vaults, STR(""), fetch->file, err);
    return stretch_keep(stretch,
                        (Str){window + (stretch.items->offset - fetch->offset), stretch_bytes(stretch)}, err);
}

static Bytes take_window(VaultStream *stream)
{
    Fetch *fetch = CONTAINER_OF(stream, Fetch, stream);
    if (fetch->fault.status == OK && keep_window(fetch, &fetch->fault) == OK)
        *fetch->unfinished = fetch->later;
    fetch->offset = end_of(fetch->coming);
    return next_window(fetch);
}

Status stretch_fetch(Stretch *stretch, FileRef file, Arena *arena, Error *err)
{
    Vaults *vaults = stretch->items->file->cache->options.vaults;
    Fetch fetch = {.stream = {stretch_bytes(*stretch), take_window},
                   .file = file,
                   .unfinished = stretch,
                   .later = *stretch,
                   .offset = stretch->items->offset};
    TRY(arena_bytes(arena, widest_window(*stretch), &fetch.buffer, err));
    VaultRange range = {.offset = fetch.offset, .into = next_window(&fetch), .stream = &fetch.stream};
    TRY(vaults_read(vaults, STR(""), file, range, err));
    return fetch.fault.status == OK ? OK : (*err = fetch.fault).status;
}
