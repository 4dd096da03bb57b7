#include "sql/exec/runtime_filter.h"
#include "sql/exec/key_set.h"
#include "sql/exec/stage.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"

#define TEXT_BOUNDS_BYTES_MAX MIB /* readers may hold old bounds, so none is freed early */

struct RuntimeFilter {
    pthread_mutex_t lock;
    atomic_bool known;
    bool favours_greatest;
    Type type;
    FilterBounds bounds;
    Arena texts;
    const KeySet *set; /* changes only while no scan runs */
};

RuntimeFilter *operator_runtime_filter(Operator *op, uint32_t id)
{
    void **shared = operator_shared(op, SHARED_FILTER, id);
    if (!*shared) {
        RuntimeFilter *filter = *shared = arena_new(op->arena, RuntimeFilter);
        pthread_mutex_init(&filter->lock, NULL);
        filter->bounds.min.null = filter->bounds.max.null = true;
        filter->texts = arena_make(op->arena->budget);
    }
    return *shared;
}

void runtime_filter_close(RuntimeFilter *filter)
{
    pthread_mutex_destroy(&filter->lock);
    arena_free(&filter->texts);
}

void runtime_filter_publish(RuntimeFilter *filter, Type type, FilterBounds bounds, const KeySet *set)
{
    filter->type = type;
    filter->bounds = bounds;
    filter->set = set;
    filter->known = true;
}

const KeySet *runtime_filter_set(const RuntimeFilter *filter)
{
    return filter->set;
}

void runtime_filter_withdraw_set(RuntimeFilter *filter)
{
    filter->set = NULL;
}

void runtime_filter_tighten(RuntimeFilter *filter, Type type, Value bound, bool descending, bool keeps_nulls)
{
    if (bound.null)
        return;
    pthread_mutex_lock(&filter->lock);
    Value *old = descending ? &filter->bounds.min : &filter->bounds.max;
    bool tighter =
        old->null || (descending ? value_compare(type, bound, *old) : value_compare(type, *old, bound)) > 0;
    if (tighter && (!type_is_text(type) || filter->texts.size + bound.text.length < TEXT_BOUNDS_BYTES_MAX)) {
        *old = type_is_text(type) ? (Value){.text = str_copy(&filter->texts, bound.text)} : bound;
        if (!filter->known)
            filter->type = type;
        filter->bounds.keeps_nulls = keeps_nulls;
        filter->known = true;
    }
    pthread_mutex_unlock(&filter->lock);
}

void runtime_filter_favour_greatest(RuntimeFilter *filter)
{
    filter->favours_greatest = true;
}

bool runtime_filter_favours_greatest(const RuntimeFilter *filter)
{
    return filter->favours_greatest;
}

bool runtime_filter_bounds(RuntimeFilter *filter, FilterBounds *out)
{
    if (!filter->known)
        return false;
    pthread_mutex_lock(&filter->lock);
    *out = filter->bounds;
    pthread_mutex_unlock(&filter->lock);
    return true;
}

bool runtime_filter_has_set(const RuntimeFilter *filter)
{
    return filter->set;
}

bool runtime_filter_overlaps(RuntimeFilter *filter, i128 min, i128 max)
{
    FilterBounds bounds;
    if (!runtime_filter_bounds(filter, &bounds))
        return true;
    if (bounds.empty || (!bounds.min.null && max < bounds.min.integer) ||
        (!bounds.max.null && min > bounds.max.integer))
        return false;
    return !filter->set || key_set_overlaps(filter->set, min, max);
}

static uint8_t *test_bounds(Type type, const FilterBounds *bounds, const Vector *vector, uint32_t rows,
                            Arena *scratch)
{
    if (lane_is_integer(vector->lane) && !vector->dictionary)
        return vector_between(vector, bounds->min.null ? I128_MIN : bounds->min.integer,
                              bounds->max.null ? I128_MAX : bounds->max.integer, false, rows, scratch);
    uint8_t *inside = mask_filled(true, rows, scratch);
    if (!bounds->min.null) {
        Vector min = vector_constant(type, bounds->min, rows, scratch);
        vector_kernels()->mask_and(inside, vector_less(vector, &min, true, rows, scratch), inside, rows);
    }
    if (!bounds->max.null) {
        Vector max = vector_constant(type, bounds->max, rows, scratch);
        vector_kernels()->mask_and(inside, vector_less(&max, vector, true, rows, scratch), inside, rows);
    }
    return inside;
}

void runtime_filter_test(RuntimeFilter *filter, const Vector *vector, uint32_t rows, uint8_t *keep,
                         Arena *scratch)
{
    FilterBounds bounds;
    if (!runtime_filter_bounds(filter, &bounds)) {
        memset(keep, 1, rows);
        return;
    }
    ArenaMark mark = arena_mark(scratch);
    if (bounds.empty)
        memset(keep, 0, rows);
    else
        memcpy(keep, test_bounds(filter->type, &bounds, vector, rows, scratch), rows);
    if (filter->set)
        key_set_test(filter->set, vector, rows, keep, scratch);
    if (vector->nulls)
        (bounds.keeps_nulls ? vector_kernels()->mask_or : vector_kernels()->mask_and_not)(keep, vector->nulls,
                                                                                          keep, rows);
    arena_rewind(scratch, mark);
}
