/* fe/query/coordinator.h: what a frontend's queries share. It belongs to the loop, but for what is atomic. */
#pragma once
#include "fe/query/lookup_cache.h"
#include "fe/query/profiles.h"
#include "fe/query/query.h"
#include "fe/reshard/gates.h"
#include "fe/upkeep/scrub.h"
#include "fe/upkeep/upkeep.h"

typedef struct Merges Merges;

struct Coordinator {
    Frontend *frontend;
    Loads loads;
    Holds holds;
    Gates gates;
    Upkeep *upkeep; /* these are NULL unless it leads */
    Scrubs *scrubs;
    struct Collector *collector;
    Merges *merges;
    struct WarmUps *warm_ups;
    IdMap write_queues; /* group_commit.c, by the hash of their shape */
    LookupCache lookups;
    Profiles profiles;

    _Atomic uint64_t turn;      /* for the router */
    _Atomic uint64_t next_link; /* starts anywhere, so that no other frontend's rows are taken for ours */
};
