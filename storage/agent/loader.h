/* storage/agent/loader.h: the backend's side of a load: it feeds the client's file to the reader, and
 * tells the frontend of each segment file as it is finished. On the loop, unless it says otherwise. */
#pragma once
#include "proto/rpc/pipe.h"
#include "storage/agent/node.h"
#include "storage/load/text_source.h"
#include "storage/load/write.h"
#include "storage/store/file_sets.h"

typedef struct Loader Loader;

/* `stream` is the RUN's, and like `source` and `budget` outlives the loader. */
Loader *loader_new(Node *node, const RunOrder *order, const FileSource *source, RpcStream *stream,
                   Budget *budget);
void loader_free(Loader *loader); /* once no execution is running; NULL is fine */

/* A DATA or END of the client's file. */
MUST_USE Status loader_take_message(Loader *loader, Message message, Error *err);

/* On a worker: the TEXT and WRITE operators. */
MUST_USE Status loader_build(Loader *loader, Operator *op, Stream *out, Error *err);

/* Once the execution has finished well. *out then points into the loader. */
void loader_conclude(Loader *loader, Outcome *out);

/* That part of it which a failed load has too, once no execution is running. NULL is fine. */
void loader_count_text(Loader *loader, Outcome *out);
