/* fe/txn/supersede.h: the step that a write to a UNIQUE KEY table takes between copying its segments and
 * committing. It waits for its turn, and has the writer mark the rows that are superseded. On the loop. */
#pragma once
#include "fe/txn/load.h"

typedef struct Supersede Supersede;

/* With OK, the commit may have gained files that need copying. It may come from within any load's call below,
 * and so must make none itself. */
typedef void SupersedeDone(void *owner, const Error *error);

/* `commit` has at least one segment, and lives in `arena`. All of these outlive the result. */
Supersede *supersede_new(Loads *loads, const LoadOptions *options, LoadCommit *commit, uint64_t next_file,
                         Arena *arena, SupersedeDone *done, void *owner);

/* Again each time that the commit has grown or is outdated. With a `basis` it marks against that, and takes
 * no turn. */
void supersede_start(Supersede *supersede, const Snapshot *basis);

/* Stops it, and gives up its turn. */
void supersede_stop(Supersede *supersede);
void supersede_forget(Supersede *supersede);                          /* as marks_forget */
void supersede_note_place(Supersede *supersede, const NewFile *file); /* as marks_note_place */
void supersede_end(Supersede *supersede);                             /* NULL is fine */
