/* SET PROPERTY and SHOW PROPERTY. */
#include "fe/catalog/workloads.h"
#include "fe/statements/accounts/accounts.h"
#include "fe/statements/schema/properties.h"
#include "fe/statements/workloads/workloads.h"
#include <jansson.h>

typedef enum {
    KIND_TAGS,
    KIND_FLAG, /* a field of UserProperties */
    KIND_WORKLOAD_GROUP,
    KIND_COMPUTE_GROUP,
    KIND_LIMIT,     /* a field of UserProperties, from 1 to `max` */
    KIND_NO_EFFECT, /* a number that is only remembered */
    KIND_FIXED,     /* it may only be given the value that it has */
} PropertyKind;

typedef struct {
    const char *key;
    PropertyKind kind;
    bool own; /* users may set theirs without being administrators */
    size_t offset;
    uint64_t max;
    const char *fixed;
} UserProperty;

enum { TIMEOUT_MAX = 365 * 86400 };

#define LIMIT(field, most) .kind = KIND_LIMIT, .offset = offsetof(UserProperties, field), .max = (most)
#define FLAG(field) .kind = KIND_FLAG, .offset = offsetof(UserProperties, field)

/* In order of key. */
static const UserProperty user_properties[] = {
    {"allow_resource_tag_downgrade", FLAG(allow_downgrade)},
    {"cpu_resource_limit", .kind = KIND_NO_EFFECT},
    {"default_cloud_cluster", .kind = KIND_COMPUTE_GROUP, .own = true},
    {"default_compute_group", .kind = KIND_COMPUTE_GROUP, .own = true},
    {"default_init_catalog", .kind = KIND_FIXED, .fixed = "internal", .own = true},
    {"default_workload_group", .kind = KIND_WORKLOAD_GROUP, .own = true},
    {"exec_mem_limit", LIMIT(exec_mem_limit, INT64_MAX)},
    {"insert_timeout", LIMIT(insert_timeout, TIMEOUT_MAX)},
    {"max_query_instances", .kind = KIND_NO_EFFECT},
    {"max_user_connections", LIMIT(max_connections, 10000)},
    {"parallel_fragment_exec_instance_num", .kind = KIND_NO_EFFECT},
    {"query_timeout", LIMIT(query_timeout, TIMEOUT_MAX)},
    {"resource_tags.location", .kind = KIND_TAGS},
    {"restrict_writes_to_resource_tags", FLAG(restrict_writes)},
    {"sql_block_rules", .kind = KIND_FIXED, .fixed = ""},
};

static uint64_t *limit_of(UserProperties *properties, const UserProperty *property)
{
    return (uint64_t *)((char *)properties + property->offset);
}

static bool *flag_of(UserProperties *properties, const UserProperty *property)
{
    return (bool *)((char *)properties + property->offset);
}

static Status set_value(Command *command, UserProperties *properties, const UserProperty *property,
                        Property given, Error *err)
{
    uint64_t number;
    switch (property->kind) {
    case KIND_TAGS:
        return tags_parse(given.value, command->arena, &properties->tags, err);
    case KIND_FLAG:
        return property_bool(given, flag_of(properties, property), err);
    case KIND_WORKLOAD_GROUP:
        properties->workload_group = str_equal(given.value, NORMAL_GROUP) ? STR("") : given.value;
        return OK;
    case KIND_COMPUTE_GROUP:
        properties->compute_group = given.value;
        return OK;
    case KIND_LIMIT:
        return property_limit(given, property->max, limit_of(properties, property), err);
    case KIND_NO_EFFECT:
        TRY(property_limit(given, INT32_MAX, &number, err));
        warn_no_effect(command, given);
        properties->others = properties_merge(properties->others, (Properties){&given, 1, 1}, command->arena);
        return OK;
    case KIND_FIXED:
        break;
    }
    if (!str_is(given.value, property->fixed))
        return fail(err, ERR_UNSUPPORTED, "Property '%s' can only be '%s', not '%.*s'", property->key,
                    property->fixed, STR_ARG(given.value));
    return OK;
}

typedef struct {
    Command *command;
    Str user;
    Properties given;
} PropertyChange;

static Status set_one(const PropertyChange *change, UserProperties *properties, Property given, Error *err)
{
    Command *command = change->command;
    for (size_t i = 0; i < COUNT_OF(user_properties); i++) {
        const UserProperty *property = &user_properties[i];
        if (!str_is(given.key, property->key))
            continue;
        if (!property->own || !str_equal(change->user, command->who.user))
            TRY(command_require(command, PRIV_ADMIN, WHOLE_CLUSTER, err));
        return set_value(command, properties, property, given, err);
    }
    return fail(err, ERR_INVALID, "Unknown property key: %.*s", STR_ARG(given.key));
}

static Status require_user(const Snapshot *snapshot, Str user, Arena *arena, Error *err)
{
    return user_exists(snapshot, user, arena)
               ? OK
               : fail(err, ERR_UNKNOWN_USER, "Unknown user(%.*s)", STR_ARG(user));
}

/* One of the user's accounts must be able to use it. */
static Status check_compute_group(const Snapshot *state, const UserProperties *properties, Arena *arena,
                                  Error *err)
{
    Accounts accounts = snapshot_accounts(state, properties->user, arena);
    FOR_EACH (account, accounts)
        if (!account_is_role((*account)->name) &&
            access_use_compute_group(state, (*account)->name, properties->compute_group, err) == OK)
            return OK;
    return error_context(err, "setting the default_compute_group of '%.*s'", STR_ARG(properties->user));
}

static Status change_properties(Edit *edit, void *argument, Error *err)
{
    const PropertyChange *change = argument;
    UserProperties properties = *snapshot_user_properties(edit_state(edit), change->user);
    properties.user = change->user;
    FOR_EACH (given, change->given) {
        TRY(property_check(change->given, given, err));
        TRY(set_one(change, &properties, *given, err));
    }
    TRY(require_user(edit_state(edit), change->user, edit_arena(edit), err));
    if (properties_find(change->given, "default_workload_group") && properties.workload_group.length > 0)
        TRY(require_workload_group(change->command, edit_state(edit), properties.workload_group, err));
    command_describe(change->command, edit);
    edit_put(edit, RECORD_USER_PROPERTIES, &properties);
    bool chooses = properties_find(change->given, "default_compute_group") ||
                   properties_find(change->given, "default_cloud_cluster");
    if (chooses && properties.compute_group.length > 0)
        TRY(check_compute_group(edit_state(edit), &properties, edit_arena(edit), err));
    return OK;
}

static Str parse_owner(Command *command)
{
    return parser_accept(command->parser, "FOR") ? parse_user(command).user : command->who.user;
}

Status set_property(Command *command, Error *err)
{
    PropertyChange change = {.command = command, .user = parse_owner(command)};
    change.given = parse_bare_properties(command->parser);
    TRY(parser_finish(command->parser));
    return command_change(command, change_properties, &change, err);
}

static Property shown(UserProperties properties, const UserProperty *property, Arena *arena)
{
    Str key = str_of(property->key);
    const Property *remembered = properties_find(properties.others, property->key);
    if (property->kind == KIND_TAGS)
        return (Property){STR("resource_tags"), tags_format(properties.tags, arena)};
    if (property->kind == KIND_FLAG)
        return (Property){key, *flag_of(&properties, property) ? STR("true") : STR("false")};
    if (property->kind == KIND_WORKLOAD_GROUP)
        return (Property){key,
                          properties.workload_group.length > 0 ? properties.workload_group : NORMAL_GROUP};
    if (property->kind == KIND_COMPUTE_GROUP)
        return (Property){key, str_copy(arena, properties.compute_group)};
    if (property->kind == KIND_FIXED)
        return (Property){key, str_of(property->fixed)};
    if (property->kind == KIND_LIMIT && *limit_of(&properties, property) > 0)
        return (Property){key, str_format(arena, "%" PRIu64, *limit_of(&properties, property))};
    return (Property){key, remembered ? remembered->value : STR("-1")};
}

Status show_property(Command *command, Error *err)
{
    Str user = parse_owner(command);
    ListingFilter filter = parse_listing_filter(command->parser);
    TRY(parser_finish(command->parser));
    if (!str_equal(user, command->who.user))
        TRY(command_require(command, PRIV_GRANT, WHOLE_CLUSTER, err));
    TRY(require_user(command->snapshot, user, command->arena, err));
    Listing listing = listing_make(command->arena, "Key Value");
    for (size_t i = 0; i < COUNT_OF(user_properties); i++) {
        Property row =
            shown(*snapshot_user_properties(command->snapshot, user), &user_properties[i], command->arena);
        listing_text(&listing, row.key);
        listing_text(&listing, row.value);
    }
    return listing_send(&listing, filter, command->request, err);
}

static Str properties_json(const UserProperties *properties, ListingFilter filter, Arena *arena)
{
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(user_properties); i++) {
        Property property = shown(*properties, &user_properties[i], arena);
        if (listing_filter_matches(filter, property.key, arena))
            json_object_set_new(object, property.key.data,
                                json_stringn(property.value.data, property.value.length));
    }
    size_t length = json_dumpb(object, NULL, 0, JSON_COMPACT);
    char *text = arena_alloc(arena, length);
    json_dumpb(object, text, length, JSON_COMPACT);
    json_decref(object);
    return (Str){text, length};
}

Status show_all_properties(Command *command, Error *err)
{
    ListingFilter keys =
        parser_peek(command->parser, "LIKE") ? parse_listing_filter(command->parser) : (ListingFilter){0};
    TRY(parser_finish(command->parser));
    Listing listing = listing_make(command->arena, "User Properties");
    Accounts accounts = snapshot_accounts(command->snapshot, (Str){0}, command->arena);
    Str previous = {0};
    FOR_EACH (account, accounts) {
        AccountName name = (*account)->name;
        if (account_is_role(name) || str_equal(name.user, previous))
            continue;
        previous = name.user;
        listing_text(&listing, name.user);
        listing_text(&listing, properties_json(snapshot_user_properties(command->snapshot, name.user), keys,
                                               command->arena));
    }
    return listing_send(&listing, (ListingFilter){0}, command->request, err);
}
