/* SAVEPOINT, RELEASE SAVEPOINT and ROLLBACK TO. */
#include "fe/session/session.h"
#include <stdlib.h>

enum { SAVEPOINTS_MAX = 1024 };

struct NamedSavepoint {
    NamedSavepoint *earlier;
    Arena arena;
    Str name;
    Savepoint saved;
};

static void drop_savepoint(SessionTransaction *state, NamedSavepoint **link)
{
    NamedSavepoint *savepoint = *link;
    *link = savepoint->earlier;
    state->savepoint_count--;
    arena_free(&savepoint->arena);
    free(savepoint);
}

void savepoints_clear(SessionTransaction *state)
{
    while (state->savepoints)
        drop_savepoint(state, &state->savepoints);
}

static NamedSavepoint **find_savepoint(SessionTransaction *state, Str name)
{
    NamedSavepoint **link = &state->savepoints;
    while (*link && !str_equal_fold((*link)->name, name))
        link = &(*link)->earlier;
    return link;
}

static NamedSavepoint *add_savepoint(Session *session, Str name)
{
    SessionTransaction *state = &session->transaction;
    NamedSavepoint *savepoint = heap_new(sizeof *savepoint);
    *savepoint =
        (NamedSavepoint){.earlier = state->savepoints, .arena = arena_make(&session->frontend->budget)};
    savepoint->name = str_copy(&savepoint->arena, name);
    state->savepoints = savepoint;
    state->savepoint_count++;
    return savepoint;
}

Names savepoints_export(const SessionTransaction *state, Arena *arena)
{
    Names names = {0};
    for (const NamedSavepoint *savepoint = state->savepoints; savepoint; savepoint = savepoint->earlier)
        LIST_PUSH(arena, &names, savepoint->name);
    return names;
}

void savepoints_import(Session *session, Names names)
{
    for (size_t i = names.count; i-- > 0;)
        add_savepoint(session, names.items[i]);
}

Status set_savepoint(Request *request, Error *err)
{
    SessionTransaction *state = &request->session->transaction;
    Str name = parse_name(request->parser);
    TRY(parser_finish(request->parser));
    if (request_commits_by_itself(request))
        return OK;
    NamedSavepoint **namesake = find_savepoint(state, name);
    if (*namesake)
        drop_savepoint(state, namesake);
    if (state->savepoint_count == SAVEPOINTS_MAX)
        return fail(err, ERR_USER_LIMIT, "A transaction may have at most %d savepoints", SAVEPOINTS_MAX);
    NamedSavepoint *savepoint = add_savepoint(request->session, name);
    if (state->writes)
        savepoint->saved = transaction_save(state->writes, &savepoint->arena);
    return OK;
}

/* Ends the statement, and leaves the savepoint that it names as the latest. */
static Status unwind_to_savepoint(Request *request, Error *err)
{
    SessionTransaction *state = &request->session->transaction;
    Str name = parse_name(request->parser);
    TRY(parser_finish(request->parser));
    const NamedSavepoint *named = *find_savepoint(state, name);
    if (!named)
        return fail(err, ERR_UNKNOWN_FUNCTION, "SAVEPOINT %.*s does not exist", STR_ARG(name));
    while (state->savepoints != named)
        drop_savepoint(state, &state->savepoints);
    return OK;
}

Status release_savepoint(Request *request, Error *err)
{
    SessionTransaction *state = &request->session->transaction;
    TRY(unwind_to_savepoint(request, err));
    drop_savepoint(state, &state->savepoints);
    return OK;
}

static Status restore_on_loop(Session *session, void *unused, Error *err)
{
    (void)unused, (void)err;
    transaction_restore(session->transaction.writes, session->transaction.savepoints->saved);
    return OK;
}

Status roll_back_to_savepoint(Request *request, Error *err)
{
    parser_accept(request->parser, "SAVEPOINT");
    TRY(unwind_to_savepoint(request, err));
    return request_transaction(request) ? session_call_loop(request->session, restore_on_loop, NULL, err)
                                        : OK;
}
