/* fe/txn/supersede.h: the step that a write to a UNIQUE KEY table takes between copying its segments and
 * committing. It waits for its turn, and has the writer mark the rows that are superseded. On the loop. */
#pragma once
#include "fe/txn/load.h"

typedef struct Supersede Supersede;

/* With OK, the commit may have gained files that need copying. It may come from within any load's call below,
 * and so must make none itself. */
typedef void SupersedeDone(void *owner, const Error *error);

/* `commit` has at least one segment, and lives in `arena`. All of these outlive the result. */
Supersede *supersede_new(Loads *loads, const LoadOptions *options, LoadCommit *commit, Arena *arena,
                         SupersedeDone *done, void *owner);

/* Again each time that the catalog finds the commit outdated. */
void supersede_start(Supersede *supersede);

/* Stops it, and gives up its turn. NULL is fine. */
void supersede_end(Supersede *supersede);
