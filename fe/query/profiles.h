/* fe/query/profiles.h: the answers of the latest EXPLAIN ANALYZE statements, for the console to draw. They
 * belong to the loop. A zeroed Profiles is empty. */
#pragma once
#include "fe/session/request.h"

enum { PROFILES_KEPT = 16 };

typedef struct {
    uint64_t id; /* from 1 */
    uint64_t account_id;
    Str user, sql, plan;
    Arena arena;
} Profile;

typedef struct {
    Profile ring[PROFILES_KEPT];
    uint64_t last_id;
} Profiles;

/* Copies the plan, unless it is too large to draw. */
void profiles_keep(Profiles *profiles, const Request *request, Str plan);

const Profile *profiles_find(const Profiles *profiles, uint64_t id); /* NULL if it is no longer kept */
void profiles_free(Profiles *profiles);
