/* fe/txn/numbers.h: hands out each table's AUTO_INCREMENT numbers. A table's record says how far they may
 * have gone, and is moved ahead in steps, so few requests wait for the disk and a restart only leaves a
 * gap. */
#pragma once
#include "fe/catalog/snapshot.h"
#include "fe/frontend.h"
#include "sql/base/id_map.h"
#include "sql/plan/auto_increment.h"
#include "sql/sketch/summary.h"
#include <pthread.h>

typedef struct {
    Frontend *frontend;
    pthread_mutex_t lock;
    IdMap counters; /* by table, under the lock */
    size_t orders;  /* under way; the loop's */
} Numbers;

void numbers_init(Numbers *numbers, Frontend *frontend);
bool numbers_stop(Numbers *numbers); /* on the loop: forgets its counters, unless an order is left */

/* Turns a request into numbers that no row has been given. It may block, so not on the loop. */
MUST_USE Status numbers_take(Numbers *numbers, const CatalogTable *table, NumberRange *range, Error *err);

/* Keeps later numbers above the values in rows that are written but not yet committed. It never blocks. */
void numbers_pass_over(Numbers *numbers, const CatalogTable *table, const ColumnSummary *summaries);

/* As numbers_take, for the loop. `done` is called later, unless the order is abandoned first; either ends
 * it. */
typedef struct NumberOrder NumberOrder;
typedef void NumbersTaken(void *owner, NumberRange range, const Error *error);
NumberOrder *numbers_order(Numbers *numbers, const Snapshot *snapshot, const CatalogTable *table,
                           NumberRange request, NumbersTaken *done, void *owner);
void numbers_abandon(NumberOrder *order); /* NULL is fine */
