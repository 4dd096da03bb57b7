/* The profile of a query that another frontend runs: asking for it, and answering. */
#include "fe/admission/admission.h"
#include "fe/catalog/codecs.h"
#include "fe/ensemble/colleagues/canvass.h"
#include "fe/query/live_profile.h"
#include "sql/base/clock.h"
#include <stdlib.h>

/* Longer than that frontend waits for its backends. */
#define PATIENCE_MICROS (1500 * MICROS_PER_MILLI)

static void question_message(Codec *codec, void *message)
{
    LiveProfile *live = message;
    account_name_codec(codec, &live->viewer);
    codec_u64(codec, &live->query);
}

static void take_answer(void *owner, Answers answers)
{
    LiveProfile *live = owner;
    live_profile_fail_unknown(live);
    FOR_EACH (answer, answers) {
        live->error = answer->error;
        live->plan = str_copy(live->arena, answer->body);
    }
    live->done(live);
}

bool live_profile_ask_elsewhere(LiveProfile *live)
{
    uint32_t holder = frontend_of_query(live->query);
    if (!is_other_frontend(live->frontend, holder))
        return false;
    Buffer body = message_write(question_message, live);
    canvass(live->frontend, (Question){MESSAGE_PROFILE, buffer_str(&body), PATIENCE_MICROS, holder},
            take_answer, live);
    buffer_free(&body);
    return true;
}

typedef struct {
    LiveProfile live;
    Arena arena;
    RpcStream stream;
} Caller;

static void answer_caller(LiveProfile *live)
{
    Caller *caller = CONTAINER_OF(live, Caller, live);
    canvass_answer(&caller->stream, &live->error, live->plan);
    arena_free(&caller->arena);
    free(caller);
}

Status serve_live_profile(void *frontend, const ColleagueCall *call, Error *err)
{
    static const StreamEvents EVENTS = {0};
    (void)err;
    Caller *caller = heap_new(sizeof *caller);
    LiveProfile *live = &caller->live;
    *live = (LiveProfile){.frontend = frontend, .arena = &caller->arena, .done = answer_caller};
    rpc_accept(&caller->stream, call->channel, &EVENTS);
    if (message_read(call->body, question_message, live->arena, live, &live->error) == OK)
        live_profile_start(live);
    else
        answer_caller(live);
    return OK;
}
