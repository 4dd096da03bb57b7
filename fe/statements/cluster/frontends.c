/* SHOW FRONTENDS, and ALTER SYSTEM ADD and DROP FOLLOWER. Every frontend may lead, so to Doris each is a
 * FOLLOWER, and its cluster port is the edit log's. */
#include "fe/catalog/load_ids.h"
#include "fe/ensemble/colleagues/standing.h"
#include "fe/statements/command.h"

static void list_frontend(Listing *listing, const Command *command, const FrontendStatus *status)
{
    const Colleague *who = &status->who;
    const Standing *standing = &status->standing;
    Str time_zone = command->request->context.time_zone;
    bool restored = standing->trouble.length == 0 && snapshot_lineage(command->snapshot).kept_before;
    listing_printf(listing, "fe_%.*s_%u", STR_ARG(who->host), who->rpc_port);
    listing_text(listing, who->host);
    listing_number(listing, who->rpc_port);
    listing_number(listing, who->http_port);
    listing_number(listing, who->mysql_port);
    listing_number(listing, who->rpc_port);
    listing_constants(listing, "-1|FOLLOWER");
    listing_bool(listing, standing->leads);
    listing_number(listing, snapshot_cluster_id(command->snapshot));
    listing_bool(listing, true);
    listing_bool(listing, status->alive);
    listing_number(listing, standing->version);
    listing_time(listing, who->started, time_zone);
    listing_time(listing, status->heard_at, time_zone);
    listing_bool(listing, true);
    listing_text(listing, restored ? STR(RESTORE_NOTICE) : standing->trouble);
    if (status->alive)
        listing_printf(listing, "bulkhead-%.*s", STR_ARG(standing->release));
    else
        listing_null(listing);
    listing_constants(listing, status->own ? "Yes" : "No");
}

Listing list_frontends(Command *command)
{
    Frontend *frontend = command->request->frontend;
    Listing listing = listing_make(
        command->arena, "Name Host EditLogPort HttpPort QueryPort RpcPort ArrowFlightSqlPort Role IsMaster "
                        "ClusterId Join Alive ReplayedJournalId LastStartTime LastHeartbeat IsHelper ErrMsg "
                        "Version CurrentConnected");
    if (frontend->ensemble)
        listing_add_column(&listing, STR("ReservedFor"));
    FrontendStatuses all = standing_of_all(frontend, command->arena);
    FOR_EACH (status, all) {
        Tags tags = status->who.reserved_for;
        list_frontend(&listing, command, status);
        if (frontend->ensemble)
            listing_joined(&listing, (Names){tags.items, tags.count, 0}, ",");
    }
    return listing;
}

static Status parse_frontend(Command *command, Str *host, uint16_t *port, Error *err)
{
    Str address = parse_string(command->parser);
    TRY(parser_finish(command->parser));
    TRY(address_parse(address, host, port, err));
    if (!command->request->frontend->ensemble)
        return fail(err, ERR_INVALID, "This frontend runs alone: start it with --etcd to have others");
    return OK;
}

/* One that has the token joins by itself, so there is nothing to record. */
Status add_frontend(Command *command, Error *err)
{
    Str host;
    uint16_t port;
    return parse_frontend(command, &host, &port, err);
}

/* An address is there twice if a frontend that lost its directory has joined anew, so this drops the
 * oldest. */
Status drop_frontend(Command *command, Error *err)
{
    Ensemble *ensemble = command->request->frontend->ensemble;
    Str host;
    uint16_t port;
    TRY(parse_frontend(command, &host, &port, err));
    Roster roster = ensemble_roster(ensemble, command->arena);
    FOR_EACH (colleague, roster) {
        if (!str_equal(colleague->host, host) || colleague->rpc_port != port)
            continue;
        if (colleague->present)
            return fail(err, ERR_INVALID, "frontend[%.*s:%u] is still running: stop it first", STR_ARG(host),
                        port);
        return ensemble_drop(ensemble, colleague->id, err);
    }
    return fail(err, ERR_INVALID, "frontend does not exist[%.*s:%u]", STR_ARG(host), port);
}
