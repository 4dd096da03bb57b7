#include "fe/session/processlist.h"
#include "fe/session/processes.h"
#include "fe/session/session.h"

enum { BRIEF_CHARACTERS = 100, FULL_CHARACTERS = 16384 };

typedef struct {
    ProcessFilter filter;
    Processes found;
} Search;

static Status search_on_loop(Session *session, void *argument, Error *err)
{
    (void)err;
    Search *search = argument;
    search->found = own_processes(session->sessions, &search->filter, &session->run->arena);
    return OK;
}

static Processes all_processes(Request *request, AccountName viewer, uint32_t characters)
{
    Search search = {.filter = {.viewer = viewer, .characters = characters}};
    if (session_call_loop(request->session, search_on_loop, &search, &(Error){0}) == OK)
        add_other_processes(request_inquirer(request), &search.filter, &search.found);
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
    listing_text(listing, process->account.user);
    listing_text(listing, process->client);
    list_text_if(listing, process->database.length > 0, process->database);
    listing_constants(listing, !process->busy ? "Sleep" : process->cancelled ? "Killed" : "Query");
    listing_number(listing, (uint64_t)process->micros / MICROS_PER_SECOND);
    listing_text(listing, process->busy ? STR("executing") : STR(""));
    list_text_if(listing, process->busy, process->text);
}

void list_processes(Listing *listing, const Command *command)
{
    Processes processes = all_processes(command->request, command->who, FULL_CHARACTERS);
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
    Processes processes = all_processes(request, session_account(request->session), characters);
    FOR_EACH (process, processes) {
        list_process(&listing, process);
        if (names_frontend)
            listing_text(&listing, process->frontend);
    }
    return listing_send(&listing, (ListingFilter){0}, request, err);
}
