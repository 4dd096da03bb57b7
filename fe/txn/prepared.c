#include "fe/txn/prepared.h"
#include "fe/catalog/access.h"
#include "fe/catalog/objects.h"
#include "fe/ensemble/leadership.h"
#include "fe/write/completion.h"
#include "sql/base/clock.h"
#include <stdlib.h>

#define EXPIRY_RETRY_MICROS (10 * MICROS_PER_SECOND)

static const Error ABORTED = {ERR_CANCELLED, "User Abort"};
static const Error EXPIRED = {ERR_TIMEOUT, "It was prepared, and not committed in time"};

typedef struct {
    Transaction *transaction;
    uint64_t load; /* for its files, if it was taken up from the catalog */
    Timer expiry;
    const Error *abort_reason;
    bool busy;
    Verdict *verdict; /* NULL while it is expiring */

    /* While a deferred write is being committed. If that fails, the transaction itself has not changed. */
    Transaction *carrier;
    Completion *completion;
} Prepared;

/* ---- Preparing ---- */

static Status change_prepare(Edit *edit, void *argument, Error *err)
{
    const Transaction *transaction = argument;
    const TransactionOptions *options = &transaction->options;
    PreparedWrite record = {.id = options->name.id,
                            .database = options->name.database,
                            .label = options->name.label,
                            .user = options->user,
                            .began = options->began,
                            .expires = clock_wall() + (int64_t)options->prepare_seconds * MICROS_PER_SECOND};
    FOR_EACH (load, transaction->staged) /* there is one, unless it had no rows */
        load_describe(*load, &record, edit_arena(edit));
    edit_describe(edit, "prepare transaction %" PRIu64, record.id);
    return edit_add_prepared(edit, &record, err);
}

static void recorded(Transaction *transaction)
{
    transaction->prepared = transaction->result.status == OK;
    transaction_answer(transaction);
}

void prepared_record(Transaction *transaction)
{
    transaction_submit(transaction, change_prepare, recorded);
}

static void expire(Timer *timer);

static Prepared *enlist(Transaction *transaction)
{
    Prepared *prepared = heap_new(sizeof *prepared);
    *prepared = (Prepared){.transaction = transaction, .expiry.fire = expire};
    id_map_put(&transaction->loads->prepared, transaction->options.name.id, prepared);
    ledger_note_prepared(transaction->loads->frontend->ledger, transaction->entry);
    return prepared;
}

/* The record is gone only if another leader has concluded it already. */
static void await_expiry(Prepared *prepared, const Snapshot *snapshot)
{
    const PreparedWrite *record = snapshot_prepared(snapshot, prepared->transaction->options.name.id);
    if (record)
        timer_start(prepared->transaction->loads->frontend->loop, &prepared->expiry,
                    record->expires - clock_wall());
}

void prepared_keep(Transaction *transaction)
{
    const Snapshot *snapshot = catalog_snapshot(transaction->loads->frontend->catalog);
    await_expiry(enlist(transaction), snapshot);
    snapshot_release(snapshot);
}

/* ---- Concluding ---- */

static void forget(Prepared *prepared)
{
    Transaction *transaction = prepared->transaction;
    Loads *loads = transaction->loads;
    timer_stop(loads->frontend->loop, &prepared->expiry);
    id_map_remove(&loads->prepared, transaction->options.name.id);
    transaction->prepared = false;
    transaction_end(transaction, prepared->abort_reason ? prepared->abort_reason : &ABORTED);
    free(prepared);
}

static void concluded(void *owner, const Error *error)
{
    Prepared *prepared = owner;
    Verdict *verdict = prepared->verdict;
    prepared->busy = false;
    prepared->verdict = NULL;
    transaction_end(prepared->carrier, error);
    prepared->carrier = NULL;
    prepared->completion = NULL;
    if (error->status == OK)
        forget(prepared);
    else
        locker_release(&prepared->transaction->locker);
    if (!verdict)
        return;
    verdict->error = *error;
    verdict->done(verdict);
}

static void start_commit(Prepared *prepared)
{
    Transaction *transaction = prepared->transaction;
    Load *load = transaction->staged.count > 0 ? transaction->staged.items[0] : NULL;
    if (!load || !completion_is_needed(load)) {
        transaction_commit(transaction, concluded, prepared);
        return;
    }
    Transaction *carrier = prepared->carrier =
        transaction_begin_carrier(transaction->loads, transaction->options.user);
    LIST_PUSH(&carrier->arena, &carrier->members, transaction);
    CompletionOptions options = {.load = load,
                                 .transaction = carrier,
                                 .settings.context = {clock_wall(), load_deferral(load)->time_zone},
                                 .settings.workload.id = load_deferral(load)->workload,
                                 .done = concluded,
                                 .owner = prepared};
    prepared->completion = completion_start(transaction->loads->frontend->coordinator, options);
}

static Status change_abort(Edit *edit, void *argument, Error *err)
{
    (void)err;
    uint64_t id = ((const Transaction *)argument)->options.name.id;
    edit_describe(edit, "abort the prepared transaction %" PRIu64, id);
    edit_remove_prepared(edit, id);
    return OK;
}

static void start_abort(Prepared *prepared, const Error *reason)
{
    prepared->busy = true;
    prepared->abort_reason = reason;
    transaction_start_operation(prepared->transaction, concluded, prepared);
    transaction_submit(prepared->transaction, change_abort, transaction_answer);
}

static void expire(Timer *timer)
{
    Prepared *prepared = CONTAINER_OF(timer, Prepared, expiry);
    timer_start(prepared->transaction->loads->frontend->loop, timer, EXPIRY_RETRY_MICROS);
    if (!prepared->busy)
        start_abort(prepared, &EXPIRED);
}

static Status refuse(TransactionStatus status, Error *err)
{
    static const char *const COMPLAINTS[] = {
        [TRANSACTION_UNKNOWN] = "not found",
        [TRANSACTION_RUNNING] = "is prepare, not pre-committed.",
        [TRANSACTION_PREPARED] = "is being committed or aborted; ask again",
        [TRANSACTION_COMMITTED] = "is already visible, not pre-committed.",
        [TRANSACTION_ABORTED] = "is already aborted. abort reason: ",
    };
    if (!status.name.id)
        return fail(err, ERR_INVALID, "transaction with label [%.*s] not found", STR_ARG(status.name.label));
    return fail(err, ERR_INVALID, "transaction [%" PRIu64 "] %s%.*s", status.name.id,
                COMPLAINTS[status.state], STR_ARG(status.reason));
}

/* Its author may always conclude one that has no table: it wrote no rows, or the table is gone. */
static Status check_rights(const Snapshot *snapshot, const Verdict *verdict, TransactionStatus status,
                           Error *err)
{
    const PreparedWrite *record = snapshot_prepared(snapshot, status.name.id);
    const CatalogTable *table = record ? snapshot_same_table(snapshot, &record->table) : NULL;
    if (table)
        return access_table(snapshot, verdict->user, PRIV_LOAD, table->schema.database, table->schema.name,
                            &table, err);
    if (str_equal(status.user, verdict->user.user))
        return OK;
    if (record)
        return access_require(snapshot, verdict->user, PRIV_LOAD, (GrantLevel){.database = record->database},
                              err);
    return access_use_database(snapshot, verdict->user, verdict->name.database, err);
}

static Status find_prepared(Frontend *frontend, const Verdict *verdict, Arena *arena, Prepared **out,
                            Error *err)
{
    TRY(leadership_check(frontend->leadership, err));
    TransactionStatus status = ledger_find(frontend, verdict->name, arena);
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    Status allowed = check_rights(snapshot, verdict, status, err);
    snapshot_release(snapshot);
    TRY(allowed);
    *out =
        status.state == TRANSACTION_PREPARED ? id_map_get(&frontend->loads->prepared, status.name.id) : NULL;
    if (!str_equal(status.user, verdict->user.user))
        status.reason = STR(""); /* it may quote their data */
    return *out && !(*out)->busy ? OK : refuse(status, err);
}

void prepared_conclude(Frontend *frontend, Verdict *verdict)
{
    Arena arena = {0};
    Prepared *prepared = NULL;
    Status status = find_prepared(frontend, verdict, &arena, &prepared, &verdict->error);
    arena_free(&arena);
    if (status != OK) {
        verdict->done(verdict);
        return;
    }
    prepared->verdict = verdict;
    prepared->busy = true;
    if (verdict->commit)
        start_commit(prepared);
    else
        start_abort(prepared, &ABORTED);
}

/* ---- From one leader to the next ---- */

static Status recall(Loads *loads, const PreparedWrite *record, Error *err)
{
    uint64_t load;
    Transaction *transaction;
    TransactionOptions options = {
        .user = record->user, .name = {record->database, record->id, record->label}, .began = record->began};
    TRY(load_ids_take(&loads->ids, &load, err));
    TRY(transaction_begin(loads, options, &transaction, err));
    transaction->prepared = true;
    enlist(transaction)->load = load;
    return OK;
}

Status prepared_recall(Frontend *frontend, Error *err)
{
    Arena arena = {0};
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    PreparedWrites records = snapshot_all_prepared(snapshot, &arena);
    Status status = OK;
    for (size_t i = 0; i < records.count && status == OK; i++)
        status = recall(frontend->loads, records.items[i], err);
    snapshot_release(snapshot);
    arena_free(&arena);
    return status;
}

void prepared_start(Frontend *frontend)
{
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    size_t cursor = 0;
    for (Prepared *prepared; (prepared = id_map_next(&frontend->loads->prepared, &cursor));) {
        Transaction *transaction = prepared->transaction;
        const PreparedWrite *record = snapshot_prepared(snapshot, transaction->options.name.id);
        if (record && record->files.count > 0)
            transaction_stage(transaction, load_revive(frontend->loads, prepared->load, snapshot, record));
        await_expiry(prepared, snapshot);
    }
    snapshot_release(snapshot);
}

static bool cancel_verdicts(Loads *loads)
{
    bool busy = false;
    size_t cursor = 0;
    for (Prepared *prepared; (prepared = id_map_next(&loads->prepared, &cursor));) {
        timer_stop(loads->frontend->loop, &prepared->expiry);
        busy |= prepared->busy;
        if (prepared->completion)
            completion_cancel(prepared->completion, &LEAD_LOST);
        else if (prepared->busy)
            transaction_cancel(prepared->transaction, &LEAD_LOST);
    }
    return busy;
}

bool prepared_stop(Frontend *frontend)
{
    Loads *loads = frontend->loads;
    if (cancel_verdicts(loads))
        return false;
    size_t cursor = 0;
    for (Prepared *prepared; (prepared = id_map_any(&loads->prepared, &cursor));)
        forget(prepared);
    id_map_free(&loads->prepared);
    return true;
}
