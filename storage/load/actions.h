/* storage/load/actions.h: carries out the RowAction that comes with each row of a WRITE, ahead of the part
 * that stores rows. storage/unique/README.md explains how each kind of table loses one. On the execution's
 * workers, each with its own slot. */
#pragma once
#include "storage/load/write.h"

typedef struct Actions Actions;

/* The table as this WRITE's segments hold it, in the operator's arena. */
const Table *actions_stored_table(Operator *op);

/* Leaves in `stream` the rows to store, with that table's columns. The result lives in the operator's
 * arena. */
Actions *actions_add(Operator *op, WriteHost *host, Stream *stream);

/* After the stream has been ended. */
void actions_add_steps(Actions *actions);

void actions_count(const Actions *actions, ActionCounts *out); /* after the last row */
void actions_free(Actions *actions);                           /* NULL is fine */
