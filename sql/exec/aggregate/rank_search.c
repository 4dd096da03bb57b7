#include "sql/exec/aggregate/rank_search.h"
#include "sql/base/hash.h"
#include <math.h>

enum { FEW_VALUES = 8 };

RankSearch rank_search_make(double *values, size_t count, size_t rank)
{
    return (RankSearch){.values = values, .rank = rank, .high = count, .beyond = INFINITY, .seed = count};
}

static void sort_few(double *values, size_t count)
{
    for (size_t end = 1; end < count; end++)
        for (size_t i = end; i > 0; i--) {
            double a = values[i - 1], b = values[i];
            values[i - 1] = MIN(a, b);
            values[i] = MAX(b, a);
        }
}

static void start_pass(RankSearch *search, double pivot, bool takes_equals)
{
    search->passing = true;
    search->takes_equals = takes_equals;
    search->pivot = pivot;
    search->front = search->scanned = search->low;
}

/* The middle of three drawn at random, so that no order of input is slow. */
static double choose_pivot(RankSearch *search)
{
    double drawn[3];
    for (size_t i = 0; i < COUNT_OF(drawn); i++)
        drawn[i] = search->values[search->low + random_next(&search->seed) % (search->high - search->low)];
    sort_few(drawn, COUNT_OF(drawn));
    return drawn[1];
}

/* Swaps every value, so that no branch depends on one. */
static void scan(RankSearch *search, size_t end)
{
    double *values = search->values;
    double bound = search->takes_equals ? nextafter(search->pivot, INFINITY) : search->pivot;
    size_t front = search->front;
    for (size_t i = search->scanned; i < end; i++) {
        double value = values[i];
        values[i] = values[front];
        values[front] = value;
        front += value < bound;
    }
    search->front = front;
    search->scanned = end;
}

static void end_pass(RankSearch *search)
{
    search->passing = false;
    if (search->takes_equals && search->rank + 1 < search->front) { /* both ranks are among the equals */
        search->low = search->rank;
        search->high = search->rank + 2;
    } else if (search->takes_equals) { /* one of them may be the last of the equals */
        search->low = MIN(search->front, search->rank);
    } else if (search->front == search->low) { /* the pivot is the least, and may have many equals */
        start_pass(search, search->pivot, true);
    } else if (search->rank < search->front) {
        search->high = search->front;
        search->beyond = search->pivot;
    } else {
        search->low = search->front;
    }
}

bool rank_search_continue(RankSearch *search, ptrdiff_t *effort, double found[static 2])
{
    while (search->high - search->low > FEW_VALUES) {
        if (*effort <= 0)
            return false;
        if (!search->passing)
            start_pass(search, choose_pivot(search), false);
        size_t count = MIN(search->high - search->scanned, (size_t)*effort);
        scan(search, search->scanned + count);
        *effort -= (ptrdiff_t)count;
        if (search->scanned == search->high)
            end_pass(search);
    }
    sort_few(search->values + search->low, search->high - search->low);
    *effort -= FEW_VALUES;
    double next = search->rank + 1 < search->high ? search->values[search->rank + 1] : search->beyond;
    found[0] = search->values[search->rank];
    found[1] = isinf(next) ? found[0] : next;
    return true;
}
