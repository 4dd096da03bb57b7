/* sql/functions/scalar/regexp_class.h: patterns that are one class of characters, such as [0-9]+. They match
 * so often that a table beats entering the JIT's code. PCRE2 itself says what is in the class. One thread. */
#pragma once
#include "sql/base/str.h"
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef enum {
    SHAPE_OTHER,
    SHAPE_ONE,   /* [0-9] */
    SHAPE_RUN,   /* [0-9]+ */
    SHAPE_WHOLE, /* ^[0-9]+$ or ^[0-9]*$ */
} ClassShape;

typedef struct {
    ClassShape shape;
    bool members[256];  /* only ASCII */
    uint8_t kinds[256]; /* of each byte; the module's own */
} CharacterClass;

ClassShape class_shape(Str pattern);

/* `code` is the pattern as compiled for ASCII. `match` is spoilt, here and below. */
void class_tabulate(CharacterClass *class, Str pattern, const pcre2_code *code, pcre2_match_data *match);

/* True only if no character of the text beyond ASCII is in the class. `code` is as compiled for Unicode. */
bool class_has_only_ascii_of(CharacterClass *class, Str text, const pcre2_code *code,
                             pcre2_match_data *match);

/* For SHAPE_WHOLE, without options. False if it takes PCRE2 to say whether the text matches. */
bool class_judge_whole(const CharacterClass *class, Str text, bool *matches);
