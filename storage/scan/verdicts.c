#include "storage/scan/verdicts.h"
#include "sql/vector/compute.h"

enum {
    ENTRIES_PER_ROW = 16, /* bounds the waste when the scan ends before the table is complete */
    ROW_COST = 4,         /* of testing a row, in entries: those lie in order, and rows' do not */
    FREE_ENTRIES = 256,
};

static uint32_t blocks_worth_filling(const SegmentColumn *column, uint32_t rows)
{
    uint64_t entries = column->header->entry_count;
    uint64_t expected_rows = (uint64_t)rows * blocks_for((uint32_t)segment_rows(column->segment));
    if (expected_rows * ROW_COST + FREE_ENTRIES < entries)
        return 0;
    return (uint32_t)((rows * ENTRIES_PER_ROW + FREE_ENTRIES) / MIN(entries, BLOCK_ROWS));
}

static Status evaluate(Program *condition, Vector texts, uint32_t count, uint8_t *out, Error *err)
{
    const uint8_t *pass;
    TRY(program_test(condition, &(Batch){.columns = &texts, .column_count = 1, .rows = count}, &pass, err));
    memcpy(out, pass, count);
    return OK;
}

static Status begin(Verdicts *verdicts, Program *condition, const ColumnHeader *header, Arena *scratch,
                    Error *err)
{
    uint8_t keeps_nulls = 0;
    if (header->null_count > 0) {
        Vector null = vector_constant(type_of(TYPE_STRING), (Value){.null = true}, 1, scratch);
        TRY(evaluate(condition, null, 1, &keeps_nulls, err));
    }
    verdicts->range.keeps_nulls = keeps_nulls;
    TRY(memory_acquire(scratch->budget, header->entry_count, &verdicts->table, err));
    verdicts->allocated = true;
    return OK;
}

static void complete(Verdicts *verdicts, size_t count)
{
    const uint8_t *table = verdicts->table.data, *first = memchr(table, 1, count),
                  *last = memrchr(table, 1, count);
    verdicts->range.low = first ? first - table : 1;
    verdicts->range.high = first ? last - table : 0;
    verdicts->range.loose = first && memchr(first, 0, (size_t)(last - first));
    verdicts->complete = true;
}

static Status fill_block(Verdicts *verdicts, uint32_t block, Program *condition, ColumnReader *reader,
                         Arena *scratch, Error *err)
{
    uint32_t count = reader->column->header->entry_count;
    uint8_t *out = (uint8_t *)verdicts->table.data + (size_t)block * BLOCK_ROWS;
    Vector entries;
    TRY(reader_entries(reader, block, scratch, &entries, err));
    TRY(evaluate(condition, entries, block_size(count, block), out, err));
    if (++verdicts->blocks_done == blocks_for(count))
        complete(verdicts, count);
    return OK;
}

void verdicts_advance(Verdicts *verdicts, uint32_t rows, Program *condition, ColumnReader *reader,
                      Arena *scratch)
{
    const ColumnHeader *header = reader->column->header;
    uint32_t turns = blocks_worth_filling(reader->column, rows), blocks = blocks_for(header->entry_count);
    Error ignored; /* testing rows finds it again, if it concerns one that matters */
    if (turns == 0 || (!atomic_exchange(&verdicts->claimed, true) &&
                       begin(verdicts, condition, header, scratch, &ignored) != OK))
        return;
    for (; turns > 0 && verdicts->allocated && verdicts->next_block < blocks; turns--) {
        uint32_t block = verdicts->next_block++;
        ArenaMark mark = arena_mark(scratch);
        if (block < blocks && fill_block(verdicts, block, condition, reader, scratch, &ignored) != OK)
            verdicts->next_block = blocks;
        arena_rewind(scratch, mark);
    }
}

Status verdicts_test(const Verdicts *verdicts, ColumnReader *reader, RowSet set, Arena *scratch,
                     const uint8_t **pass, Error *err)
{
    Vector codes, table = vector_of_mask(verdicts->table.data, NULL);
    TRY(reader_codes(reader, set, scratch, &codes, err));
    uint8_t *found = (uint8_t *)vector_look_up(&table, &codes, set.count, scratch).values;
    if (codes.nulls)
        settle_nulls(found, codes.nulls, set.count, verdicts->range.keeps_nulls);
    *pass = found;
    return OK;
}

void verdicts_free(Verdicts *verdicts, Budget *budget)
{
    memory_release(budget, &verdicts->table);
}
