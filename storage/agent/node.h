/* storage/agent/node.h: the state that the parts of a running backend share. It belongs to the loop, but
 * for what never changes after start-up and what is atomic. */
#pragma once
#include "proto/rpc/errand.h"
#include "sql/base/id_map.h"
#include "sql/base/pacer.h"
#include "storage/agent/agent.h"
#include "storage/agent/governor.h"
#include "storage/agent/uplink/milestone.h"
#include "storage/cache/cache.h"
#include "storage/store/store.h"

typedef struct Node {
    AgentOptions options;
    Loop *loop;
    TlsContext *tls;
    Scheduler *workers; /* run queries */
    Scheduler *disk;    /* everything else that blocks, but for vaults */
    Budget budget, cache_budget, small_files_budget;
    Governor *governor;
    FileStore *store;
    Vaults *vaults;
    FileCache *cache;
    atomic_bool stopping;
    const char *spill_directory;

    uint64_t id; /* in the catalog; 0 until the frontend has said */
    struct Uplink *uplink;
    MilestoneFile milestone;
    struct Peers *peers;
    IdMap inlets;         /* exchange.c, by link */
    IdMap transfers;      /* fetch.c, by file */
    Pacer repair;         /* fetch.c */
    uint64_t repair_rate; /* bytes a second, as last asked for */
    IdMap proxies;        /* http_proxy.c, by number */
    uint64_t last_proxy;
    struct LookupBatch *lookups; /* lookups.c: those of this turn of the loop */
    size_t runs, uploads, chores;

    uint64_t disk_available, disk_total;
    int64_t write_failed_at; /* clock_monotonic, or 0 */
    uint64_t scrubbed_bytes;
    ScanMeter scanned;
    _Atomic uint64_t work[WORK_COUNTER_COUNT]; /* but for those in `scanned` */
} Node;

/* For a channel's `opened`: each kind of stream has one of these. If it fails, it has accepted nothing,
 * and the peer is sent the error. */
typedef Status StreamHandler(Node *node, Channel *channel, Str body, Error *err);

StreamHandler run_accept, profile_accept, lookup_accept, mark_accept, fetch_accept, delete_accept,
    list_accept, inlet_accept, upload_accept, scrub_accept, doubt_accept, vouch_accept, store_accept,
    warm_accept, evict_accept, clear_accept, cached_accept;

/* For the outcome of anything that writes to the disk: the heartbeat tells of a failure for a while. */
void node_note_write(Node *node, const Error *outcome);

/* Hands a new stream to its handler. */
void node_dispatch(Node *node, Channel *channel, Message message);
