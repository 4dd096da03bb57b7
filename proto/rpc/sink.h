/* proto/rpc/sink.h: the operators that end a fragment by writing its rows to pipes. The host ends the
 * pipes once the execution has finished well. What these are given outlives the execution. */
#pragma once
#include "proto/mysql/rows.h"
#include "proto/rpc/pipe.h"

/* RESULT: MySQL row packets. With no pipe, the rows are dropped. */
MUST_USE Status result_build(Operator *op, RowFormat format, Pipe *pipe, Error *err);

/* SEND: batches, to pipes[i] for the receiving fragment's backend i. */
MUST_USE Status send_build(Operator *op, Pipe *const *pipes, size_t count, Error *err);
