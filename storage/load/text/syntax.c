#include "storage/load/text/syntax.h"
#include "sql/types/utf8.h"

static bool is_utf8(Str text)
{
    return utf8_valid_prefix(text) == text.length;
}

Syntax syntax_of(TextFormat format)
{
    if (format.escape == format.enclose)
        format.escape = 0; /* which is RFC 4180's doubled quote */
    Syntax syntax = {
        .format = format,
        .takes_crlf = str_equal(format.terminator, STR("\n")),
        .keeps_utf8 = is_utf8(format.separator) && is_utf8(format.terminator) &&
                      is_utf8(format.line_prefix) && (format.enclose | format.escape) < 0x80,
    };
    syntax.special[format.escape] = format.escape != 0;
    syntax.special['\r'] |= syntax.takes_crlf;
    syntax.special[(uint8_t)format.separator.data[0]] = true;
    syntax.special[(uint8_t)format.terminator.data[0]] = true;
    return syntax;
}

static bool holds_byte(Str text, uint8_t byte)
{
    return byte != 0 && memchr(text.data, byte, text.length);
}

bool syntax_is_simple(const Syntax *syntax, Str text, Delimiters *out)
{
    const TextFormat *format = &syntax->format;
    *out = (Delimiters){format->separator.data[0], format->terminator.data[0],
                        (char)(holds_byte(text, format->enclose) ? format->enclose : 0), syntax->takes_crlf};
    return syntax->keeps_utf8 && format->separator.length == 1 && format->terminator.length == 1 &&
           format->line_prefix.length == 0 && !holds_byte(text, format->escape) &&
           !(format->trim_double_quotes && holds_byte(text, '"'));
}

static const char *find(const char *at, const char *end, Str wanted)
{
    return memmem(at, (size_t)(end - at), wanted.data, wanted.length);
}

uint64_t syntax_count_lines(const Syntax *syntax, Str text)
{
    Str terminator = syntax->format.terminator;
    if (terminator.length == 1)
        return text_kernels()->count_byte(text, terminator.data[0]);
    uint64_t lines = 0;
    for (const char *at = text.data; (at = find(at, text.data + text.length, terminator));
         at += terminator.length)
        lines++;
    return lines;
}

/* Every function below is inlined twice: with `out`, and without it, for measuring. */
typedef struct {
    const Syntax *syntax;
    const char *at, *end;
    char *out;
    bool stray_quote;
} Reader;

typedef enum { ENDS_FIELD, ENDS_RECORD, ENDS_TEXT } Ending;

static ALWAYS_INLINE bool take(Reader *reader, Str wanted)
{
    if ((size_t)(reader->end - reader->at) < wanted.length || reader->at[0] != wanted.data[0] ||
        (wanted.length > 1 && memcmp(reader->at, wanted.data, wanted.length) != 0))
        return false;
    reader->at += wanted.length;
    return true;
}

static ALWAYS_INLINE bool take_byte(Reader *reader, uint8_t byte)
{
    return byte != 0 && take(reader, (Str){(const char *)&byte, 1});
}

/* The terminator goes first, as it may begin with the separator: "|\n". */
static ALWAYS_INLINE bool take_delimiter(Reader *reader, Ending *ending)
{
    const Syntax *syntax = reader->syntax;
    *ending = ENDS_RECORD;
    if (take(reader, syntax->format.terminator) || (syntax->takes_crlf && take(reader, STR("\r\n"))))
        return true;
    *ending = reader->at == reader->end ? ENDS_TEXT : ENDS_FIELD;
    return *ending == ENDS_TEXT || take(reader, syntax->format.separator);
}

static ALWAYS_INLINE void put(Reader *reader, char byte)
{
    if (reader->out)
        *reader->out++ = byte;
}

static char unescaped(char byte)
{
    static const char letters[] = "0bnrtZ", meanings[] = "\0\b\n\r\t\x1a";
    const char *letter = memchr(letters, byte, sizeof letters - 1);
    return letter ? meanings[letter - letters] : byte;
}

/* One byte of data, or an escape and the byte after it. */
static ALWAYS_INLINE void copy_one(Reader *reader)
{
    if (!take_byte(reader, reader->syntax->format.escape))
        put(reader, *reader->at++);
    else if (reader->at < reader->end)
        put(reader, unescaped(*reader->at++));
}

static ALWAYS_INLINE Ending read_bare(Reader *reader)
{
    const bool *special = reader->syntax->special;
    for (Ending ending;; copy_one(reader)) {
        while (reader->at < reader->end && !special[(uint8_t)*reader->at])
            put(reader, *reader->at++);
        if (take_delimiter(reader, &ending))
            return ending;
    }
}

static ALWAYS_INLINE Ending read_quoted(Reader *reader)
{
    uint8_t quote = reader->syntax->format.enclose, escape = reader->syntax->format.escape;
    while (reader->at < reader->end) {
        if ((uint8_t)*reader->at != quote && (uint8_t)*reader->at != escape) {
            put(reader, *reader->at++);
        } else if (!take_byte(reader, quote)) {
            copy_one(reader);
        } else if (take_byte(reader, quote)) {
            put(reader, (char)quote);
        } else {
            Ending ending;
            if (take_delimiter(reader, &ending))
                return ending;
            reader->stray_quote = true;
            return read_bare(reader);
        }
    }
    return ENDS_TEXT;
}

static ALWAYS_INLINE Ending read_field(Reader *reader)
{
    return take_byte(reader, reader->syntax->format.enclose) ? read_quoted(reader) : read_bare(reader);
}

/* Ends the field that was read from `source` into `field`. */
static ALWAYS_INLINE void finish_field(Reader *reader, const char *source, char *field)
{
    const TextFormat *format = &reader->syntax->format;
    size_t length = (size_t)(reader->out - field);
    bool may_be_null = source[0] == '\\' && format->escape != '\\';
    if (format->escape && length == 1 && field[0] == 'N' && (uint8_t)source[0] == format->escape) {
        field[0] = '\\';
        put(reader, 'N');
        may_be_null = true;
    } else if (format->trim_double_quotes && length >= 2 && field[0] == '"' && field[length - 1] == '"') {
        memmove(field, field + 1, length - 2);
        reader->out -= 2;
    }
    put(reader, may_be_null ? '\0' : LITERAL_MARK);
}

/* Steps over a line that holds no record, or else over the prefix of one that does. */
static bool skip_blank_line(Reader *reader)
{
    const TextFormat *format = &reader->syntax->format;
    if (format->line_prefix.length > 0) {
        const char *line_end = find(reader->at, reader->end, format->terminator);
        const char *prefix = find(reader->at, line_end ? line_end : reader->end, format->line_prefix);
        if (!prefix && line_end) {
            reader->at = line_end + format->terminator.length;
            return true;
        }
        reader->at = prefix ? prefix + format->line_prefix.length : reader->end;
        return false;
    }
    Reader ahead = *reader;
    Ending ending;
    if (!take_delimiter(&ahead, &ending) || ending != ENDS_RECORD)
        return false;
    reader->at = ahead.at;
    return true;
}

static ALWAYS_INLINE Record read_record(Reader reader, const FieldSink *sink)
{
    const char *start = reader.at;
    Reader front = reader;
    if (skip_blank_line(&front))
        return (Record){RECORD_BLANK, (size_t)(front.at - start), 0};
    reader.at = front.at;
    size_t fields = 0;
    Ending ending = ENDS_FIELD;
    while (ending == ENDS_FIELD) {
        const char *source = reader.at;
        char *field = reader.out;
        ending = read_field(&reader);
        fields++;
        if (sink && ending != ENDS_TEXT)
            finish_field(&reader, source, field);
        if (sink && fields <= sink->fields_max)
            sink->starts[fields] = (uint32_t)(reader.out - sink->text);
    }
    RecordState whole = reader.stray_quote ? RECORD_STRAY_QUOTE : RECORD_WHOLE;
    return (Record){ending == ENDS_TEXT ? RECORD_UNFINISHED : whole, (size_t)(reader.at - start), fields};
}

Record syntax_read_record(const Syntax *syntax, Str text, const FieldSink *sink)
{
    Reader reader = {.syntax = syntax, .at = text.data, .end = text.data + text.length};
    if (!sink)
        return read_record(reader, NULL);
    reader.out = sink->text + sink->starts[0];
    return read_record(reader, sink);
}

size_t syntax_count_fields_by(const Syntax *syntax, Str text, char separator)
{
    TextFormat format = syntax->format;
    format.separator = (Str){&separator, 1};
    format.enclose = '"';
    Syntax other = syntax_of(format);
    return syntax_read_record(&other, text, NULL).fields;
}

bool record_is_blank(const Syntax *syntax, Record record, Str text)
{
    if (record.fields <= 1)
        return record.state == RECORD_BLANK || str_trim(text).length == 0;
    size_t delimiters =
        (record.fields - 1) * syntax->format.separator.length + syntax->format.terminator.length;
    return syntax_skips_empty_rows(syntax) &&
           text.length == delimiters + (syntax->takes_crlf && text.data[text.length - 2] == '\r');
}
