#include "fe/query/live_profile.h"
#include "fe/admission/ticket.h"
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/membership/membership.h"
#include "fe/query/statement.h"
#include "fe/statements/registry.h"
#include "proto/rpc/call.h"
#include "sql/base/clock.h"

#define PATIENCE_MICROS MICROS_PER_SECOND

typedef struct Question {
    LiveProfile *live;
    uint64_t backend;
    RpcCall call;
    Outcome answer;
} Question;

static bool may_see(const LiveProfile *live, const Request *request)
{
    const Snapshot *snapshot = catalog_snapshot(live->frontend->catalog);
    bool is_admin = access_is_admin(snapshot, live->viewer);
    snapshot_release(snapshot);
    return is_admin || account_name_equal(live->viewer, request_account(request));
}

Status live_profile_fail_unknown(LiveProfile *live)
{
    return fail(&live->error, ERR_INVALID, "Query %" PRIu64 " is not running, or is not yours", live->query);
}

/* *out is good until the loop's next turn. */
static Status find_query(LiveProfile *live, const Query **out)
{
    const Ticket *ticket = admission_find(live->frontend->admission, live->query);
    if (!ticket || !may_see(live, ticket->request))
        return live_profile_fail_unknown(live);
    *out = ticket->running;
    if (!*out || (*out)->job.errand.away)
        return fail(&live->error, ERR_INVALID,
                    "Query %" PRIu64
                    " has no profile now: it is waiting, or is a key lookup or a small write",
                    live->query);
    return OK;
}

/* The query may have moved to other backends since they were asked. */
static Str describe(const LiveProfile *live, const Query *query)
{
    Backends backends = query->job.dispatch.backends;
    OperatorProfiles *profiles = arena_array(live->arena, OperatorProfiles, backends.count);
    for (size_t i = 0; i < backends.count; i++)
        FOR_EACH (question, live->questions)
            if ((*question)->backend == backends.items[i]->id)
                profiles[i] = (*question)->answer.profiles;
    return query_describe(query, profiles, live->arena);
}

static void conclude(Timer *patience)
{
    LiveProfile *live = CONTAINER_OF(patience, LiveProfile, patience);
    timer_stop(live->frontend->loop, patience);
    FOR_EACH (question, live->questions)
        call_cancel(&(*question)->call);
    const Query *query;
    if (find_query(live, &query) == OK)
        live->plan = describe(live, query);
    live->done(live);
}

static void conclude_if_answered(LiveProfile *live)
{
    FOR_EACH (question, live->questions)
        if (call_is_out(&(*question)->call))
            return;
    conclude(&live->patience);
}

static void on_answered(RpcCall *call, const Outcome *outcome)
{
    Question *question = CONTAINER_OF(call, Question, call);
    if (call->answered)
        question->answer = *outcome;
    conclude_if_answered(question->live);
}

static void ask(LiveProfile *live, uint64_t backend)
{
    Channel *channel = membership_channel(live->frontend->membership, backend);
    if (!channel)
        return;
    Question *question = arena_new(live->arena, Question);
    *question = (Question){.live = live, .backend = backend, .call = {on_answered, live->arena}};
    LIST_PUSH(live->arena, &live->questions, question);
    call_start(&question->call, channel, MESSAGE_PROFILE, id_message, &live->query);
}

void live_profile_start(LiveProfile *live)
{
    if (live_profile_ask_elsewhere(live))
        return;
    const Query *query;
    if (find_query(live, &query) == OK)
        FOR_EACH (backend, query->job.dispatch.backends)
            ask(live, (*backend)->id);
    live->patience.fire = conclude;
    timer_start(live->frontend->loop, &live->patience, PATIENCE_MICROS);
    conclude_if_answered(live);
}
