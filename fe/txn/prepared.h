/* fe/txn/prepared.h: two-phase commit. A prepared transaction has its files on a quorum and named in the
 * catalog, so it outlasts the frontend. It waits to be committed or aborted, or to expire. All on the
 * loop. */
#pragma once
#include "fe/txn/transaction.h"

/* Its owner embeds it, and fills in all but `error`. */
typedef struct Verdict {
    TransactionName name;
    AccountName user; /* needs LOAD_PRIV on what it wrote */
    bool commit;      /* or else abort */
    void (*done)(struct Verdict *verdict);
    Error error;
} Verdict;

/* `done` may be called from within, and cannot be called off. If it fails, a transaction that was prepared
 * still is. One that is not is refused in the words that Doris's connectors look for. */
void prepared_conclude(Frontend *frontend, Verdict *verdict);

/* A duty (duties.h): takes up those that the catalog has, and leaves them there for the next leader. */
MUST_USE Status prepared_recall(Frontend *frontend, Error *err);
void prepared_start(Frontend *frontend);
bool prepared_stop(Frontend *frontend);

/* For transaction.c: the last step of the operation that prepares one, and the end of its statement. */
TransactionStep prepared_record, prepared_keep;
