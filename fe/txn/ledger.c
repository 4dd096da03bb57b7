#include "fe/txn/ledger.h"
#include "fe/catalog/labels.h"
#include "sql/base/clock.h"
#include "sql/base/id_map.h"
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum { ENDED_MAX = 4096, LABEL_BUCKETS = 16384 };

struct LedgerEntry {
    TransactionStatus status;
    size_t bucket; /* of the label that it was opened with */
    char *reason, *made_up_label;
    TAILQ_ENTRY(LedgerEntry) link;
    char text[]; /* of the status, but for its reason */
};
typedef TAILQ_HEAD(, LedgerEntry) Entries;

struct Ledger {
    pthread_mutex_t lock;
    Entries open, ended; /* oldest first */
    size_t ended_count;
    uint32_t open_in_bucket[LABEL_BUCKETS]; /* spares most new labels a search of all that are open */
};

Ledger *ledger_new(void)
{
    Ledger *ledger = heap_new(sizeof *ledger);
    pthread_mutex_init(&ledger->lock, NULL);
    TAILQ_INIT(&ledger->open);
    TAILQ_INIT(&ledger->ended);
    return ledger;
}

static void entry_free(LedgerEntry *entry)
{
    free(entry->reason);
    free(entry->made_up_label);
    free(entry);
}

void ledger_forget(Ledger *ledger)
{
    pthread_mutex_lock(&ledger->lock);
    for (LedgerEntry *entry = TAILQ_FIRST(&ledger->ended), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        entry_free(entry);
    }
    TAILQ_INIT(&ledger->ended);
    ledger->ended_count = 0;
    pthread_mutex_unlock(&ledger->lock);
}

void ledger_free(Ledger *ledger)
{
    pthread_mutex_destroy(&ledger->lock);
    free(ledger);
}

/* A name with neither id nor label matches all in its database. */
static bool matches(TransactionName wanted, TransactionName name)
{
    if (wanted.id ? wanted.id != name.id : wanted.label.length > 0 && !str_equal(wanted.label, name.label))
        return false;
    return str_equal(wanted.database, name.database);
}

static size_t bucket_of(Str label)
{
    return hash_bytes(label.data, label.length) % LABEL_BUCKETS;
}

static const LedgerEntry *find_open_label(const Ledger *ledger, TransactionName name)
{
    size_t bucket = bucket_of(name.label);
    const LedgerEntry *entry = ledger->open_in_bucket[bucket] > 0 ? TAILQ_FIRST(&ledger->open) : NULL;
    while (entry && !(entry->bucket == bucket && matches(name, entry->status.name)))
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

/* With the lock. A commit reaches the catalog before it leaves the open list, so none slips between them. */
static Status check_label(Frontend *frontend, TransactionName name, Error *err)
{
    if (name.label.length == 0)
        return OK;
    name.id = 0;
    const LedgerEntry *entry = find_open_label(frontend->ledger, name);
    if (entry)
        return label_refuse(name.label, entry->status.name.id, err);
    const Snapshot *snapshot = catalog_snapshot(frontend->catalog);
    Status status = label_check(snapshot, name.database, name.label, err);
    snapshot_release(snapshot);
    return status;
}

Status ledger_check_label(Frontend *frontend, TransactionName name, Error *err)
{
    pthread_mutex_lock(&frontend->ledger->lock);
    Status status = check_label(frontend, name, err);
    pthread_mutex_unlock(&frontend->ledger->lock);
    return status;
}

static LedgerEntry *entry_new(TransactionStatus status)
{
    LedgerEntry *entry =
        heap_new(sizeof *entry + status.name.database.length + status.name.label.length + status.user.length);
    entry->status = status;
    entry->bucket = bucket_of(status.name.label);
    entry->status.state = TRANSACTION_RUNNING;
    Str *texts[] = {&entry->status.name.database, &entry->status.name.label, &entry->status.user};
    char *next = entry->text;
    for (size_t i = 0; i < COUNT_OF(texts); next += texts[i++]->length)
        texts[i]->data = texts[i]->length ? memcpy(next, texts[i]->data, texts[i]->length) : "";
    return entry;
}

Status ledger_open(Frontend *frontend, TransactionStatus status, LedgerEntry **out, Error *err)
{
    Ledger *ledger = frontend->ledger;
    pthread_mutex_lock(&ledger->lock);
    Status checked = check_label(frontend, status.name, err);
    if (checked == OK) {
        *out = entry_new(status);
        TAILQ_INSERT_TAIL(&ledger->open, *out, link);
        ledger->open_in_bucket[(*out)->bucket]++;
    }
    pthread_mutex_unlock(&ledger->lock);
    return checked;
}

TransactionName ledger_name(const LedgerEntry *entry)
{
    return entry->status.name;
}

/* The caller frees *owned. */
static Str copy_to_heap(Str text, char **owned)
{
    *owned = memcpy(heap_new(text.length + 1), text.data, text.length);
    return (Str){*owned, text.length};
}

void ledger_name_unlabelled(Ledger *ledger, LedgerEntry *entry, Str label)
{
    pthread_mutex_lock(&ledger->lock);
    if (entry->status.name.label.length == 0)
        entry->status.name.label = copy_to_heap(label, &entry->made_up_label);
    pthread_mutex_unlock(&ledger->lock);
}

void ledger_note_prepared(Ledger *ledger, LedgerEntry *entry)
{
    pthread_mutex_lock(&ledger->lock);
    entry->status.state = TRANSACTION_PREPARED;
    pthread_mutex_unlock(&ledger->lock);
}

void ledger_close(Ledger *ledger, LedgerEntry *entry, const Error *outcome)
{
    pthread_mutex_lock(&ledger->lock);
    entry->status.state = outcome->status == OK ? TRANSACTION_COMMITTED : TRANSACTION_ABORTED;
    if (outcome->status == ERR_OUTCOME_UNKNOWN)
        entry->status.state = TRANSACTION_RUNNING; /* as far as this leader will ever know */
    entry->status.ended = clock_wall();
    if (outcome->status != OK)
        entry->status.reason = copy_to_heap(str_of(outcome->message), &entry->reason);
    TAILQ_REMOVE(&ledger->open, entry, link);
    ledger->open_in_bucket[entry->bucket]--;
    TAILQ_INSERT_TAIL(&ledger->ended, entry, link);
    if (++ledger->ended_count > ENDED_MAX) {
        LedgerEntry *oldest = TAILQ_FIRST(&ledger->ended);
        TAILQ_REMOVE(&ledger->ended, oldest, link);
        ledger->ended_count--;
        entry_free(oldest);
    }
    pthread_mutex_unlock(&ledger->lock);
}

/* Gathers what matches, each transaction once. */
typedef struct {
    TransactionName wanted;
    Arena *arena;
    TransactionStatuses found;
    IdMap seen;
} Search;

static void consider(Search *search, TransactionStatus status)
{
    if (!matches(search->wanted, status.name) || id_map_get(&search->seen, status.name.id))
        return;
    id_map_put(&search->seen, status.name.id, search);
    status.name.database = search->wanted.database;
    status.name.label = str_copy(search->arena, status.name.label);
    status.user = str_copy(search->arena, status.user);
    status.reason = str_copy(search->arena, status.reason);
    LIST_PUSH(search->arena, &search->found, status);
}

static void search_catalog(Search *search, Catalog *catalog)
{
    const Snapshot *snapshot = catalog_snapshot(catalog);
    TransactionName wanted = search->wanted;
    Labels labels =
        snapshot_labels(snapshot, wanted.database, wanted.id ? (Str){0} : wanted.label, search->arena);
    FOR_EACH (label, labels)
        consider(search, (TransactionStatus){.name = {wanted.database, (*label)->load, (*label)->name},
                                             .state = TRANSACTION_COMMITTED,
                                             .ended = (*label)->committed});
    snapshot_release(snapshot);
}

static int by_id(const void *a, const void *b)
{
    uint64_t left = ((const TransactionStatus *)a)->name.id, right = ((const TransactionStatus *)b)->name.id;
    return (left > right) - (left < right);
}

static TransactionStatuses search_all(Frontend *frontend, TransactionName wanted, Arena *arena)
{
    Ledger *ledger = frontend->ledger;
    Search search = {.wanted = wanted, .arena = arena};
    const LedgerEntry *entry;
    pthread_mutex_lock(&ledger->lock);
    TAILQ_FOREACH (entry, &ledger->open, link)
        consider(&search, entry->status);
    TAILQ_FOREACH (entry, &ledger->ended, link)
        consider(&search, entry->status);
    pthread_mutex_unlock(&ledger->lock);
    if (!wanted.id || search.found.count == 0)
        search_catalog(&search, frontend->catalog);
    id_map_free(&search.seen);
    if (search.found.count > 1)
        qsort(search.found.items, search.found.count, sizeof *search.found.items, by_id);
    return search.found;
}

TransactionStatuses ledger_list(Frontend *frontend, Str database, Arena *arena)
{
    return search_all(frontend, (TransactionName){.database = database}, arena);
}

TransactionStatus ledger_find(Frontend *frontend, TransactionName name, Arena *arena)
{
    TransactionStatus best = {.name = name};
    if (!name.id && name.label.length == 0)
        return best;
    TransactionStatuses found = search_all(frontend, name, arena);
    FOR_EACH (status, found)
        if (best.state == TRANSACTION_UNKNOWN || best.state == TRANSACTION_ABORTED)
            best = *status;
    return best;
}

Str transaction_shown_label(TransactionName name, Arena *arena)
{
    return name.label.length > 0 ? name.label : str_format(arena, "insert_%" PRIu64, name.id);
}

Str transaction_info(TransactionName name, const char *status, Arena *arena)
{
    Str label = name.id ? transaction_shown_label(name, arena) : str_copy(arena, name.label);
    Str id = name.id ? str_format(arena, "%" PRIu64, name.id) : STR("");
    return str_format(arena, "{'label':'%.*s', 'status':'%s', 'txnId':'%.*s'}", STR_ARG(label), status,
                      STR_ARG(id));
}
