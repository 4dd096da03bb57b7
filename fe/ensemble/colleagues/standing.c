#include "fe/ensemble/colleagues/standing.h"
#include "fe/catalog/catalog.h"
#include "fe/ensemble/freshness/freshness.h"
#include "sql/base/clock.h"
#include <stdlib.h>

static void standing_message(Codec *codec, void *message)
{
    Standing *standing = message;
    codec_u64(codec, &standing->version);
    codec_bool(codec, &standing->caught_up);
    ids_codec(codec, &standing->roster);
    codec_bool(codec, &standing->leads);
    codec_str(codec, &standing->release);
    codec_str(codec, &standing->trouble);
}

Standing standing_own(Frontend *frontend, Arena *arena)
{
    bool caught_up = freshness_has_held(frontend->freshness);
    Standing standing = {.version = catalog_version(frontend->catalog),
                         .caught_up = caught_up,
                         .leads = ensemble_leads(frontend->ensemble),
                         .release = STR(BULKHEAD_VERSION),
                         .trouble = STR("")};
    Roster roster = ensemble_roster(frontend->ensemble, arena);
    FOR_EACH (colleague, roster)
        LIST_PUSH(arena, &standing.roster, colleague->id);
    Error err;
    if (ensemble_check_quorum(frontend->ensemble, &err) != OK)
        standing.trouble = str_copy(arena, str_of(err.message));
    return standing;
}

Status standing_serve(void *owner, const ColleagueCall *call, Error *err)
{
    (void)err;
    Standing standing = standing_own(owner, call->scratch);
    message_answer(call->channel, MESSAGE_DATA, standing_message, &standing);
    return OK;
}

Status standing_read(const Answer *answer, Arena *arena, Standing *out, Error *err)
{
    if (answer->error.status == OK)
        return message_read(answer->body, standing_message, arena, out, err);
    *err = answer->error;
    return err->status;
}

static FrontendStatus own_status(Frontend *frontend, Arena *arena)
{
    const FrontendOptions *options = &frontend->options;
    FrontendStatus status = {.who = {.id = ensemble_own_id(frontend->ensemble),
                                     .host = str_of(options->host),
                                     .mysql_port = options->mysql_port,
                                     .http_port = options->http_port,
                                     .rpc_port = options->rpc_port,
                                     .started = frontend->started},
                             .own = true,
                             .alive = true,
                             .heard_at = clock_wall(),
                             .standing = standing_own(frontend, arena)};
    Roster roster = ensemble_roster(frontend->ensemble, arena);
    FOR_EACH (colleague, roster)
        if (colleague->id == status.who.id)
            status.who = *colleague;
    return status;
}

static FrontendStatus status_of(const Answer *answer, Arena *arena)
{
    FrontendStatus status = {.who = answer->from};
    Error err;
    status.alive = standing_read(answer, arena, &status.standing, &err) == OK;
    status.heard_at = status.alive ? clock_wall() : answer->lost_at;
    if (!status.alive)
        status.standing = (Standing){.trouble = str_copy(arena, str_of(err.message))};
    return status;
}

static int compare_ids(const void *a, const void *b)
{
    return (int)((const FrontendStatus *)a)->who.id - (int)((const FrontendStatus *)b)->who.id;
}

FrontendStatuses standing_of_all(Frontend *frontend, Arena *arena)
{
    FrontendStatuses all = {0};
    Answers answers = canvass_and_wait(frontend, STANDING_QUESTION, arena);
    FOR_EACH (answer, answers)
        LIST_PUSH(arena, &all, status_of(answer, arena));
    LIST_PUSH(arena, &all, own_status(frontend, arena));
    qsort(all.items, all.count, sizeof *all.items, compare_ids);
    return all;
}
