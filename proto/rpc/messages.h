/* proto/rpc/messages.h: what nodes say to each other. README.md shows the conversations. A message that
 * is read lives in the arena given. Any thread. */
#pragma once
#include "proto/mysql/rows.h"
#include "proto/rpc/channel.h"
#include "proto/rpc/report.h"
#include "proto/rpc/workload.h"
#include "proto/vault/settings.h"
#include "sql/base/ids.h"
#include "sql/exec/execution.h"
#include "sql/vector/key_range.h"

/* A change here, or in a structure below, needs a new RPC_VERSION. */
typedef enum {
    MESSAGE_DONE, /* Outcome */

    /* On the stream that a backend keeps open to the frontend. */
    MESSAGE_REGISTER,  /* Registration */
    MESSAGE_WELCOME,   /* Welcome */
    MESSAGE_HEARTBEAT, /* BackendReport */
    MESSAGE_PEERS,     /* PeerAddresses: the backends that are alive */
    MESSAGE_USAGE,     /* BackendUsage (workload.h), with each heartbeat */
    MESSAGE_WORKLOADS, /* WorkloadRules that have changed, for the queries that are running */
    MESSAGE_VAULTS,    /* VaultList (sharing.h), ahead of any order that needs it */
    MESSAGE_BULLETIN,  /* Bulletin (mandate.h), likewise, and at each change */
    MESSAGE_MILESTONE, /* Milestone, soon after a write has committed */

    /* From the frontend, each on a stream of its own, and answered by DONE. */
    MESSAGE_RUN,     /* RunOrder */
    MESSAGE_WRITE,   /* a RUN that writes files */
    MESSAGE_FETCH,   /* FileSets. Outcome.files are those that it could not get */
    MESSAGE_VOUCH,   /* as a FETCH, but it first verifies those that it has */
    MESSAGE_DELETE,  /* Ids */
    MESSAGE_LIST,    /* nothing. Outcome.files are those that it holds */
    MESSAGE_SCRUB,   /* ScrubOrder */
    MESSAGE_PROFILE, /* a query's id. Outcome.profiles are its operators' so far */
    MESSAGE_STORE,   /* StoreOrder (sharing.h) */
    MESSAGE_WARM,    /* FileSets, of a vault, to be brought into the cache. Answered as a FETCH */
    MESSAGE_EVICT,   /* Ids of files, to be dropped from the cache */
    MESSAGE_CLEAR,   /* nothing: the whole cache is dropped */
    MESSAGE_CACHED,  /* nothing. Outcome.ranges are what the cache holds, the most recently used first */
    MESSAGE_MARK,    /* MarkOrder (marking.h) */
    MESSAGE_MARKED,  /* Marked; from the backend, before that DONE */

    /* From the frontend, and answered by a last DATA with all the rows, or else by closing the stream. */
    MESSAGE_LOOK_UP, /* LookupOrder */

    /* From a backend to the frontend, on a stream of its own (proto/http/relay.h). DATA and END carry the
       body. */
    MESSAGE_HTTP_REQUEST,
    MESSAGE_HTTP_CONTINUE, /* nothing */
    MESSAGE_HTTP_ANSWER,

    /* Within a RUN. */
    MESSAGE_FILE_WRITTEN, /* ShardFile */
    MESSAGE_NUMBERS,      /* NumberRange: the writer's request, and then the frontend's answer */
    MESSAGE_END,          /* of the client's file; between backends, of an exchange or of a wish for more */
    MESSAGE_DATA,         /* row packets, the client's file, batches or a file's bytes */

    /* Between backends. */
    MESSAGE_EXCHANGE, /* the link's id */
    MESSAGE_READ,     /* the file's id */
    MESSAGE_DOUBT,    /* FileRef: what READ gave was not this. It has no answer */

    /* Between frontends (fe/ensemble), each on a stream of its own. */
    MESSAGE_GREETING,       /* who calls whom; the first on a channel, and answered by another */
    MESSAGE_CATALOG,        /* the least version that will do. Answered by DATA ... and END */
    MESSAGE_LEASE,          /* requests for a read lease, and grants */
    MESSAGE_STANDING,       /* nothing. A last DATA has the frontend's version and roster */
    MESSAGE_QUEUES,         /* what a follower holds and wants of the leader's queues, and the answers */
    MESSAGE_COUNTS,         /* nothing. A last DATA has what runs and waits at that frontend */
    MESSAGE_CONNECTIONS,    /* a user. A last DATA has how many that one has there */
    MESSAGE_HOLDS,          /* nothing. A last DATA has the tables and versions that it may still read */
    MESSAGE_PROCESSES,      /* whose connections to list. A last DATA has them */
    MESSAGE_ACTIVE_QUERIES, /* nothing. A last DATA has them */
    MESSAGE_KILL,           /* whom, and by whom. Answered by a last DATA */
    MESSAGE_CONFIGURE,      /* options to change. Answered by a last DATA */

    /* From a follower to the leader (fe/session/twin_messages.h). */
    MESSAGE_TWIN,            /* TwinOrder. The twin lasts as long as this stream */
    MESSAGE_STATEMENT,       /* StatementOrder. The rest are within its stream, as are DATA and END */
    MESSAGE_CANCEL,          /* Error */
    MESSAGE_SEND_FILE,       /* its name */
    MESSAGE_COLUMNS,         /* ResultColumns */
    MESSAGE_SESSION_CHANGES, /* SessionChanges */
    MESSAGE_ANSWER,          /* StatementAnswer; or else DONE, if nothing was done */
    MESSAGE_TYPE_COUNT
} MessageType;

typedef struct {
    uint64_t cluster; /* 0 to ask only who the frontend is */
    uint64_t identity;
    Str host;
    uint16_t port, http_port;
    Str tag;
    uint32_t cores;
    int64_t started_at;
    BackendReport report;
} Registration;

typedef struct {
    uint64_t cluster;
    uint64_t process; /* random, so that a frontend is known under any name */
    uint64_t backend; /* 0 if it has only asked */
} Welcome;

/* A point in the catalog's history. Backends keep the latest, and so can tell on an older copy of the
 * catalog. */
typedef struct {
    uint64_t run, version; /* as in Lineage, and the snapshot */
} Milestone;

typedef struct {
    uint64_t backend;
    Str host;
    uint16_t port;
} PeerAddress;
typedef LIST(PeerAddress) PeerAddresses;

/* A file's id is its load's id, followed by its number within the load. */
enum { FILE_NUMBER_BITS = 24 };

typedef struct {
    uint64_t id, bytes, checksum;
    ObjectPlace place;
} FileRef;

void file_ref_codec(Codec *codec, FileRef *file);

typedef struct {
    uint64_t file, offset, bytes;
} FileRange;
typedef LIST(FileRange) FileRanges;

typedef struct {
    LIST(FileRef) files;
    Ids holders;  /* the backends to ask for one that is lacking, best first */
    bool foreign; /* another group has just written them, so they should cost this one as little as can be */

    /* For repair, which shares this with all else that has a rate; 0 for no limit. */
    uint64_t bytes_per_second;

    /* For a scan, the files end with delete vectors. These are the positions of their segments. */
    LIST(uint32_t) masked;

    Str folder; /* of those that are in a vault; empty for the cluster's own */

    uint64_t cache_seconds; /* for a STORE or WARM: the cache keeps them in preference for this long */
    FileRanges ranges;      /* for a WARM: the parts that are wanted; none for all */

    uint64_t first_link; /* for a FETCH: if not 0, the files also get second ids, which count from this */
} FileSet;
typedef LIST(FileSet) FileSets;

void file_set_codec(Codec *codec, FileSet *set);

typedef struct {
    LIST(FileRef) files;
    uint64_t bytes_per_second;
} ScrubOrder;

typedef struct {
    FileRef file;
    uint32_t partition, shard; /* as in WrittenFile */
    uint64_t rows;
    uint64_t rows_taken, sequence, erased, deletes_from; /* these and `keys` are as in WrittenFile */
    KeyRange keys;
} ShardFile;

typedef struct {
    uint32_t plan_id;
    FileSets shards;
} ScanOrder;

/* A link is one backend's output to an exchange. senders[i] has the link `first_link` + i. */
typedef struct {
    uint32_t exchange;
    uint64_t first_link;
    Ids senders;
} ReceiveOrder;

typedef struct {
    Str plan; /* by plan_codec */
    LIST(ScanOrder) scans;
    LIST(ReceiveOrder) receives;
    uint64_t link; /* of a SEND, as are `receivers` */
    Ids receivers;
} FragmentOrder;

/* A segment from which a WRITE may delete rows by their addresses. */
typedef struct {
    uint64_t segment;
    uint32_t rows, deleted;
    FileRef deletions; /* with an id of 0 for none */
} Removable;

typedef struct {
    LIST(Removable) segments;
    FileSets vectors;
} Removables;

/* Where a Stream Load's body waits, if it was sent to a backend. Run there, the load reads it in place. */
typedef struct {
    uint64_t backend, proxy;
} TextEntry;

/* One backend's part in a query. */
typedef struct {
    uint64_t query; /* names it in BackendUsage */
    WorkloadRule workload;
    EvalContext context;
    uint64_t memory_limit; /* 0 for the backend's own */
    RowFormat format;
    bool analyze;    /* time the operators, and drop the rows */
    bool takes_text; /* the client's file follows */
    bool replaces;   /* the files that it reads, so they are verified whole before it succeeds */
    bool transient;  /* the files that it writes are bound for a vault, so they need not be synced */
    TextEntry entry;
    uint64_t load; /* of a WRITE */
    Removables removable;
    LIST(FragmentOrder) fragments;
} RunOrder;

typedef struct {
    TableColumn column;
    Value value; /* not NULL */
} LookupKey;

/* Asks for the rows of one shard that have the keys' values. The first key leads the sort key. */
typedef struct {
    WorkloadRule workload; /* its id leads the message */
    RowFormat format;
    uint64_t limit;
    LIST(LookupKey) keys;
    TableColumns outputs;
    FileSet shard;
} LookupOrder;

typedef struct {
    Error error;
    uint64_t culprit; /* with ERR_UNAVAILABLE: a backend to avoid in another attempt, or 0 */
    Ids files;
    Ids damaged; /* for a LIST, as is the next */
    Milestone milestone;
    FileRanges ranges;
    OperatorProfiles profiles;
    uint64_t text_bytes, rows_read, rows_rejected; /* of the client's file, even if its load failed */
    Str first_rejection;
    Str rejections; /* a line for each of the earliest */
    ActionCounts actions;
    Str summaries;       /* of the columns written, each by summary_codec; empty if there are none */
    Str partitions_made; /* as in WriteHost */
} Outcome;

/* Each of these takes a pointer to the structure that it is named for. */
typedef void MessageCodec(Codec *codec, void *message);
MessageCodec id_message, id_list_message, registration_message, welcome_message, heartbeat_message,
    peers_message, file_sets_message, shard_file_message, numbers_message, run_message, lookup_message,
    outcome_message;

MessageCodec milestone_message, file_ref_message, scrub_message;

void endpoint_codec(Codec *codec, Endpoint *endpoint);

/* *out starts zeroed. Fails with ERR_CORRUPT. */
MUST_USE Status message_read(Str body, MessageCodec *codec, Arena *arena, void *out, Error *err);
Buffer message_write(MessageCodec *codec, const void *message);

/* As rpc_open, rpc_send and rpc_finish, on the loop. */
void message_open(RpcStream *stream, Channel *channel, const StreamEvents *events, MessageType type,
                  MessageCodec *codec, const void *message);
void message_send(RpcStream *stream, MessageType type, MessageCodec *codec, const void *message);
void message_finish(RpcStream *stream, const Outcome *outcome);

/* Within a channel's `opened`: these answer with one last message, or an error, instead of accepting. */
void message_answer(Channel *channel, MessageType type, MessageCodec *codec, const void *message);
void message_refuse(Channel *channel, const Error *error);

/* Reads a DONE. If it is anything else, the outcome's error says so. */
void outcome_read(Message message, Arena *arena, Outcome *out);

/* For the answer to a FETCH that named this file. */
bool outcome_has_fetched(const Outcome *outcome, uint64_t file);
