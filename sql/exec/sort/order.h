/* sql/exec/sort/order.h: sorts the rows of long vectors by several keys, into a list of row numbers.
 * The sort is stable, and takes 20 bytes a row while it runs. README.md explains it.
 *
 * The work comes in turns of about a millisecond: order_divide on one thread until it is done, then
 * order_finish on any number of threads at once. */
#pragma once
#include "sql/vector/vector.h"

#define ORDER_ROWS_MAX ((size_t)UINT32_MAX)

typedef struct {
    Vector vector; /* its memory must stay put until the sort is over */
    bool descending, nulls_first;
} OrderKey;

typedef struct Order Order;

/* Copies `keys`. Fails with ERR_MEMORY. */
MUST_USE Status order_new(const OrderKey *keys, size_t key_count, size_t rows, Budget *budget, Order **out,
                          Error *err);
void order_free(Order *order); /* NULL is fine */

/* Before it starts: only the places from `from` up to `to` need their own rows. The rows before them, and
 * those after, may be left in any order. */
void order_confine(Order *order, size_t from, size_t to);

/* Each is true once it has nothing left to start. */
bool order_divide(Order *order);
bool order_finish(Order *order);

/* One turn of whichever is due, for a single thread. True once the rows are sorted. */
bool order_step(Order *order);

/* Once sorted: the row numbers, in order. Gives back all other memory; lasts until order_free. */
const uint32_t *order_rows(Order *order);

/* Compares row `a` of the keys `left` with row `b` of `right`, in the directions of `left`. */
int order_compare(const OrderKey *left, size_t a, const OrderKey *right, size_t b, size_t key_count);
