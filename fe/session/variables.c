#include "fe/session/variables.h"
#include "fe/catalog/catalog.h"
#include "sql/base/clock.h"
#include <stdio.h>
#include <stdlib.h>

static size_t slot_of(const SystemVariable *variable)
{
    return (size_t)(variable - system_variables);
}

static const SystemVariable *known(const char *name)
{
    const SystemVariable *variable;
    Error err;
    if (system_variable_find(str_of(name), &variable, &err) != OK)
        abort();
    return variable;
}

static const char *values_get(const SystemValues *values, const SystemVariable *variable)
{
    const char *text = values->texts[slot_of(variable)];
    return text ? text : variable->initial;
}

static void values_set(SystemValues *values, const SystemVariable *variable, Str text)
{
    free(values->texts[slot_of(variable)]);
    values->texts[slot_of(variable)] = memcpy(heap_new(text.length + 1), text.data, text.length);
}

static void values_free(SystemValues *values)
{
    for (size_t i = 0; i < system_variable_count; i++)
        free(values->texts[i]);
}

static void globals_set(GlobalVariables *globals, const SystemVariable *variable, Str text)
{
    pthread_mutex_lock(&globals->lock);
    values_set(&globals->values, variable, text);
    pthread_mutex_unlock(&globals->lock);
}

void globals_follow_options(GlobalVariables *globals, const FrontendOptions *options)
{
    Arena arena = {0};
    globals_set(globals, known("port"), str_format(&arena, "%u", options->mysql_port));
    globals_set(globals, known("max_connections"), str_format(&arena, "%u", options->max_connections));
    arena_free(&arena);
}

void globals_init(GlobalVariables *globals, const Frontend *frontend)
{
    *globals = (GlobalVariables){.catalog = frontend->catalog, .lock = PTHREAD_MUTEX_INITIALIZER};
    globals_follow_options(globals, &frontend->options);
}

static void take_stored(SystemValues *values, const Snapshot *snapshot)
{
    for (size_t i = 0; i < system_variable_count; i++)
        if (system_variables[i].use != USE_READ_ONLY) {
            free(values->texts[i]);
            values->texts[i] = NULL;
        }
    Arena arena = {0};
    Properties stored = snapshot_variables(snapshot, &arena);
    FOR_EACH (property, stored) {
        const SystemVariable *variable;
        if (system_variable_find(property->key, &variable, &(Error){0}) == OK)
            values_set(values, variable, property->value);
    }
    arena_free(&arena);
}

/* Any frontend may have changed them. */
static void globals_lock(GlobalVariables *globals)
{
    pthread_mutex_lock(&globals->lock);
    const Snapshot *snapshot = catalog_snapshot(globals->catalog);
    if (snapshot_version(snapshot) != globals->version)
        take_stored(&globals->values, snapshot);
    globals->version = snapshot_version(snapshot);
    snapshot_release(snapshot);
}

void globals_free(GlobalVariables *globals)
{
    values_free(&globals->values);
    pthread_mutex_destroy(&globals->lock);
}

static const char *text_named(const Variables *variables, const char *name)
{
    return values_get(&variables->values, known(name));
}

static uint64_t number_named(const Variables *variables, const char *name)
{
    return strtoull(text_named(variables, name), NULL, 10);
}

static bool switch_named(const Variables *variables, const char *name)
{
    return strcmp(text_named(variables, name), "ON") == 0;
}

static void derive(Variables *variables)
{
    const char *modes = text_named(variables, "sql_mode");
    variables->settings = (Settings){
        .time_zone = str_of(text_named(variables, "time_zone")),
        .sql_mode = {.ansi_quotes = strstr(modes, "ANSI_QUOTES"),
                     .pipes_as_concat = strstr(modes, "PIPES_AS_CONCAT"),
                     .no_backslash_escapes = strstr(modes, "NO_BACKSLASH_ESCAPES")},
        .no_auto_value_on_zero = strstr(modes, "NO_AUTO_VALUE_ON_ZERO"),
        .query_timeout = number_named(variables, "query_timeout"),
        .insert_timeout = number_named(variables, "insert_timeout"),
        .lock_wait_timeout = number_named(variables, "innodb_lock_wait_timeout"),
        .exec_mem_limit = number_named(variables, "exec_mem_limit"),
        .sql_select_limit = number_named(variables, "sql_select_limit"),
        .workload_group = str_of(text_named(variables, "workload_group")),
        .compute_group = str_of(text_named(variables, "compute_group")),
        .query_tags = str_of(text_named(variables, "query_tags")),
        .bypasses_queue = switch_named(variables, "bypass_workload_group"),
        .partial_update = switch_named(variables, "enable_unique_key_partial_update"),
    };
    variables->autocommit = switch_named(variables, "autocommit");
    variables->read_only = switch_named(variables, "transaction_read_only");
    variables->chose_query_timeout = variables->chosen[slot_of(known("query_timeout"))];
    variables->chose_insert_timeout = variables->chosen[slot_of(known("insert_timeout"))];
    variables->chose_memory_limit = variables->chosen[slot_of(known("exec_mem_limit"))];
    variables->wait_timeout = (int64_t)number_named(variables, "wait_timeout") * MICROS_PER_SECOND;
    variables->max_execution_time = (int64_t)number_named(variables, "max_execution_time") * MICROS_PER_MILLI;
}

void variables_init(Variables *variables, GlobalVariables *globals, Budget *budget)
{
    *variables = (Variables){.globals = globals, .budget = budget};
    globals_lock(globals);
    for (size_t i = 0; i < system_variable_count; i++)
        if (globals->values.texts[i])
            values_set(&variables->values, &system_variables[i], str_of(globals->values.texts[i]));
    pthread_mutex_unlock(&globals->lock);
    derive(variables);
}

void variables_free(Variables *variables)
{
    values_free(&variables->values);
    for (size_t i = 0; i < variables->own_count; i++)
        memory_release(variables->budget, &variables->own[i].block);
    free(variables->own);
}

void variables_set(Variables *variables, const SystemVariable *variable, Str text, bool chosen)
{
    values_set(&variables->values, variable, text);
    variables->chosen[slot_of(variable)] = chosen;
    variables->changed = true;
    derive(variables);
}

void variables_set_query_tags(Variables *variables, Str tags)
{
    variables_set(variables, known("query_tags"), tags, true);
}

void variables_set_compute_group(Variables *variables, Str group)
{
    variables_set(variables, known("compute_group"), group, true);
}

static UserVariable *find_own(const Variables *variables, Str name)
{
    for (size_t i = 0; i < variables->own_count; i++)
        if (str_equal_fold(variables->own[i].name, name))
            return &variables->own[i];
    return NULL;
}

static Str place(Bytes block, size_t offset, Str text)
{
    char *at = (char *)block.data + offset;
    return (Str){text.length ? memcpy(at, text.data, text.length) : at, text.length};
}

static bool holds_text(Type type, Value value)
{
    return type_is_text(type) && !value.null;
}

/* Gives it a block of its own, with its name and any text. */
static Status keep_own(UserVariable *variable, Budget *budget, Error *err)
{
    bool has_text = holds_text(variable->type, variable->value);
    size_t size = variable->name.length + (has_text ? variable->value.text.length : 0) + 1;
    TRY(memory_acquire(budget, size, &variable->block, err));
    variable->name = place(variable->block, 0, variable->name);
    if (has_text)
        variable->value.text = place(variable->block, variable->name.length, variable->value.text);
    return OK;
}

Status variables_set_own(Variables *variables, Str name, const Expr *value, Error *err)
{
    UserVariable *variable = find_own(variables, name);
    UserVariable fresh = {.name = name, .type = value->type, .value = value->value};
    if (!variable && variables->own_count == USER_VARIABLES_MAX)
        return fail(err, ERR_USER_LIMIT, "A session may have at most %d user variables", USER_VARIABLES_MAX);
    TRY(keep_own(&fresh, variables->budget, err));
    if (variable) {
        memory_release(variables->budget, &variable->block);
    } else {
        variables->own = heap_resize(variables->own, (variables->own_count + 1) * sizeof fresh);
        variable = &variables->own[variables->own_count++];
    }
    *variable = fresh;
    variables->changed = true;
    return OK;
}

VariablesImage variables_export(const Variables *variables, Arena *arena)
{
    VariablesImage image = {.own = {.items = variables->own, .count = variables->own_count}};
    for (size_t i = 0; i < system_variable_count; i++)
        if (variables->values.texts[i])
            LIST_PUSH(arena, &image.system,
                      (SystemSetting){str_of(system_variables[i].name), str_of(variables->values.texts[i]),
                                      variables->chosen[i]});
    return image;
}

static Status fill_from_image(Variables *variables, const VariablesImage *image, Error *err)
{
    FOR_EACH (setting, image->system) {
        const SystemVariable *variable;
        TRY(system_variable_find(setting->name, &variable, err));
        values_set(&variables->values, variable, setting->text);
        variables->chosen[slot_of(variable)] = setting->chosen;
    }
    derive(variables);
    if (image->own.count > 0)
        variables->own = heap_new(image->own.count * sizeof(UserVariable));
    FOR_EACH (variable, image->own) {
        variables->own[variables->own_count] = *variable;
        TRY(keep_own(&variables->own[variables->own_count], variables->budget, err));
        variables->own_count++;
    }
    return OK;
}

Status variables_import(Variables *variables, const VariablesImage *image, Error *err)
{
    Variables imported = {.globals = variables->globals, .budget = variables->budget};
    Status status = fill_from_image(&imported, image, err);
    variables_free(status == OK ? variables : &imported);
    if (status == OK)
        *variables = imported;
    return status;
}

Str variables_text(const Variables *variables, const SystemVariable *variable, bool global, Arena *arena)
{
    if (!global)
        return str_copy(arena, str_of(values_get(&variables->values, variable)));
    globals_lock(variables->globals);
    Str text = str_copy(arena, str_of(values_get(&variables->globals->values, variable)));
    pthread_mutex_unlock(&variables->globals->lock);
    return text;
}

static Expr *read_own(const Variables *variables, Str name, Arena *arena)
{
    const UserVariable *variable = find_own(variables, name);
    if (!variable)
        return expr_null(arena, type_of(TYPE_NULL));
    Value value = variable->value;
    if (holds_text(variable->type, value))
        value.text = str_copy(arena, value.text);
    return expr_constant(arena, variable->type, value);
}

Status variables_read(const Variables *variables, VariableName name, Arena *arena, Expr **out, Error *err)
{
    if (name.scope == VARIABLE_USER) {
        *out = read_own(variables, name.name, arena);
        return OK;
    }
    const SystemVariable *variable;
    TRY(system_variable_find(name.name, &variable, err));
    Str text = variables_text(variables, variable, name.scope == VARIABLE_GLOBAL, arena);
    if (variable->kind == KIND_TEXT) {
        *out = expr_constant(arena, type_of(TYPE_STRING), (Value){.text = text});
    } else {
        uint64_t number = variable->kind == KIND_SWITCH ? str_is(text, "ON") : strtoull(text.data, NULL, 10);
        *out = expr_integer(arena, number > INT64_MAX ? TYPE_LARGEINT : TYPE_BIGINT, number);
    }
    return OK;
}

/* For both, 0 is unset. */
static uint64_t within_property(uint64_t variable, bool chosen, uint64_t property)
{
    if (!property)
        return variable;
    return chosen && variable ? MIN(variable, property) : property;
}

Settings variables_settings(const Variables *variables, const UserProperties *properties)
{
    Settings settings = variables->settings;
    settings.query_timeout = within_property(settings.query_timeout, variables->chose_query_timeout,
                                             MIN(properties->query_timeout, TIMEOUT_SECONDS_MAX));
    settings.insert_timeout = within_property(settings.insert_timeout, variables->chose_insert_timeout,
                                              MIN(properties->insert_timeout, TIMEOUT_SECONDS_MAX));
    settings.exec_mem_limit =
        within_property(settings.exec_mem_limit, variables->chose_memory_limit, properties->exec_mem_limit);
    return settings;
}
