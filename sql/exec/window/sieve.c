#include "sql/exec/window/sieve.h"
#include "sql/exec/sort/sort_words.h"

enum { VALUES_MAX = 256 * 1024, PARTITIONS_MAX = 128 * 1024 };

void sieve_forget(Sieve *sieve)
{
    memory_release(sieve->budget, &sieve->best);
    sieve->partitions = 0;
}

bool sieve_can_hold(const Sieve *sieve, uint32_t partition_count)
{
    return partition_count <= MIN(VALUES_MAX / sieve->ranks, PARTITIONS_MAX);
}

static bool make_room(Sieve *sieve, uint32_t partition_count)
{
    size_t each = sieve->ranks * sizeof(uint64_t), used = sieve->partitions * each;
    Error ignored; /* without the memory, every row passes */
    if (memory_grow(sieve->budget, &sieve->best, used, partition_count * each, &ignored) != OK)
        return false;
    memset((char *)sieve->best.data + used, 0xFF, partition_count * each - used);
    sieve->partitions = partition_count;
    return true;
}

/* `value` beats best[0], which makes way. */
static void admit(const Sieve *sieve, uint64_t *best, uint64_t value)
{
    size_t place = 0;
    while (place + 1 < sieve->ranks && best[place + 1] > value)
        place++;
    if (sieve->dense && place + 1 < sieve->ranks && best[place + 1] == value)
        return;
    memmove(best, best + 1, place * sizeof *best);
    best[place] = value;
}

const uint8_t *sieve_test(Sieve *sieve, const OrderKey *key, const uint32_t *partitions,
                          uint32_t partition_count, uint32_t rows, Arena *scratch)
{
    if (!make_room(sieve, partition_count))
        return mask_filled(true, rows, scratch);
    const uint64_t *values = sort_words_sketch(key, rows, scratch);
    uint64_t *best = sieve->best.data;
    size_t ranks = sieve->ranks;
    if (ranks == 1)
        for (size_t row = 0; row < rows; row++)
            best[partitions[row]] = MIN(best[partitions[row]], values[row]);
    else
        for (size_t row = 0; row < rows; row++)
            if (values[row] < best[partitions[row] * ranks])
                admit(sieve, &best[partitions[row] * ranks], values[row]);
    uint8_t *keep = arena_alloc(scratch, rows);
    for (size_t row = 0; row < rows; row++)
        keep[row] = values[row] <= best[partitions[row] * ranks];
    return keep;
}
