/* RECOVER, and SHOW and DROP CATALOG RECYCLE BIN. */
#include "fe/catalog/partitions.h"
#include "fe/catalog/recycle_bin.h"
#include "fe/catalog/tables.h"
#include "fe/merge/merge.h"
#include "fe/statements/command.h"

typedef struct {
    Command *command;
    GrantLevel name; /* of the database or table */
    Str partition;
    uint64_t id;  /* 0 for the latest of that name */
    Str new_name; /* the old one, unless AS gives another */
} Recovery;

/* [id] [AS name] */
static void parse_choice(Recovery *recovery, Str name, Status bad_name, const char *kind)
{
    Parser *parser = recovery->command->parser;
    if (parser_token_kind(parser) == TOKEN_INTEGER)
        recovery->id = parse_unsigned(parser);
    recovery->new_name = parser_accept(parser, "AS") ? parse_name(parser) : name;
    check_name(parser, recovery->new_name, bad_name, kind);
}

static bool is_chosen(const Recovery *recovery, uint64_t id)
{
    return recovery->id == 0 || recovery->id == id;
}

static Status not_in_bin(Status status, const char *kind, Str name, Error *err)
{
    return fail(err, status, "Unknown %s '%.*s': it is not in the recycle bin (see SHOW CATALOG RECYCLE BIN)",
                kind, STR_ARG(name));
}

/* Nothing is merged while it is in the bin. */
static void resume_merging(void *owner)
{
    Request *request = owner;
    merge_consider_all(request->frontend->coordinator->merges);
    request_finish(request, NULL);
}

static Status run(Recovery *recovery, GrantLevel new_name, ChangeFunction *change, Error *err)
{
    Command *command = recovery->command;
    TRY(parser_finish(command->parser));
    TRY(command_require(command, PRIV_ALTER | PRIV_CREATE, recovery->name, err));
    TRY(command_require(command, PRIV_ALTER | PRIV_CREATE, new_name, err));
    TRY(command_require_no_gain(command, recovery->name, new_name, err));
    TRY(command_change(command, change, recovery, err));
    static const RequestEvents events = {.start = resume_merging};
    request_continue(command->request, &events, command->request);
    return OK;
}

/* ---- Databases ---- */

static Status check_contents(const Recovery *recovery, const Edit *edit, uint64_t database, Error *err)
{
    CatalogTables tables = bin_tables(edit_state(edit), edit_arena(edit));
    FOR_EACH (table, tables) {
        const Dropped *dropped = &(*table)->dropped;
        if (dropped->kind != DROPPED_WITH_DATABASE || dropped->database != database)
            continue;
        TRY(command_require_no_gain(recovery->command, (GrantLevel){recovery->name.database, dropped->name},
                                    (GrantLevel){recovery->new_name, dropped->name}, err));
        TRY(command_may_fill(recovery->command, edit_state(edit), &(*table)->schema, err));
    }
    return OK;
}

static Status change_recover_database(Edit *edit, void *argument, Error *err)
{
    const Recovery *recovery = argument;
    const DroppedDatabase *latest = NULL;
    DroppedDatabases databases = bin_databases(edit_state(edit), edit_arena(edit));
    FOR_EACH (each, databases)
        if (str_equal((*each)->database.name, recovery->name.database) &&
            is_chosen(recovery, (*each)->database.id) && (!latest || (*each)->time >= latest->time))
            latest = *each;
    if (!latest)
        return not_in_bin(ERR_UNKNOWN_DATABASE, "database", recovery->name.database, err);
    TRY(require_free_database_name(edit_state(edit), recovery->new_name, err));
    TRY(check_contents(recovery, edit, latest->database.id, err));
    command_describe(recovery->command, edit);
    edit_recover_database(edit, latest, recovery->new_name);
    return OK;
}

Status recover_database(Command *command, Error *err)
{
    Recovery recovery = {command, .name.database = parse_database(command)};
    parse_choice(&recovery, recovery.name.database, ERR_BAD_DATABASE_NAME, "database");
    return run(&recovery, (GrantLevel){.database = recovery.new_name}, change_recover_database, err);
}

/* ---- Partitions ---- */

/* It takes the place of one with its name that has no rows, as TRUNCATE leaves. */
static Status relist(const Edit *edit, const Table *table, Partitioning *partitioning,
                     TablePartition partition, Error *err)
{
    FOR_EACH (live, partitioning->partitions) {
        if (!str_equal(live->name, partition.name))
            continue;
        if (partition_totals(snapshot_partition(edit_state(edit), live->id)).rows > 0)
            return fail(
                err, ERR_TABLE_EXISTS,
                "%s '%.*s' already exists, and has rows. What TRUNCATE TABLE removed can be had as another "
                "table, with RECOVER TABLE ... AS",
                live->name.length ? "Partition" : "Table",
                STR_ARG(live->name.length ? live->name : table->name));
        partitioning_remove(partitioning, live);
        break;
    }
    return partitioning_add(partitioning, partition, edit_arena(edit), err);
}

/* A partition that takes all unlisted keys must not hold one that another lists. Ids tell what came later. */
static Status check_catch_all(Edit *edit, const CatalogTable *holder, const Table *old,
                              Partitioning *partitioning, Error *err)
{
    bool listed_since = false, returns = false;
    FOR_EACH (partition, partitioning->partitions) {
        listed_since |= partition->listed.count > 0 && partition->id > holder->schema.id;
        returns |= partition_catches_all(partitioning, partition) &&
                   snapshot_partition(edit_state(edit), partition->id)->table == holder->schema.id;
    }
    if (returns && listed_since)
        return fail(err, ERR_INVALID,
                    "The partition for unlisted values may hold some that have been listed since");
    bool grows = partitioning->partitions.count > old->partitioning->partitions.count;
    return grows && !returns ? edit_renew_catch_all(edit, partitioning, err) : OK;
}

/* `count` of the holder's, or copies of them under other names. */
static Status recover_into(Edit *edit, const CatalogTable *holder, const CatalogTable *old,
                           const TablePartition *partitions, size_t count, Error *err)
{
    CatalogTable table = *old;
    Partitioning *partitioning = table_copy_partitioning(&table, edit_arena(edit));
    for (size_t i = 0; i < count; i++)
        TRY(relist(edit, &old->schema, partitioning, partitions[i], err));
    TRY(partitioning_check(partitioning, edit_arena(edit), err));
    TRY(check_catch_all(edit, holder, &old->schema, partitioning, err));
    return edit_recover_partitions(edit, holder, old, table, err);
}

static bool holds_partitions(const CatalogTable *binned)
{
    return binned->dropped.kind == DROPPED_ROWS || binned->dropped.kind == DROPPED_PARTITIONS;
}

/* A table that was given no partitions has one, which goes by its name. */
static Str shown_name(const TablePartition *partition, Str table)
{
    return partition->name.length > 0 ? partition->name : table;
}

static Status change_recover_partition(Edit *edit, void *argument, Error *err)
{
    const Recovery *recovery = argument;
    const CatalogTable *table;
    TRY(require_known_table(edit_state(edit), recovery->name, &table, err));
    command_describe(recovery->command, edit);
    CatalogTables tables = bin_tables(edit_state(edit), edit_arena(edit));
    for (size_t i = tables.count; i-- > 0;) {
        const CatalogTable *holder = tables.items[i];
        if (!holds_partitions(holder) || holder->dropped.origin != table->schema.id)
            continue;
        FOR_EACH (held, holder->schema.partitioning->partitions) {
            if (!str_equal(shown_name(held, table->schema.name), recovery->partition) ||
                !is_chosen(recovery, held->id))
                continue;
            TablePartition partition = *held;
            partition.name = held->name.length > 0 ? recovery->new_name : held->name;
            TRY(command_may_fill(recovery->command, edit_state(edit), &holder->schema, err));
            return recover_into(edit, holder, table, &partition, 1, err);
        }
    }
    return not_in_bin(ERR_INVALID, "partition", recovery->partition, err);
}

Status recover_partition(Command *command, Error *err)
{
    Recovery recovery = {command, .partition = parse_name(command->parser)};
    parse_choice(&recovery, recovery.partition, ERR_INVALID, "partition");
    parser_expect(command->parser, "FROM");
    recovery.name = parse_table(command);
    return run(&recovery, recovery.name, change_recover_partition, err);
}

/* ---- Tables ---- */

static const CatalogTable *find_table(const Recovery *recovery, const Edit *edit, uint64_t database)
{
    CatalogTables tables = bin_tables(edit_state(edit), edit_arena(edit));
    for (size_t i = tables.count; i-- > 0;) {
        const Dropped *dropped = &tables.items[i]->dropped;
        if ((dropped->kind == DROPPED_TABLE || dropped->kind == DROPPED_ROWS) &&
            dropped->database == database && str_equal(dropped->name, recovery->name.table) &&
            is_chosen(recovery, tables.items[i]->schema.id))
            return tables.items[i];
    }
    return NULL;
}

static Status change_recover_table(Edit *edit, void *argument, Error *err)
{
    const Recovery *recovery = argument;
    const Snapshot *state = edit_state(edit);
    GrantLevel name = {recovery->name.database, recovery->new_name};
    const Database *database;
    TRY(require_known_database(state, name.database, &database, err));
    const CatalogTable *binned = find_table(recovery, edit, database->id);
    if (!binned)
        return not_in_bin(ERR_UNKNOWN_TABLE, "table", recovery->name.table, err);
    TRY(command_may_fill(recovery->command, state, &binned->schema, err));
    command_describe(recovery->command, edit);

    const CatalogTable *live = snapshot_table(state, name.database, name.table);
    if (live && live->schema.id == binned->dropped.origin) {
        const Partitioning *held = binned->schema.partitioning;
        return recover_into(edit, binned, live, held->partitions.items, held->partitions.count, err);
    }
    TRY(require_free_name(state, name, &database, err));
    edit_recover_table(edit, binned, name);
    return OK;
}

Status recover_table(Command *command, Error *err)
{
    Recovery recovery = {command, .name = parse_table(command)};
    parse_choice(&recovery, recovery.name.table, ERR_BAD_TABLE_NAME, "table");
    return run(&recovery, (GrantLevel){recovery.name.database, recovery.new_name}, change_recover_table, err);
}

/* ---- The bin ---- */

typedef struct {
    const char *type;
    Str name;
    uint64_t ids[3]; /* of the database, table and partition; 0 for none */
    int64_t time;
    uint64_t bytes;
} BinRow;

static void list_row(Listing *listing, const Command *command, BinRow row)
{
    listing_constants(listing, row.type);
    listing_text(listing, row.name);
    for (size_t i = 0; i < COUNT_OF(row.ids); i++)
        if (row.ids[i])
            listing_printf(listing, "%" PRIu64, row.ids[i]);
        else
            listing_constants(listing, "");
    listing_time(listing, row.time, command->request->context.time_zone);
    listing_size(listing, row.bytes);
    listing_size(listing, 0);
}

static void list_binned(Listing *listing, const Command *command, const CatalogTable *table)
{
    Dropped dropped = table->dropped;
    if (dropped.kind != DROPPED_PARTITIONS)
        list_row(
            listing, command,
            (BinRow){
                "Table", dropped.name, {dropped.database, table->schema.id}, dropped.time, table->bytes});
    if (!holds_partitions(table))
        return;
    FOR_EACH (held, table->schema.partitioning->partitions)
        list_row(listing, command,
                 (BinRow){"Partition",
                          shown_name(held, dropped.name),
                          {dropped.database, dropped.origin, held->id},
                          dropped.time,
                          partition_totals(snapshot_partition(command->snapshot, held->id)).bytes});
}

/* What the caller may see of all that has been dropped from one database. Returns its size. */
static uint64_t list_contents(Listing *listing, const Command *command, const Database *database,
                              CatalogTables tables)
{
    uint64_t bytes = 0;
    FOR_EACH (table, tables)
        if ((*table)->dropped.database == database->id &&
            access_can_see(command->snapshot, command->who,
                           (GrantLevel){database->name, (*table)->dropped.name})) {
            list_binned(listing, command, *table);
            bytes += (*table)->bytes;
        }
    return bytes;
}

Status show_recycle_bin(Command *command, Error *err)
{
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    Listing listing = listing_make(
        command->arena, "Type Name:exact DbId TableId PartitionId DropTime:time DataSize RemoteDataSize");
    CatalogTables tables = bin_tables(command->snapshot, command->arena);
    Databases live = snapshot_databases(command->snapshot, command->arena);
    FOR_EACH (database, live)
        list_contents(&listing, command, *database, tables);
    DroppedDatabases dropped = bin_databases(command->snapshot, command->arena);
    FOR_EACH (each, dropped) {
        const Database *database = &(*each)->database;
        uint64_t bytes = list_contents(&listing, command, database, tables);
        if (access_can_see(command->snapshot, command->who, (GrantLevel){.database = database->name}))
            list_row(&listing, command,
                     (BinRow){"Database", database->name, {database->id}, (*each)->time, bytes});
    }
    return listing_send(&listing, filter, command->request, err);
}

typedef struct {
    Str column; /* as SHOW CATALOG RECYCLE BIN names it */
    uint64_t id;
} Erasure;

static bool erase_matching(Edit *edit, const CatalogTable *table, Erasure erasure)
{
    if ((str_is(erasure.column, "DbId") && table->dropped.database == erasure.id) ||
        (str_is(erasure.column, "TableId") &&
         (table->schema.id == erasure.id || table->dropped.origin == erasure.id))) {
        edit_drop_table(edit, table);
        return true;
    }
    const Partition *partition = snapshot_partition(edit_state(edit), erasure.id);
    bool held = str_is(erasure.column, "PartitionId") && holds_partitions(table) && partition &&
                partition->table == table->schema.id;
    if (held)
        edit_erase_partition(edit, table, erasure.id);
    return held;
}

static Status change_erase(Edit *edit, void *argument, Error *err)
{
    Erasure erasure = *(const Erasure *)argument;
    edit_describe(edit, "erase %.*s %" PRIu64 " from the recycle bin", STR_ARG(erasure.column), erasure.id);
    bool found = false;
    CatalogTables tables = bin_tables(edit_state(edit), edit_arena(edit));
    FOR_EACH (table, tables)
        found |= erase_matching(edit, *table, erasure);
    DroppedDatabases databases = bin_databases(edit_state(edit), edit_arena(edit));
    FOR_EACH (dropped, databases)
        if (str_is(erasure.column, "DbId") && (*dropped)->database.id == erasure.id) {
            edit_erase_database(edit, &(*dropped)->database);
            found = true;
        }
    return found ? OK
                 : fail(err, ERR_INVALID, "Unknown %.*s %" PRIu64 ": it is not in the recycle bin",
                        STR_ARG(erasure.column), erasure.id);
}

Status drop_recycle_bin(Command *command, Error *err)
{
    Parser *parser = command->parser;
    parser_expect(parser, "WHERE");
    Erasure erasure = {.column = parse_word(parser)};
    if (!str_is(erasure.column, "DbId") && !str_is(erasure.column, "TableId") &&
        !str_is(erasure.column, "PartitionId"))
        parser_fail(parser, ERR_INVALID,
                    "DROP CATALOG RECYCLE BIN takes a 'DbId', 'TableId' or 'PartitionId'");
    parser_expect(parser, "=");
    erasure.id = parse_unsigned(parser);
    TRY(parser_finish(parser));
    return command_change(command, change_erase, &erasure, err);
}
