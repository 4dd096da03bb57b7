/* ALTER SYSTEM ADD, MODIFY, DECOMMISSION and DROPP BACKEND. Each acts on all of its backends or none. */
#include "fe/repair/report.h"
#include "fe/statements/schema/properties.h"
#include "sql/types/convert.h"

enum { BACKENDS_MAX = 4096, HOST_BYTES_MAX = 255, WARNINGS_MAX = 20 };

/* "host:port", or else "id". */
typedef struct {
    Str text, host;
    uint64_t number;
} BackendName;

typedef struct BackendChange BackendChange;
typedef Status BackendStep(Edit *edit, const BackendChange *change, BackendName name, Error *err);

struct BackendChange {
    Command *command;
    LIST(BackendName) names;
    BackendStep *step; /* for change_each */
    Properties properties;
    Str hostname;
};

static bool is_host(Str host)
{
    for (size_t i = 0; i < host.length; i++)
        if (host.data[i] <= ' ')
            return false;
    return host.length > 0 && host.length <= HOST_BYTES_MAX;
}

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
        number.integer > 0 && (!colon || (number.integer <= UINT16_MAX && is_host(name.host)));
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
    if (str_is(property.key, "tag.location") || str_is(property.key, "tag.compute_group_name")) {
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
    command_describe(change->command, edit);
    edit_ask_for_repair(edit);
    return OK;
}

/* A tag that has fewer backends than a group needs. */
typedef struct {
    const TableGroup *group;
    TagCount wanted;
    uint32_t usable;
} Shortage;
typedef LIST(Shortage) Shortages;

static Sites sites_now(Edit *edit, const BackendChange *change)
{
    return replicas_sites(edit_state(edit), &change->command->liveness, edit_arena(edit));
}

static Shortages find_shortages(Edit *edit, const BackendChange *change)
{
    Shortages shortages = {0};
    Sites sites = sites_now(edit, change);
    TableGroups groups = snapshot_groups(edit_state(edit), edit_arena(edit));
    FOR_EACH (group, groups)
        FOR_EACH (wanted, (*group)->allocation) {
            Shortage shortage = {*group, *wanted, sites_count_usable(sites, wanted->tag)};
            if (shortage.usable < wanted->count)
                LIST_PUSH(edit_arena(edit), &shortages, shortage);
        }
    return shortages;
}

static Str describe_shortage(Edit *edit, const Shortage *shortage)
{
    Arena *arena = edit_arena(edit);
    return str_format(arena, "%s would be short of backends with tag %s. need: %u, alive: %u",
                      group_title(edit_state(edit), shortage->group, arena).data,
                      tag_format(shortage->wanted.tag, arena).data, shortage->wanted.count, shortage->usable);
}

/* About the tags that have lost backends since they were `before`. */
static void warn_of_shortages(Edit *edit, const BackendChange *change, Sites before)
{
    size_t warnings = 0;
    Shortages shortages = find_shortages(edit, change);
    FOR_EACH (shortage, shortages)
        if (shortage->usable < sites_count_usable(before, shortage->wanted.tag) && warnings++ < WARNINGS_MAX)
            request_warn(change->command->request, ERR_INVALID,
                         "%s. Its replicas are kept where they are until there are enough",
                         describe_shortage(edit, shortage).data);
}

static Status change_each(Edit *edit, void *argument, Error *err)
{
    const BackendChange *change = argument;
    Sites before = sites_now(edit, change);
    FOR_EACH (name, change->names)
        TRY(change->step(edit, change, *name, err));
    warn_of_shortages(edit, change, before);
    return finish_change(edit, change);
}

static Status finish_with_step(BackendChange *change, BackendStep *step, Error *err)
{
    TRY(parser_finish(change->command->parser));
    change->step = step;
    return command_change(change->command, change_each, change, err);
}

static Status add_backend(Edit *edit, const BackendChange *change, BackendName name, Error *err)
{
    if (name.host.length == 0)
        return fail(err, ERR_INVALID, "Invalid host port: '%.*s'. ADD BACKEND takes no ids",
                    STR_ARG(name.text));
    const Backend *known = find_backend(edit, name);
    if (known && known->declared)
        return fail(err, ERR_INVALID, "Same backend already exists[%.*s]", STR_ARG(name.text));
    Backend backend = known ? *known
                            : (Backend){.id = edit_new_ids(edit, 1),
                                        .host = name.host,
                                        .port = (uint16_t)name.number,
                                        .tag = DEFAULT_TAG};
    backend.declared = true;
    edit_remove(edit, RECORD_DROPPED_BACKEND, &backend);
    return put_backend(edit, &backend, change->properties, err);
}

Status add_backends(Command *command, Error *err)
{
    BackendChange change = parse_backends(command);
    if (parser_accept(command->parser, "PROPERTIES"))
        change.properties = parse_properties(command->parser);
    return finish_with_step(&change, add_backend, err);
}

static Status modify_backend(Edit *edit, const BackendChange *change, BackendName name, Error *err)
{
    Backend backend;
    TRY(require_backend(edit, name, &backend, err));
    return put_backend(edit, &backend, change->properties, err);
}

static Status change_hostname(Edit *edit, void *argument, Error *err)
{
    const BackendChange *change = argument;
    Backend backend;
    TRY(require_backend(edit, change->names.items[0], &backend, err));
    backend.host = change->hostname;
    const Backend *other = snapshot_backend_at(edit_state(edit), backend.host, backend.port);
    if (other && other->id != backend.id)
        return fail(err, ERR_INVALID, "Same backend already exists[%.*s:%u]", STR_ARG(backend.host),
                    backend.port);
    edit_remove(edit, RECORD_DROPPED_BACKEND, &backend);
    edit_put(edit, RECORD_BACKEND, &backend);
    return finish_change(edit, change);
}

static Status modify_hostname(BackendChange *change, Error *err)
{
    Parser *parser = change->command->parser;
    change->hostname = parse_string(parser);
    TRY(parser_finish(parser));
    if (change->names.count != 1)
        return fail(err, ERR_INVALID, "HOSTNAME renames one backend at a time");
    if (!is_host(change->hostname))
        return fail(err, ERR_INVALID, "Invalid hostname: '%.*s'", STR_ARG(change->hostname));
    return command_change(change->command, change_hostname, change, err);
}

Status modify_backends(Command *command, Error *err)
{
    BackendChange change = parse_backends(command);
    if (parser_accept(command->parser, "HOSTNAME"))
        return modify_hostname(&change, err);
    parser_expect(command->parser, "SET");
    change.properties = parse_properties(command->parser);
    return finish_with_step(&change, modify_backend, err);
}

static Status change_listed(Command *command, ChangeFunction *apply, Error *err)
{
    BackendChange change = parse_backends(command);
    TRY(parser_finish(command->parser));
    return command_change(command, apply, &change, err);
}

static Status set_decommissioned(Edit *edit, const BackendChange *change, bool decommissioned, Error *err)
{
    FOR_EACH (name, change->names) {
        const Backend *found = find_backend(edit, *name);
        if (!found)
            return fail(err, ERR_INVALID, "Backend does not exist[%.*s]", STR_ARG(name->text));
        Backend backend = *found;
        backend.decommissioned = decommissioned;
        edit_put(edit, RECORD_BACKEND, &backend);
    }
    return finish_change(edit, change);
}

/* A backend that was retagged may hold the replicas that another tag has no place for. */
static bool blocks_drain(const Shortage *shortage, const Backend *backend)
{
    return str_equal(shortage->wanted.tag, backend->tag) ||
           (allocation_count(shortage->group->allocation, backend->tag) == 0 &&
            group_uses_backend(shortage->group, backend->id));
}

static Status change_decommission(Edit *edit, void *argument, Error *err)
{
    const BackendChange *change = argument;
    TRY(set_decommissioned(edit, change, true, err));
    Shortages shortages = find_shortages(edit, change);
    FOR_EACH (name, change->names) {
        const Backend *backend = find_backend(edit, *name);
        FOR_EACH (shortage, shortages)
            if (blocks_drain(shortage, backend))
                return fail(err, ERR_INVALID,
                            "After decommission, partition replicas of %s. Add a backend, or lower the "
                            "allocation first",
                            describe_shortage(edit, shortage).data);
    }
    return OK;
}

Status decommission_backends(Command *command, Error *err)
{
    return change_listed(command, change_decommission, err);
}

static Status change_cancel_decommission(Edit *edit, void *change, Error *err)
{
    return set_decommissioned(edit, change, false, err);
}

Status cancel_decommission(Command *command, Error *err)
{
    return change_listed(command, change_cancel_decommission, err);
}

static Status drop_backend(Edit *edit, const BackendChange *change, BackendName name, Error *err)
{
    (void)change;
    Backend backend;
    TRY(require_backend(edit, name, &backend, err));
    edit_drop_backend(edit, &backend);
    return OK;
}

Status dropp_backends(Command *command, Error *err)
{
    BackendChange change = parse_backends(command);
    return finish_with_step(&change, drop_backend, err);
}

Status refuse_drop_backends(Command *command, Error *err)
{
    parse_backends(command);
    TRY(parser_finish(command->parser));
    return fail(err, ERR_INVALID,
                "Dropping a backend loses its replicas at once. If you insist, use DROPP instead of DROP. "
                "DECOMMISSION moves them first");
}
