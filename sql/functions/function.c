#include "sql/functions/function.h"
#include "sql/functions/scalar/families.h"
#include "sql/types/temporal_text.h"
#include <pthread.h>

const FunctionFamily *const function_families[] = {
    &arithmetic_functions,
    &like_functions,
    &string_functions,
    &search_functions,
    &regexp_functions,
    &math_functions,
    &rounding_functions,
    &bit_functions,
    &date_part_functions,
    &date_math_functions,
    &date_text_functions,
    &clock_functions,
    &encoding_functions,
    &hash_functions,
    &json_functions,
    &other_functions,
    NULL,
};

/* Every name and alias, by open addressing. */
enum { NAME_SLOTS = 2048 };
typedef struct {
    Str name;
    const Function *function;
} NameSlot;
static NameSlot names[NAME_SLOTS];

static NameSlot *slot_for(Str name)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < name.length; i++)
        hash = hash * 31 + ((uint8_t)name.data[i] | 0x20);
    size_t at = hash_u64(hash) % NAME_SLOTS;
    while (names[at].function && !str_equal_fold(names[at].name, name))
        at = (at + 1) % NAME_SLOTS;
    return &names[at];
}

static void index_function(const Function *function)
{
    Str name = str_of(function->name), aliases = str_of(function->aliases ? function->aliases : "");
    do {
        NameSlot *slot = slot_for(name);
        assert(!slot->function);
        *slot = (NameSlot){name, function};
    } while (aliases.length > 0 && str_split(&aliases, ' ', &name));
}

static void index_families(void)
{
    for (const FunctionFamily *const *family = function_families; *family; family++)
        for (size_t i = 0; i < (*family)->count; i++)
            index_function(&(*family)->functions[i]);
}

const Function *function_find(Str name)
{
    static pthread_once_t indexed = PTHREAD_ONCE_INIT;
    pthread_once(&indexed, index_families);
    return slot_for(name)->function;
}

/* For date_format with a constant format, a literal of the shape that it gives; else `arg`. */
static const Expr *sample_of(Arena *arena, const Expr *arg)
{
    if (arg->kind != EXPR_CALL || arg->function != function_find(STR("date_format")))
        return arg;
    Expr call = *arg;
    call.args = EXPRS(arena, expr_integer(arena, TYPE_DATETIME, 0), arg->args.items[1]);
    Value value;
    return constant_argument(&call, arena, &value) ? expr_constant(arena, arg->type, value) : arg;
}

/* A literal has the type that it spells, so that what is computed from it prints no more than it did. */
static Type temporal_type_for(const Expr *arg, TypeId wanted)
{
    Type type = {.id = wanted, .scale = type_is_text(arg->type) ? FRACTION_DIGITS : 0};
    if (type_is_temporal(arg->type) || arg->type.id == TYPE_DECIMAL)
        type.scale = MIN(arg->type.scale, FRACTION_DIGITS);
    if (arg->kind != EXPR_CONSTANT || arg->value.null)
        return type;
    if (type_is_integer(arg->type) && wanted == TYPE_DATETIME && arg->value.integer <= 99991231)
        return type_of(TYPE_DATE);
    Timestamp stamp;
    if (!type_is_text(arg->type) ||
        !(wanted == TYPE_TIME ? time_parse : timestamp_parse)(arg->value.text, (TimeZone){0}, &stamp))
        return type;
    return wanted == TYPE_TIME || stamp.has_time ? (Type){.id = wanted, .scale = stamp.scale}
                                                 : type_of(TYPE_DATE);
}

Expr *function_argument(Arena *arena, Expr *arg, TypeId param)
{
    Type type = arg->type;
    bool fits = param == TYPE_NULL || type.id == param || (param == TYPE_STRING && type_is_text(type)) ||
                (param == TYPE_DOUBLE && type_is_real(type)) ||
                (param == TYPE_DATETIME && type.id == TYPE_DATE) ||
                (param == TYPE_BIGINT && type_is_integer(type) && type.id < TYPE_BIGINT);
    if (fits)
        return arg;
    bool timed = param == TYPE_DATETIME || param == TYPE_TIME;
    return expr_cast(arena, arg, timed ? temporal_type_for(sample_of(arena, arg), param) : type_of(param));
}

static void cast_to_params(Expr *call, Arena *arena)
{
    TypeId param = TYPE_NULL;
    for (size_t i = 0; i < call->args.count; i++) {
        if (i < FUNCTION_PARAMS && call->function->params[i] != TYPE_NULL)
            param = call->function->params[i];
        call->args.items[i] = function_argument(arena, call->args.items[i], param);
    }
}

static Status check_count(const Function *function, Str name, size_t count, Error *err)
{
    if (count >= function->min_args && (count <= function->max_args || function->max_args == ANY_COUNT))
        return OK;
    return fail(err, ERR_ARGUMENT_COUNT,
                "Incorrect parameter count in the call to native function '%.*s': use %s", STR_ARG(name),
                function->usage ? function->usage : function->name);
}

Status function_call(Arena *arena, Str name, Exprs args, Expr **out, Error *err)
{
    const Function *function = function_find(name);
    if (!function)
        return fail(err, ERR_UNKNOWN_FUNCTION, "FUNCTION %.*s does not exist", STR_ARG(name));
    TRY(check_count(function, name, args.count, err));

    Expr *call = *out = arena_new(arena, Expr);
    *call = (Expr){.kind = EXPR_CALL,
                   .type = type_of(function->result),
                   .args = LIST_COPY(arena, args),
                   .function = function};
    cast_to_params(call, arena);
    if (function->resolve)
        TRY(function->resolve(call, arena, err));
    if (call->kind != EXPR_CALL)
        return OK;
    call->nullable |= (call->function->flags & FN_MAKES_NULLS) != 0;
    FOR_EACH (arg, call->args)
        call->nullable |= (*arg)->nullable;
    return OK;
}
