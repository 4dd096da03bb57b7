/* storage/unique/last_rows.h: of rows that wait to become one segment, keeps the last for each key. */
#pragma once
#include "sql/plan/table.h"
#include "sql/vector/key_range.h"

/* Zeroed but for the first two fields. */
typedef struct {
    uint32_t *order; /* row numbers, sorted stably by the key. Those that are kept move to its front */
    uint32_t rows;
    uint32_t seen, kept;
} LastRows;

/* One turn, given every row of the key's columns. True once all have been seen. */
bool last_rows_step(LastRows *last, const Vector *keys, size_t key_count, Arena *scratch);

KeyRange last_rows_range(const LastRows *last, const Vector *keys, const Table *table); /* after that */
