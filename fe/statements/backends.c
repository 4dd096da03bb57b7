/* ALTER SYSTEM ADD, MODIFY and DROPP BACKEND. Each acts on all of its backends or none. */
#include "fe/catalog/replicas.h"
#include "fe/statements/properties.h"
#include "sql/types/convert.h"

enum { BACKENDS_MAX = 4096, HOST_BYTES_MAX = 255 };

/* "host:port", or else "id". */
typedef struct {
    Str text, host;
    uint64_t number;
} BackendName;

typedef struct {
    Command *command;
    LIST(BackendName) names;
    Properties properties;
} BackendChange;

static BackendName backend_name(Parser *parser, Str text)
{
    const char *colon = text.length > 0 ? memrchr(text.data, ':', text.length) : NULL;
    size_t number_at = colon ? (size_t)(colon - text.data) + 1 : 0;
    BackendName name = {.text = text, .host = str_slice(text, 0, colon ? number_at - 1 : 0)};
    if (name.host.length > 2 && name.host.data[0] == '[' && name.host.data[name.host.length - 1] == ']')
        name.host = str_slice(name.host, 1, name.host.length - 1);

    Value number = {0};
    bool valid =
        value_parse(type_of(TYPE_BIGINT), str_slice(text, number_at, text.length), &number) == CONVERTED &&
        number.integer > 0 && (!colon || (number.integer <= UINT16_MAX && name.host.length > 0)) &&
        name.host.length <= HOST_BYTES_MAX;
    for (size_t i = 0; i < name.host.length; i++)
        valid &= name.host.data[i] > ' ';
    if (!valid)
        parser_fail(parser, ERR_INVALID,
                    "Invalid host port: '%.*s'. A backend is named \"host:heartbeat_port\"", STR_ARG(text));
    name.number = (uint64_t)number.integer;
    return name;
}

static BackendChange parse_backends(Command *command)
{
    BackendChange change = {.command = command};
    do {
        Str list = parse_string(command->parser), item = STR("");
        str_split(&list, ',', &item);
        do
            LIST_PUSH(command->arena, &change.names, backend_name(command->parser, str_trim(item)));
        while (change.names.count <= BACKENDS_MAX && str_split(&list, ',', &item));
        if (change.names.count > BACKENDS_MAX)
            parser_fail(command->parser, ERR_INVALID, "A statement may name at most %d backends",
                        BACKENDS_MAX);
    } while (parser_accept(command->parser, ","));
    return change;
}

static const Backend *find_backend(const Edit *edit, BackendName name)
{
    return name.host.length > 0 ? snapshot_backend_at(edit_state(edit), name.host, (uint16_t)name.number)
                                : snapshot_backend(edit_state(edit), name.number);
}

static Status require_backend(const Edit *edit, BackendName name, Backend *out, Error *err)
{
    const Backend *backend = find_backend(edit, name);
    if (!backend)
        return fail(err, ERR_INVALID, "backend does not exists[%.*s]", STR_ARG(name.text));
    *out = *backend;
    return OK;
}

static Status set_backend_property(Backend *backend, Property property, Error *err)
{
    if (str_is(property.key, "tag.location")) {
        backend->tag = property.value;
        return tag_check(property.value, err);
    }
    if (str_is(property.key, "disable_query"))
        return property_bool(property, &backend->disable_query, err);
    if (str_is(property.key, "disable_load"))
        return property_bool(property, &backend->disable_load, err);
    return fail(err, ERR_INVALID, "unknown properties setting for key (%.*s)", STR_ARG(property.key));
}

static Status put_backend(Edit *edit, Backend *backend, Properties properties, Error *err)
{
    FOR_EACH (property, properties) {
        TRY(property_check(properties, property, err));
        TRY(set_backend_property(backend, *property, err));
    }
    edit_put(edit, RECORD_BACKEND, backend);
    return OK;
}

static Status finish_change(Edit *edit, const BackendChange *change)
{
    edit_describe(edit, "%.*s", STR_ARG(change->command->request->text));
    replicas_rebalance(edit);
    return OK;
}

static Status change_add(Edit *edit, void *argument, Error *err)
{
    const BackendChange *change = argument;
    FOR_EACH (name, change->names) {
        if (name->host.length == 0)
            return fail(err, ERR_INVALID, "Invalid host port: '%.*s'. ADD BACKEND takes no ids",
                        STR_ARG(name->text));
        const Backend *known = find_backend(edit, *name);
        if (known && known->declared)
            return fail(err, ERR_INVALID, "Same backend already exists[%.*s]", STR_ARG(name->text));
        Backend backend = known ? *known
                                : (Backend){.id = edit_new_ids(edit, 1),
                                            .host = name->host,
                                            .port = (uint16_t)name->number,
                                            .tag = DEFAULT_TAG};
        backend.declared = true;
        edit_remove(edit, RECORD_DROPPED_BACKEND, &backend);
        TRY(put_backend(edit, &backend, change->properties, err));
    }
    return finish_change(edit, change);
}

Status add_backends(Command *command, Error *err)
{
    BackendChange change = parse_backends(command);
    if (parser_accept(command->parser, "PROPERTIES"))
        change.properties = parse_properties(command->parser);
    TRY(parser_finish(command->parser));
    return command_change(command, change_add, &change, err);
}

static Status change_modify(Edit *edit, void *argument, Error *err)
{
    const BackendChange *change = argument;
    FOR_EACH (name, change->names) {
        Backend backend;
        TRY(require_backend(edit, *name, &backend, err));
        TRY(put_backend(edit, &backend, change->properties, err));
    }
    return finish_change(edit, change);
}

Status modify_backends(Command *command, Error *err)
{
    BackendChange change = parse_backends(command);
    if (parser_peek(command->parser, "HOSTNAME"))
        parser_unsupported(command->parser, "MODIFY BACKEND ... HOSTNAME");
    parser_expect(command->parser, "SET");
    change.properties = parse_properties(command->parser);
    TRY(parser_finish(command->parser));
    return command_change(command, change_modify, &change, err);
}

static Status change_drop(Edit *edit, void *argument, Error *err)
{
    const BackendChange *change = argument;
    FOR_EACH (name, change->names) {
        Backend backend;
        TRY(require_backend(edit, *name, &backend, err));
        edit_remove(edit, RECORD_BACKEND, &backend);
        edit_put(edit, RECORD_DROPPED_BACKEND, &backend);
        GarbageList garbage = snapshot_garbage(edit_state(edit), backend.id, edit_arena(edit));
        FOR_EACH (item, garbage)
            edit_remove(edit, RECORD_GARBAGE, *item);
    }
    return finish_change(edit, change);
}

Status dropp_backends(Command *command, Error *err)
{
    BackendChange change = parse_backends(command);
    TRY(parser_finish(command->parser));
    return command_change(command, change_drop, &change, err);
}

Status refuse_drop_backends(Command *command, Error *err)
{
    parse_backends(command);
    TRY(parser_finish(command->parser));
    return fail(err, ERR_INVALID,
                "Dropping a backend loses its replicas at once. If you insist, use DROPP instead of DROP");
}
