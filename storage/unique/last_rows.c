#include "storage/unique/last_rows.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

enum { TURN_BATCHES = 32 };

/* Marks each of `count` rows whose key is also that of the row after it. */
static const uint8_t *find_repeats(const Vector *keys, size_t key_count, const uint32_t *order,
                                   uint32_t count, Arena *scratch)
{
    uint8_t *repeats = mask_filled(true, count, scratch);
    for (size_t i = 0; i < key_count; i++) {
        Vector column = keys[i];
        column.dictionary = NULL; /* its entries are distinct, so the codes tell */
        Vector rows = vector_gather(&column, order, count + 1, scratch), next = vector_slice(&rows, 1);
        vector_kernels()->mask_and(repeats, vector_same(&rows, &next, count, scratch), repeats, count);
    }
    return repeats;
}

bool last_rows_step(LastRows *last, const Vector *keys, size_t key_count, Arena *scratch)
{
    for (size_t turn = 0; last->seen + 1 < last->rows; turn++) {
        if (turn == TURN_BATCHES)
            return false;
        ArenaMark mark = arena_mark(scratch);
        uint32_t count = MIN(last->rows - last->seen, BATCH_ROWS) - 1;
        const uint8_t *repeats = find_repeats(keys, key_count, last->order + last->seen, count, scratch);
        for (size_t i = 0; i < count; i++) {
            last->order[last->kept] = last->order[last->seen++];
            last->kept += !repeats[i];
        }
        arena_rewind(scratch, mark);
    }
    last->order[last->kept++] = last->order[last->seen++];
    return true;
}

KeyRange last_rows_range(const LastRows *last, const Vector *keys, const Table *table)
{
    KeyRange range = {0};
    for (size_t i = 0; i < table->key_count; i++) {
        Type type = table->columns.items[i].type;
        key_bound_add(&range.low, type, vector_value(&keys[i], last->order[0]));
        key_bound_add(&range.high, type, vector_value(&keys[i], last->order[last->kept - 1]));
    }
    return range;
}
