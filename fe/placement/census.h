/* fe/placement/census.h: how loaded each site is while replicas are being spread. For spread.c; any
 * thread. */
#pragma once
#include "fe/placement/placement.h"

typedef struct Candidate Candidate;

/* The sites of one tag. */
typedef struct {
    Str tag;
    LIST(Candidate *) open;  /* those that take replicas, in order of their totals */
    bool awaits_site;        /* one is down, and may be back soon */
    uint64_t floor, ceiling; /* of the mean total, as of census_fair_totals */
} TagSites;

struct Candidate {
    Site *site; /* whose `shards` is its total */
    TagSites *peers;
    uint64_t host; /* hashed */
    uint64_t room;
    uint32_t share; /* of the group at hand */
    uint32_t rank;  /* its place in its tag's `open` */
    bool open;
    const void *passed_over; /* by the group that found nothing to give it */
};

typedef struct {
    Candidate *candidates; /* one for each site */
    LIST(TagSites *) tags;
} Census;

Census census_make(Sites sites, Arena *arena);
TagSites *census_tag(const Census *census, Str tag); /* or NULL */

/* Puts each tag's sites in order. From then on, totals change only by candidate_count, which adds 1 or -1. */
void census_rank(Census *census);
void candidate_count(Candidate *candidate, int change);

/* Whether the totals of its open sites are within one of each other. */
bool totals_are_even(const TagSites *peers);
void census_fair_totals(Census *census);
