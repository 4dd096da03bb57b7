/* The names of types, in Doris's and MySQL's spellings. */
#include "sql/parse/grammar.h"
#include "sql/types/calendar.h"

enum { CHAR_LENGTH_MAX = 255, VARCHAR_LENGTH_MAX = 65533, DEFAULT_DECIMAL_SCALE = 9, FLOAT_BITS = 24 };

/* Where one name starts another, the longer comes first. */
static const struct {
    const char *words;
    TypeId id;
} type_names[] = {
    {"BOOLEAN", TYPE_BOOLEAN},
    {"BOOL", TYPE_BOOLEAN},
    {"TINYINT", TYPE_TINYINT},
    {"SMALLINT", TYPE_SMALLINT},
    {"MEDIUMINT", TYPE_INT},
    {"INT", TYPE_INT},
    {"INTEGER", TYPE_INT},
    {"BIGINT", TYPE_BIGINT},
    {"LARGEINT", TYPE_LARGEINT},
    {"FLOAT", TYPE_FLOAT},
    {"DOUBLE PRECISION", TYPE_DOUBLE},
    {"DOUBLE", TYPE_DOUBLE},
    {"REAL", TYPE_DOUBLE},
    {"DECIMAL", TYPE_DECIMAL},
    {"DECIMALV2", TYPE_DECIMAL},
    {"DECIMALV3", TYPE_DECIMAL},
    {"NUMERIC", TYPE_DECIMAL},
    {"DEC", TYPE_DECIMAL},
    {"DATE", TYPE_DATE},
    {"DATEV1", TYPE_DATE},
    {"DATEV2", TYPE_DATE},
    {"DATETIME", TYPE_DATETIME},
    {"DATETIMEV1", TYPE_DATETIME},
    {"DATETIMEV2", TYPE_DATETIME},
    {"TIMESTAMP", TYPE_DATETIME},
    {"TIME", TYPE_TIME},
    {"CHARACTER VARYING", TYPE_VARCHAR},
    {"CHAR VARYING", TYPE_VARCHAR},
    {"VARCHAR", TYPE_VARCHAR},
    {"NVARCHAR", TYPE_VARCHAR},
    {"CHARACTER", TYPE_CHAR},
    {"CHAR", TYPE_CHAR},
    {"NCHAR", TYPE_CHAR},
    {"STRING", TYPE_STRING},
    {"TEXT", TYPE_STRING},
    {"TINYTEXT", TYPE_STRING},
    {"MEDIUMTEXT", TYPE_STRING},
    {"LONGTEXT", TYPE_STRING},
};

static const char *const unsupported_types[] = {
    "JSON",   "JSONB",    "VARIANT",        "ARRAY",     "MAP",    "STRUCT",    "IPV4",     "IPV6",
    "BITMAP", "HLL",      "QUANTILE_STATE", "AGG_STATE", "BIT",    "YEAR",      "ENUM",     "SET",
    "BLOB",   "TINYBLOB", "MEDIUMBLOB",     "LONGBLOB",  "BINARY", "VARBINARY", "GEOMETRY",
};

/* What is in the parentheses after a type's name. */
typedef struct {
    unsigned count;
    uint64_t first, second;
} TypeSizes;

static TypeId parse_type_name(Parser *parser)
{
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        if (parser_accept(parser, type_names[i].words))
            return type_names[i].id;
    int known = parser_accept_any(parser, unsupported_types, COUNT_OF(unsupported_types));
    if (known >= 0)
        parser_fail(parser, ERR_UNSUPPORTED, "The type %s is not supported", unsupported_types[known]);
    parser_expected(parser, "a type");
    return TYPE_NULL;
}

static TypeSizes parse_sizes(Parser *parser)
{
    TypeSizes sizes = {0};
    if (parser_accept(parser, "( * )") || !parser_accept(parser, "("))
        return sizes;
    sizes = (TypeSizes){.count = 1, .first = parse_unsigned(parser)};
    if (parser_accept(parser, ",")) {
        sizes.count = 2;
        sizes.second = parse_unsigned(parser);
    }
    parser_expect(parser, ")");
    return sizes;
}

static unsigned within(Parser *parser, uint64_t size, uint64_t least, uint64_t most, const char *what)
{
    if (size >= least && size <= most)
        return (unsigned)size;
    parser_fail(parser, ERR_BAD_PRECISION, "The %s must be between %" PRIu64 " and %" PRIu64 ", not %" PRIu64,
                what, least, most, size);
    return (unsigned)least;
}

static Type sized_type(Parser *parser, TypeId id, TypeSizes sizes)
{
    Type type = type_of(id);
    if (id == TYPE_DECIMAL && sizes.count == 0)
        return type_decimal(DECIMAL_DIGITS_MAX, DEFAULT_DECIMAL_SCALE);
    if (id == TYPE_DECIMAL) {
        unsigned precision = within(parser, sizes.first, 1, DECIMAL_DIGITS_MAX, "precision of a DECIMAL");
        return type_decimal(precision, within(parser, sizes.second, 0, precision, "scale of this DECIMAL"));
    }
    if (id == TYPE_DATETIME || id == TYPE_TIME)
        type.scale = (uint8_t)within(parser, sizes.first, 0, FRACTION_DIGITS, "precision of a time");
    if (id == TYPE_CHAR)
        type.length =
            (uint16_t)within(parser, sizes.count ? sizes.first : 1, 1, CHAR_LENGTH_MAX, "length of a CHAR");
    if (id == TYPE_VARCHAR)
        type.length = (uint16_t)within(parser, sizes.count ? sizes.first : VARCHAR_LENGTH_MAX, 1,
                                       VARCHAR_LENGTH_MAX, "length of a VARCHAR");
    if (id == TYPE_FLOAT && sizes.count == 1 && sizes.first > FLOAT_BITS)
        type.id = TYPE_DOUBLE;
    return type;
}

/* All text is UTF-8, whatever it is called. */
void parse_charset(Parser *parser)
{
    while (parser_accept(parser, "CHARACTER SET") || parser_accept(parser, "CHARSET") ||
           parser_accept(parser, "COLLATE"))
        parse_word(parser);
}

Type parse_type(Parser *parser)
{
    TypeId id = parse_type_name(parser);
    Type type = sized_type(parser, id, parse_sizes(parser));
    if (type_is_text(type))
        parse_charset(parser);
    if (!type_is_number(type) || parser_accept(parser, "SIGNED"))
        return type;
    if (parser_accept(parser, "UNSIGNED") && id >= TYPE_TINYINT && id < TYPE_LARGEINT)
        type.id++;
    parser_accept(parser, "ZEROFILL");
    return type;
}

Type parse_cast_type(Parser *parser)
{
    bool is_signed = parser_accept(parser, "SIGNED");
    if (is_signed || parser_accept(parser, "UNSIGNED")) {
        if (!parser_accept(parser, "INTEGER"))
            parser_accept(parser, "INT");
        return type_of(is_signed ? TYPE_BIGINT : TYPE_LARGEINT);
    }
    if (!parser_accept(parser, "CHAR") && !parser_accept(parser, "NCHAR") && !parser_accept(parser, "BINARY"))
        return parse_type(parser);
    TypeSizes sizes = parse_sizes(parser);
    parse_charset(parser);
    return sized_type(parser, sizes.count ? TYPE_VARCHAR : TYPE_STRING, sizes);
}
