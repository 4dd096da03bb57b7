/* Where a table's data is: SHOW TABLETS, REPLICA STATUS and REPLICA DISTRIBUTION. */
#include "fe/catalog/segments.h"
#include "fe/catalog/tables.h"
#include "fe/statements/command.h"
#include "fe/upkeep/scrub.h"

typedef void TableLister(Listing *listing, const Command *command, const CatalogTable *table,
                         Partitions partitions);

/* A shared tablet is listed as if its owner in the caller's compute group held its one replica. With no
 * owner, that is on backend 0. */
static const Partition *as_listed(const Command *command, const Partition *partition)
{
    const TableGroup *group = snapshot_group(command->snapshot, partition->group);
    if (!group->vault)
        return partition;
    Routing routing = command_routing(command);
    Backends owners = route_owners(&routing, group, WORK_QUERY);
    Partition listed = partition_copy(partition, command->arena);
    for (size_t shard = 0; shard < listed.tablets.count; shard++) {
        Tablet *tablet = &listed.tablets.items[shard];
        LIST_PUSH(
            command->arena, &tablet->replicas,
            (Replica){.backend = owners.count ? owners.items[shard]->id : 0, .version = tablet->version});
    }
    return arena_copy(command->arena, &listed, sizeof listed);
}

static Status show(Command *command, const char *titles, TableLister *list, Error *err)
{
    parser_expect(command->parser, "FROM");
    GrantLevel name = parse_table(command);
    Names names = accept_partition_names(command->parser);
    ListingFilter filter = parse_listing_filter(command->parser);
    const CatalogTable *table;
    TRY(finish_with_table(command, name, ANY_PRIVILEGE, &table, err));
    TRY(require_kind(table, false, err));
    TablePartitions chosen;
    TRY(chosen_partitions(&table->schema, names, command->arena, &chosen, err));
    Partitions partitions = {0};
    FOR_EACH (partition, chosen)
        LIST_PUSH(command->arena, &partitions,
                  as_listed(command, snapshot_partition(command->snapshot, (*partition)->id)));
    Listing listing = listing_make(command->arena, titles);
    list(&listing, command, table, partitions);
    return listing_send(&listing, filter, command->request, err);
}

static bool lags(const Tablet *tablet, const Replica *replica)
{
    return replica->version < tablet->version;
}

/* A load that brings a tablet no rows still counts as one of its versions. */
static uint64_t visible_version(const Partition *partition, const Tablet *tablet, const Replica *replica)
{
    return lags(tablet, replica) ? MAX(replica->version, 1) : partition->version;
}

/* TabletId ReplicaId BackendId. A replica has no id of its own, so one is made of the other two. */
static void list_replica_ids(Listing *listing, const Tablet *tablet, const Replica *replica)
{
    listing_number(listing, tablet->id);
    listing_printf(listing, "%" PRIu64 "%" PRIu64, tablet->id, replica->backend);
    listing_printf(listing, "%" PRId64, replica->backend ? (int64_t)replica->backend : -1);
}

static void list_failed_version(Listing *listing, const Tablet *tablet, const Replica *replica)
{
    listing_printf(listing, "%" PRId64, lags(tablet, replica) ? (int64_t)replica->missed : -1);
}

/* What a replica is known to hold. */
static Tablet held_part(const Command *command, const Tablet *tablet, const Replica *replica)
{
    if (!lags(tablet, replica))
        return *tablet;
    Tablet part = {0};
    DataFiles files = snapshot_files(command->snapshot, tablet, command->arena);
    FOR_EACH (file, files)
        if ((*file)->version <= replica->version || (*file)->version > replica->missed) {
            part.rows += (uint64_t)file_net_rows(*file);
            part.bytes += (*file)->bytes;
            part.file_count++;
        }
    return part;
}

static void list_tablets_of(Listing *listing, const Command *command, const CatalogTable *table,
                            const Partition *partition)
{
    bool is_shared = snapshot_group(command->snapshot, partition->group)->vault;
    FOR_EACH (tablet, partition->tablets)
        FOR_EACH (replica, tablet->replicas) {
            Tablet held = held_part(command, tablet, replica);
            list_replica_ids(listing, tablet, replica);
            listing_number(listing, table->schema.id);
            listing_number(listing, visible_version(partition, tablet, replica));
            listing_number(listing, visible_version(partition, tablet, replica));
            list_failed_version(listing, tablet, replica);
            listing_null(listing);
            listing_number(listing, is_shared ? 0 : held.bytes);
            listing_number(listing, is_shared ? held.bytes : 0);
            listing_number(listing, held.rows);
            listing_constants(listing, "NORMAL");
            listing_time(listing, is_shared ? 0 : scrub_time(command->snapshot, replica->backend, tablet->id),
                         command->request->context.time_zone);
            listing_constants(listing, "-1");
            listing_number(listing, held.file_count);
            listing_number(listing, held.file_count);
            listing_constants(listing, "0|-1||||-1|");
        }
}

static void list_tablets(Listing *listing, const Command *command, const CatalogTable *table,
                         Partitions partitions)
{
    FOR_EACH (partition, partitions)
        list_tablets_of(listing, command, table, *partition);
}

Status show_tablets(Command *command, Error *err)
{
    return show(
        command,
        "TabletId ReplicaId BackendId SchemaHash Version LstSuccessVersion LstFailedVersion LstFailedTime "
        "LocalDataSize RemoteDataSize RowCount State LstConsistencyCheckTime CheckVersion "
        "VisibleVersionCount "
        "VersionCount QueryHits PathHash Path MetaUrl CompactionStatus CooldownReplicaId CooldownMetaId",
        list_tablets, err);
}

static void list_status_of(Listing *listing, const Command *command, const CatalogTable *table,
                           const Partition *partition)
{
    FOR_EACH (tablet, partition->tablets)
        FOR_EACH (replica, tablet->replicas) {
            bool alive = command->liveness.is_alive(command->liveness.context, replica->backend);
            list_replica_ids(listing, tablet, replica);
            listing_number(listing, visible_version(partition, tablet, replica));
            list_failed_version(listing, tablet, replica);
            listing_number(listing, visible_version(partition, tablet, replica));
            listing_number(listing, partition->version);
            listing_number(listing, table->schema.id);
            listing_number(listing, held_part(command, tablet, replica).file_count);
            listing_bool(listing, replica->damaged);
            listing_constants(listing, "false|NORMAL");
            bool whole = !lags(tablet, replica) && !replica->damaged;
            listing_constants(listing, !alive ? "DEAD" : whole ? "OK" : "VERSION_ERROR");
        }
}

/* A row for each replica that the allocation calls for and that has no backend. */
static void list_missing(Listing *listing, const Command *command, const Partition *partition)
{
    size_t wanted = allocation_total(snapshot_group(command->snapshot, partition->group)->allocation);
    FOR_EACH (tablet, partition->tablets)
        for (size_t count = tablet->replicas.count; count < wanted; count++) {
            listing_number(listing, tablet->id);
            listing_constants(listing, "-1|-1|-1|-1|-1|-1|-1|-1|false|false|\\N|MISSING");
        }
}

static void list_replica_status(Listing *listing, const Command *command, const CatalogTable *table,
                                Partitions partitions)
{
    FOR_EACH (partition, partitions) {
        list_status_of(listing, command, table, *partition);
        list_missing(listing, command, *partition);
    }
}

Status show_replica_status(Command *command, Error *err)
{
    return show(command,
                "TabletId ReplicaId BackendId Version LastFailedVersion LastSuccessVersion CommittedVersion "
                "SchemaHash "
                "VersionNum IsBad IsUserDrop State Status",
                list_replica_status, err);
}

typedef struct {
    uint64_t replicas, bytes;
} Share;

/* Of one backend or, for 0, of all. */
static Share share_of(Partitions partitions, uint64_t backend)
{
    Share share = {0};
    FOR_EACH (partition, partitions)
        FOR_EACH (tablet, (*partition)->tablets)
            FOR_EACH (replica, tablet->replicas)
                if (backend == 0 || replica->backend == backend) {
                    share.replicas++;
                    share.bytes += tablet->bytes;
                }
    return share;
}

static void list_bar(Listing *listing, uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    size_t length = (size_t)percent;
    listing_text(listing, (Str){memset(arena_alloc(listing->arena, length), '>', length), length});
    listing_printf(listing, "%.2f%%", percent);
}

static void list_distribution(Listing *listing, const Command *command, const CatalogTable *table,
                              Partitions partitions)
{
    (void)table;
    Share all = share_of(partitions, 0);
    Backends backends = snapshot_backends(command->snapshot, command->arena);
    FOR_EACH (backend, backends) {
        Share share = share_of(partitions, (*backend)->id);
        listing_number(listing, (*backend)->id);
        listing_number(listing, share.replicas);
        listing_number(listing, share.bytes);
        list_bar(listing, share.replicas, all.replicas);
        list_bar(listing, share.bytes, all.bytes);
    }
}

Status show_replica_distribution(Command *command, Error *err)
{
    return show(command, "BackendId ReplicaNum ReplicaSize NumGraph NumPercent SizeGraph SizePercent",
                list_distribution, err);
}
