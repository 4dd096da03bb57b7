/* sql/exec/join/table.h: a join's right side, ordered so that a key's rows lie together (README.md).
 *
 * It is built in phases, each cut into units. A phase starts when the one before is complete; its
 * units may run on several threads, but those of a serial phase run in order. After that the table is
 * read-only, but for `matched`. */
#pragma once
#include "sql/exec/join/packing.h"
#include "sql/exec/join/range_index.h"
#include "sql/exec/key_set.h"
#include "sql/vector/row_buffer.h"

typedef enum { PHASE_CLEAR, PHASE_MARK, PHASE_RANK, PHASE_COUNT, PHASE_SUM, PHASE_PLACE, PHASES } Phase;

/* A bucket's rows end where the next one's start. `tags` is a small Bloom filter of their hashes. */
typedef struct {
    _Alignas(uint64_t) uint32_t start;
    uint32_t tags;
} Bucket;

typedef struct {
    Vector vector;
    void *values;
    uint8_t *nulls;
    Dictionary dictionary; /* the rows of a small table's text column, as entries */
} TableColumnData;

typedef struct JoinTable {
    const JoinLayout *layout;
    Arena arena;
    RowBuffer *inputs;
    size_t input_count, input_batches;
    bool concurrent;
    uint32_t rows;

    Vector *ranges; /* each kept column's lane and bounds */
    Packing packing;

    /* Dense keys: a key's bucket is its rank among those present. */
    bool dense;
    KeySet present;
    uint32_t *ranks; /* of the first key in each word of `present` */
    uint32_t distinct;
    bool unique;    /* so a key's rank is its row, and there are no buckets */
    bool keys_only; /* so there is nothing but `present` */

    /* Other keys: a key's bucket is the top of its hash. */
    unsigned shift;
    uint64_t *hashes;

    Bucket *buckets;
    size_t bucket_count;
    uint32_t *arrival;    /* while building: each input row's place within its bucket */
    uint32_t rows_before; /* while summing */

    RangeIndex range_index;
    KeySet *key_sets; /* for runtime filters: one for each key, if wanted */
    TableColumnData *columns;
    _Atomic uint8_t *matched;
} JoinTable;

/* An upper estimate of what building takes beyond the inputs themselves. */
size_t join_table_bytes(const RowBuffer *inputs, size_t count);

/* `inputs` have the layout's kept columns, and no key that cannot match. They keep the texts' bytes,
 * so they must outlive the table. Free the table even after a failure. */
MUST_USE Status join_table_init(JoinTable *table, const JoinLayout *layout, RowBuffer *inputs, size_t count,
                                bool with_filters, Budget *budget, Error *err);
void join_table_free(JoinTable *table); /* a zeroed table is fine */

static inline bool phase_is_serial(Phase phase)
{
    return phase == PHASE_RANK || phase == PHASE_SUM;
}

size_t join_table_units(const JoinTable *table, Phase phase);
MUST_USE Status join_table_build(JoinTable *table, Phase phase, size_t unit, Arena *scratch, Error *err);

/* For the phases: `count` buckets, not yet cleared. */
MUST_USE Status join_table_allocate_buckets(JoinTable *table, size_t count, Error *err);

/* Once built: lets go of what the inputs hold but the texts' bytes. */
void join_table_seal(JoinTable *table);

/* The set for key k's runtime filter, or NULL if it would reject nothing within the key's bounds. */
const KeySet *join_table_key_set(const JoinTable *table, size_t key);

/* For a table that is not dense. Equal hashes mean equal keys if the keys pack. See packing_apply for
 * `inside`. */
const uint64_t *join_table_hash(const JoinTable *table, const Batch *batch, const uint32_t *keys,
                                uint8_t *inside, Arena *arena);

/* For a dense table: the ranks of offsets that are present. */
void join_table_rank(const JoinTable *table, const uint32_t *offsets, uint32_t count, uint32_t *ranks);

/* The given rows of a kept column. `rows` must last as long as the result. */
Vector join_table_gather(const JoinTable *table, size_t column, const uint32_t *rows, uint32_t count,
                         Arena *arena);

static inline uint32_t bucket_tag(uint64_t hash)
{
    return UINT32_C(1) << (hash & 31) | UINT32_C(1) << (hash >> 5 & 31) | UINT32_C(1) << (hash >> 10 & 31);
}
