#include "fe/txn/numbers.h"
#include "fe/catalog/edit.h"
#include "proto/rpc/errand.h"
#include <stdlib.h>

/* The record runs ahead by a share of the numbers so far, so that the gap after a restart suits the type. */
enum { AHEAD_SHARE = 16, AHEAD_MIN = 16, AHEAD_MAX = 1 << 16, COUNTERS_MAX = 1 << 16 };

typedef struct {
    uint64_t next;
} Counter;

struct NumberOrder {
    Numbers *numbers;
    const Snapshot *snapshot;
    const CatalogTable *table;
    NumberRange range;
    Error result;
    Errand errand;
    NumbersTaken *done;
    void *owner;
};

void numbers_init(Numbers *numbers, Frontend *frontend)
{
    *numbers = (Numbers){.frontend = frontend, .lock = PTHREAD_MUTEX_INITIALIZER};
}

/* That only leaves gaps, as a restart does. */
static void forget_counters(Numbers *numbers)
{
    size_t cursor = 0;
    for (Counter *counter; (counter = id_map_next(&numbers->counters, &cursor));)
        free(counter);
    id_map_free(&numbers->counters);
    numbers->counters = (IdMap){0};
}

bool numbers_stop(Numbers *numbers)
{
    if (numbers->orders == 0)
        forget_counters(numbers);
    return numbers->orders == 0;
}

static Status find_table(const Snapshot *snapshot, const CatalogTable *earlier, const CatalogTable **out,
                         Error *err)
{
    *out = snapshot_same_table(snapshot, earlier);
    if (*out && table_auto_column(&(*out)->schema))
        return OK;
    return fail(err, ERR_UNKNOWN_TABLE, "Table '%.*s.%.*s' was dropped or altered during the load",
                STR_ARG(earlier->schema.database), STR_ARG(earlier->schema.name));
}

typedef struct {
    const CatalogTable *table;
    uint64_t end;
} Reservation;

static Status change_reserve(Edit *edit, void *argument, Error *err)
{
    const Reservation *wanted = argument;
    const CatalogTable *current;
    TRY(find_table(edit_state(edit), wanted->table, &current, err));
    if (current->numbers_reserved >= wanted->end)
        return OK;
    CatalogTable table = *current;
    table.numbers_reserved = wanted->end + MAX(MIN(wanted->end / AHEAD_SHARE, AHEAD_MAX), AHEAD_MIN);
    edit_describe(edit, "reserve the AUTO_INCREMENT values of %.*s.%.*s below %" PRIu64,
                  STR_ARG(table.schema.database), STR_ARG(table.schema.name), table.numbers_reserved);
    edit_put(edit, RECORD_TABLE, &table);
    return OK;
}

static Counter *counter_of(Numbers *numbers, const CatalogTable *table)
{
    Counter *counter = id_map_get(&numbers->counters, table->schema.id);
    if (counter)
        return counter;
    if (numbers->counters.count >= COUNTERS_MAX)
        forget_counters(numbers);
    counter = heap_new(sizeof *counter);
    counter->next = table->numbers_reserved;
    id_map_put(&numbers->counters, table->schema.id, counter);
    return counter;
}

/* Under the lock, with the latest table. Sets *lacking to the end of the numbers if they are not reserved. */
static void take_reserved(Numbers *numbers, const CatalogTable *table, NumberRange *range, uint64_t *lacking)
{
    Counter *counter = counter_of(numbers, table);
    uint64_t least = MAX(range->first, column_least_number(table_auto_column(&table->schema)));
    counter->next = MAX(counter->next, least);
    uint64_t end = counter->next + range->count;
    *lacking = range->count > 0 && end > table->numbers_reserved ? end : 0;
    if (*lacking)
        return;
    range->first = counter->next;
    counter->next = end;
}

Status numbers_take(Numbers *numbers, const CatalogTable *table, NumberRange *range, Error *err)
{
    Catalog *catalog = numbers->frontend->catalog;
    for (;;) {
        Reservation lacking = {table, 0};
        pthread_mutex_lock(&numbers->lock);
        const Snapshot *latest = catalog_snapshot(catalog);
        const CatalogTable *current;
        Status status = find_table(latest, table, &current, err);
        if (status == OK)
            take_reserved(numbers, current, range, &lacking.end);
        pthread_mutex_unlock(&numbers->lock);
        snapshot_release(latest);
        if (lacking.end == 0)
            return status;
        TRY(catalog_change(catalog, change_reserve, &lacking, err));
    }
}

void numbers_pass_over(Numbers *numbers, const CatalogTable *table, const ColumnSummary *summaries)
{
    const TableColumn *column = table_auto_column(&table->schema);
    if (!column)
        return;
    NumberRange none = {number_after(summaries[table_position(&table->schema, column)].max.integer), 0};
    if (numbers_take(numbers, table, &none, &(Error){0}) != OK)
        return; /* the table is gone, as the commit will find */
}

static void fill_order(Errand *errand)
{
    NumberOrder *order = CONTAINER_OF(errand, NumberOrder, errand);
    order->result.status = numbers_take(order->numbers, order->table, &order->range, &order->result);
}

static void deliver(Errand *errand)
{
    NumberOrder *order = CONTAINER_OF(errand, NumberOrder, errand);
    if (order->done)
        order->done(order->owner, order->range, &order->result);
    order->numbers->orders--;
    snapshot_release(order->snapshot);
    free(order);
}

NumberOrder *numbers_order(Numbers *numbers, const Snapshot *snapshot, const CatalogTable *table,
                           NumberRange request, NumbersTaken *done, void *owner)
{
    NumberOrder *order = heap_new(sizeof *order);
    *order = (NumberOrder){numbers, snapshot_retain(snapshot), table, request, .done = done, .owner = owner};
    numbers->orders++;
    errand_send(&order->errand, numbers->frontend->loop, numbers->frontend->statements, fill_order, deliver);
    return order;
}

void numbers_abandon(NumberOrder *order)
{
    if (order)
        order->done = NULL;
}
