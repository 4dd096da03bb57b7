/* proto/rpc/marking.h: the messages that ask a load's writer for delete vectors. A FileRef whose id is 0
 * stands for no file. storage/unique/README.md explains their use. Any thread. */
#pragma once
#include "proto/rpc/messages.h"

/* The keys of a segment's rows; given delete vectors, of those that are in `only` and not in `except`. */
typedef struct {
    FileRef segment, only, except;
    bool older; /* than the target, so that only a greater sequence value wins */
} KeySource;

/* A segment whose rows are to be deleted if a source has their key, or `earlier` deleted them. */
typedef struct {
    FileRef segment, deletions, earlier;
    uint64_t deleted; /* by `deletions` */
    LIST(KeySource) sources;
    uint64_t output; /* the id for its new delete vector */
} MarkTarget;

typedef struct {
    TableColumns key; /* by stored_column_codec */
    bool sequenced; /* the last of those is the sequence column: no key deletes a row with a greater value */
    FileSets files; /* all that the targets name */
    LIST(MarkTarget) targets;
    uint64_t workload; /* whose share of the CPU it takes */
    bool transient;    /* as in RunOrder */
} MarkOrder;

/* Sent for each target that has lost more rows than its `deletions` say. */
typedef struct {
    uint64_t output;
    uint64_t deleted;         /* in all */
    uint64_t bytes, checksum; /* 0 if that is every row, for which no file is written */
} Marked;

MessageCodec mark_order_message, marked_message;
