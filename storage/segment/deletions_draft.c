#include "storage/segment/deletions_draft.h"
#include "sql/kernels/vector_kernels.h"
#include "storage/segment/block_encode.h"

DeletionsDraft draft_make(Segment *before, uint32_t rows, Arena *arena)
{
    return (DeletionsDraft){.before = before,
                            .rows = rows,
                            .groups = arena_array(arena, uint8_t *, groups_for(rows)),
                            .arena = arena};
}

static uint32_t group_size(const DeletionsDraft *draft, uint32_t group)
{
    return MIN(draft->rows - group * GROUP_ROWS, GROUP_ROWS);
}

/* As deletions_in_block, but `keep` is always filled. */
static Status read_mask(Segment *deletions, uint32_t block, uint32_t rows, uint8_t *keep, uint32_t *live,
                        Error *err)
{
    *live = rows;
    TRY(deletions_in_block(deletions, block, keep, live, err));
    if (*live == 0 || *live == rows)
        memset(keep, *live > 0, rows);
    return OK;
}

static Status unpack_group(DeletionsDraft *draft, uint32_t group, Error *err)
{
    if (draft->groups[group])
        return OK;
    uint32_t rows = group_size(draft, group), live;
    uint8_t *mask = draft->groups[group] = arena_alloc(draft->arena, rows + BLOCK_OVERRUN);
    for (uint32_t i = 0; i < blocks_for(rows); i++, mask += BLOCK_ROWS)
        TRY(read_mask(draft->before, group * GROUP_BLOCKS + i, block_size(rows, i), mask, &live, err));
    return OK;
}

Status draft_delete(DeletionsDraft *draft, uint32_t row, Error *err)
{
    if (!draft->groups[row / GROUP_ROWS])
        TRY(unpack_group(draft, row / GROUP_ROWS, err));
    uint8_t *lives = &draft->groups[row / GROUP_ROWS][row % GROUP_ROWS];
    draft->added += *lives;
    *lives = 0;
    return OK;
}

Status draft_unite(DeletionsDraft *draft, Segment *other, uint32_t block, Error *err)
{
    uint8_t keep[BLOCK_ROWS + BLOCK_OVERRUN];
    uint32_t rows = block_size(draft->rows, block), live;
    TRY(read_mask(other, block, rows, keep, &live, err));
    if (live == rows)
        return OK;
    TRY(unpack_group(draft, block / GROUP_BLOCKS, err));
    uint8_t *mask = draft->groups[block / GROUP_BLOCKS] + (size_t)block % GROUP_BLOCKS * BLOCK_ROWS;
    live = mask_count(mask, rows);
    draft->added += live - (uint32_t)vector_kernels()->mask_and_count(mask, keep, mask, rows);
    return OK;
}

static BlockHeader encode_block(const uint8_t *mask, uint32_t rows, Buffer *chunk)
{
    if (!mask || !memchr(mask, 0, rows))
        return (BlockHeader){
            .min = 1, .max = 1, .factor = 1, .data = (uint32_t)chunk->length, .rows = (uint16_t)rows};
    int64_t values[BLOCK_ROWS];
    for (size_t i = 0; i < rows; i++)
        values[i] = mask[i];
    return block_encode_integers(values, NULL, rows, chunk);
}

static Status encode_group(const uint8_t *mask, ChunkHeader header, SegmentWriter *writer, Error *err)
{
    Buffer chunk = {0};
    size_t headers = blocks_for(header.rows) * sizeof(BlockHeader);
    buffer_reserve(&chunk, headers);
    chunk.length = headers;
    for (uint32_t i = 0; i < blocks_for(header.rows); i++)
        chunk_place_block(
            &chunk, i,
            encode_block(mask ? mask + (size_t)i * BLOCK_ROWS : NULL, block_size(header.rows, i), &chunk));
    Status status = writer_add_chunks(writer, 0, &(NewChunk){header, buffer_str(&chunk)}, 1, err);
    buffer_free(&chunk);
    return status;
}

Status draft_write_group(const DeletionsDraft *draft, uint32_t group, SegmentWriter *writer, Error *err)
{
    writer_set_column(writer, 0, (ColumnHeader){.max = 1, .field = DELETIONS_FIELD, .type = TYPE_BOOLEAN});
    if (draft->groups[group] || !draft->before)
        return encode_group(draft->groups[group], (ChunkHeader){.max = 1, .rows = group_size(draft, group)},
                            writer, err);
    SegmentColumn *column;
    const BlockHeader *start;
    TRY(deletions_column(draft->before, &column, err));
    TRY(column_block(column, group * GROUP_BLOCKS, &start, err));
    NewChunk unchanged = {column->chunks[group], {(const char *)start, column->chunks[group].size}};
    return writer_add_chunks(writer, 0, &unchanged, 1, err);
}
