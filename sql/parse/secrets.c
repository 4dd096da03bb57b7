#include "sql/parse/secrets.h"
#include "sql/parse/lexer.h"

#define BYTES_READ (64 * KIB)

/* By its keywords or, should those be misspelt, by the name of a property. */
bool sql_may_hold_keys(Str text)
{
    Lexer lexer = lexer_make(str_slice(text, 0, MIN(text.length, BYTES_READ)), (SqlMode){0});
    bool names_vault = false;
    for (Token token, last = {0}; (token = lexer_next(&lexer)).kind != TOKEN_END; last = token) {
        names_vault |= str_is(last.text, "STORAGE") && str_is(token.text, "VAULT");
        names_vault |= str_is(last.text, "CREATE") && str_is(token.text, "REPOSITORY"); /* as Doris has it */
        if (names_vault && str_is(token.text, "("))
            return true;
        Str quoted = token.kind == TOKEN_STRING ? str_slice(token.text, 1, token.text.length - 1) : STR("");
        if (str_is(quoted, "s3.secret_key") || str_is(quoted, "s3.access_key"))
            return true;
    }
    return false;
}
