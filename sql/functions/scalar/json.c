/* JSON held in text. A document that is not valid gives NULL, as in Doris; a bad path is an error.
 * No tree is built: one pass checks the document and follows the path, and only what it selects is read
 * again. */
#include "sql/functions/scalar/json_values.h"
#include "sql/types/json_path.h"
#include "sql/types/utf8.h"

enum { AS_JSON, AS_TEXT, AS_LENGTH, AS_TYPE, AS_KEYS };

typedef struct {
    PathStep steps[JSON_DEPTH_MAX];
    size_t count;
    bool has_wildcard;
} Path;

static const Path *read_path(Row *row, size_t arg)
{
    Path *path = row->prepared;
    if (path && arg_count(row) == 2 && arg_is_constant(row, arg))
        return path;
    if (!path)
        path = row->prepared = arena_alloc(row->call->scratch, sizeof *path);
    Str text = arg < arg_count(row) ? text_arg(row, arg) : STR("$");
    Scanner in = scanner_of(str_trim(text));
    bool valid = scan_one_of(&in, "$");
    path->has_wildcard = false;
    for (path->count = 0; valid && !scan_is_done(&in); path->count += valid) {
        valid = path->count < COUNT_OF(path->steps) && path_scan_step(&in, &path->steps[path->count]);
        path->has_wildcard |= valid && path->steps[path->count].all;
    }
    if (!valid)
        row_fail(row, ERR_ARGUMENT, "'%.*s' is not a JSON path such as $.items[0].name, of up to %d steps",
                 STR_ARG(utf8_head(text, 100)), JSON_DEPTH_MAX);
    return path;
}

/* One path's way through a document. */
typedef struct {
    Row *row;
    JsonScan scan;
    const PathStep *end;
    bool many;    /* the result is an array, whose items are put as they are found */
    size_t count; /* of those */
    Str last;     /* the value that was last selected, if any */
} Walk;

static void select_value(Walk *walk, unsigned depth)
{
    JsonScan again = walk->scan;
    walk->last = json_take_value(&walk->scan, depth);
    if (walk->many && !walk->scan.expected) {
        put_text(walk->row, walk->count++ > 0 ? STR(", ") : STR("["));
        put_json(walk->row, &again);
    }
}

static ALWAYS_INLINE bool key_is(Row *row, JsonString key, Str wanted)
{
    if (UNLIKELY(key.has_escapes) && row_reserve(row, key.content.length))
        key.content = json_unescape(key.content, row->at);
    return key.content.length == wanted.length &&
           (wanted.length == 0 || (*key.content.data == *wanted.data && str_equal(key.content, wanted)));
}

static void follow(Walk *walk, const PathStep *step, unsigned depth);

/* How much had been selected at some time. */
typedef struct {
    size_t count, bytes_put;
} Mark;

static Mark mark_of(const Walk *walk)
{
    return (Mark){walk->count, (size_t)(walk->row->at - walk->row->start)};
}

/* As follow, but takes back what has been selected since the mark. */
static void follow_instead(Walk *walk, Mark mark, const PathStep *step, unsigned depth)
{
    walk->last = (Str){0};
    if (walk->count > mark.count)
        walk->row->at = walk->row->start + mark.bytes_put;
    walk->count = mark.count;
    follow(walk, step, depth);
}

/* Of two members with one key the later counts. */
static void follow_members(Walk *walk, const PathStep *step, unsigned depth)
{
    Mark mark = mark_of(walk);
    for (bool more = json_enter(&walk->scan, '}'); more; more = json_next(&walk->scan, '}')) {
        JsonString key = json_take_key(&walk->scan);
        if (step->all)
            follow(walk, step + 1, depth + 1);
        else if (key_is(walk->row, key, step->key))
            follow_instead(walk, mark, step + 1, depth + 1);
        else
            json_skip_value(&walk->scan, depth + 1);
    }
}

/* Taking each item for the last is quicker than counting them first. */
static void follow_last(Walk *walk, const PathStep *step, unsigned depth)
{
    Mark mark = mark_of(walk);
    for (bool more = json_enter(&walk->scan, ']'); more; more = json_next(&walk->scan, ']'))
        follow_instead(walk, mark, step + 1, depth + 1);
}

static void follow_items(Walk *walk, const PathStep *step, unsigned depth)
{
    size_t wanted =
        step->from_end ? json_member_count(walk->scan) - 1 - (size_t)step->index : (size_t)step->index;
    size_t index = 0;
    for (bool more = json_enter(&walk->scan, ']'); more; more = json_next(&walk->scan, ']'), index++)
        if (step->all || index == wanted)
            follow(walk, step + 1, depth + 1);
        else
            json_skip_value(&walk->scan, depth + 1);
}

/* Steps over a value, and selects what the rest of the path leads to. */
static void follow(Walk *walk, const PathStep *step, unsigned depth)
{
    if (UNLIKELY(is_interrupted())) /* each path, and each step from an end, reads the document again */
        json_fail(&walk->scan, "more time");
    char first = *walk->scan.at;
    if (step == walk->end)
        select_value(walk, depth);
    else if (step->in_array && first == '[')
        (step->from_end && step->index == 0 ? follow_last : follow_items)(walk, step, depth);
    else if (!step->in_array && first == '{')
        follow_members(walk, step, depth);
    else if (step->in_array && !step->all && step->index == 0) /* anything else is an array of itself */
        follow(walk, step + 1, depth);
    else
        json_skip_value(&walk->scan, depth);
}

/* False if the document, which is a padded_copy, is not valid. */
static bool walk_document(Walk *walk, Str document, const PathStep *steps, size_t count)
{
    walk->scan = (JsonScan){.at = document.data, .strict = true};
    walk->end = steps + count;
    json_skip_space(&walk->scan);
    follow(walk, steps, 0);
    json_skip_space(&walk->scan);
    return walk->scan.at == document.data + document.length && !walk->scan.expected;
}

/* Empty, and so not valid, unless it is UTF-8. */
static Str document_of(Row *row)
{
    Str text = text_arg(row, 0);
    return padded_copy(row, utf8_valid_prefix(text) == text.length ? text : STR(""));
}

/* The one value that the document holds, or nothing if it is not valid. */
static Str whole_value(Row *row)
{
    Walk walk = {.row = row};
    return walk_document(&walk, document_of(row), &(PathStep){0}, 0) ? walk.last : (Str){0};
}

static void give_one(Row *row, Str value)
{
    JsonScan scan = {.at = value.data};
    int as = row_variant(row);
    if (value.length == 0 || (as == AS_TEXT && *scan.at == 'n') || (as == AS_KEYS && *scan.at != '{'))
        give_null(row);
    else if (as == AS_LENGTH)
        give_integer(row, (int64_t)json_member_count(scan));
    else if (as == AS_TYPE)
        give_text(row, str_of(json_type_name(value)));
    else if (as == AS_KEYS)
        put_json_keys(row, &scan);
    else if (as == AS_TEXT && *scan.at == '"')
        put_json_unquoted(row, &scan);
    else
        put_json(row, &scan);
}

/* Of an array that has been put, but for its end. */
static void give_many(Row *row, size_t count)
{
    int as = row_variant(row);
    if (count > 0 && (as == AS_JSON || as == AS_TEXT)) {
        put_byte(row, ']');
        return;
    }
    row->at = row->start;
    if (count == 0 || as == AS_KEYS)
        give_null(row);
    else if (as == AS_LENGTH)
        give_integer(row, (int64_t)count);
    else
        give_text(row, STR("ARRAY"));
}

static void extract(Row *row)
{
    Str document = document_of(row);
    Walk walk = {.row = row};
    bool valid = true;
    for (size_t i = 1; valid && i < MAX(arg_count(row), 2); i++) {
        const Path *path = read_path(row, i);
        walk.many = path->has_wildcard || arg_count(row) > 2;
        valid = row->status == OK && walk_document(&walk, document, path->steps, path->count);
    }
    if (walk.many)
        give_many(row, valid ? walk.count : 0);
    else
        give_one(row, valid ? walk.last : (Str){0});
}

static void valid(Row *row)
{
    give_integer(row, whole_value(row).length > 0);
}

static void quote(Row *row)
{
    put_json_quoted(row, text_arg(row, 0));
}

static void unquote(Row *row)
{
    Str text = text_arg(row, 0);
    if (text.length < 2 || text.data[0] != '"' || text.data[text.length - 1] != '"')
        give_text(row, text);
    else if ((text = whole_value(row)).length == 0)
        give_null(row);
    else
        put_json_unquoted(row, &(JsonScan){.at = text.data});
}

static Status resolve_typed_extract(Expr *call, Arena *arena, Error *err)
{
    Expr *text;
    TRY(function_call(arena, STR("get_json_string"), call->args, &text, err));
    *call = *expr_cast(arena, text, call->type);
    return OK;
}

static void to_json(Row *row)
{
    Type type = arg_type(row, 0);
    Value value = vector_value(&row->call->args[0], row->index);
    char room[VALUE_TEXT_MAX];
    Str text = type_is_text(type) ? value.text : (Str){room, value_format(type, value, room)};
    if (type.id == TYPE_BOOLEAN)
        put_text(row, str_of(value.integer ? "true" : "false"));
    else if (type_is_number(type))
        put_text(row, text);
    else
        put_json_quoted(row, text);
}

enum { IN_ARRAY, IN_OBJECT };

/* The arguments are JSON already. */
static void enclose(Row *row)
{
    bool object = row_variant(row) == IN_OBJECT;
    put_byte(row, object ? '{' : '[');
    for (size_t i = 0; i < arg_count(row); i++) {
        if (object && i % 2 == 0 && arg_is_null(row, i))
            row_fail(row, ERR_ARGUMENT, "json_object takes no NULL as a key");
        if (i > 0)
            put_text(row, object && i % 2 == 1 ? STR(": ") : STR(", "));
        put_text(row, arg_is_null(row, i) ? STR("null") : text_arg(row, i));
    }
    put_byte(row, object ? '}' : ']');
}

/* There is no JSON type, so only the call that made a text says that it is more than a string. */
static bool makes_json(const Expr *expr)
{
    const Function *function = expr->kind == EXPR_CALL ? expr->function : NULL;
    return function &&
           (function->each == enclose || function->each == to_json ||
            (function->each == extract && (function->variant == AS_JSON || function->variant == AS_KEYS)));
}

static Status resolve_enclose(Expr *call, Arena *arena, Error *err)
{
    bool object = call->function->variant == IN_OBJECT;
    if (object && call->args.count % 2 == 1)
        return fail(err, ERR_ARGUMENT_COUNT, "json_object takes a value for each key");
    for (size_t i = 0; i < call->args.count; i++) {
        Expr **arg = &call->args.items[i];
        if (object && i % 2 == 0)
            TRY(function_call(arena, STR("json_quote"), EXPRS(arena, *arg), arg, err));
        else if (!makes_json(*arg))
            TRY(function_call(arena, STR("to_json"), EXPRS(arena, *arg), arg, err));
    }
    return OK;
}

#define ENCLOSES(in) \
    .result = TYPE_STRING, FN_SEES_NULLS, BY_ROW(enclose), .resolve = resolve_enclose, .variant = (in)
#define EXTRACTS(type, as) {TYPE_STRING}, type, FN_MAKES_NULLS, BY_ROW(extract), .variant = (as)

/* clang-format off */
static const Function functions[] = {
    {"json_extract", NULL, 2, ANY_COUNT, EXTRACTS(TYPE_STRING, AS_JSON),
     .usage = "json_extract(json, path, ...)",
     "The JSON at a path such as `$.a[0].b`; an array of all matches for several paths or a `*`."},
    {"get_json_string", "json_extract_string", 2, 2, EXTRACTS(TYPE_STRING, AS_TEXT),
     .usage = "get_json_string(json, path)", "The value at a path, as plain text."},
    {"get_json_bigint", "get_json_int json_extract_int json_extract_bigint", 2, 2, .result = TYPE_BIGINT,
     .resolve = resolve_typed_extract,
     .usage = "get_json_bigint(json, path)", "The value at a path, as an integer."},
    {"get_json_double", "json_extract_double", 2, 2, .result = TYPE_DOUBLE, .resolve = resolve_typed_extract,
     .usage = "get_json_double(json, path)", "The value at a path, as a DOUBLE."},
    {"json_extract_bool", NULL, 2, 2, .result = TYPE_BOOLEAN, .resolve = resolve_typed_extract,
     .usage = "json_extract_bool(json, path)", "The value at a path, as a BOOLEAN."},
    {"json_length", NULL, 1, 2, EXTRACTS(TYPE_INT, AS_LENGTH),
     .usage = "json_length(json[, path])", "How many members an array or object has; 1 for anything else."},
    {"json_type", NULL, 1, 2, EXTRACTS(TYPE_STRING, AS_TYPE),
     .usage = "json_type(json[, path])", "OBJECT, ARRAY, STRING, INTEGER, DOUBLE, BOOLEAN or NULL."},
    {"json_keys", NULL, 1, 2, EXTRACTS(TYPE_STRING, AS_KEYS),
     .usage = "json_keys(json[, path])", "An array of an object's keys; NULL for anything else."},
    {"json_array", NULL, 0, ANY_COUNT, ENCLOSES(IN_ARRAY),
     .usage = "json_array(x, ...)", "An array. The result of a JSON function nests; other text is a string."},
    {"json_object", NULL, 0, ANY_COUNT, ENCLOSES(IN_OBJECT),
     .usage = "json_object(key, x, ...)", "An object, with its keys in the order given."},
    {"to_json", NULL, 1, 1, .result = TYPE_STRING, FN_MAKES_NULLS, BY_ROW(to_json),
     .usage = "to_json(x)", "As a JSON number, string, true or false."},
    {"json_valid", NULL, 1, 1, {TYPE_STRING}, TYPE_BOOLEAN, BY_ROW(valid),
     .usage = "json_valid(text)", "Whether it is JSON."},
    {"json_quote", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(quote),
     .usage = "json_quote(text)", "As a JSON string."},
    {"json_unquote", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(unquote),
     .usage = "json_unquote(json)", "The text of a JSON string; anything else as it is."},
};
/* clang-format on */

const FunctionFamily json_functions = {"JSON in text", functions, COUNT_OF(functions)};
