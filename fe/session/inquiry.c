#include "fe/session/inquiry.h"
#include "sql/base/clock.h"

#define PATIENCE_MICROS MICROS_PER_SECOND

static Answers ask(Request *request, uint32_t whom, Inquiry inquiry)
{
    if (!request->frontend->ensemble || request->preparing)
        return (Answers){0};
    Buffer body = message_write(inquiry.codec, inquiry.message);
    Question question = {inquiry.type, buffer_str(&body), PATIENCE_MICROS, whom};
    Answers answers = canvass_and_wait(request->frontend, question, request->arena);
    buffer_free(&body);
    return answers;
}

Answers request_ask_all(Request *request, Inquiry inquiry)
{
    Answers all = ask(request, EVERY_COLLEAGUE, inquiry), given = {0};
    FOR_EACH (answer, all)
        if (answer->error.status == OK)
            LIST_PUSH(request->arena, &given, *answer);
        else
            request_warn(request, ERR_INVALID, "Frontend %s is left out: %s",
                         colleague_name(&answer->from, request->arena).data,
                         answer->error.status == ERR_UNAVAILABLE ? "it does not answer"
                                                                 : answer->error.message);
    return given;
}

Status request_ask_one(Request *request, uint32_t frontend, Inquiry inquiry, const Answer **out, Error *err)
{
    Answers answers = frontend == EVERY_COLLEAGUE ? (Answers){0} : ask(request, frontend, inquiry);
    const Answer *answer = *out = answers.count > 0 ? answers.items : NULL;
    if (!answer || answer->error.status == OK)
        return OK;
    if (answer->error.status == ERR_UNAVAILABLE)
        return fail(err, ERR_INVALID, "Frontend %s does not answer",
                    colleague_name(&answer->from, request->arena).data);
    *err = answer->error;
    return err->status;
}

Str colleague_name(const Colleague *colleague, Arena *arena)
{
    return str_format(arena, "%.*s:%u", STR_ARG(colleague->host), colleague->mysql_port);
}

Str frontend_own_name(const Frontend *frontend, Arena *arena)
{
    Roster roster = frontend->ensemble ? ensemble_roster(frontend->ensemble, arena) : (Roster){0};
    FOR_EACH (colleague, roster)
        if (colleague->id == ensemble_own_id(frontend->ensemble))
            return colleague_name(colleague, arena);
    return str_of(frontend->options.host);
}
