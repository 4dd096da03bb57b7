/* fe/txn/ledger.h: what has become of each transaction, by id or label. It knows those that are open and the
 * latest that have ended, and asks the catalog about older labels. Any thread. */
#pragma once
#include "fe/catalog/snapshot.h"
#include "fe/frontend.h"

typedef enum {
    TRANSACTION_UNKNOWN,
    TRANSACTION_RUNNING,
    TRANSACTION_PREPARED,
    TRANSACTION_COMMITTED,
    TRANSACTION_ABORTED
} TransactionState;

/* To look one up: by id or, if that is 0, by label. */
typedef struct {
    Str database;
    uint64_t id;
    Str label;
} TransactionName;

typedef struct {
    TransactionName name;
    TransactionState state;
    Str user;
    int64_t began, ended; /* clock_wall; 0 if it has not, or that is forgotten */
    Str reason;           /* why it was aborted */
} TransactionStatus;
typedef LIST(TransactionStatus) TransactionStatuses;

typedef struct Ledger Ledger; /* Frontend's `ledger` */
typedef struct LedgerEntry LedgerEntry;

Ledger *ledger_new(void);
void ledger_forget(Ledger *ledger); /* those that have ended: another leader may know better */
void ledger_free(Ledger *ledger);   /* once it is empty */

/* Fails if a transaction is running or prepared under the label, or has committed under it. */
MUST_USE Status ledger_check_label(Frontend *frontend, TransactionName name, Error *err);

/* The same, and then enters one as running. Its text is copied. */
MUST_USE Status ledger_open(Frontend *frontend, TransactionStatus status, LedgerEntry **out, Error *err);
TransactionName ledger_name(const LedgerEntry *entry);

/* One that has no label goes by this one for as long as the ledger knows it. The catalog is spared it. */
void ledger_name_unlabelled(Ledger *ledger, LedgerEntry *entry, Str label);
void ledger_note_prepared(Ledger *ledger, LedgerEntry *entry);

/* It has committed if `outcome` is OK. The entry is the ledger's from now on. */
void ledger_close(Ledger *ledger, LedgerEntry *entry, const Error *outcome);

/* A database's, in order of id. */
TransactionStatuses ledger_list(Frontend *frontend, Str database, Arena *arena);

/* Of several under one label, the one that has it, or else the latest. */
TransactionStatus ledger_find(Frontend *frontend, TransactionName name, Arena *arena);

/* One that was given no label goes by one made of its id, which reserves nothing. */
Str transaction_shown_label(TransactionName name, Arena *arena);

/* What Doris puts in an OK packet. The id is 0 before the first write. */
Str transaction_info(TransactionName name, const char *status, Arena *arena);
