/* CREATE TABLE, with columns, AS a query or LIKE another table. */
#include "fe/catalog/catalog.h"
#include "fe/catalog/changes.h"
#include "fe/catalog/tables.h"
#include "fe/query/query.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/schema/sequence_column.h"
#include "fe/statements/schema/table_definition.h"
#include "fe/statements/table_groups/table_groups.h"
#include "sql/base/log.h"

typedef struct {
    Command *command;
    GrantLevel name;
    CatalogTable table;
    GroupWish wish;
    StreamOrder *stream; /* that is to fill it, or NULL */
    PartitionSpecs partitions;
    const Partitioning *model; /* for LIKE, instead of those */
} NewTable;

static Status change_create(Edit *edit, void *argument, Error *err)
{
    NewTable *new = argument;
    const Database *database;
    TRY(require_free_name(edit_state(edit), new->name, &database, err));
    TableGroup group;
    TRY(group_for_table(new->command, edit, database, &new->table.schema, new->wish, &group, err));
    TRY(command_may_allocate(new->command, group.allocation, err));
    TRY(require_vault_usage(new->command, edit_state(edit), group.vault, err));
    TRY(check_min_load_replicas(new->table.min_load_replicas, group.allocation, err));
    new->table.schema.database = new->name.database;
    new->table.schema.name = new->name.table;
    edit_describe(edit, "create table %.*s.%.*s", STR_ARG(new->name.database), STR_ARG(new->name.table));
    edit_add_table(edit, new->table, &group);
    const CatalogTable *made = snapshot_table(edit_state(edit), new->name.database, new->name.table);
    new->table.schema.id = made->schema.id;
    if (table_is_partitioned(&made->schema))
        TRY(new->model ? add_partitions_like(new->command, edit, made, new->model, err)
                       : add_partitions(new->command, edit, made, new->partitions, err));
    return apply_dynamic_rule(new->command, edit, made->schema.id, err);
}

static Status copy_definition(Command *command, GrantLevel model_name, NewTable *new, Error *err)
{
    const CatalogTable *model;
    TRY(finish_with_table(command, model_name, PRIV_SELECT, &model, err));
    TRY(require_kind(model, false, err));
    new->table = *model;
    new->model = model->schema.partitioning;
    table_copy_partitioning(&new->table, command->arena)->partitions.count = 0;
    const TableGroup *group = snapshot_group(command->snapshot, model->schema.group);
    new->wish = group->kind == GROUP_DEFAULT ? (GroupWish){.has_vault = true, .vault = group->vault}
                                             : group_as_wish(group);
    return OK;
}

static Status apply_definition(Command *command, TableDefinition *definition, NewTable *new, Error *err)
{
    PropertyValues values;
    TRY(properties_read(command, definition->properties, OF_NEW_TABLE, &values, err));
    bool is_filled = definition->query || new->stream;
    if (is_filled)
        TRY(command_require(command, PRIV_LOAD, new->name, err));
    if (definition->query) {
        BindHost host = command_bind_host(command);
        Bound bound;
        TRY(bind_query(&host, definition->query, command->arena, &bound, err));
        TRY(schema_from_outputs(&definition->schema, bound.outputs, definition->column_names, command->arena,
                                err));
    }
    TRY(definition_resolve(command, definition, values.without_keys, err));
    if (values.sequence.key.data)
        TRY(schema_add_sequence(&definition->schema, values.sequence, command->arena, err));
    TRY(schema_partition(&definition->schema, &definition->partitioning, command->arena, err));
    new->partitions = definition->partitioning.specs;
    TRY(specs_read_properties(command, new->partitions, err));
    new->table = (CatalogTable){.schema = definition->schema,
                                .comment = definition->comment,
                                .pending = is_filled ? command->request->connection_id : 0,
                                .min_load_replicas = values.min_load_replicas,
                                .properties = values.kept};
    new->wish = values.group;
    new->wish.buckets = definition->buckets;
    new->wish.allocation = values.allocation;
    return OK;
}

static void abandon(Request *request, void *table)
{
    Error err;
    if (catalog_change(request->frontend->catalog, change_abandon_table, table, &err) != OK)
        log_error("%s", err.message); /* the next start drops it */
}

/* The table stays pending, seen by no one else, until the load commits. */
static Status fill(Command *command, const NewTable *new, Str query, Error *err)
{
    Arena *arena = command->arena;
    Str insert = str_format(arena, "INSERT INTO %s.%s ", quote_name(new->name.database, arena).data,
                            quote_name(new->name.table, arena).data);
    request_set_timeout(command->request, command->request->settings->insert_timeout);
    Buffer text = {0};
    buffer_append_str(&text, insert);
    buffer_append_str(&text, query);
    return query_insert(command->request, buffer_finish(&text, arena), abandon,
                        arena_copy(arena, &new->table, sizeof new->table), err);
}

static Status create(Command *command, NewTable *new, Error *err)
{
    Parser *parser = command->parser;
    bool enclosed = parser_accept(parser, "( LIKE"), is_like = enclosed || parser_accept(parser, "LIKE");
    GrantLevel model = is_like ? parse_table(command) : (GrantLevel){0};
    TableDefinition definition = is_like ? (TableDefinition){0} : parse_table_definition(parser);
    if (enclosed)
        parser_expect(parser, ")");
    TRY(parser_finish(parser));
    TRY(command_require(command, PRIV_CREATE, new->name, err));
    TRY(is_like ? copy_definition(command, model, new, err)
                : apply_definition(command, &definition, new, err));
    TRY(command_change(command, change_create, new, err));
    return definition.query ? fill(command, new, definition.query_text, err) : OK;
}

Status create_table(Command *command, Error *err)
{
    bool if_absent = parser_accept(command->parser, "IF NOT EXISTS");
    NewTable new = {.command = command, .name = parse_table(command)};
    Status status = parser_accept(command->parser, "CLONE") ? clone_table(command, new.name, if_absent, err)
                                                            : create(command, &new, err);
    return status == ERR_TABLE_EXISTS ? command_tolerate(command, if_absent, err) : status;
}

static Status create_for_load(Command *command, NewTable *new, Error *err)
{
    Arena *arena = command->arena;
    Str text = str_format(arena, "%s %.*s", quote_name(new->name.table, arena).data,
                          STR_ARG(new->stream->definition));
    Parser parser = parser_make(text, (SqlMode){0}, arena, err);
    parse_name(&parser); /* which checks it */
    check_name(&parser, new->name.table, ERR_BAD_TABLE_NAME, "table");
    TableDefinition definition = parse_table_definition(&parser);
    if (definition.query)
        parser_unsupported(&parser, "A query in create_table");
    TRY(parser_finish(&parser));
    TRY(command_require(command, PRIV_CREATE, new->name, err));
    TRY(apply_definition(command, &definition, new, err));
    TRY(command_change(command, change_create, new, err));
    return query_stream_load(command->request, new->stream, abandon,
                             arena_copy(command->arena, &new->table, sizeof new->table), err);
}

Status create_table_for_load(Request *request, StreamOrder *order, Error *err)
{
    Command command = command_make(request, catalog_snapshot(request->frontend->catalog));
    NewTable new = {.command = &command, .name = {order->table.database, order->table.name}, .stream = order};
    Status status = snapshot_table(command.snapshot, new.name.database, new.name.table)
                        ? query_stream_load(request, order, NULL, NULL, err)
                        : create_for_load(&command, &new, err);
    snapshot_release(command.snapshot);
    return status;
}
