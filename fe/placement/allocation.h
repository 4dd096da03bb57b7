/* fe/placement/allocation.h: tags, and how many replicas each tag gets. Plain data; any thread. */
#pragma once
#include "sql/base/codec.h"

#define DEFAULT_TAG STR("default")

enum { REPLICAS_MAX = 32 };

typedef LIST(Str) Tags;

typedef struct {
    Str tag;
    uint32_t count;
} TagCount;

/* Sorted by tag; no count is 0. */
typedef LIST(TagCount) Allocation;

MUST_USE Status tag_check(Str tag, Error *err);
bool tags_contain(Tags tags, Str tag);

/* "a, b", or nothing. The result is sorted and has no repeats. */
MUST_USE Status tags_parse(Str text, Arena *arena, Tags *out, Error *err);

/* {"location" : "a"}, {"location" : "b"} */
Str tags_format(Tags tags, Arena *arena);
Str tag_format(Str tag, Arena *arena);

/* The values of replication_allocation and of replication_num. */
MUST_USE Status allocation_parse(Str text, Arena *arena, Allocation *out, Error *err);
MUST_USE Status allocation_parse_number(Str text, Arena *arena, Allocation *out, Error *err);

Allocation allocation_of(Str tag, uint32_t count, Arena *arena);
Str allocation_format(Allocation allocation, Arena *arena);
uint32_t allocation_count(Allocation allocation, Str tag);
uint32_t allocation_total(Allocation allocation);
bool allocation_equal(Allocation a, Allocation b);
void allocation_codec(Codec *codec, Allocation *allocation);
