/* SET_VAR hints, which give one statement a workload group, a compute group or limits. All other hints are
 * ignored. */
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "proto/config/options.h"

#define HINT_OPENING "/*+"

/* As with SET, it cannot go past the user's `property`, if that is set. */
static void set_limit(uint64_t *limit, Str text, uint64_t most, uint64_t property)
{
    uint64_t number;
    if (quantity_parse(text, &number) && number > 0)
        *limit = MIN(number, property ? MIN(property, most) : most);
}

static void set_variable(Settings *settings, Property given, const UserProperties *user)
{
    if (str_is(given.key, "workload_group"))
        settings->workload_group = given.value;
    else if (str_is(given.key, "compute_group") || str_is(given.key, "cloud_cluster"))
        settings->compute_group = given.value;
    else if (str_is(given.key, "query_tags"))
        settings->query_tags = given.value;
    else if (str_is(given.key, "bypass_workload_group"))
        settings->bypasses_queue =
            str_is(given.value, "true") || str_is(given.value, "on") || str_is(given.value, "1");
    else if (str_is(given.key, "query_timeout"))
        set_limit(&settings->query_timeout, given.value, TIMEOUT_SECONDS_MAX, user->query_timeout);
    else if (str_is(given.key, "insert_timeout"))
        set_limit(&settings->insert_timeout, given.value, TIMEOUT_SECONDS_MAX, user->insert_timeout);
    else if (str_is(given.key, "exec_mem_limit"))
        set_limit(&settings->exec_mem_limit, given.value, UINT64_MAX, user->exec_mem_limit);
}

/* Looks for `name = value` within SET_VAR( ), so that what it does not know may have any form. */
static void read_hint(Run *run, Str hint)
{
    const Snapshot *snapshot = catalog_snapshot(run->session->frontend->catalog);
    const UserProperties *user = snapshot_user_properties(snapshot, run->request.identity.user);
    Error ignored;
    Parser parser = parser_make(hint, run->settings.sql_mode, &run->arena, &ignored);
    bool within = false;
    while (!parser_at_end(&parser)) {
        within |= parser_accept(&parser, "SET_VAR (");
        Str word = parser_take(&parser);
        if (within && parser_accept(&parser, "="))
            set_variable(&run->settings, (Property){word, parser_take(&parser)}, user);
        within &= !str_is(word, ")");
    }
    snapshot_release(snapshot);
}

void hints_apply(Run *run)
{
    Str head = str_slice(run->request.text, 0, MIN(run->request.text.length, SHORT_STATEMENT_BYTES));
    if (head.length == 0 || !memchr(head.data, '+', head.length) ||
        !memmem(head.data, head.length, HINT_OPENING, strlen(HINT_OPENING)))
        return;
    Lexer lexer = lexer_make(head, run->settings.sql_mode);
    for (Token token = lexer_next(&lexer); token.kind != TOKEN_END;) {
        const char *end = token.text.data + token.text.length;
        token = lexer_next(&lexer);
        const char *next = token.kind == TOKEN_END ? head.data + head.length : token.text.data;
        Str gap = str_trim((Str){end, (size_t)(next - end)});
        if (str_starts_with(gap, STR(HINT_OPENING)))
            read_hint(run, str_slice(gap, strlen(HINT_OPENING), gap.length));
    }
}
