/* fe/merge/merge_plan.h: makes the next merge of one partition: which files, on which backend, by what plan.
 * Off the loop. */
#pragma once
#include "fe/merge/merge_policy.h"
#include "fe/query/dispatch.h"

/* Merges are limited for each of these apart, so that a store that hangs holds up no other's. */
typedef struct {
    uint64_t backend, vault;
} MergeSite;

/* What the merges under way have taken. */
typedef struct {
    IdMap files;           /* by merge_claim_key */
    LIST(MergeSite) sites; /* one for each merge */
    uint64_t version;      /* of the table: no file up to this one may be taken either */
} MergeClaims;

/* A clone has its source's files, and merges them apart from it. */
uint64_t merge_claim_key(const DataFile *file);

typedef struct {
    size_t backlog; /* as merge_backlog, in the worst tablet */
    bool postponed; /* something cannot be merged now, and may be later */
} MergeOutlook;

/* Fills in `work`, which has its coordinator and snapshot, or leaves it without a plan. Its files are of one
 * resource group, and so is its backend. */
MergeOutlook merge_plan(uint64_t partition, MergeMood mood, const MergeClaims *claims, JobSpec *work,
                        Arena *arena);

/* A plan that writes every column of what `scan`, which has only its shards so far, reads of one
 * partition. */
OptimisedPlan plan_rewrite(const Table *table, uint64_t partition, Plan *scan, Arena *arena);
