#include "sql/exec/aggregate/rank_search.h"
#include "sql/base/hash.h"
#include <math.h>

enum { FEW_VALUES = 8, SAMPLED_MIN = 1024, SAMPLE_MAX = 1024 };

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

static void draw(RankSearch *search, double *drawn, size_t count)
{
    for (size_t i = 0; i < count; i++)
        drawn[i] = search->values[search->low + random_next(&search->seed) % (search->high - search->low)];
}

/* A value just past the rank on the side of the middle, as a sample shows it, so that a pass or two leave
 * very few (Floyd and Rivest). */
static double sampled_pivot(RankSearch *search)
{
    double drawn[SAMPLE_MAX] = {0}, found[2] = {0}, range = (double)(search->high - search->low);
    double count = floor(fmin(2 * sqrt(range), SAMPLE_MAX)),
           share = (double)(search->rank - search->low) / range;
    double margin = 2 * sqrt(count * share * (1 - share)) + 1;
    draw(search, drawn, (size_t)count);
    RankSearch sample =
        rank_search_make(drawn, (size_t)count, (size_t)(count * share + copysign(margin, 0.5 - share)));
    rank_search_continue(&sample, &(ptrdiff_t){PTRDIFF_MAX}, found);
    return found[0];
}

/* From values drawn at random, so that no order of input is slow. */
static double choose_pivot(RankSearch *search)
{
    if (search->high - search->low > SAMPLED_MIN)
        return sampled_pivot(search);
    double drawn[3];
    draw(search, drawn, COUNT_OF(drawn));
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
