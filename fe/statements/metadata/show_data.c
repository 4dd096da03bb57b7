/* SHOW DATA: the space that tables take, over all of their replicas or in their vaults. */
#include "fe/statements/metadata/descriptions.h"

typedef struct {
    uint64_t bytes, replicas, rows, remote_bytes;
} Footprint;

static Footprint footprint_of(const Snapshot *snapshot, const Table *schema)
{
    Footprint footprint = {0};
    FOR_EACH (defined, schema->partitioning->partitions) {
        const Partition *partition = snapshot_partition(snapshot, defined->id);
        if (snapshot_group(snapshot, defined->group)->vault)
            footprint.remote_bytes += partition_totals(partition).bytes;
        FOR_EACH (tablet, partition->tablets) {
            footprint.bytes += tablet->bytes * tablet->replicas.count;
            footprint.replicas += tablet->replicas.count;
            footprint.rows += tablet->rows;
        }
    }
    return footprint;
}

static void list_footprint(Listing *listing, Footprint footprint)
{
    listing_size(listing, footprint.bytes);
    listing_number(listing, footprint.replicas);
}

static Status show_table_data(Command *command, Error *err)
{
    const CatalogTable *table;
    TRY(finish_with_table(command, parse_table(command), ANY_PRIVILEGE, &table, err));
    TRY(require_kind(table, false, err));
    Footprint footprint = footprint_of(command->snapshot, &table->schema);
    Listing listing =
        listing_make(command->arena, "TableName IndexName Size ReplicaCount:int RowCount:int RemoteSize");
    listing_text(&listing, table->schema.name);
    listing_text(&listing, table->schema.name);
    list_footprint(&listing, footprint);
    listing_number(&listing, footprint.rows);
    listing_size(&listing, footprint.remote_bytes);
    listing_constants(&listing, "|Total");
    list_footprint(&listing, footprint);
    listing_null(&listing);
    listing_size(&listing, footprint.remote_bytes);
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

Status show_data(Command *command, Error *err)
{
    if (parser_accept(command->parser, "FROM"))
        return show_table_data(command, err);
    Str database;
    ListingFilter filter;
    TRY(finish_with_database(command, &database, &filter, err));
    Listing listing = listing_make(command->arena, "TableName:exact Size ReplicaCount:int RemoteSize");
    CatalogTables tables = visible_tables(command, database);
    Footprint total = {0};
    FOR_EACH (table, tables) {
        if ((*table)->is_view)
            continue;
        Footprint own = footprint_of(command->snapshot, &(*table)->schema);
        total.bytes += own.bytes;
        total.remote_bytes += own.remote_bytes;
        total.replicas += own.replicas;
        listing_text(&listing, (*table)->schema.name);
        list_footprint(&listing, own);
        listing_size(&listing, own.remote_bytes);
    }
    listing_constants(&listing, "Total");
    list_footprint(&listing, total);
    listing_size(&listing, total.remote_bytes);
    return listing_send(&listing, filter, command->request, err);
}
