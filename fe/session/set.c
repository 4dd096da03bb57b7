/* SET. Every assignment is parsed, then every one is evaluated and checked, and only then is any made. */
#include "fe/catalog/edit.h"
#include "fe/catalog/history.h"
#include "fe/session/session.h"
#include "fe/statements/resolver.h"
#include "sql/eval/program.h"

typedef struct {
    VariableName target;
    AstExpr *expr;
    Expr *value; /* neither of these means DEFAULT */
    const SystemVariable *variable;
    Str text;
} Assignment;
typedef LIST(Assignment) Assignments;

static Expr *word_constant(Arena *arena, Str word)
{
    return expr_constant(arena, type_of(TYPE_STRING), (Value){.text = word});
}

/* A NULL word means DEFAULT. */
static void assign_word(Parser *parser, VariableScope scope, const char *name, const Str *word,
                        Assignments *out)
{
    LIST_PUSH(parser->arena, out,
              (Assignment){.target = {scope, str_of(name)},
                           .value = word ? word_constant(parser->arena, *word) : NULL});
}

static void parse_names(Parser *parser, Assignments *out)
{
    Str name = parse_word(parser);
    const Str *chosen = str_is(name, "DEFAULT") ? NULL : &name;
    assign_word(parser, VARIABLE_SESSION, "character_set_client", chosen, out);
    assign_word(parser, VARIABLE_SESSION, "character_set_connection", chosen, out);
    assign_word(parser, VARIABLE_SESSION, "character_set_results", chosen, out);
    if (parser_accept(parser, "COLLATE")) {
        Str collation = parse_word(parser);
        assign_word(parser, VARIABLE_SESSION, "collation_connection",
                    str_is(collation, "DEFAULT") ? NULL : &collation, out);
    }
}

static void parse_transaction_trait(Parser *parser, VariableScope scope, Assignments *out)
{
    static const struct {
        const char *words, *variable, *value;
    } TRAITS[] = {
        {"ISOLATION LEVEL READ UNCOMMITTED", "transaction_isolation", "READ-UNCOMMITTED"},
        {"ISOLATION LEVEL READ COMMITTED", "transaction_isolation", "READ-COMMITTED"},
        {"ISOLATION LEVEL REPEATABLE READ", "transaction_isolation", "REPEATABLE-READ"},
        {"ISOLATION LEVEL SERIALIZABLE", "transaction_isolation", "SERIALIZABLE"},
        {"READ ONLY", "transaction_read_only", "ON"},
        {"READ WRITE", "transaction_read_only", "OFF"},
    };
    if (scope == VARIABLE_SYSTEM && parser_peek(parser, "READ ONLY"))
        parser_unsupported(parser,
                           "SET TRANSACTION READ ONLY without SESSION (use START TRANSACTION READ ONLY)");
    for (size_t i = 0; i < COUNT_OF(TRAITS); i++)
        if (parser_accept(parser, TRAITS[i].words)) {
            Str value = str_of(TRAITS[i].value);
            assign_word(parser, scope, TRAITS[i].variable, &value, out);
            return;
        }
    parser_expected(parser, "an isolation level, READ ONLY or READ WRITE");
}

/* A system variable takes a lone word as text: ON, utf8mb4. */
static void parse_value(Parser *parser, Assignment *assignment)
{
    ParserMark start = parser_mark(parser);
    TokenKind kind = parser_token_kind(parser);
    if (assignment->target.scope != VARIABLE_USER && (kind == TOKEN_WORD || kind == TOKEN_QUOTED_NAME)) {
        Str word = parser_take(parser);
        if ((parser_at_end(parser) || parser_peek(parser, ",")) && !str_is(word, "NULL")) {
            assignment->value = str_is(word, "DEFAULT") ? NULL : word_constant(parser->arena, word);
            return;
        }
        parser_restore(parser, start);
    }
    assignment->expr = parse_expr(parser);
}

static void parse_assignment(Parser *parser, VariableScope scope, Assignments *out)
{
    Assignment assignment = {.target.scope = scope};
    if (!parse_variable(parser, &assignment.target))
        assignment.target.name = parse_name(parser);
    if (!parser_accept(parser, ":="))
        parser_expect(parser, "=");
    parse_value(parser, &assignment);
    LIST_PUSH(parser->arena, out, assignment);
}

static Assignments parse_set(Parser *parser)
{
    Assignments assignments = {0};
    VariableScope scope = VARIABLE_SYSTEM; /* the last one named holds for those that follow */
    do {
        if (parser_accept(parser, "GLOBAL"))
            scope = VARIABLE_GLOBAL;
        else if (parser_accept(parser, "SESSION") || parser_accept(parser, "LOCAL"))
            scope = VARIABLE_SESSION;

        if (parser_accept(parser, "TRANSACTION")) {
            do
                parse_transaction_trait(parser, scope, &assignments);
            while (parser_accept(parser, ","));
        } else if (parser_accept(parser, "NAMES") || parser_accept(parser, "CHARACTER SET") ||
                   parser_accept(parser, "CHARSET")) {
            parse_names(parser, &assignments);
        } else {
            parse_assignment(parser, scope, &assignments);
        }
    } while (parser_accept(parser, ","));
    return assignments;
}

static Status evaluate(Request *request, const AstExpr *ast, Expr **out, Error *err)
{
    BindHost host = statement_bind_host(request, NULL);
    Expr *expr;
    TRY(bind_constant(&host, ast, request->arena, &expr, err));
    Value value;
    TRY(expr_evaluate(expr, &request->context, request->arena, &value, err));
    *out = expr_constant(request->arena, expr->type, value);
    return OK;
}

static Status check(Request *request, Assignment *assignment, Error *err)
{
    if (assignment->expr)
        TRY(evaluate(request, assignment->expr, &assignment->value, err));
    if (assignment->target.scope == VARIABLE_USER)
        return OK;

    TRY(system_variable_find(assignment->target.name, &assignment->variable, err));
    const SystemVariable *variable = assignment->variable;
    bool global = assignment->target.scope == VARIABLE_GLOBAL;
    if (variable->use == USE_READ_ONLY)
        return fail(err, ERR_READ_ONLY_VARIABLE, "Variable '%s' is a read only variable", variable->name);
    if (global && variable->use == USE_SESSION_ONLY)
        return fail(err, ERR_VARIABLE_VALUE,
                    "Variable '%s' is a SESSION variable and can't be used with SET GLOBAL", variable->name);
    if (global && !session_is_admin(request->session))
        return fail(err, ERR_PRIVILEGE_NEEDED,
                    "Access denied; you need (at least one of) the ADMIN privilege(s) for this operation");
    if (global)
        TRY(gate_check(request->session, err));
    if (variable->use == USE_IGNORED)
        request_warn(request, ERR_UNSUPPORTED, "Variable '%s' has no effect", variable->name);
    if (assignment->value)
        return system_variable_check(variable, request, assignment->value, &assignment->text, err);
    assignment->text = global ? str_of(variable->initial)
                              : variables_text(&request->session->variables, variable, true, request->arena);
    return OK;
}

static bool is_global(const Assignment *assignment)
{
    return assignment->target.scope == VARIABLE_GLOBAL;
}

static Status change_set_globals(Edit *edit, void *argument, Error *err)
{
    enum { DESCRIBED_BYTES = 512 };
    (void)err;
    Str names = STR("");
    FOR_EACH (assignment, *(const Assignments *)argument) {
        if (!is_global(assignment))
            continue;
        Property stored = {.key = str_of(assignment->variable->name), .value = assignment->text};
        if (assignment->value)
            edit_put(edit, RECORD_VARIABLE, &stored);
        else
            edit_remove(edit, RECORD_VARIABLE, &stored);
        if (names.length < DESCRIBED_BYTES)
            names = str_format(edit_arena(edit), "%s %s", names.data, assignment->variable->name);
    }
    edit_describe(edit, "set global%s", names.data);
    return OK;
}

Status set_variables(Request *request, Error *err)
{
    Session *session = request->session;
    Variables *variables = &session->variables;
    Assignments assignments = parse_set(request->parser);
    TRY(parser_finish(request->parser));
    bool any_global = false;
    FOR_EACH (assignment, assignments) {
        TRY(check(request, assignment, err));
        any_global |= is_global(assignment);
    }

    if (any_global) {
        TRY(request_require_leader(request, err));
        TRY(catalog_change_by(session->frontend->catalog, session_account(session), change_set_globals,
                              &assignments, err));
    }
    FOR_EACH (assignment, assignments)
        if (assignment->target.scope == VARIABLE_USER)
            TRY(variables_set_own(variables, assignment->target.name, assignment->value, err));
    bool was_automatic = variables->autocommit;
    FOR_EACH (assignment, assignments)
        if (assignment->variable && !is_global(assignment))
            variables_set(variables, assignment->variable, assignment->text, assignment->value != NULL);
    if (variables->autocommit && !was_automatic)
        session_commit(request);
    return OK;
}
