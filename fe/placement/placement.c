#include "fe/placement/placement.h"
#include "fe/placement/spread.h"

Site site_of(const Backend *backend, bool alive)
{
    return (Site){.id = backend->id,
                  .tag = backend->tag,
                  .host = backend->host,
                  .alive = alive,
                  .draining = backend->decommissioned,
                  .room = UINT64_MAX};
}

Site *sites_find(Sites sites, uint64_t id)
{
    size_t low = 0, high = sites.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (sites.items[middle].id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sites.count && sites.items[low].id == id ? &sites.items[low] : NULL;
}

uint32_t sites_count_usable(Sites sites, Str tag)
{
    uint32_t count = 0;
    FOR_EACH (site, sites)
        count += site->alive && !site->draining && str_equal(site->tag, tag);
    return count;
}

static Tags tags_in_use(Sites sites, Arena *arena)
{
    Tags tags = {0};
    FOR_EACH (site, sites)
        if (!tags_contain(tags, site->tag))
            LIST_PUSH(arena, &tags, site->tag);
    return tags;
}

static Str describe_sites(Sites sites, Arena *arena)
{
    Tags tags = tags_in_use(sites, arena);
    Buffer text = {0};
    FOR_EACH (tag, tags)
        buffer_printf(&text, "%s%.*s: %u", text.length ? ", " : "", STR_ARG(*tag),
                      sites_count_usable(sites, *tag));
    return tags.count > 0 ? buffer_finish(&text, arena) : STR("none");
}

static Status too_few(Sites sites, TagCount wanted, const char *advice, Arena *arena, Error *err)
{
    Str existing = describe_sites(sites, arena);
    return fail(
        err, ERR_INVALID,
        "Failed to find enough backend, please check the replication num. Failed to find enough host with "
        "tag(%s) in all backends. need: %u, alive: %u. Live backends by tag: %.*s%s",
        tag_format(wanted.tag, arena).data, wanted.count, sites_count_usable(sites, wanted.tag),
        STR_ARG(existing), advice);
}

Status placement_check(Sites sites, Allocation allocation, Arena *arena, Error *err)
{
    FOR_EACH (wanted, allocation)
        if (sites_count_usable(sites, wanted->tag) < wanted->count)
            return too_few(sites, *wanted, "", arena, err);
    return OK;
}

Status placement_default(Sites sites, Tags creator_tags, Arena *arena, Allocation *out, Error *err)
{
    Tags groups = creator_tags.count > 0 ? creator_tags : tags_in_use(sites, arena);
    Str tag =
        sites_count_usable(sites, DEFAULT_TAG) == 0 && groups.count == 1 ? groups.items[0] : DEFAULT_TAG;
    uint32_t alive = sites_count_usable(sites, tag);
    if (alive == 0)
        return too_few(sites, (TagCount){tag, 1},
                       ". Give the table or its database a \"replication_allocation\" property", arena, err);
    *out = allocation_of(tag, MIN(alive, (uint32_t)DEFAULT_REPLICAS), arena);
    return OK;
}

static uint32_t count_tagged(Sites sites, Ids backends, Str tag)
{
    uint32_t count = 0;
    FOR_EACH (backend, backends) {
        const Site *site = sites_find(sites, *backend);
        count += site && !site->draining && str_equal(site->tag, tag);
    }
    return count;
}

void placement_fill(Sites sites, TableGroup *group, Arena *arena)
{
    if (group->vault)
        return;
    size_t count = group->shards.count;
    GroupState state = {.allocation = group->allocation,
                        .shards = {arena_array(arena, ShardState, count), count, count}};
    spread_replicas(sites, (GroupStates){&state, 1, 1}, arena);
    for (size_t shard = 0; shard < count; shard++) {
        const uint32_t *seats = shard_seats(&state, shard);
        group->shards.items[shard] = (Shard){0};
        for (uint32_t i = 0; i < state.width; i++)
            if (seats[i] != VACANT)
                LIST_PUSH(arena, &group->shards.items[shard].backends, sites.items[seats[i]].id);
    }
}

bool placement_is_final(Sites sites, const TableGroup *group)
{
    FOR_EACH (shard, group->shards) {
        if (shard->backends.count != allocation_total(group->allocation))
            return false;
        FOR_EACH (wanted, group->allocation)
            if (count_tagged(sites, shard->backends, wanted->tag) != wanted->count)
                return false;
    }
    return true;
}
