/* storage/segment/dictionary_cache.h: the process's decoded dictionaries, shared by all queries within
 * the budget given to segment_cache_set_budget. The least recently used make room. Any thread. */
#pragma once
#include "storage/segment/column.h"

/* The dictionaries that one thread is using. They stay in memory until it releases them, which it does
 * before it releases their segments. */
typedef struct {
    Arena *arena;
    LIST(CachedDictionary *) held;
} DictionaryPins;

/* For a caller about to read `reads` of the column's entries. *out is NULL if it should fetch them from
 * the file instead: too few have been wanted to repay decoding them all, that takes more calls yet, or there
 * is no room. */
MUST_USE Status dictionary_acquire(SegmentColumn *column, size_t reads, DictionaryPins *pins,
                                   const Dictionary **out, Error *err);
void dictionary_release_all(DictionaryPins *pins);

/* For a segment that is closing. */
void dictionary_forget(SegmentColumn *column);
