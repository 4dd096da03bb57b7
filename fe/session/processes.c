#include "fe/session/processes.h"
#include "fe/catalog/access.h"
#include "fe/catalog/codecs.h"
#include "fe/session/inquiry.h"
#include "fe/session/session.h"
#include "sql/base/clock.h"

static void filter_message(Codec *codec, void *message)
{
    ProcessFilter *filter = message;
    account_name_codec(codec, &filter->viewer);
    codec_bool(codec, &filter->only_busy);
    codec_u32(codec, &filter->characters);
}

static void processes_message(Codec *codec, void *message)
{
    Processes *processes = message;
    CODEC_LIST(codec, processes);
    FOR_EACH (process, *processes) {
        codec_u32(codec, &process->id);
        account_name_codec(codec, &process->account);
        codec_str(codec, &process->client);
        codec_str(codec, &process->database);
        codec_str(codec, &process->text);
        codec_bool(codec, &process->busy);
        codec_bool(codec, &process->cancelled);
        codec_i64(codec, &process->started);
        codec_i64(codec, &process->micros);
        codec_str(codec, &process->frontend);
    }
}

static Process describe(const Session *session, size_t characters, Arena *arena)
{
    AccountName account = session_account(session);
    return (Process){.id = session->id,
                     .account = {str_copy(arena, account.user), str_copy(arena, account.host)},
                     .client = str_format(arena, "%s:%u", session->peer.host, session->peer.port),
                     .database = str_copy(arena, buffer_str(&session->database)),
                     .text = session_shown_text(session, characters, arena),
                     .busy = session->phase == PHASE_BUSY,
                     .cancelled = session->run->cancelled,
                     .started = session->phase_since,
                     .micros = clock_monotonic() - session->phase_since};
}

Processes own_processes(const Sessions *sessions, const ProcessFilter *filter, Arena *arena)
{
    Processes processes = {0};
    bool sees_all = sessions_is_admin(sessions, filter->viewer);
    for (const Session *session = sessions->first; session; session = session->next)
        if (!session->is_twin &&
            (filter->only_busy ? session->phase == PHASE_BUSY : session_is_logged_in(session)) &&
            (sees_all || account_name_equal(session_account(session), filter->viewer)))
            LIST_PUSH(arena, &processes, describe(session, filter->characters, arena));
    Str frontend = frontend_own_name(sessions->frontend, arena);
    FOR_EACH (process, processes)
        process->frontend = frontend;
    return processes;
}

Status serve_processes(void *sessions, const ColleagueCall *call, Error *err)
{
    ProcessFilter filter = {0};
    TRY(message_read(call->body, filter_message, call->scratch, &filter, err));
    Processes processes = own_processes(sessions, &filter, call->scratch);
    message_answer(call->channel, MESSAGE_DATA, processes_message, &processes);
    return OK;
}

void add_other_processes(Inquirer inquirer, const ProcessFilter *filter, Processes *processes)
{
    Answers answers = inquire(inquirer, MESSAGE_PROCESSES, filter_message, filter);
    FOR_EACH (answer, answers) {
        Processes theirs = {0};
        if (message_read(answer->body, processes_message, inquirer.arena, &theirs, &(Error){0}) == OK)
            FOR_EACH (process, theirs)
                LIST_PUSH(inquirer.arena, processes, *process);
    }
}
