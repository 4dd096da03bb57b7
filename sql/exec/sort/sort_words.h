/* sql/exec/sort/sort_words.h: a row's keys, read as a string of bits that compares as the keys do, and
 * cut into words. An entry is one such word above the row's number. Read-only once made. */
#pragma once
#include "sql/exec/sort/order.h"

typedef enum { FIELD_NULLS, FIELD_INTEGER, FIELD_REAL, FIELD_TEXT } FieldKind;

typedef struct {
    const OrderKey *key;
    FieldKind kind;
    unsigned bits; /* 0 for text, which takes as many words as it needs */
} SortField;

typedef struct {
    LIST(SortField) fields;
    unsigned row_bits;
} SortWords;

/* A place in the string. */
typedef struct {
    uint32_t field;
    uint32_t offset; /* in bits, or for text in bytes */
} WordCursor;

/* `keys` must outlive the result. */
SortWords sort_words_make(const OrderKey *keys, size_t key_count, size_t rows, Arena *arena);

static inline uint32_t entry_row(const SortWords *words, uint64_t entry)
{
    return (uint32_t)(entry & (((uint64_t)1 << words->row_bits) - 1));
}

static inline WordCursor sort_words_end(const SortWords *words)
{
    return (WordCursor){.field = (uint32_t)words->fields.count};
}

static inline bool sort_words_ended(const SortWords *words, WordCursor cursor)
{
    return cursor.field == words->fields.count;
}

/* Puts the word at `cursor` into each entry. */
void sort_words_load(const SortWords *words, WordCursor cursor, uint64_t *entries, size_t count);

/* Where to go on for the rows that tie with `entry`, which was loaded at `cursor`. */
WordCursor sort_words_next(const SortWords *words, WordCursor cursor, uint64_t entry);

/* Starts to fetch the next word of those among the first TIES_AHEAD sorted entries that tie at `cursor`. Ties
 * are too small to hide their own waits. */
enum { TIES_AHEAD = 128 };
void sort_words_prefetch_ties(const SortWords *words, WordCursor cursor, const uint64_t *entries,
                              size_t count);

/* How many bytes from `cursor` on these rows' texts share with the row of `model`; 0 if not at a text. */
uint32_t sort_words_shared(const SortWords *words, WordCursor cursor, uint64_t model, const uint64_t *entries,
                           size_t count);

/* One word for each row that means the same in any batch. Rows whose words differ sort as those do. */
uint64_t *sort_words_sketch(const OrderKey *key, uint32_t rows, Arena *arena);
