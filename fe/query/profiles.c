#include "fe/query/profiles.h"
#include "fe/catalog/catalog.h"
#include "fe/frontend.h"
#include "sql/types/utf8.h"

enum { SQL_CHARACTERS = 300, PLAN_BYTES_MAX = 512 << 10 };

void profiles_keep(Profiles *profiles, const Request *request, Str plan)
{
    if (plan.length > PLAN_BYTES_MAX)
        return;
    const Identity *who = &request->identity;
    const Snapshot *snapshot = catalog_snapshot(request->frontend->catalog);
    const Account *account = snapshot_account(snapshot, (AccountName){who->user, who->user_host});
    Profile *profile = &profiles->ring[++profiles->last_id % PROFILES_KEPT];
    arena_free(&profile->arena);
    profile->id = profiles->last_id;
    profile->account_id = account ? account->id : 0;
    profile->user = str_copy(&profile->arena, who->user);
    profile->sql = str_copy(&profile->arena, utf8_head(request->text, SQL_CHARACTERS));
    profile->plan = str_copy(&profile->arena, plan);
    snapshot_release(snapshot);
}

const Profile *profiles_find(const Profiles *profiles, uint64_t id)
{
    const Profile *profile = &profiles->ring[id % PROFILES_KEPT];
    return id != 0 && profile->id == id ? profile : NULL;
}

void profiles_free(Profiles *profiles)
{
    for (size_t i = 0; i < PROFILES_KEPT; i++)
        arena_free(&profiles->ring[i].arena);
}
