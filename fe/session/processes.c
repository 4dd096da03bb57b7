/* SHOW PROCESSLIST and information_schema.processlist. A user sees their own account's connections, and an
 * administrator everyone's. */
#include "fe/session/processes.h"
#include "fe/catalog/codecs.h"
#include "fe/session/inquiry.h"
#include "fe/session/session.h"
#include "sql/base/clock.h"

enum { BRIEF_CHARACTERS = 100, FULL_CHARACTERS = 16384 };

typedef struct {
    AccountName viewer;
    bool everyone;
    uint32_t characters; /* of each statement */
} ProcessFilter;

typedef struct {
    uint32_t id;
    Str user, client, database, text;
    bool busy, cancelled;
    uint64_t seconds;
    Str frontend;
} Process;
typedef LIST(Process) Processes;

static void filter_message(Codec *codec, void *message)
{
    ProcessFilter *filter = message;
    account_name_codec(codec, &filter->viewer);
    codec_bool(codec, &filter->everyone);
    codec_u32(codec, &filter->characters);
}

static void processes_message(Codec *codec, void *message)
{
    Processes *processes = message;
    CODEC_LIST(codec, processes);
    FOR_EACH (process, *processes) {
        codec_u32(codec, &process->id);
        codec_str(codec, &process->user);
        codec_str(codec, &process->client);
        codec_str(codec, &process->database);
        codec_str(codec, &process->text);
        codec_bool(codec, &process->busy);
        codec_bool(codec, &process->cancelled);
        codec_u64(codec, &process->seconds);
        codec_str(codec, &process->frontend);
    }
}

static Processes own_processes(const Sessions *sessions, const ProcessFilter *filter, Arena *arena)
{
    Processes processes = {0};
    Str frontend = frontend_own_name(sessions->frontend, arena);
    for (const Session *session = sessions->first; session; session = session->next) {
        if (session->is_twin || !session_is_logged_in(session) ||
            !(filter->everyone || account_name_equal(session_account(session), filter->viewer)))
            continue;
        LIST_PUSH(
            arena, &processes,
            (Process){.id = session->id,
                      .user = str_copy(arena, buffer_str(&session->user)),
                      .client = str_format(arena, "%s:%u", session->peer.host, session->peer.port),
                      .database = str_copy(arena, buffer_str(&session->database)),
                      .text = session_shown_text(session, filter->characters, arena),
                      .busy = session->phase == PHASE_BUSY,
                      .cancelled = session->run->cancelled,
                      .seconds = (uint64_t)(clock_monotonic() - session->phase_since) / MICROS_PER_SECOND,
                      .frontend = frontend});
    }
    return processes;
}

Status serve_processes(void *sessions, uint32_t from, Channel *channel, Str body, Error *err)
{
    (void)from;
    Arena arena = {0};
    ProcessFilter filter = {0};
    Status status = message_read(body, filter_message, &arena, &filter, err);
    if (status == OK) {
        Processes processes = own_processes(sessions, &filter, &arena);
        message_answer(channel, MESSAGE_DATA, processes_message, &processes);
    }
    arena_free(&arena);
    return status;
}

typedef struct {
    ProcessFilter filter;
    Arena *arena;
    Processes found;
} Search;

static Status search_on_loop(Session *session, void *argument, Error *err)
{
    (void)err;
    Search *search = argument;
    search->found = own_processes(session->sessions, &search->filter, search->arena);
    return OK;
}

static Processes all_processes(Request *request, AccountName viewer, uint32_t characters, Arena *arena)
{
    Session *session = request->session;
    Search search = {{viewer, sessions_is_admin(session->sessions, viewer), characters}, .arena = arena};
    Error ignored;
    if (session_call_loop(session, search_on_loop, &search, &ignored) != OK)
        return search.found;
    Answers answers = request_ask_all(request, (Inquiry){MESSAGE_PROCESSES, filter_message, &search.filter});
    FOR_EACH (answer, answers) {
        Processes theirs = {0};
        if (message_read(answer->body, processes_message, arena, &theirs, &ignored) == OK)
            FOR_EACH (process, theirs)
                LIST_PUSH(arena, &search.found, *process);
    }
    return search.found;
}

static void list_text_if(Listing *listing, bool exists, Str text)
{
    if (exists)
        listing_text(listing, text);
    else
        listing_null(listing);
}

/* The columns that MySQL has. */
static void list_process(Listing *listing, const Process *process)
{
    listing_number(listing, process->id);
    listing_text(listing, process->user);
    listing_text(listing, process->client);
    list_text_if(listing, process->database.length > 0, process->database);
    listing_constants(listing, !process->busy ? "Sleep" : process->cancelled ? "Killed" : "Query");
    listing_number(listing, process->seconds);
    listing_text(listing, process->busy ? STR("executing") : STR(""));
    list_text_if(listing, process->busy, process->text);
}

void list_processes(Listing *listing, const Command *command)
{
    Processes processes = all_processes(command->request, command->who, FULL_CHARACTERS, listing->arena);
    FOR_EACH (process, processes) {
        list_process(listing, process);
        listing_text(listing, process->frontend);
        listing_constants(listing, process->id == command->request->connection_id ? "Yes" : "No");
    }
}

Status show_processlist(Request *request, Error *err)
{
    Parser *parser = request->parser;
    parser_expect(parser, "SHOW");
    uint32_t characters = parser_accept(parser, "FULL") ? FULL_CHARACTERS : BRIEF_CHARACTERS;
    parser_expect(parser, "PROCESSLIST");
    TRY(parser_finish(parser));

    bool names_frontend = request->frontend->ensemble;
    Listing listing = listing_make(request->arena, "Id:int User Host db Command Time:int State Info");
    if (names_frontend)
        listing_add_column(&listing, STR("FE"));
    Processes processes =
        all_processes(request, session_account(request->session), characters, request->arena);
    FOR_EACH (process, processes) {
        list_process(&listing, process);
        if (names_frontend)
            listing_text(&listing, process->frontend);
    }
    return listing_send(&listing, (ListingFilter){0}, request, err);
}
