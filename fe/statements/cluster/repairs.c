/* SHOW REPLICA MOVES, and ADMIN [CANCEL] REPAIR TABLE. */
#include "fe/repair/report.h"
#include "fe/statements/command.h"

static void list_move(Listing *listing, const MoveReport *move)
{
    listing_text(listing, move->tables);
    if (move->group) {
        listing_number(listing, move->group);
        listing_number(listing, move->shard);
    } else {
        listing_constants(listing, "\\N|\\N");
    }
    listing_constants(listing, move->cause);
    listing_text(listing, move->from);
    listing_text(listing, move->to);
    listing_constants(listing, move->state);
    listing_number(listing, move->bytes_copied);
    listing_number(listing, move->bytes);
    listing_text(listing, move->reason);
}

Status show_replica_moves(Command *command, Error *err)
{
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    RepairRound round = round_plan(command->request->frontend, command->snapshot, command->arena);
    MoveReports moves = round_report(&round, SIZE_MAX, command->arena);
    Listing listing = listing_make(command->arena, "Tables GroupId:int Shard:int Cause Source Destination "
                                                   "State BytesCopied:int BytesTotal:int Reason");
    FOR_EACH (move, moves)
        list_move(&listing, move);
    return listing_send(&listing, filter, command->request, err);
}

typedef struct {
    Command *command;
    GrantLevel name;
    Names partitions; /* none for all */
    bool urgent;
} Urgency;

static Status change_urgency(Edit *edit, void *argument, Error *err)
{
    const Urgency *urgency = argument;
    const CatalogTable *table;
    TablePartitions chosen;
    TRY(require_known_table(edit_state(edit), urgency->name, &table, err));
    TRY(require_kind(table, false, err));
    TRY(chosen_partitions(&table->schema, urgency->partitions, edit_arena(edit), &chosen, err));
    command_describe(urgency->command, edit);
    FOR_EACH (partition, chosen) {
        TableGroup group = *snapshot_group(edit_state(edit), (*partition)->group);
        if (group.vault || group.urgent == urgency->urgent)
            continue;
        group.urgent = urgency->urgent;
        edit_put(edit, RECORD_GROUP, &group);
        edit_ask_for_repair(edit);
    }
    return OK;
}

static Status set_urgency(Command *command, bool urgent, Error *err)
{
    Urgency urgency = {.command = command, .name = parse_table(command), .urgent = urgent};
    urgency.partitions = accept_partition_names(command->parser);
    TRY(parser_finish(command->parser));
    return command_change(command, change_urgency, &urgency, err);
}

Status repair_table(Command *command, Error *err)
{
    return set_urgency(command, true, err);
}

Status cancel_repair_table(Command *command, Error *err)
{
    return set_urgency(command, false, err);
}
