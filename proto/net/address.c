#include "proto/net/connection.h"
#include "sql/types/convert.h"

Status address_parse(Str text, Str *host, uint16_t *port, Error *err)
{
    const char *colon = text.length ? memrchr(text.data, ':', text.length) : NULL;
    size_t host_length = colon ? (size_t)(colon - text.data) : 0;
    Value number;
    if (host_length == 0 ||
        value_parse(type_of(TYPE_INT), str_slice(text, host_length + 1, text.length), &number) != CONVERTED ||
        number.integer < 1 || number.integer > UINT16_MAX)
        return fail(err, ERR_INVALID, "'%.*s' is not an address: write HOST:PORT", STR_ARG(text));
    bool bracketed = host_length > 2 && text.data[0] == '[' && colon[-1] == ']';
    *host = str_slice(text, bracketed, host_length - bracketed);
    *port = (uint16_t)number.integer;
    return OK;
}
