#include "proto/config/options.h"
#include "sql/base/file.h"
#include "sql/parse/parser.h"
#include <ctype.h>
#include <ini.h>
#include <stdio.h>

enum { COUNT_MAX = 1000000, SIZE_MIN = 16 << 20 };

typedef struct {
    const Command *command;
    char *settings;
    Arena *arena;
    Error *err;
} Reading;

bool quantity_parse(Str text, uint64_t *out)
{
    static const char UNITS[] = "KMGT";
    size_t digits = 0;
    u128 value = 0;
    for (; digits < text.length && isdigit((unsigned char)text.data[digits]) && value <= UINT64_MAX; digits++)
        value = value * 10 + (unsigned)(text.data[digits] - '0');
    Str rest = str_slice(text, digits, text.length);
    const char *unit =
        rest.length ? memchr(UNITS, toupper((unsigned char)rest.data[0]), sizeof UNITS - 1) : NULL;
    if (unit) {
        value <<= 10 * (unit - UNITS + 1);
        rest = str_slice(rest, 1, rest.length);
    }
    *out = (uint64_t)value;
    return digits > 0 && value <= UINT64_MAX && (rest.length == 0 || str_is(rest, "B"));
}

static Status store(const Reading *reading, const Option *option, const char *text)
{
    void *field = reading->settings + option->offset;
    Error *err = reading->err;
    Str value = str_of(text);
    uint64_t number = 0;
    bool numeric = quantity_parse(value, &number),
         plain = numeric && isdigit((unsigned char)text[value.length - 1]);
    switch (option->kind) {
    case OPTION_TEXT:
    case OPTION_OPERAND:
        *(const char **)field = str_copy(reading->arena, value).data;
        return value.length ? OK : fail(err, ERR_INVALID, "--%s needs a value", option->name);
    case OPTION_TEXTS:
        LIST_PUSH(reading->arena, (Names *)field, str_copy(reading->arena, value));
        return value.length ? OK : fail(err, ERR_INVALID, "--%s needs a value", option->name);
    case OPTION_FLAG:
        *(bool *)field = str_is(value, "true");
        if (!str_is(value, "true") && !str_is(value, "false"))
            return fail(err, ERR_INVALID, "--%s is true or false, not '%s'", option->name, text);
        return OK;
    case OPTION_PORT:
        *(uint16_t *)field = (uint16_t)number;
        if (!plain || number < 1 || number > UINT16_MAX)
            return fail(err, ERR_INVALID, "--%s is a port from 1 to 65535, not '%s'", option->name, text);
        return OK;
    case OPTION_COUNT:
        *(unsigned *)field = (unsigned)number;
        if (!plain || number < 1 || number > COUNT_MAX)
            return fail(err, ERR_INVALID, "--%s is a number from 1 to %d, not '%s'", option->name, COUNT_MAX,
                        text);
        return OK;
    case OPTION_SECONDS:
        *(unsigned *)field = (unsigned)number;
        if (!plain || number > UINT32_MAX)
            return fail(err, ERR_INVALID, "--%s is a number of seconds, not '%s'", option->name, text);
        return OK;
    case OPTION_SIZE:
        *(size_t *)field = number;
        if (!numeric || number < SIZE_MIN)
            return fail(err, ERR_INVALID, "--%s is a size such as 4G, at least 16M, not '%s'", option->name,
                        text);
        return OK;
    }
    return OK;
}

static Status find(const Reading *reading, Str name, const Option **out)
{
    for (*out = reading->command->options; (*out)->name; ++*out)
        if (str_equal(name, str_of((*out)->name)))
            return OK;
    return fail(reading->err, ERR_INVALID, "'%s' has no option --%.*s", reading->command->name,
                STR_ARG(name));
}

static int store_line(void *context, const char *section, const char *key, const char *value)
{
    const Reading *reading = context;
    const Option *option;
    if (reading->err->status != OK) /* keep the first fault, whose line inih reports */
        return 0;
    if (*section) {
        error_set(reading->err, ERR_INVALID, "there are no sections, such as [%s]", section);
        return 0;
    }
    return find(reading, str_of(key), &option) == OK && store(reading, option, value) == OK;
}

static Status read_file(Reading *reading, const char *path)
{
    Str text;
    TRY(file_read_whole(path, reading->arena, &text, reading->err));
    for (Str rest = text, line; str_split(&rest, '\n', &line);)
        if (line.length > INI_MAX_LINE - 3) /* inih would cut it in two */
            return fail(reading->err, ERR_INVALID, "%s has a line of over %d bytes", path, INI_MAX_LINE - 3);
    reading->err->status = OK;
    int bad_line = ini_parse_string(text.data, store_line, reading);
    if (bad_line == 0)
        return OK;
    if (reading->err->status == OK)
        error_set(reading->err, ERR_INVALID, "expected 'key = value'");
    return error_context(reading->err, "%s, line %d", path, bad_line);
}

typedef struct {
    const Option *option; /* NULL for --config */
    const char *value;
} Argument;
typedef LIST(Argument) Arguments;

/* Each is --name value, --name=value or a bare --flag. */
static Status split_arguments(const Reading *reading, char **next, char **end, Arguments *out)
{
    const Option *operand = reading->command->options;
    for (bool wants_operand = operand->kind == OPTION_OPERAND; next < end;) {
        const char *word = *next++;
        if (strncmp(word, "--", 2) != 0 && wants_operand) {
            LIST_PUSH(reading->arena, out, (Argument){operand, word});
            wants_operand = false;
            continue;
        }
        if (strncmp(word, "--", 2) != 0)
            return fail(reading->err, ERR_INVALID, "'%s' is not an option", word);
        Str name = {word + 2, strcspn(word + 2, "=")};
        Argument argument = {.value = name.data[name.length] ? name.data + name.length + 1 : NULL};
        if (!str_equal(name, STR("config")))
            TRY(find(reading, name, &argument.option));
        if (!argument.value && argument.option && argument.option->kind == OPTION_FLAG)
            argument.value = "true";
        if (!argument.value && (next == end || strncmp(*next, "--", 2) == 0))
            return fail(reading->err, ERR_INVALID, "%s needs a value", word);
        if (!argument.value)
            argument.value = *next++;
        LIST_PUSH(reading->arena, out, argument);
    }
    return OK;
}

static const char *dashes(const Option *option)
{
    return option->kind == OPTION_OPERAND ? "" : "--";
}

Status options_read(const Command *command, int count, char **arguments, Arena *arena, void **settings,
                    Error *err)
{
    Reading reading = {command, arena_zeroed(arena, command->settings_size), arena, err};
    Arguments given = {0};
    TRY(split_arguments(&reading, arguments, arguments + count, &given));
    for (const Option *option = command->options; option->name; option++)
        if (option->initial)
            TRY(store(&reading, option, option->initial));
    FOR_EACH (argument, given)
        if (!argument->option)
            TRY(read_file(&reading, argument->value));
    FOR_EACH (argument, given)
        if (argument->option && argument->option->kind == OPTION_TEXTS)
            *(Names *)(void *)(reading.settings + argument->option->offset) = (Names){0}; /* the file's */
    FOR_EACH (argument, given)
        if (argument->option)
            TRY(store(&reading, argument->option, argument->value));
    for (const Option *option = command->options; option->name; option++)
        if (option->required && !*(const char **)(void *)(reading.settings + option->offset))
            return fail(err, ERR_INVALID, "'%s' needs %s%s", command->name, dashes(option), option->name);
    *settings = reading.settings;
    return OK;
}

Status option_set(const Command *command, void *settings, Str name, Str value, Arena *arena, Error *err)
{
    Reading reading = {command, settings, arena, err};
    const Option *option;
    TRY(find(&reading, name, &option));
    return store(&reading, option, str_copy(arena, value).data);
}

static Str join_texts(Names texts, Arena *arena)
{
    Str joined = STR("");
    FOR_EACH (text, texts)
        joined = str_format(arena, "%s%s%s", joined.data, joined.length ? ", " : "", text->data);
    return joined;
}

Str option_text(const Option *option, const void *settings, Arena *arena)
{
    const void *field = (const char *)settings + option->offset;
    switch (option->kind) {
    case OPTION_TEXT:
        return *(const char *const *)field ? str_of(*(const char *const *)field) : STR("");
    case OPTION_TEXTS:
        return join_texts(*(const Names *)field, arena);
    case OPTION_FLAG:
        return *(const bool *)field ? STR("true") : STR("false");
    case OPTION_PORT:
        return str_format(arena, "%u", *(const uint16_t *)field);
    case OPTION_COUNT:
    case OPTION_SECONDS:
        return str_format(arena, "%u", *(const unsigned *)field);
    case OPTION_SIZE:
        return str_format(arena, "%zu", *(const size_t *)field);
    default:
        return STR("");
    }
}

static int widest_name(const Command *command)
{
    size_t widest = strlen("config");
    for (const Option *option = command->options; option->name; option++)
        widest = MAX(widest, strlen(option->name));
    return (int)widest;
}

void options_print_help(const Command *command)
{
    int width = widest_name(command);
    printf("bulkhead %s: %s\n\n", command->name, command->summary);
    for (const Option *option = command->options; option->name; option++) {
        printf("  %s%-*s  %s%s", dashes(option), *dashes(option) ? width : width + 2, option->name,
               option->help, option->required ? " (required)" : "");
        if (option->initial)
            printf(" (default %s)", option->initial);
        putchar('\n');
    }
    printf("  --%-*s  %s\n", width, "config",
           "a file of 'option = value' lines, which the command line overrides");
}
