#include "fe/admission/selector.h"

#define ANYONE STR("*")

typedef struct {
    Names allowed, denied;
} Acl;

typedef struct {
    const char *key;
    Status (*read)(Selector *selector, const Hocon *config, Arena *arena, Error *err);
    bool (*matches)(const Selector *selector, const Applicant *applicant);
    void (*print)(const Selector *selector, Buffer *out);
} SelectorKind;

struct Selector {
    const SelectorKind *kind;
    Str tag;
    Acl users, groups;
    LIST(const Selector *) members;
};

/* ---- tag ---- */

static Status read_tag(Selector *selector, const Hocon *config, Arena *arena, Error *err)
{
    (void)arena;
    TRY(hocon_require_kind(config, HOCON_TEXT, err));
    selector->tag = config->text;
    return config->text.length > 0 ? OK : hocon_fail(err, config->place, "tag is empty");
}

static bool has_tag(const Selector *selector, const Applicant *applicant)
{
    for (Str rest = applicant->tags, tag; str_split(&rest, ',', &tag);)
        if (str_equal(tag, selector->tag))
            return true;
    return false;
}

static void print_tag(const Selector *selector, Buffer *out)
{
    buffer_printf(out, "tag %.*s", STR_ARG(selector->tag));
}

/* ---- acl ---- */

/* Drill skips an entry that it cannot read. */
static Status read_entries(const Hocon *list, Arena *arena, Acl *acl, Error *err)
{
    if (!list)
        return OK;
    TRY(hocon_require_kind(list, HOCON_LIST, err));
    FOR_EACH (entry, list->items) {
        TRY(hocon_require_kind(entry, HOCON_TEXT, err));
        Str suffix = entry->text, name;
        if (!str_split(&suffix, ':', &name) || name.length == 0)
            continue;
        if (suffix.length == 0 || str_is(suffix, "+"))
            LIST_PUSH(arena, &acl->allowed, name);
        else if (str_is(suffix, "-"))
            LIST_PUSH(arena, &acl->denied, name);
    }
    return OK;
}

static size_t entry_count(const Acl *acl)
{
    return acl->allowed.count + acl->denied.count;
}

static Status read_acl(Selector *selector, const Hocon *config, Arena *arena, Error *err)
{
    TRY(hocon_require_keys(config, "users groups", err));
    TRY(read_entries(hocon_member(config, "users"), arena, &selector->users, err));
    TRY(read_entries(hocon_member(config, "groups"), arena, &selector->groups, err));
    if (entry_count(&selector->users) + entry_count(&selector->groups) == 0)
        return hocon_fail(err, config->place,
                          "acl has no usable entry: each is name, \"name:+\" or \"name:-\"");
    return OK;
}

static bool share_a_name(Names entries, Names names)
{
    FOR_EACH (entry, entries)
        FOR_EACH (name, names)
            if (str_equal(*entry, *name))
                return true;
    return false;
}

static bool acl_allows(const Selector *selector, const Applicant *applicant)
{
    Str user = applicant->user, anyone = ANYONE;
    const struct {
        const Acl *acl;
        Names names;
    } tests[] = {{&selector->users, {&user, 1, 1}},
                 {&selector->users, {&anyone, 1, 1}},
                 {&selector->groups, applicant->roles},
                 {&selector->groups, {&anyone, 1, 1}}};
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        if (share_a_name(tests[i].acl->denied, tests[i].names))
            return false;
        if (share_a_name(tests[i].acl->allowed, tests[i].names))
            return true;
    }
    return false;
}

static void print_entries(const char *title, const Acl *acl, Buffer *out)
{
    if (entry_count(acl) > 0)
        buffer_append_str(out, str_of(title));
    FOR_EACH (name, acl->allowed)
        buffer_printf(out, " %.*s", STR_ARG(*name));
    FOR_EACH (name, acl->denied)
        buffer_printf(out, " %.*s:-", STR_ARG(*name));
}

static void print_acl(const Selector *selector, Buffer *out)
{
    buffer_append_str(out, STR("acl("));
    print_entries("users", &selector->users, out);
    print_entries(entry_count(&selector->users) > 0 ? ", groups" : "groups", &selector->groups, out);
    buffer_append_byte(out, ')');
}

/* ---- or, and, not_equal ---- */

static Status read_member(Selector *selector, const Hocon *config, Arena *arena, Error *err)
{
    const Selector *member;
    TRY(selector_read(config, arena, &member, err));
    LIST_PUSH(arena, &selector->members, member);
    return OK;
}

static Status read_members(Selector *selector, const Hocon *config, Arena *arena, Error *err)
{
    TRY(hocon_require_kind(config, HOCON_LIST, err));
    if (config->items.count < 2)
        return hocon_fail(err, config->place, "'%s' needs two or more selectors", selector->kind->key);
    FOR_EACH (item, config->items)
        TRY(read_member(selector, item, arena, err));
    return OK;
}

static bool any_answers(const Selector *selector, const Applicant *applicant, bool answer)
{
    FOR_EACH (member, selector->members)
        if (selector_matches(*member, applicant) == answer)
            return true;
    return false;
}

static bool any_matches(const Selector *selector, const Applicant *applicant)
{
    return any_answers(selector, applicant, true);
}

static bool all_match(const Selector *selector, const Applicant *applicant)
{
    return !any_answers(selector, applicant, false);
}

static bool none_matches(const Selector *selector, const Applicant *applicant)
{
    return !any_matches(selector, applicant);
}

static void print_members(const Selector *selector, Buffer *out)
{
    FOR_EACH (member, selector->members) {
        bool brackets = (*member)->members.count > 1;
        if (member != selector->members.items)
            buffer_printf(out, " %s ", selector->kind->key);
        buffer_append(out, "(", brackets);
        selector_print(*member, out);
        buffer_append(out, ")", brackets);
    }
}

static void print_negation(const Selector *selector, Buffer *out)
{
    buffer_append_str(out, STR("not "));
    print_members(selector, out);
}

/* Of several keys, Drill reads the first in this order. Layered files rely on it, since their objects
 * merge. */
static const SelectorKind KINDS[] = {
    {"tag", read_tag, has_tag, print_tag},
    {"acl", read_acl, acl_allows, print_acl},
    {"or", read_members, any_matches, print_members},
    {"and", read_members, all_match, print_members},
    {"not_equal", read_member, none_matches, print_negation},
};

Status selector_read(const Hocon *config, Arena *arena, const Selector **out, Error *err)
{
    TRY(hocon_require_keys(config, "tag acl or and not_equal", err));
    Selector *selector = arena_new(arena, Selector);
    *out = selector;
    for (selector->kind = KINDS; selector->kind < KINDS + COUNT_OF(KINDS); selector->kind++) {
        const Hocon *argument = hocon_member(config, selector->kind->key);
        if (argument)
            return selector->kind->read(selector, argument, arena, err);
    }
    return hocon_fail(err, config->place, "this selector is empty");
}

bool selector_matches(const Selector *selector, const Applicant *applicant)
{
    return selector->kind->matches(selector, applicant);
}

void selector_print(const Selector *selector, Buffer *out)
{
    selector->kind->print(selector, out);
}
