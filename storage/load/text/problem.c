#include "storage/load/text/problem.h"
#include "sql/base/str_search.h"
#include "sql/types/scanner.h"
#include "sql/types/utf8.h"
#include "sql/vector/text.h"
#include <ctype.h>
#include <stdio.h>

enum { SHOWN_CHARACTERS = 60 };

typedef struct {
    char text[4 * SHOWN_CHARACTERS + sizeof "..."];
} Shown;

/* The start of `text`, with control characters and bytes that are not UTF-8 spelt out. */
static Shown show(Str text)
{
    static const char controls[] = "\t\n\r", letters[] = "tnr";
    Shown shown;
    char *out = shown.text;
    for (size_t count = 0; text.length > 0 && count < SHOWN_CHARACTERS; count++) {
        size_t valid = utf8_valid_prefix(str_slice(text, 0, MIN(text.length, (size_t)4)));
        size_t size = utf8_skip(str_slice(text, 0, valid), 1);
        const char *control = memchr(controls, text.data[0], sizeof controls - 1);
        if (control)
            out += sprintf(out, "\\%c", letters[control - controls]);
        else if (size == 0 || iscntrl((uint8_t)text.data[0]))
            out += sprintf(out, "\\x%02X", (uint8_t)text.data[0]);
        else
            out = mempcpy(out, text.data, size);
        text = str_slice(text, MAX(size, (size_t)1), text.length);
    }
    memcpy(out, text.length > 0 ? "..." : "\0\0\0", sizeof "...");
    return shown;
}

static Status check_signature(Str start, Error *err)
{
    static const char wide[] =
        "UTF-16 or UTF-32; save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8";
    const struct {
        Str magic;
        const char *kind;
    } signatures[] = {
        {STR("\xFF\xFE"), wide},
        {STR("\xFE\xFF"), wide},
        {STR("\x1F\x8B"), "compressed with gzip; unpack it first"},
        {STR("\x28\xB5\x2F\xFD"), "compressed with zstd; unpack it first"},
        {STR("PK\x03\x04"), "a zip archive or a spreadsheet; unpack it, or export it as CSV"},
        {STR("PAR1\x15"), "Parquet; export it as delimited text"},
    };
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (str_starts_with(start, signatures[i].magic))
            return fail(err, ERR_NOT_UTF8, "The file is %s", signatures[i].kind);
    const char *bytes = start.data;
    if (start.length >= 6 && ((!bytes[1] && !bytes[3] && !bytes[5]) || (!bytes[0] && !bytes[2] && !bytes[4])))
        return fail(err, ERR_NOT_UTF8, "The file is %s", wide);
    return OK;
}

/* Read with the wrong line ending, a file is one long line, which IGNORE 1 LINES would drop unseen. */
static Status check_line_ending(Str terminator, Str start, bool is_whole_file, Error *err)
{
    bool by_line = str_equal(terminator, STR("\n")) || str_equal(terminator, STR("\r\n"));
    if (!by_line || start.length == 0 || str_contains(start, terminator))
        return OK;
    Str inside = str_slice(start, 0, start.length - (is_whole_file ? 1 : 0));
    const char *found = str_contains(inside, STR("\n"))   ? "\\n"
                        : str_contains(inside, STR("\r")) ? "\\r"
                                                          : NULL;
    if (!found)
        return OK;
    return fail(err, ERR_BAD_FIELD, "The file's lines end with '%s', not '%s'; say LINES TERMINATED BY '%s'",
                found, show(terminator).text, found);
}

Status problem_check_file(const Syntax *syntax, Str start, bool is_whole_file, Error *err)
{
    TRY(check_signature(start, err));
    return check_line_ending(syntax->format.terminator, start, is_whole_file, err);
}

Status problem_endless_record(const Syntax *syntax, uint64_t line, bool file_ended, Error *err)
{
    if (file_ended)
        return fail(err, ERR_BAD_FIELD,
                    "The file ends inside the quotes or the escape that line %" PRIu64
                    " begins; if quotes are plain data here, say ENCLOSED BY ''",
                    line);
    return fail(err, ERR_TOO_LONG,
                "The record at line %" PRIu64
                " is longer than %zu MiB; look for a quote that is never closed, and "
                "check that lines end with '%s'",
                line, TEXT_BYTES_MAX / MIB, show(syntax->format.terminator).text);
}

typedef struct {
    char text[400];
} Hint;

/* Another common separator that would give the line the right number of fields. */
static char better_separator(const Syntax *syntax, Str text, size_t wanted)
{
    for (const char *candidate = ",\t;|"; *candidate; candidate++) {
        TextFormat format = syntax->format;
        format.separator = (Str){candidate, 1};
        format.enclose = '"';
        Syntax other = syntax_of(format);
        if (wanted > 1 && !str_equal(format.separator, syntax->format.separator) &&
            syntax_read_record(&other, text, NULL).fields == wanted)
            return *candidate;
    }
    return 0;
}

static Hint field_count_hint(const Syntax *syntax, uint64_t line, Str text, size_t fields, size_t wanted)
{
    Hint hint = {""};
    Str separator = syntax->format.separator, content = str_trim(text);
    char better = better_separator(syntax, text, wanted);
    if (better)
        snprintf(hint.text, sizeof hint.text, "; say FIELDS TERMINATED BY '%s'",
                 show((Str){&better, 1}).text);
    else if (fields == wanted + 1 && str_ends_with(content, separator))
        snprintf(hint.text, sizeof hint.text,
                 "; if all lines end with a separator, add a column such as @unused to the list");
    else if (!syntax->format.enclose && str_contains(text, STR("\"")))
        snprintf(hint.text, sizeof hint.text, "; if fields are quoted, say ENCLOSED BY '\"'");
    else if (line <= syntax->format.skip_lines + 1 && fields < wanted)
        snprintf(hint.text, sizeof hint.text,
                 "; skip titles with IGNORE n LINES, or list the file's columns");
    return hint;
}

Status problem_record(const Syntax *syntax, uint64_t line, Str text, Record record, Columns columns,
                      Error *err)
{
    Shown shown = show(str_trim(text));
    if (record.state == RECORD_STRAY_QUOTE)
        return fail(err, ERR_BAD_FIELD,
                    "Text follows a closing quote at line %" PRIu64
                    ": '%s'; double the quotes inside a field, or "
                    "say ESCAPED BY '\\\\' or ENCLOSED BY ''",
                    line, shown.text);
    Hint hint = field_count_hint(syntax, line, text, record.fields, columns.count);
    if (record.fields > columns.count)
        return fail(err, ERR_TOO_MANY_FIELDS,
                    "Too many fields at line %" PRIu64 ": %zu for %zu columns, in '%s'%s", line,
                    record.fields, columns.count, shown.text, hint.text);
    return fail(
        err, ERR_TOO_FEW_FIELDS,
        "Too few fields at line %" PRIu64 ": %zu for %zu columns, so none for column '%.*s', in '%s'%s", line,
        record.fields, columns.count, STR_ARG(columns.items[record.fields].name), shown.text, hint.text);
}

static bool starts_with_day_or_month(Str value)
{
    Scanner in = scanner_of(value);
    int number;
    return (scan_number(&in, 1, 2, &number) && scan_one_of(&in, "/-. ")) ||
           (value.length > 0 && isalpha((uint8_t)value.data[0]) && is_digit(value.data[value.length - 1]));
}

static bool has_digit(Str value)
{
    for (size_t i = 0; i < value.length; i++)
        if (is_digit(value.data[i]))
            return true;
    return false;
}

static const char *malformed_hint(uint64_t line, const Column *column, Str value)
{
    if (str_equal_fold(value, column->name) || (line == 1 && !has_digit(value)))
        return "; if this line is a header, skip it with IGNORE n LINES";
    if (type_is_temporal(column->type))
        return starts_with_day_or_month(value)
                   ? "; the year comes first, in four digits. Read other forms with (@v) SET c = "
                     "str_to_date(@v, '%d/%m/%Y')"
                   : "; write a date of the calendar as YYYY-MM-DD, and a time after it as HH:MM:SS";
    if (!has_digit(value))
        return "; write NULL as \\N or an empty field, or map it with (@v) SET c = nullif(@v, 'NA')";
    if (str_contains(value, STR(",")))
        return "; a comma may be a decimal point or group thousands. Say which with (@v) SET c = replace(@v, "
               "',', '.') "
               "or replace(@v, ',', '')";
    if (numeral_scan(value, &(Numeral){0}))
        return "; the column holds no fractions";
    return "; write a number plainly, as in -1234.5";
}

Status problem_value(uint64_t line, const Column *column, Str value, ValueFault fault, Error *err)
{
    static const struct {
        Status status;
        const char *what, *hint;
    } faults[] = {
        [FAULT_MALFORMED] = {ERR_BAD_FIELD, "Incorrect value", NULL},
        [FAULT_RANGE] = {ERR_OUT_OF_RANGE, "Out of range value", ""},
        [FAULT_LENGTH] = {ERR_TOO_LONG, "Data too long",
                          "; widen the column, or set strict_mode to false to cut it"},
        [FAULT_NULL] = {ERR_NULL_VALUE, "NULL value", "; the column is NOT NULL"},
        [FAULT_ENCODING] =
            {ERR_NOT_UTF8, "Invalid UTF-8",
             "; save the file as UTF-8, or convert it, as with iconv -f WINDOWS-1252 -t UTF-8"},
    };
    const char *hint =
        faults[fault].hint ? faults[fault].hint : malformed_hint(line, column, str_trim(value));
    return fail(err, faults[fault].status, "%s '%s' for %s column '%.*s' at line %" PRIu64 "%s",
                faults[fault].what, show(value).text, type_name(column->type).text, STR_ARG(column->name),
                line, hint);
}
