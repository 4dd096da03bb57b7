/* fe/admission/admission.h: the leaves, their queues and the statements in them, for those who watch. Any
 * thread. Lists are this frontend's alone (census.h has the cluster's), and are copied into the caller's
 * arena. */
#pragma once
#include "fe/admission/leaf.h"
#include "fe/frontend.h"

/* It is Frontend's `admission`. */
typedef struct Admission Admission;

Admission *admission_start(Frontend *frontend);
void admission_stop(Admission *admission); /* on the loop; NULL is fine */
void admission_free(Admission *admission); /* after loop_free; NULL is fine */

/* Every workload group, and then every leaf of the pool tree. */
Leaves admission_leaves(const Frontend *frontend, Arena *arena);

/* After the catalog's groups or the tree have changed: the queues and the backends take up the
 * new rules. */
void admission_follow_rules(Admission *admission);

typedef struct {
    uint64_t running, waiting;
    uint64_t admitted, refused, timed_out; /* since the frontend started */
    uint64_t waited_micros;
} QueueCounts;

void queue_counts_add(QueueCounts *total, QueueCounts more);

/* A leaf has one queue for each resource group that has used it. */
typedef struct {
    uint64_t leaf;
    Str name;
    Str resource_group; /* its users' tags, with commas; empty for those who may use every backend */
    QueueCounts counts;
} QueueStatus;
typedef LIST(QueueStatus) QueueStatuses;

QueueStatuses admission_queues(Admission *admission, Arena *arena);
QueueCounts queues_total(QueueStatuses queues, uint64_t leaf);

enum { QUERY_ID_STRIDE = 1024 };

/* Among several frontends, the id of the one that runs it. */
static inline uint32_t frontend_of_query(uint64_t query)
{
    return query % QUERY_ID_STRIDE;
}

/* A statement that has a place in a queue, or waits for one. */
typedef struct {
    uint64_t query; /* as in RunOrder and QueryUsage */
    uint64_t leaf;
    Str leaf_name, resource_group;
    uint32_t connection;
    AccountName user;
    Str database;
    Str text; /* its beginning */
    bool waiting;
    int64_t started;          /* clock_wall() */
    int64_t queued, admitted; /* clock_wall(); 0 if it did not wait, and while it does */
    Str frontend;             /* only from cluster_active_queries */
} ActiveQuery;
typedef LIST(ActiveQuery) ActiveQueries;

/* Everyone's, queue by queue, each in order of arrival. */
ActiveQueries admission_active_queries(Admission *admission, Arena *arena);
