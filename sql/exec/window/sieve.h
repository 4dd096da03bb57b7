/* sql/exec/window/sieve.h: for a window of which only the first ranks are wanted. It remembers each
 * partition's best few values of the first order key, and drops the rows that they all beat. One thread. */
#pragma once
#include "sql/exec/sort/order.h"

enum { SIEVE_RANKS_MAX = 128 };

typedef struct {
    Budget *budget;
    uint32_t ranks;
    bool dense;          /* equal values count once */
    Bytes best;          /* `ranks` for each partition, the worst first */
    uint32_t partitions; /* that have their place in `best` */
} Sieve;

/* Forgetting is always safe, and leaves it ready for use. */
void sieve_forget(Sieve *sieve);

/* Whether that many partitions would still fit the cache. */
bool sieve_can_hold(const Sieve *sieve, uint32_t partition_count);

/* A mask of the rows that may have a wanted rank, in `scratch`. `partitions` numbers each row's. */
const uint8_t *sieve_test(Sieve *sieve, const OrderKey *key, const uint32_t *partitions,
                          uint32_t partition_count, uint32_t rows, Arena *scratch);
