/* SHOW TRANSACTION and SHOW LOAD: two of Doris's views of the ledger. */
#include "fe/statements/command.h"
#include "fe/txn/ledger.h"
#include "sql/types/utf8.h"

static const struct {
    const char *of_transaction, *of_load;
} STATE_NAMES[] = {
    [TRANSACTION_RUNNING] = {"PREPARE", "LOADING"},
    [TRANSACTION_PREPARED] = {"PRECOMMITTED", "PRECOMMITTED"},
    [TRANSACTION_COMMITTED] = {"VISIBLE", "FINISHED"},
    [TRANSACTION_ABORTED] = {"ABORTED", "CANCELLED"},
};

static Str parse_source(Command *command)
{
    Str database = parse_from_database(command);
    require_database(command, database);
    return database;
}

/* Ends the statement. A reason may quote another user's data, so only its author and administrators see
 * it. */
static Status finish_with_ledger(Command *command, Str database, TransactionStatuses *out, Error *err)
{
    TRY(parser_finish(command->parser));
    TRY(access_use_database(command->snapshot, command->who, database, err));
    bool is_admin = access_is_admin(command->snapshot, command->who);
    *out = ledger_list(command->request->frontend, database, command->arena);
    FOR_EACH (status, *out) {
        bool shown = is_admin || str_equal(status->user, command->who.user);
        status->reason.length = shown ? utf8_valid_prefix(status->reason) : 0;
        status->name.label = transaction_shown_label(status->name, command->arena);
    }
    return OK;
}

typedef struct {
    uint64_t id;
    Str label, state;
} Wanted;

static Wanted parse_wanted(Parser *parser)
{
    Wanted wanted = {0};
    if (!parser_accept(parser, "WHERE"))
        return wanted;
    if (parser_accept(parser, "ID ="))
        wanted.id = parse_unsigned(parser);
    else if (parser_accept(parser, "LABEL ="))
        wanted.label = parse_string(parser);
    else if (parser_accept(parser, "STATUS ="))
        wanted.state = parse_string(parser);
    else
        parser_expected(parser, "ID =, LABEL = or STATUS =");
    return wanted;
}

static bool is_wanted(Wanted wanted, const TransactionStatus *status)
{
    return (!wanted.id || wanted.id == status->name.id) &&
           (!wanted.label.data || str_equal(wanted.label, status->name.label)) &&
           (!wanted.state.data || str_is(wanted.state, STATE_NAMES[status->state].of_transaction));
}

Status show_transaction(Command *command, Error *err)
{
    Str database = parse_source(command), zone = command->request->settings->time_zone;
    Wanted wanted = parse_wanted(command->parser);
    TransactionStatuses statuses;
    TRY(finish_with_ledger(command, database, &statuses, err));
    Listing listing =
        listing_make(command->arena, "TransactionId:int Label Coordinator TransactionStatus "
                                     "LoadJobSourceType PrepareTime CommitTime FinishTime Reason");
    FOR_EACH (status, statuses) {
        if (!is_wanted(wanted, status))
            continue;
        listing_number(&listing, status->name.id);
        listing_text(&listing, status->name.label);
        listing_printf(&listing, "FE: %s", command->request->frontend->options.host);
        listing_text(&listing, str_of(STATE_NAMES[status->state].of_transaction));
        listing_constants(&listing, "INSERT_STREAMING");
        listing_time(&listing, status->began, zone);
        listing_time(&listing, status->state == TRANSACTION_COMMITTED ? status->ended : 0, zone);
        listing_time(&listing, status->ended, zone);
        listing_text(&listing, status->reason);
    }
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}

Status show_load(Command *command, Error *err)
{
    Str database = parse_source(command), zone = command->request->settings->time_zone;
    ListingFilter filter = parse_listing_filter(command->parser);
    TransactionStatuses statuses;
    TRY(finish_with_ledger(command, database, &statuses, err));
    Listing listing = listing_make(command->arena, "JobId:int Label:exact State Type ErrorMsg CreateTime "
                                                   "LoadFinishTime TransactionId:int User");
    FOR_EACH (status, statuses) {
        listing_number(&listing, status->name.id);
        listing_text(&listing, status->name.label);
        listing_text(&listing, str_of(STATE_NAMES[status->state].of_load));
        listing_constants(&listing, "INSERT");
        listing_text(&listing, status->reason);
        listing_time(&listing, status->began, zone);
        listing_time(&listing, status->ended, zone);
        listing_number(&listing, status->name.id);
        listing_text(&listing, status->user);
    }
    return listing_send(&listing, filter, command->request, err);
}
