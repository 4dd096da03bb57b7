#include "fe/placement/placement.h"

Site *sites_find(Sites sites, uint64_t id)
{
    FOR_EACH (site, sites)
        if (site->id == id)
            return site;
    return NULL;
}

void placement_count_tablets(Sites sites, const TableGroup *group)
{
    FOR_EACH (shard, group->shards)
        FOR_EACH (backend, shard->backends) {
            Site *site = sites_find(sites, *backend);
            if (site)
                site->tablets += group->table_count;
        }
}

static uint32_t count_alive(Sites sites, Str tag)
{
    uint32_t count = 0;
    FOR_EACH (site, sites)
        count += site->alive && str_equal(site->tag, tag);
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
        buffer_printf(&text, "%s%.*s: %u", text.length ? ", " : "", STR_ARG(*tag), count_alive(sites, *tag));
    return tags.count > 0 ? buffer_finish(&text, arena) : STR("none");
}

static Status too_few(Sites sites, TagCount wanted, const char *advice, Arena *arena, Error *err)
{
    Str existing = describe_sites(sites, arena);
    return fail(
        err, ERR_INVALID,
        "Failed to find enough backend, please check the replication num. Failed to find enough host with "
        "tag(%s) in all backends. need: %u, alive: %u. Live backends by tag: %.*s%s",
        tag_format(wanted.tag, arena).data, wanted.count, count_alive(sites, wanted.tag), STR_ARG(existing),
        advice);
}

Status placement_check(Sites sites, Allocation allocation, Arena *arena, Error *err)
{
    FOR_EACH (wanted, allocation)
        if (count_alive(sites, wanted->tag) < wanted->count)
            return too_few(sites, *wanted, "", arena, err);
    return OK;
}

Status placement_default(Sites sites, Tags creator_tags, Arena *arena, Allocation *out, Error *err)
{
    Tags groups = creator_tags.count > 0 ? creator_tags : tags_in_use(sites, arena);
    Str tag = count_alive(sites, DEFAULT_TAG) == 0 && groups.count == 1 ? groups.items[0] : DEFAULT_TAG;
    uint32_t alive = count_alive(sites, tag);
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
        count += site && str_equal(site->tag, tag);
    }
    return count;
}

static uint32_t count_on_host(Sites sites, Ids backends, Str host)
{
    uint32_t count = 0;
    FOR_EACH (backend, backends)
        count += str_equal(sites_find(sites, *backend)->host, host);
    return count;
}

/* Compared in order; less is better. */
typedef struct {
    uint64_t terms[4];
} Cost;

static bool cost_less(Cost a, Cost b)
{
    for (size_t i = 0; i < COUNT_OF(a.terms); i++)
        if (a.terms[i] != b.terms[i])
            return a.terms[i] < b.terms[i];
    return false;
}

/* `shares` counts each site's shards of the group. */
static Site *best_site(Sites sites, const uint32_t *shares, Ids taken, Str tag)
{
    Site *best = NULL;
    Cost least = {0};
    FOR_EACH (site, sites) {
        if (site->closed || !str_equal(site->tag, tag) || ids_contain(taken, site->id))
            continue;
        Cost cost = {{!site->alive, count_on_host(sites, taken, site->host), shares[site - sites.items],
                      site->tablets}};
        if (!best || cost_less(cost, least)) {
            best = site;
            least = cost;
        }
    }
    return best;
}

static Ids keep_existing(Sites sites, uint32_t *shares, Ids backends, Arena *arena)
{
    Ids kept = {0};
    FOR_EACH (backend, backends) {
        const Site *site = sites_find(sites, *backend);
        if (site) {
            LIST_PUSH(arena, &kept, site->id);
            shares[site - sites.items]++;
        }
    }
    return kept;
}

void placement_fill(Sites sites, TableGroup *group, Arena *arena)
{
    uint32_t *shares = arena_array(arena, uint32_t, sites.count);
    FOR_EACH (shard, group->shards)
        shard->backends = keep_existing(sites, shares, shard->backends, arena);
    FOR_EACH (shard, group->shards)
        FOR_EACH (wanted, group->allocation)
            while (count_tagged(sites, shard->backends, wanted->tag) < wanted->count) {
                Site *site = best_site(sites, shares, shard->backends, wanted->tag);
                if (!site)
                    break;
                LIST_PUSH(arena, &shard->backends, site->id);
                shares[site - sites.items]++;
                site->tablets += MAX(group->table_count, 1U);
            }
}

void placement_choose_final(Sites sites, Allocation allocation, Ids complete, Arena *arena, Ids *backends)
{
    Ids chosen = {0};
    FOR_EACH (backend, complete) {
        const Site *site = sites_find(sites, *backend);
        if (site->alive && count_tagged(sites, chosen, site->tag) < allocation_count(allocation, site->tag))
            LIST_PUSH(arena, &chosen, *backend);
    }
    if (chosen.count == allocation_total(allocation))
        *backends = chosen;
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
