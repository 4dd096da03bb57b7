/* ADMIN SHOW and SET FRONTEND CONFIG: the options of `bulkhead fe`. */
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/launch/commands.h"
#include "fe/repair/reconciler.h"
#include "fe/session/inquiry.h"
#include "fe/session/session.h"
#include "fe/statements/listing.h"
#include "sql/base/log.h"

enum { CHANGES_MAX = 64 };

_Static_assert(offsetof(UpOptions, frontend) == 0, "the options' offsets serve for FrontendOptions too");

static bool is_among(Str name, Words names)
{
    while (*names && !str_is(name, *names))
        names++;
    return *names;
}

/* Only the leader acts on these, and any frontend may come to lead. So they are always changed on all. */
static bool is_for_leader(Str name)
{
    static const char *const NAMES[] = {"catalog-trash-expire-second",
                                        "drop-backend-after-decommission",
                                        "repair-megabytes-per-second",
                                        "repair-moves-per-backend",
                                        "scrub-interval-second",
                                        "scrub-megabytes-per-second",
                                        "tablet-repair-delay-factor-second",
                                        NULL};
    return is_among(name, NAMES);
}

/* Once the frontend has started, only the loop reads these. */
static bool is_mutable(Str name)
{
    static const char *const NAMES[] = {"audit-all", "http-plain-passwords", "max-connections",
                                        "slow-query-ms", NULL};
    return is_among(name, NAMES) || is_for_leader(name);
}

/* Doris's switches for what needs none here. */
static bool is_always_on(Str name)
{
    return str_is(name, "enable-cpu-hard-limit") || str_is(name, "enable-workload-group") ||
           str_is(name, "enable-query-queue") || str_is(name, "allow-replica-on-same-host");
}

static Status require_admin(const Session *session, Error *err)
{
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    Status status = access_require(snapshot, session_account(session), PRIV_ADMIN, WHOLE_CLUSTER, err);
    snapshot_release(snapshot);
    return status;
}

static Status list_options(Session *session, void *argument, Error *err)
{
    (void)err;
    Listing *listing = argument;
    for (const Option *option = frontend_command.options; option->name; option++) {
        listing_text(listing, str_of(option->name));
        listing_text(listing, option_text(option, &session->frontend->options, listing->arena));
        listing_bool(listing, is_mutable(str_of(option->name)));
        listing_text(listing, str_of(option->help));
    }
    return OK;
}

Status show_config(Request *request, Error *err)
{
    TRY(require_admin(request->session, err));
    ListingFilter filter = parse_listing_filter(request->parser);
    TRY(parser_finish(request->parser));
    Listing listing = listing_make(request->arena, "Key Value IsMutable Comment");
    TRY(session_call_loop(request->session, list_options, &listing, err));
    return listing_send(&listing, filter, request, err);
}

static Status assign(Properties changes, FrontendOptions *options, Arena *arena, Error *err)
{
    FOR_EACH (change, changes) {
        TRY(option_set(&frontend_command, options, change->key, change->value, arena, err));
        if (!is_mutable(change->key))
            return fail(err, ERR_INVALID, "--%.*s changes only with a restart", STR_ARG(change->key));
    }
    return OK;
}

typedef struct {
    Str user;
    Properties changes;
} Reconfiguration;

static void reconfiguration_message(Codec *codec, void *message)
{
    Reconfiguration *order = message;
    codec_str(codec, &order->user);
    CODEC_LIST(codec, &order->changes);
    FOR_EACH (change, order->changes) {
        codec_str(codec, &change->key);
        codec_str(codec, &change->value);
    }
}

static Status change_options(Sessions *sessions, const Reconfiguration *order, Arena *arena, Error *err)
{
    FrontendOptions *options = &sessions->frontend->options, trial = *options;
    TRY(assign(order->changes, &trial, arena, err)); /* so that it is all or none */
    TRY(assign(order->changes, options, arena, err));
    reconciler_follow_options(sessions->frontend->reconciler);
    globals_follow_options(&sessions->globals, options);
    FOR_EACH (change, order->changes)
        log_info("%.*s set %.*s to %.*s", STR_ARG(order->user), STR_ARG(change->key), STR_ARG(change->value));
    return OK;
}

static Status change_on_loop(Session *session, void *order, Error *err)
{
    return change_options(session->sessions, order, &session->run->arena, err);
}

Status serve_configure(void *sessions, const ColleagueCall *call, Error *err)
{
    Reconfiguration order = {0};
    TRY(message_read(call->body, reconfiguration_message, call->scratch, &order, err));
    TRY(change_options(sessions, &order, call->scratch, err));
    message_answer(call->channel, MESSAGE_DATA, NULL, NULL);
    return OK;
}

static Status configure(Request *request, bool everywhere, Error *err)
{
    TRY(require_admin(request->session, err));
    Properties changes = parse_properties(request->parser);
    everywhere |= parser_accept(request->parser, "ALL");
    TRY(parser_finish(request->parser));
    if (changes.count > CHANGES_MAX)
        return fail(err, ERR_INVALID, "A statement may set at most %d options", CHANGES_MAX);
    Reconfiguration own = {.user = request->identity.user}, others = own;
    FOR_EACH (change, changes) {
        Property option = {with_replaced(change->key, '_', '-', request->arena),
                           change->value}; /* as in Doris */
        if (is_always_on(option.key)) {
            request_warn(request, ERR_UNSUPPORTED, "%.*s has no effect: it is always on",
                         STR_ARG(change->key));
            continue;
        }
        LIST_PUSH(request->arena, &own.changes, option);
        if (everywhere || is_for_leader(option.key))
            LIST_PUSH(request->arena, &others.changes, option);
    }
    TRY(session_call_loop(request->session, change_on_loop, &own, err));
    if (others.changes.count > 0)
        inquire(request_inquirer(request), MESSAGE_CONFIGURE, reconfiguration_message, &others);
    return OK;
}

Status set_config(Request *request, Error *err)
{
    return configure(request, false, err);
}

Status set_all_configs(Request *request, Error *err)
{
    return configure(request, true, err);
}
