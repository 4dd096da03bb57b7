/* proto/config/options.h: a command and its options, read from the command line and a --config file. */
#pragma once
#include "sql/base/str.h"

/* Each names the type of the field that it fills. */
typedef enum {
    OPTION_TEXT,    /* const char * */
    OPTION_TEXTS,   /* Names: one for each time that it is given */
    OPTION_FLAG,    /* bool */
    OPTION_PORT,    /* uint16_t */
    OPTION_COUNT,   /* unsigned, from 1 */
    OPTION_SECONDS, /* unsigned */
    OPTION_SIZE,    /* size_t: bytes, or 512M, 4G */
    OPTION_OPERAND, /* const char *: the one word that is no option. It is listed first */
} OptionKind;

typedef struct {
    const char *name; /* without its dashes */
    OptionKind kind;
    size_t offset;       /* of its field */
    const char *initial; /* as it would be typed; NULL leaves the field zero */
    const char *help;
    bool required;
} Option;

typedef struct {
    const char *name, *summary;
    const Option *options; /* ended by one without a name */
    size_t settings_size;
    Status (*run)(void *settings, Error *err);
} Command;

/* Makes the command's settings in `arena`. The command line overrides the file. Fails with ERR_INVALID. */
MUST_USE Status options_read(const Command *command, int count, char **arguments, Arena *arena,
                             void **settings, Error *err);

/* As `--name value` would. A failure may leave that field changed. */
MUST_USE Status option_set(const Command *command, void *settings, Str name, Str value, Arena *arena,
                           Error *err);

Str option_text(const Option *option, const void *settings, Arena *arena); /* as it would be typed */

void options_print_help(const Command *command);

/* A whole number, with an optional K, M, G or T (and B) for powers of 1024. */
bool quantity_parse(Str text, uint64_t *out);
