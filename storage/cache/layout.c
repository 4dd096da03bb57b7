/* Divides a file into ranges. */
#include "storage/cache/state.h"
#include "storage/segment/writer.h"
#include <stdlib.h>

/* Neighbours that are smaller than this are not worth a request or a hole each. */
#define RANGE_BYTES_MIN (16 * KIB)

static int by_offset(const void *a, const void *b, void *headers)
{
    uint64_t left = ((const ChunkHeader *)headers)[*(const uint32_t *)a].offset;
    uint64_t right = ((const ChunkHeader *)headers)[*(const uint32_t *)b].offset;
    return (left > right) - (left < right);
}

static bool joins(const Range *range, const ChunkHeader *chunk)
{
    return range->file->ref.bytes <= SMALL_FILE_BYTES || chunk->offset < range->offset + range->bytes ||
           (range->bytes < RANGE_BYTES_MIN && chunk->size < RANGE_BYTES_MIN);
}

static void divide(CachedFile *file, FileLayout *layout)
{
    ChunkHeaders headers = segment_chunks(layout->segment);
    layout->chunks = arena_array(&layout->arena, uint32_t, headers.count);
    layout->range_of_chunk = arena_array(&layout->arena, uint32_t, headers.count);
    for (uint32_t i = 0; i < headers.count; i++)
        layout->chunks[i] = i;
    qsort_r(layout->chunks, headers.count, sizeof *layout->chunks, by_offset, (void *)headers.items);

    Range *range = NULL;
    for (uint32_t i = 0; i < headers.count; i++) {
        const ChunkHeader *chunk = &headers.items[layout->chunks[i]];
        if (!range || !joins(range, chunk)) {
            LIST_PUSH(&layout->arena, &layout->ranges,
                      (Range){.file = file, .offset = chunk->offset, .first_chunk = i});
            range = &layout->ranges.items[layout->ranges.count - 1];
        }
        range->bytes = MAX(range->bytes, round_up(chunk->offset + chunk->size, STRIPE_BYTES) - range->offset);
        range->chunk_count++;
        layout->range_of_chunk[layout->chunks[i]] = (uint32_t)layout->ranges.count - 1;
    }
}

Status layout_read(CachedFile *file, Str tail, FileLayout *out, Error *err)
{
    Budget *budget = &file->cache->footers;
    *out = (FileLayout){.arena = arena_make(budget)};
    TRY(segment_of_footer(file->disk.path, file->ref.bytes, tail, budget, file, &out->segment, err));
    divide(file, out);
    return OK;
}

void layout_free(FileLayout *layout)
{
    segment_release(layout->segment);
    arena_free(&layout->arena);
    *layout = (FileLayout){0};
}

bool range_is_intact(const Range *range, const char *data)
{
    const FileLayout *layout = &range->file->layout;
    ChunkHeaders headers = segment_chunks(layout->segment);
    for (uint32_t i = 0; i < range->chunk_count; i++) {
        const ChunkHeader *chunk = &headers.items[layout->chunks[range->first_chunk + i]];
        if (hash_bytes(data + (chunk->offset - range->offset), chunk->size) != chunk->checksum)
            return false;
    }
    return true;
}

void range_place(const Range *range, const char *data)
{
    const FileLayout *layout = &range->file->layout;
    ChunkHeaders headers = segment_chunks(layout->segment);
    for (uint32_t i = 0; i < range->chunk_count; i++) {
        uint32_t number = layout->chunks[range->first_chunk + i];
        segment_place_chunk(layout->segment, number,
                            data ? data + (headers.items[number].offset - range->offset) : NULL);
    }
}
