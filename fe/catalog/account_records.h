/* fe/catalog/account_records.h: what the catalog remembers of users and roles. They last as in records.h. */
#pragma once
#include "fe/auth/password.h"
#include "fe/catalog/records.h"

typedef enum {
    PRIV_NODE = 1 << 0,
    PRIV_ADMIN = 1 << 1, /* implies all but NODE */
    PRIV_GRANT = 1 << 2,
    PRIV_SELECT = 1 << 3,
    PRIV_LOAD = 1 << 4,
    PRIV_ALTER = 1 << 5,
    PRIV_CREATE = 1 << 6,
    PRIV_DROP = 1 << 7,
    PRIV_USAGE = 1 << 8,
    PRIV_SHOW_VIEW = 1 << 9,
} Privilege;
typedef uint32_t Privileges;

/* An empty name stands for all: both empty is the whole cluster. */
typedef struct {
    Str database, table;
} GrantLevel;

typedef struct {
    GrantLevel level;
    Privileges privileges;
} Grant;

/* What Usage_priv is granted on, by name. It is stored: add at the end only. */
typedef enum { USAGE_WORKLOAD_GROUP, USAGE_COMPUTE_GROUP, USAGE_STORAGE_VAULT, USAGE_KIND_COUNT } UsageKind;

#define USAGE_OF_ALL STR("%")

/* A user at one host pattern, or a role, whose host is empty. */
typedef struct {
    uint64_t id; /* tells it from an earlier account of the same name */
    AccountName name;
    PasswordVerifier password;
    LIST(Grant) grants;
    Names roles;
    Str comment;
    Names usages[USAGE_KIND_COUNT];
} Account;
typedef LIST(const Account *) Accounts;

/* What SET PROPERTY sets, for every account of this name. A limit of 0 is unset. */
typedef struct {
    Str user;
    Tags tags;
    uint64_t max_connections;
    uint64_t exec_mem_limit;                /* bytes */
    uint64_t query_timeout, insert_timeout; /* seconds */
    bool restrict_writes;                   /* to tables whose replicas are all in the user's groups */
    Str workload_group;                     /* empty unless a default other than `normal` is set */
    Str compute_group;                      /* for sessions that choose none; or empty */
    bool allow_downgrade;                   /* to other groups, when the user's cannot do the work */
    Properties others;
} UserProperties;
