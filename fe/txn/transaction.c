#include "fe/txn/transaction.h"
#include "fe/catalog/labels.h"
#include "fe/catalog/objects.h"
#include "fe/txn/prepared.h"
#include "sql/base/clock.h"
#include <stdlib.h>

static Frontend *frontend_of(const Transaction *transaction)
{
    return transaction->loads->frontend;
}

/* ---- The steps of an operation. Each starts from the loop, so none runs within another's call. ---- */

static void resume(Post *post)
{
    Transaction *transaction = CONTAINER_OF(post, Transaction, resumption);
    transaction->awaits = AWAITS_NOTHING;
    transaction->next(transaction);
}

static void step_ended(void *owner, const Error *error)
{
    Transaction *transaction = owner;
    if (error->status != OK)
        transaction->result = *error;
    transaction->awaits = AWAITS_POST;
    loop_defer(frontend_of(transaction)->loop, &transaction->resumption);
}

static void locker_answered(Locker *locker, const Error *error)
{
    step_ended(CONTAINER_OF(locker, Transaction, locker), error);
}

static void catalog_answered(void *owner, const Error *error)
{
    Transaction *transaction = owner;
    if (error)
        transaction->result = *error;
    loop_post(frontend_of(transaction)->loop, &transaction->resumption);
}

void transaction_submit(Transaction *transaction, ChangeFunction *change, TransactionStep *next)
{
    transaction->awaits = AWAITS_POST;
    transaction->next = next;
    catalog_submit(frontend_of(transaction)->catalog, change, transaction, catalog_answered, transaction);
}

void transaction_start_operation(Transaction *transaction, LoadDone *done, void *owner)
{
    assert(transaction->awaits == AWAITS_NOTHING);
    transaction->result.status = transaction->cancellation.status = OK;
    transaction->done = done;
    transaction->owner = owner;
}

static bool has_failed(Transaction *transaction)
{
    if (transaction->cancellation.status != OK)
        transaction->result = transaction->cancellation;
    return transaction->result.status != OK;
}

static void stop_loads(Transaction *transaction)
{
    FOR_EACH (load, transaction->staged)
        load_stop(*load);
    if (transaction->incoming)
        load_stop(transaction->incoming);
}

static void end_loads(Transaction *transaction)
{
    FOR_EACH (load, transaction->staged)
        load_end(*load, transaction->committed);
    transaction->staged.count = 0;
}

static void forget_failed_attempt(Transaction *transaction)
{
    if (transaction->options.single)
        end_loads(transaction);
}

static void drop_basis(Transaction *transaction)
{
    snapshot_release(transaction->basis);
    transaction->basis = NULL;
}

void transaction_answer(Transaction *transaction)
{
    stop_loads(transaction);
    load_end(transaction->incoming, false);
    transaction->incoming = NULL;
    if (transaction->result.status == OK) {
        transaction->done(transaction->owner, &NO_ERROR);
        return;
    }
    Error error = transaction->result; /* which must outlast the transaction */
    drop_basis(transaction);
    transaction->done(transaction->owner, &error);
}

void transaction_cancel(Transaction *transaction, const Error *reason)
{
    transaction->cancellation = *reason;
    if (transaction->awaits != AWAITS_LOCK && transaction->awaits != AWAITS_LOAD)
        return;
    locker_stop_waiting(&transaction->locker);
    stop_loads(transaction);
    step_ended(transaction, reason);
}

/* One table after another, so that all transactions wait for their turns in the same order. */
static void settle_next(Transaction *transaction)
{
    if (has_failed(transaction)) {
        transaction_answer(transaction);
    } else if (transaction->settled == transaction->staged.count) {
        transaction->when_settled(transaction);
    } else {
        transaction->awaits = AWAITS_LOAD;
        transaction->next = settle_next;
        Load *load = transaction->staged.items[transaction->settled++];
        load_recall_erasers(load, transaction->basis);
        load_settle(load, transaction->basis, transaction->options.user, step_ended, transaction);
    }
}

static void settle_all(Transaction *transaction, TransactionStep *then)
{
    transaction->settled = 0;
    transaction->when_settled = then;
    settle_next(transaction);
}

static void lock(Transaction *transaction, Claims claims, TransactionStep *next)
{
    drop_basis(transaction);
    transaction->awaits = AWAITS_LOCK;
    transaction->next = next;
    locker_ask(&transaction->locker, claims, transaction->lock_wait_micros);
    if (transaction->awaits == AWAITS_LOCK && transaction->blocked)
        transaction->blocked(transaction->watcher);
}

/* ---- Reading its own writes ---- */

static void settle_view(Transaction *transaction)
{
    if (transaction->staged.count > 0)
        transaction->basis = catalog_snapshot(frontend_of(transaction)->catalog);
    settle_all(transaction, transaction_answer);
}

void transaction_look(Transaction *transaction, Claims claims, LoadDone *done, void *owner)
{
    forget_failed_attempt(transaction);
    transaction_start_operation(transaction, done, owner);
    lock(transaction, claims, settle_view);
}

static Status change_preview(Edit *edit, void *argument, Error *err)
{
    const Transaction *transaction = argument;
    FOR_EACH (load, transaction->staged) {
        LoadCommit commit = *load_commit(*load);
        commit.summaries = NULL;      /* the table's are on disk */
        FOR_EACH (file, commit.files) /* settling uploads after the basis was taken */
            edit_presume_object(edit, file->place);
        TRY(change_commit_load(edit, &commit, err));
    }
    return OK;
}

Status transaction_take_view(Transaction *transaction, const Snapshot **out, Error *err)
{
    *out = NULL;
    if (!transaction->basis)
        return OK;
    Status status = snapshot_preview(transaction->basis, change_preview, transaction, out, err);
    drop_basis(transaction);
    return status;
}

/* ---- Committing ---- */

static Status edit_conclude(Edit *edit, const Transaction *transaction, Error *err)
{
    TransactionName name = transaction->options.name;
    if (transaction->prepared)
        edit_remove_prepared(edit, name.id);
    return edit_take_label(edit, name.database, name.label, name.id, err);
}

static Status change_commit(Edit *edit, void *argument, Error *err)
{
    const Transaction *transaction = argument;
    edit_describe(edit, "commit the empty transaction %" PRIu64, transaction->options.name.id);
    TRY(edit_conclude(edit, transaction, err));
    FOR_EACH (member, transaction->members)
        TRY(edit_conclude(edit, *member, err));
    FOR_EACH (load, transaction->staged)
        TRY(change_commit_load(edit, load_commit(*load), err));
    return OK;
}

static bool is_worth_another_try(const Transaction *transaction)
{
    FOR_EACH (load, transaction->staged)
        if (load_commit(*load)->outdated ||
            (transaction->result.status == ERR_UNAVAILABLE && load_has_moved(*load)))
            return true;
    return false;
}

static void settle_commit(Transaction *transaction);

static void conclude_commit(Transaction *transaction)
{
    if (transaction->result.status == OK) {
        transaction->committed = true;
        FOR_EACH (member, transaction->members)
            (*member)->committed = true;
        transaction->prepared = false;
        transaction_answer(transaction);
    } else if (is_worth_another_try(transaction)) {
        transaction->result.status = OK;
        stop_loads(transaction);
        settle_commit(transaction);
    } else {
        transaction_answer(transaction);
    }
}

static void submit_commit(Transaction *transaction)
{
    if (transaction->staged.count + transaction->members.count > 0 ||
        transaction->options.name.label.length > 0 || transaction->prepared)
        transaction_submit(transaction, change_commit, conclude_commit);
    else
        conclude_commit(transaction);
}

static void settle_commit(Transaction *transaction)
{
    settle_all(transaction, submit_commit);
}

void transaction_commit(Transaction *transaction, LoadDone *done, void *owner)
{
    transaction_start_operation(transaction, done, owner);
    lock(transaction, transaction->claims, settle_commit);
}

/* ---- Writing ---- */

Load *transaction_staged(const Transaction *transaction, uint64_t table)
{
    FOR_EACH (load, transaction->staged)
        if (load_table(*load) == table)
            return *load;
    return NULL;
}

static int by_table(const void *a, const void *b)
{
    uint64_t left = load_table(*(Load *const *)a), right = load_table(*(Load *const *)b);
    return (left > right) - (left < right);
}

void transaction_stage(Transaction *transaction, Load *load)
{
    Load *earlier = transaction_staged(transaction, load_table(load));
    if (load_is_empty(load)) {
        load_end(load, true);
        return;
    }
    if (!earlier || !load_is_merge(load))
        load_add_claims(load, &transaction->claims, &transaction->arena);
    if (earlier) {
        load_absorb(earlier, load);
        return;
    }
    LIST_PUSH(&transaction->arena, &transaction->staged, load);
    qsort(transaction->staged.items, transaction->staged.count, sizeof(Load *), by_table);
}

static void stage_incoming(Transaction *transaction)
{
    if (!has_failed(transaction) && budget_check(transaction->arena.budget, &transaction->result) == OK) {
        transaction_stage(transaction, transaction->incoming);
        transaction->incoming = NULL;
    }
    if (transaction->result.status == OK && transaction->options.prepare_seconds)
        prepared_record(transaction);
    else
        transaction_answer(transaction);
}

void transaction_write(Transaction *transaction, Load *load, LoadDone *done, void *owner)
{
    forget_failed_attempt(transaction);
    if (transaction->options.single && !transaction->options.prepare_seconds) {
        transaction_stage(transaction, load);
        transaction_commit(transaction, done, owner);
        return;
    }
    transaction_start_operation(transaction, done, owner);
    transaction->incoming = load;
    transaction->awaits = AWAITS_LOAD;
    transaction->next = stage_incoming;
    load_copy(load, step_ended, transaction);
}

Savepoint transaction_save(const Transaction *transaction, Arena *arena)
{
    Savepoint savepoint = {0};
    FOR_EACH (load, transaction->staged)
        LIST_PUSH(arena, &savepoint, (SavedTable){load_table(*load), load_written(*load, arena)});
    return savepoint;
}

void transaction_restore(Transaction *transaction, Savepoint savepoint)
{
    size_t kept = 0;
    FOR_EACH (load, transaction->staged) {
        if (kept == savepoint.count || savepoint.items[kept].table != load_table(*load)) {
            load_end(*load, false);
            continue;
        }
        load_restore(*load, savepoint.items[kept].written);
        transaction->staged.items[kept++] = *load;
    }
    transaction->staged.count = kept;
}

/* ---- Its life ---- */

static Transaction *transaction_new(Loads *loads, TransactionOptions options)
{
    Transaction *transaction = heap_new(sizeof *transaction);
    transaction->loads = loads;
    transaction->arena = arena_make(&loads->frontend->budget);
    transaction->options = options;
    transaction->options.user = (AccountName){str_copy(&transaction->arena, options.user.user),
                                              str_copy(&transaction->arena, options.user.host)};
    transaction->lock_wait_micros = LOCK_WAIT_SECONDS * MICROS_PER_SECOND;
    transaction->locker =
        (Locker){.locks = &loads->locks, .arena = &transaction->arena, .answered = locker_answered};
    transaction->resumption.run = resume;
    return transaction;
}

Status transaction_begin(Loads *loads, TransactionOptions options, Transaction **out, Error *err)
{
    options.began = options.began ? options.began : clock_wall();
    LedgerEntry *entry = NULL;
    if (options.name.database.length > 0) {
        TransactionStatus status = {.name = options.name, .user = options.user.user, .began = options.began};
        TRY(ledger_open(loads->frontend, status, &entry, err));
        options.name = ledger_name(entry);
    }
    *out = transaction_new(loads, options);
    (*out)->entry = entry;
    return OK;
}

Transaction *transaction_begin_carrier(Loads *loads, AccountName user)
{
    Transaction *carrier = transaction_new(loads, (TransactionOptions){.user = user, .single = true});
    carrier->id_used = true;
    return carrier;
}

Status transaction_take_load_id(Loads *loads, Transaction *transaction, uint64_t *out, Error *err)
{
    if (!transaction || transaction->id_used)
        return load_ids_take(&loads->ids, out, err);
    transaction->id_used = true;
    *out = transaction->options.name.id;
    return OK;
}

void transaction_end(Transaction *transaction, const Error *reason)
{
    if (!transaction)
        return;
    assert(transaction->awaits == AWAITS_NOTHING);
    if (transaction->prepared) {
        prepared_keep(transaction);
        return;
    }
    Loads *loads = transaction->loads;
    FOR_EACH (load, transaction->staged)
        if (transaction->committed)
            load_announce(*load);
    end_loads(transaction);
    locker_release(&transaction->locker);
    drop_basis(transaction);
    if (transaction->entry)
        ledger_close(loads->frontend->ledger, transaction->entry,
                     transaction->committed ? &NO_ERROR : reason);
    arena_free(&transaction->arena);
    free(transaction);
}
