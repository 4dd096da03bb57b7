#include "fe/session/inquiry.h"

Answers inquire(Inquirer inquirer, MessageType type, MessageCodec *codec, const void *question)
{
    Answers given = {0};
    if (inquirer.request && inquirer.request->preparing)
        return given;
    Buffer body = message_write(codec, question);
    Answers all = canvass_and_wait(inquirer.frontend,
                                   (Question){type, buffer_str(&body), INQUIRY_MICROS, EVERY_COLLEAGUE},
                                   inquirer.arena);
    buffer_free(&body);
    FOR_EACH (answer, all) {
        const Error *error = &answer->error;
        if (error->status == OK)
            LIST_PUSH(inquirer.arena, &given, *answer);
        else if (inquirer.request)
            request_warn(inquirer.request, ERR_INVALID, "Frontend %s is left out: %s",
                         colleague_name(&answer->from, inquirer.arena).data,
                         error->status == ERR_UNAVAILABLE ? "it does not answer" : error->message);
    }
    return given;
}

Str colleague_name(const Colleague *colleague, Arena *arena)
{
    return str_format(arena, "%.*s:%u", STR_ARG(colleague->host), colleague->mysql_port);
}

Str frontend_own_name(const Frontend *frontend, Arena *arena)
{
    Roster roster = ensemble_roster(frontend->ensemble, arena);
    FOR_EACH (colleague, roster)
        if (colleague->id == ensemble_own_id(frontend->ensemble))
            return colleague_name(colleague, arena);
    return str_of(frontend->options.host);
}
