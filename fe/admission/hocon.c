/* Gives HOCON its meaning. Terms are evaluated on demand and one level at a time, so a substitution may
 * point forwards, or into the object that holds it. A field that is asked for while it is being evaluated
 * answers with its value so far, which is what `a = ${a} [x]` means. */
#include "fe/admission/hocon_syntax.h"
#include "sql/base/buffer.h"
#include <stdlib.h>

/* Substitutions can double a value at each line, so work is counted: a step for each term or 64 bytes
 * made. */
enum { STEPS_MAX = 400000, STEP_BYTES = 64, KEYS_MAX = 1000, CHAIN_MAX = 400 };

typedef struct {
    Term *root; /* a FIELD, with a value from each file */
    size_t steps;
    unsigned chain; /* of terms that are being evaluated */
    Arena *arena;
    Error *err;
} Resolver;

/* *out is of a kind before TERM_FIELD, or NULL for an optional substitution that finds nothing. */
static Status evaluate(Resolver *r, Term *term, Term **out);

static Status spend(Resolver *r, const Term *term, size_t steps)
{
    r->steps += steps;
    return r->steps <= STEPS_MAX
               ? OK
               : hocon_fail(r->err, term->place, "there are more than %d values", STEPS_MAX);
}

static Status append_items(Resolver *r, Term *to, Terms items)
{
    TRY(spend(r, to, items.count));
    FOR_EACH (item, items)
        LIST_PUSH(r->arena, &to->items, *item);
    return OK;
}

static Term *find_field(const Term *object, Str key)
{
    FOR_EACH (field, object->items)
        if (str_equal((*field)->text, key))
            return *field;
    return NULL;
}

/* Fields as written pool their values, so that each sees those before it. A field that was found by a
 * substitution stays whole: its self-references belong to where it came from. */
static Status merge(Resolver *r, Term *into, const Term *object, bool as_written)
{
    Terms fields = object->items;
    FOR_EACH (field, fields) {
        Term *own = find_field(into, (*field)->text);
        if (!own && into->items.count == KEYS_MAX)
            return hocon_fail(r->err, (*field)->place, "an object may have at most %d keys", KEYS_MAX);
        if (!own) {
            own = term_new(r->arena, TERM_FIELD, (*field)->place, (*field)->text);
            LIST_PUSH(r->arena, &into->items, own);
        }
        TRY(append_items(r, own, as_written ? (*field)->items : (Terms){field, 1, 1}));
    }
    return OK;
}

static Status override(Resolver *r, Term *field, Term *item)
{
    Term *value;
    TRY(evaluate(r, item, &value));
    if (!value || value->kind != TERM_OBJECT) {
        field->value = value ? value : field->value;
        return OK;
    }
    if (!field->value || field->value->kind != TERM_OBJECT)
        field->value = term_new(r->arena, TERM_OBJECT, value->place, STR(""));
    field->value->place = value->place;
    return merge(r, field->value, value, item->kind == TERM_OBJECT || item->kind == TERM_CONCATENATION);
}

static Status evaluate_field(Resolver *r, Term *field)
{
    for (size_t i = field->items_done; i < field->items.count; i++)
        if (field->items.items[i]->kind < TERM_OBJECT)
            field->items_done = i; /* what it hides need not make sense */
    while (field->items_done < field->items.count)
        TRY(override(r, field, field->items.items[field->items_done++]));
    return OK;
}

static Status concatenate(Resolver *r, Term *term, Term *part, Buffer *text)
{
    Term *value;
    TRY(evaluate(r, part, &value));
    if (!value)
        return OK;
    TermKind kind = value->kind == TERM_NULL ? TERM_TEXT : value->kind;
    if (kind != TERM_SPACE && !term->value)
        term->value = term_new(r->arena, kind, term->place, STR(""));
    if (kind != TERM_SPACE && kind != term->value->kind)
        return hocon_fail(r->err, part->place,
                          "text, lists and objects cannot be joined: is a comma missing?");
    if (kind == TERM_OBJECT)
        return merge(r, term->value, value, value == part);
    if (kind == TERM_LIST)
        return append_items(r, term->value, value->items);
    buffer_append_str(text, value->text);
    return spend(r, part, 1 + value->text.length / STEP_BYTES);
}

static Status evaluate_concatenation(Resolver *r, Term *term)
{
    Buffer text = {0};
    Status status = OK;
    while (status == OK && term->items_done < term->items.count)
        status = concatenate(r, term, term->items.items[term->items_done++], &text);
    if (term->value)
        term->value->text = buffer_finish(&text, r->arena);
    buffer_free(&text);
    return status;
}

static Status evaluate_substitution(Resolver *r, Term *term)
{
    Term *value;
    TRY(evaluate(r, r->root, &value));
    FOR_EACH (key, term->items) {
        Term *field = value && value->kind == TERM_OBJECT ? find_field(value, (*key)->text) : NULL;
        value = NULL;
        if (field)
            TRY(evaluate(r, field, &value));
    }
    const char *variable = value ? NULL : getenv(term->text.data);
    term->value = variable ? term_new(r->arena, TERM_TEXT, term->place, str_of(variable)) : value;
    term->items_done = term->items.count;
    if (term->value || term->optional)
        return OK;
    return hocon_fail(r->err, term->place, "${%s} is not defined, or is defined by itself", term->text.data);
}

static Status evaluate(Resolver *r, Term *term, Term **out)
{
    static Status (*const EVALUATORS[])(Resolver *, Term *) = {[TERM_FIELD] = evaluate_field,
                                                               [TERM_CONCATENATION] = evaluate_concatenation,
                                                               [TERM_SUBSTITUTION] = evaluate_substitution};
    if (EVALUATORS[term->kind] && !term->evaluating && term->items_done < term->items.count) {
        if (++r->chain > CHAIN_MAX)
            return hocon_fail(r->err, term->place, "the chain of substitutions is too long");
        term->evaluating = true;
        TRY(EVALUATORS[term->kind](r, term));
        term->evaluating = false;
        r->chain--;
    }
    *out = EVALUATORS[term->kind] ? term->value : term;
    return OK;
}

/* An object that is an element of a list has yet to merge its repeated keys. */
static Term *as_field(Resolver *r, Term *item, Str key)
{
    if (item->kind == TERM_FIELD)
        return item;
    Term *field = term_new(r->arena, TERM_FIELD, item->place, key);
    field->items = (Terms){arena_copy(r->arena, &item, sizeof(Term *)), 1, 1};
    return field;
}

static Status resolve(Resolver *r, const Term *term, Str key, unsigned depth, Hocon *out)
{
    if (depth > HOCON_DEPTH_MAX)
        return hocon_fail(r->err, term->place, "this value contains itself, or is nested more than %d deep",
                          HOCON_DEPTH_MAX);
    TRY(spend(r, term, 1 + term->items.count + term->text.length / STEP_BYTES));
    HoconKind kind = term->kind == TERM_OBJECT ? HOCON_OBJECT
                     : term->kind == TERM_LIST ? HOCON_LIST
                                               : HOCON_TEXT;
    *out = (Hocon){.kind = kind, .place = term->place, .key = key, .text = term->text};
    out->items.items = arena_array(r->arena, Hocon, term->items.count);
    FOR_EACH (item, term->items) {
        Term *field = as_field(r, *item, key), *value;
        TRY(evaluate(r, field, &value));
        if (value && value->kind != TERM_NULL)
            TRY(resolve(r, value, field->text, depth + 1, &out->items.items[out->items.count++]));
    }
    return OK;
}

Status hocon_read(HoconFiles files, Arena *arena, Hocon *out, Error *err)
{
    Resolver r = {.root = term_new(arena, TERM_FIELD, (HoconPlace){0}, STR("")), .arena = arena, .err = err};
    FOR_EACH (file, files) {
        Term *object;
        TRY(hocon_parse(*file, arena, &object, err));
        LIST_PUSH(arena, &r.root->items, object);
    }
    Term *merged;
    TRY(evaluate(&r, r.root, &merged));
    return resolve(&r, merged, STR("the file"), 0, out);
}

const Hocon *hocon_member(const Hocon *object, const char *key)
{
    FOR_EACH (member, object->items)
        if (object->kind == HOCON_OBJECT && str_equal(member->key, str_of(key)))
            return member;
    return NULL;
}

void hocon_blame(Error *err, HoconPlace place)
{
    error_context(err, "%.*s:%u", STR_ARG(place.file), place.line);
}

Status hocon_require_kind(const Hocon *value, HoconKind kind, Error *err)
{
    static const char *const NAMES[] = {"a single value", "a [list]", "an {object}"};
    if (value->kind == kind)
        return OK;
    return hocon_fail(err, value->place, "%.*s needs %s here, not %s", STR_ARG(value->key), NAMES[kind],
                      NAMES[value->kind]);
}

Status hocon_require_member(const Hocon *object, const char *key, const Hocon **out, Error *err)
{
    *out = hocon_member(object, key);
    return *out ? OK : hocon_fail(err, object->place, "%s is missing", key);
}

static bool is_among(Str key, const char *keys)
{
    for (Str rest = str_of(keys), known; str_split(&rest, ' ', &known);)
        if (str_equal(key, known))
            return true;
    return false;
}

Status hocon_require_keys(const Hocon *object, const char *keys, Error *err)
{
    TRY(hocon_require_kind(object, HOCON_OBJECT, err));
    FOR_EACH (member, object->items)
        if (!is_among(member->key, keys))
            return hocon_fail(err, member->place, "unknown key '%.*s' in %.*s; the keys are: %s",
                              STR_ARG(member->key), STR_ARG(object->key), keys);
    return OK;
}
