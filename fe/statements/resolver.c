#include "fe/statements/resolver.h"
#include "fe/statements/metadata/information_schema.h"
#include "fe/txn/load.h"

/* The binder carries a view's definer as opaque bytes: those of its AccountName. */
static Status whose_rights(const Command *command, const RelationRequest *request, AccountName *out,
                           Error *err)
{
    if (!command->snapshot)
        return fail(err, ERR_UNSUPPORTED, "This statement cannot read '%.*s'", STR_ARG(request->name));
    *out = command->who;
    if (request->definer.length > 0)
        memcpy(out, request->definer.data, sizeof *out);
    return OK;
}

static ViewSource view_source(const CatalogTable *table, Arena *arena)
{
    const View *view = &table->view;
    ViewSource source = {.sql = view->sql,
                         .mode = view->mode,
                         .stars = view->stars,
                         .database = view->database,
                         .definer = {(const char *)&view->definer, sizeof view->definer}};
    FOR_EACH (column, table->schema.columns)
        LIST_PUSH(arena, &source.columns, column->name);
    return source;
}

static Status resolve(void *context, const RelationRequest *request, Arena *arena, Relation *out, Error *err)
{
    const Command *command = context;
    AccountName who;
    TRY(whose_rights(command, request, &who, err));
    if (is_information_schema(request->database) && !request->write) {
        Command reader = *command;
        reader.who = who;
        reader.arena = arena;
        *out = (Relation){.kind = RELATION_ROWS};
        return information_schema_rows(&reader, request->name, &out->rows, err);
    }
    const CatalogTable *table = snapshot_table(command->snapshot, request->database, request->name);
    bool is_filling =
        request->write && table && table->pending && table->pending == command->request->connection_id;
    if (!is_filling)
        TRY(access_table(command->snapshot, who, request->write ? PRIV_LOAD : PRIV_SELECT, request->database,
                         request->name, &table, err));
    if (table->is_view && str_equal(request->database, command->defining.database) &&
        str_equal(request->name, command->defining.table))
        return fail(err, ERR_VIEW_RECURSIVE, "`%.*s`.`%.*s` contains view recursion",
                    STR_ARG(request->database), STR_ARG(request->name));
    if (request->write) {
        TRY(require_kind(table, false, err));
        TRY(command_may_fill(command, command->snapshot, &table->schema, err));
    }
    if (!request->write && !table->is_view)
        LIST_PUSH(command->request->arena, &command->request->tables_read, table->schema.id);
    *out = table->is_view ? (Relation){.kind = RELATION_VIEW, .view = view_source(table, arena)}
                          : (Relation){.kind = RELATION_TABLE, .table = &table->schema};
    return OK;
}

static Status table_function(void *context, const RelationRequest *request, Properties arguments,
                             Arena *arena, MemoryRows *out, Error *err)
{
    static const struct {
        const char *name;
        Listing (*list)(Command *command);
    } functions[] = {{"backends", list_backends}, {"frontends", list_frontends}};

    Command command = *(Command *)context;
    command.arena = arena;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!str_is(request->name, functions[i].name))
            continue;
        TRY(whose_rights(context, request, &command.who, err));
        TRY(command_require(&command, PRIV_NODE | PRIV_ADMIN, WHOLE_CLUSTER, err));
        if (arguments.count > 0)
            return fail(err, ERR_ARGUMENT_COUNT, "%s() takes no arguments", functions[i].name);
        Listing listing = functions[i].list(&command);
        *out = listing_rows(&listing);
        return OK;
    }
    return fail(err, ERR_UNKNOWN_FUNCTION, "Table function %.*s does not exist", STR_ARG(request->name));
}

static Status variable(void *context, VariableName name, Arena *arena, Expr **out, Error *err)
{
    (void)arena;
    return request_variable(((Command *)context)->request, name, out, err);
}

static Expr *session_function(void *context, Str name, Arena *arena)
{
    (void)arena;
    return request_function(((Command *)context)->request, name);
}

static Status take_numbers(void *context, const Table *table, NumberRange *range, Error *err)
{
    Request *request = ((Command *)context)->request;
    TRY(request_require_leader(request, err));
    return numbers_take(&request->frontend->loads->numbers, catalog_table_of(table), range, err);
}

BindHost command_bind_host(Command *command)
{
    const Request *request = command->request;
    return (BindHost){.context = command,
                      .database = request->database,
                      .eval = request->context,
                      .parameters = request->parameters,
                      .partial_update = request->settings->partial_update,
                      .resolve = resolve,
                      .table_function = table_function,
                      .variable = variable,
                      .session_function = session_function,
                      .take_numbers = request->preparing ? NULL : take_numbers,
                      .keeps_zero = request->settings->no_auto_value_on_zero};
}

BindHost statement_bind_host(Request *request, const Snapshot *snapshot)
{
    Command *command = arena_new(request->arena, Command);
    *command = command_make(request, snapshot);
    return command_bind_host(command);
}
