/* storage/agent/agent.h: the backend daemon. It keeps segment files, runs plan fragments for the
 * frontend and exchanges rows and files with other backends. */
#pragma once
#include "sql/base/str.h"

typedef struct {
    const char *directory;
    const char *host; /* to listen on, and by which the frontend and other backends know it */
    uint16_t port, http_port;
    const char *tls_cert, *tls_key; /* of the HTTP port; NULL for a self-signed pair in the directory */
    const char *frontends;          /* "host:port[,host:port...]" */
    Str token;                      /* the cluster's secret */
    const char *tag;                /* counts on first registration only; NULL for the default */
    unsigned threads;               /* 0 for one per core */
    size_t memory_limit;            /* 0 for most of the machine's memory */
    const char *cache_directory;    /* NULL for one within `directory` */
    size_t cache_size;              /* 0 for half of what is free there */
    unsigned cache_idle_seconds;    /* 0 for no limit */
} AgentOptions;

/* Creates and locks the directory, then serves on the calling thread until SIGTERM or SIGINT. */
MUST_USE Status agent_run(const AgentOptions *options, Error *err);
