#include "storage/segment/deletions.h"

Status deletions_column(Segment *deletions, SegmentColumn **out, Error *err)
{
    return segment_find_column(deletions, DELETIONS_FIELD, (Type){.id = TYPE_BOOLEAN}, out, err);
}

SegmentColumn *deletions_of(const Segment *segment)
{
    Segment *deletions = segment_deletions(segment);
    return deletions ? segment_column(deletions, DELETIONS_FIELD) : NULL;
}

static Status find_block(Segment *deletions, uint32_t block, const BlockHeader **out, Error *err)
{
    SegmentColumn *column;
    TRY(deletions_column(deletions, &column, err));
    return column_block(column, block, out, err);
}

Status deletions_in_block(Segment *deletions, uint32_t block, uint8_t *keep, uint32_t *live, Error *err)
{
    if (!deletions)
        return OK;
    const BlockHeader *header;
    TRY(find_block(deletions, block, &header, err));
    if (header->min == header->max) {
        *live = header->min ? header->rows : 0;
    } else {
        block_read_integers(block_all_rows(header), LANE_I8, keep);
        *live = mask_count(keep, header->rows);
    }
    return OK;
}

Status deletions_has(Segment *deletions, uint32_t row, bool *deleted, Error *err)
{
    uint8_t lives[1 + BLOCK_OVERRUN] = {1};
    if (deletions) {
        BlockRows one = {.rows = &(uint16_t){row % BLOCK_ROWS}, .count = 1};
        TRY(find_block(deletions, row / BLOCK_ROWS, &one.block, err));
        if (one.block->min == 0)
            block_read_integers(one, LANE_I8, lives);
    }
    *deleted = !lives[0];
    return OK;
}
