#include "storage/scan/seek.h"
#include "sql/kernels/vector_kernels.h"
#include "storage/scan/range.h"
#include "storage/segment/deletions.h"

/* A key, in one segment. */
typedef struct {
    const SeekKey *key;
    ColumnReader reader;
    StoredRange range;
} Probe;
typedef LIST(Probe) Probes;

static Status not_cached(Error *err)
{
    return fail(err, ERR_UNAVAILABLE, "a chunk is not in the cache");
}

Status seek_hold(Seek *seek, Error *err)
{
    return lease_try(seek->lease) ? OK : not_cached(err);
}

/* Leaves *probes empty if the segment has no such row. */
static Status enter_segment(Seek *seek, Segment *segment, Probes *probes, Error *err)
{
    FOR_EACH (key, seek->keys) {
        Probe probe = {key, .reader.pins = seek->pins};
        ValueRange point = {.low.value = key->value, .high.value = key->value};
        TRY(reader_open(&probe.reader, segment, key->column, seek->arena, err));
        bool sorted = key == seek->keys.items;
        range_want_searched(&probe.reader, sorted, false, seek->lease);
        TRY(seek_hold(seek, err));
        TRY(range_translate(&point, key->column->type, sorted, &probe.reader, seek->lease, seek->arena,
                            &probe.range, err));
        if (probe.range.unfinished)
            return not_cached(err);
        const ColumnHeader *header = probe.reader.column->header;
        Zone zone = {header->min, header->max, 0, (uint32_t)segment_rows(segment), header->null_count};
        if (range_judge(&probe.range, zone) == PASS_NONE) {
            probes->count = 0;
            return OK;
        }
        LIST_PUSH(seek->arena, probes, probe);
    }
    return OK;
}

static bool group_may_match(Probes probes, uint32_t group)
{
    FOR_EACH (probe, probes) {
        const ChunkHeader *chunk = &probe->reader.column->chunks[group];
        Zone zone = {chunk->min, chunk->max, group * GROUP_ROWS, chunk->rows, chunk->null_count};
        if (range_judge(&probe->range, zone) == PASS_NONE)
            return false;
    }
    return true;
}

static Status hold_group(Seek *seek, Segment *segment, Probes probes, uint32_t group, Error *err)
{
    FOR_EACH (probe, probes) {
        lease_add_group(seek->lease, probe->reader.column, group);
        lease_add_dictionary(seek->lease, probe->reader.column);
    }
    lease_add_group(seek->lease, deletions_of(segment), group);
    return seek_hold(seek, err);
}

static Status block_may_match(Probes probes, uint32_t number, bool *possible, Error *err)
{
    *possible = true;
    for (size_t i = 0; i < probes.count && *possible; i++) {
        const BlockHeader *block;
        TRY(column_block(probes.items[i].reader.column, number, &block, err));
        Zone zone = {block->min, block->max, number * BLOCK_ROWS, block->rows, block->null_count};
        *possible = range_judge(&probes.items[i].range, zone) != PASS_NONE;
    }
    return OK;
}

static Status test_rows(Probe *probe, RowSet set, Arena *arena, uint8_t *pass, Error *err)
{
    BlockRows rows;
    TRY(reader_locate(&probe->reader, set, &rows, err));
    if (!probe->range.loose && rows.block->layout != LAYOUT_WIDE) {
        range_test(&probe->range, rows, set.block * BLOCK_ROWS, pass);
        return OK;
    }
    ArenaMark mark = arena_mark(arena);
    Vector values;
    TRY(reader_read(&probe->reader, &set, 1, arena, &values, err));
    for (size_t i = 0; i < set.count; i++)
        pass[i] = value_compare(probe->key->column->type, vector_value(&values, i), probe->key->value) == 0;
    arena_rewind(arena, mark);
    return OK;
}

static Status drop_deleted(Segment *deletions, uint32_t block, uint16_t *rows, uint32_t *count, Error *err)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        bool deleted;
        TRY(deletions_has(deletions, block * BLOCK_ROWS + rows[i], &deleted, err));
        rows[kept] = rows[i];
        kept += !deleted;
    }
    *count = kept;
    return OK;
}

static Status search_block(Seek *seek, Segment *segment, Probes probes, RowSet set, RowSets *out, Error *err)
{
    if (seek->blocks_left-- == 0)
        return fail(err, ERR_RESULT_TOO_LARGE, "the key is in too many blocks for a lookup");
    seek->rows_examined += set.count;
    uint8_t pass[BLOCK_ROWS + BLOCK_OVERRUN];
    uint16_t rows[BLOCK_ROWS + KERNEL_OVERRUN];
    TRY(test_rows(&probes.items[0], set, seek->arena, pass, err));
    set.count = (uint32_t)vector_kernels()->mask_select(pass, rows, set.count);
    set.rows = rows;
    for (size_t i = 1; i < probes.count && set.count > 0; i++) {
        TRY(test_rows(&probes.items[i], set, seek->arena, pass, err));
        uint32_t kept = 0;
        for (size_t row = 0; row < set.count; row++) {
            rows[kept] = rows[row];
            kept += pass[row];
        }
        set.count = kept;
    }
    TRY(drop_deleted(segment_deletions(segment), set.block, rows, &set.count, err));
    set.rows = arena_copy(seek->arena, rows, set.count * sizeof *rows);
    if (set.count > 0)
        LIST_PUSH(seek->arena, out, set);
    return OK;
}

Status seek_rows(Seek *seek, Segment *segment, RowSets *out, Error *err)
{
    Probes probes = {0};
    uint32_t rows = (uint32_t)segment_rows(segment);
    *out = (RowSets){0};
    TRY(enter_segment(seek, segment, &probes, err));
    for (uint32_t group = 0; probes.count > 0 && group < groups_for(rows); group++) {
        if (!group_may_match(probes, group))
            continue;
        TRY(hold_group(seek, segment, probes, group, err));
        uint32_t end = MIN((group + 1) * GROUP_BLOCKS, blocks_for(rows));
        for (uint32_t block = group * GROUP_BLOCKS; block < end; block++) {
            bool possible;
            TRY(block_may_match(probes, block, &possible, err));
            if (possible)
                TRY(search_block(seek, segment, probes, (RowSet){block, block_size(rows, block), NULL}, out,
                                 err));
        }
    }
    return OK;
}
