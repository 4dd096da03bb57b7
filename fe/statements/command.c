#include "fe/statements/command.h"
#include "fe/catalog/history.h"
#include "fe/catalog/tables.h"
#include "fe/membership/membership.h"
#include "fe/repair/round.h"
#include "fe/statements/registry.h"

enum { COMMENT_BYTES_MAX = 8192 };

Command command_make(Request *request, const Snapshot *snapshot)
{
    return (Command){.request = request,
                     .parser = request->parser,
                     .arena = request->arena,
                     .snapshot = snapshot,
                     .who = request_account(request),
                     .liveness = membership_liveness(request->frontend->membership)};
}

Routing command_routing(const Command *command)
{
    return (Routing){.snapshot = command->snapshot,
                     .user = command->who,
                     .group = command->request->settings->compute_group,
                     .liveness = command->liveness,
                     .arena = command->arena};
}

typedef struct {
    Frontend *frontend;
    ChangeFunction *apply;
    void *argument;
} Declaration;

static Status change_and_repair(Edit *edit, void *argument, Error *err)
{
    const Declaration *declaration = argument;
    TRY(declaration->apply(edit, declaration->argument, err));
    if (edit_wants_repair(edit)) {
        RepairRound round = round_plan(declaration->frontend, edit_state(edit), edit_arena(edit));
        round_apply(edit, &round);
    }
    return OK;
}

Status command_change(Command *command, ChangeFunction *change, void *argument, Error *err)
{
    Frontend *frontend = command->request->frontend;
    if (!command->previewing)
        return catalog_change_by(frontend->catalog, command->who, change_and_repair,
                                 &(Declaration){frontend, change, argument}, err);
    TRY(snapshot_preview(command->snapshot, change, argument, &command->preview, err));
    return fail(err, ERR_INVALID, "The change is only being explained");
}

void command_describe(const Command *command, Edit *edit)
{
    edit_describe(edit, "%.*s", STR_ARG(command->request->text));
}

Status command_require(const Command *command, Privileges wanted, GrantLevel level, Error *err)
{
    return access_require(command->snapshot, command->who, wanted, level, err);
}

Status command_require_no_gain(const Command *command, GrantLevel from, GrantLevel to, Error *err)
{
    bool could_read = access_privileges(command->snapshot, command->who, to) & PRIV_SELECT;
    return could_read ? command_require(command, PRIV_SELECT, from, err) : OK;
}

static bool has_restricted_writes(const Command *command)
{
    return snapshot_user_properties(command->snapshot, command->who.user)->restrict_writes;
}

Status command_may_allocate(const Command *command, Allocation allocation, Error *err)
{
    if (!has_restricted_writes(command))
        return OK;
    Tags own = access_resource_tags(command->snapshot, command->who, command->arena);
    FOR_EACH (share, allocation)
        if (own.count > 0 && !tags_contain(own, share->tag))
            return fail(
                err, ERR_PRIVILEGE_NEEDED,
                "Access denied: user '%.*s' has restrict_writes_to_resource_tags set, and the replicas {%s} "
                "are not all within the resource tags [%.*s]",
                STR_ARG(command->who.user), allocation_format(allocation, command->arena).data,
                STR_ARG(tags_format(own, command->arena)));
    return OK;
}

Status command_may_fill(const Command *command, const Snapshot *state, const Table *table, Error *err)
{
    Ids groups = table->partitioning && has_restricted_writes(command) ? table_groups(table, command->arena)
                                                                       : (Ids){0};
    FOR_EACH (group, groups)
        TRY(command_may_allocate(command, snapshot_group(state, *group)->allocation, err));
    return OK;
}

Status command_tolerate(Command *command, bool tolerated, Error *err)
{
    if (!tolerated)
        return err->status;
    request_warn(command->request, err->status, "%s", err->message);
    return OK;
}

void require_internal_catalog(Parser *parser, Str catalog)
{
    if (catalog.length > 0 && !str_is(catalog, "internal"))
        parser_fail(parser, ERR_INVALID, "Unknown catalog '%.*s'", STR_ARG(catalog));
}

void require_database(Command *command, Str database)
{
    if (database.length == 0)
        parser_fail(command->parser, ERR_NO_DATABASE, "No database selected");
}

void check_name(Parser *parser, Str name, Status status, const char *kind)
{
    if (name.length == 0 || name.length > NAME_BYTES_MAX || name.data[name.length - 1] == ' ' ||
        memchr(name.data, '\0', name.length))
        parser_fail(parser, status, "Incorrect %s name '%.*s'", kind, STR_ARG(name));
}

GrantLevel parse_table_in(Command *command, Str database)
{
    TableName name = parse_table_name(command->parser);
    GrantLevel table = {name.database.length > 0 ? name.database : database, name.name};
    check_name(command->parser, table.table, ERR_BAD_TABLE_NAME, "table");
    require_internal_catalog(command->parser, name.catalog);
    require_database(command, table.database);
    return table;
}

GrantLevel parse_table(Command *command)
{
    return parse_table_in(command, command->request->database);
}

Str parse_database(Command *command)
{
    Str name = parse_name(command->parser);
    if (parser_accept(command->parser, ".")) {
        require_internal_catalog(command->parser, name);
        name = parse_name(command->parser);
    }
    check_name(command->parser, name, ERR_BAD_DATABASE_NAME, "database");
    return name;
}

bool accept_from(Parser *parser)
{
    return parser_accept(parser, "FROM") || parser_accept(parser, "IN");
}

Str parse_from_database(Command *command)
{
    return accept_from(command->parser) ? parse_database(command) : command->request->database;
}

AccountName parse_user(Command *command)
{
    Parser *parser = command->parser;
    if (parser_accept(parser, "CURRENT_USER ( )") || parser_accept(parser, "CURRENT_USER") ||
        parser_accept(parser, "USER ( )"))
        return command->who;
    AccountName user = parse_account(parser);
    check_name(parser, user.user, ERR_INVALID, "user");
    if (user.host.length == 0)
        user.host = STR("%");
    check_name(parser, user.host, ERR_INVALID, "host");
    return user;
}

void refuse_any(Parser *parser, const Refusal *refusals, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parser_peek(parser, refusals[i].keywords))
            parser_unsupported(parser, refusals[i].feature);
}

Str parse_comment(Parser *parser)
{
    if (!parser_accept(parser, "COMMENT"))
        return (Str){0};
    parser_accept(parser, "=");
    Str comment = parse_string(parser);
    if (comment.length > COMMENT_BYTES_MAX)
        parser_fail(parser, ERR_TOO_LONG, "A comment may have at most %d bytes", COMMENT_BYTES_MAX);
    return comment;
}

bool accept_charset_option(Parser *parser)
{
    ParserMark start = parser_mark(parser);
    parser_accept(parser, "DEFAULT");
    if (!parser_accept(parser, "CHARACTER SET") && !parser_accept(parser, "CHARSET") &&
        !parser_accept(parser, "COLLATE")) {
        parser_restore(parser, start);
        return false;
    }
    parser_accept(parser, "=");
    parse_word(parser);
    return true;
}

Status finish_with_table(Command *command, GrantLevel name, Privileges wanted, const CatalogTable **out,
                         Error *err)
{
    TRY(parser_finish(command->parser));
    return access_table(command->snapshot, command->who, wanted, name.database, name.table, out, err);
}

Status require_kind(const CatalogTable *table, bool view, Error *err)
{
    if (table->is_view == view)
        return OK;
    return fail(err, ERR_WRONG_OBJECT, "'%.*s.%.*s' is not %s", STR_ARG(table->schema.database),
                STR_ARG(table->schema.name), view ? "VIEW" : "BASE TABLE");
}

Str format_account(AccountName name, Arena *arena)
{
    Str user = quote_string(name.user, '\'', arena);
    return account_is_role(name)
               ? user
               : str_format(arena, "%s@%s", user.data, quote_string(name.host, '\'', arena).data);
}

Status require_free_name(const Snapshot *snapshot, GrantLevel name, const Database **database, Error *err)
{
    TRY(require_known_database(snapshot, name.database, database, err));
    if (snapshot_table(snapshot, name.database, name.table))
        return fail(err, ERR_TABLE_EXISTS, "Table '%.*s' already exists", STR_ARG(name.table));
    return OK;
}

Status require_free_database_name(const Snapshot *snapshot, Str name, Error *err)
{
    if (snapshot_database(snapshot, name) || is_information_schema(name))
        return fail(err, ERR_DATABASE_EXISTS, "Can't create database '%.*s'; database exists", STR_ARG(name));
    return OK;
}
