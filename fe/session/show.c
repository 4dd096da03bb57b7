/* The SHOW statements about sessions. Each parser stands at the word SHOW. */
#include "fe/session/activity.h"
#include "fe/session/session.h"
#include "fe/statements/listing.h"

/* SHOW [GLOBAL | SESSION] word [LIKE ... | WHERE ...] */
static Status parse_scoped(Parser *parser, const char *word, bool *global, ListingFilter *filter)
{
    parser_expect(parser, "SHOW");
    *global = parser_accept(parser, "GLOBAL");
    parser_accept(parser, "SESSION");
    parser_expect(parser, word);
    *filter = parse_listing_filter(parser);
    return parser_finish(parser);
}

Status show_variables(Request *request, Error *err)
{
    bool global;
    ListingFilter filter;
    TRY(parse_scoped(request->parser, "VARIABLES", &global, &filter));
    Listing listing = listing_make(request->arena, "Variable_name Value");
    for (size_t i = 0; i < system_variable_count; i++) {
        const SystemVariable *variable = &system_variables[i];
        listing_text(&listing, str_of(variable->name));
        listing_text(&listing,
                     variables_text(&request->session->variables, variable, global, request->arena));
    }
    return listing_send(&listing, filter, request, err);
}

static void add_counter(Listing *listing, const char *name, uint64_t value)
{
    listing_text(listing, str_of(name));
    listing_number(listing, value);
}

static Status list_status(Session *session, void *listing, Error *err)
{
    (void)err;
    const Sessions *sessions = session->sessions;
    const char *cipher = session->connection ? connection_cipher(session->connection) : NULL;
    add_counter(listing, "Aborted_connects", sessions->refusals);
    listing_constants(listing, session->compression ? "Compression|ON" : "Compression|OFF");
    add_counter(listing, "Connections", sessions->connections);
    add_counter(listing, "Memory_used", session->frontend->budget.used);
    add_counter(listing, "Questions", sessions->questions);
    listing_text(listing, STR("Ssl_cipher"));
    listing_text(listing, str_of(cipher ? cipher : ""));
    add_counter(listing, "Threads_connected", sessions->count);
    add_counter(listing, "Threads_running", sessions_count(sessions).running);
    add_counter(listing, "Uptime", sessions_uptime(sessions));
    return OK;
}

Status show_status(Request *request, Error *err)
{
    bool global;
    ListingFilter filter;
    TRY(parse_scoped(request->parser, "STATUS", &global, &filter));
    Listing listing = listing_make(request->arena, "Variable_name Value");
    TRY(session_call_loop(request->session, list_status, &listing, err));
    return listing_send(&listing, filter, request, err);
}

typedef struct {
    const char *title;
    TypeId type;
} Heading;

/* Not a Listing, since clients compute with some of these columns. */
static void begin_table(Request *request, const Heading *headings, size_t count)
{
    ResultColumns columns = {0};
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(request->arena, &columns,
                  (ResultColumn){.name = str_of(headings[i].title),
                                 .type = type_of(headings[i].type),
                                 .nullable = true});
    request_table(request, columns);
}

Status show_warnings(Request *request, Error *err)
{
    (void)err;
    Parser *parser = request->parser;
    parser_expect(parser, "SHOW");
    bool errors_only = str_is(parser_take(parser), "ERRORS");
    uint64_t limit = parser_accept(parser, "LIMIT") ? parse_unsigned(parser) : UINT64_MAX;
    TRY(parser_finish(parser));

    static const Heading HEADINGS[] = {{"Level", TYPE_STRING}, {"Code", TYPE_INT}, {"Message", TYPE_STRING}};
    begin_table(request, HEADINGS, COUNT_OF(HEADINGS));
    FOR_EACH (warning, request->session->warnings.kept) {
        Str level = str_of(warning->level);
        if (limit == 0 || (errors_only && !str_is(level, "Error")))
            continue;
        limit--;
        request_row(request,
                    (Value[]){{.text = level}, {.integer = warning->code}, {.text = warning->message}});
    }
    return OK;
}
