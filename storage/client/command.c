#include "storage/client/command.h"
#include "sql/bind/bind.h"
#include "sql/parse/quote.h"
#include "storage/client/login.h"
#include "storage/client/survey.h"
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

/* The options that become headers of the same name, with _ for -. */
enum {
    FORMAT,
    COMPRESSION,
    SEPARATOR,
    TERMINATOR,
    ENCLOSE,
    ESCAPE,
    SKIP_LINES,
    COLUMNS,
    WHERE,
    JSON_PATHS,
    JSON_ROOT,
    BY_LINE,
    STRIP_ARRAY,
    STRICT,
    FILTER_RATIO,
    TIME_ZONE,
    PARTITIONS,
    LABEL,
    TIMEOUT,
    HEADER_COUNT
};

typedef struct {
    const char *path, *table, *database;
    bool create;
    Server server;
    const char *defaults_file;
    bool allows_plain;
    const char *headers[HEADER_COUNT];
} Settings;

#define FIELD(name) offsetof(Settings, name)
#define HEADER(name, index, help)                                   \
    {                                                               \
        name, OPTION_TEXT, FIELD(headers[index]), NULL, help, false \
    }

static const Option OPTIONS[] = {
    {"FILE", OPTION_OPERAND, FIELD(path), NULL,
     "CSV with a header, or JSON; perhaps compressed; - for standard input", true},
    {"table", OPTION_TEXT, FIELD(table), NULL, "as DATABASE.TABLE; named after the file if not given", false},
    {"database", OPTION_TEXT, FIELD(database), NULL, "if --table does not say", false},
    {"create", OPTION_FLAG, FIELD(create), NULL, "create the table from the file, unless it exists", false},
    {"host", OPTION_TEXT, FIELD(server.host), NULL, "of the frontend or a backend; this machine if not given",
     false},
    {"http-port", OPTION_PORT, FIELD(server.port), "8030", "of that node", false},
    {"user", OPTION_TEXT, FIELD(server.user), NULL, "root if not given; BULKHEAD_PASSWORD holds the password",
     false},
    {"defaults-file", OPTION_TEXT, FIELD(defaults_file), NULL, "user, password and host, as in root.cnf",
     false},
    {"tls-ca", OPTION_TEXT, FIELD(server.authority_file), NULL,
     "the certificate to trust, such as server-cert.pem", false},
    {"http-plain-passwords", OPTION_FLAG, FIELD(allows_plain), NULL, "reach another machine without TLS",
     false},
    HEADER("format", FORMAT, "csv (no header), csv_with_names or json; by the file's name if not given"),
    HEADER("compress-type", COMPRESSION, "gz, zstd or lz4; by the file's name if not given"),
    HEADER("column-separator", SEPARATOR, "as in the first line if not given"),
    HEADER("line-delimiter", TERMINATOR, "LF or CRLF if not given"),
    HEADER("enclose", ENCLOSE, "the quote, or none"),
    HEADER("escape", ESCAPE, "such as a backslash"),
    HEADER("skip-lines", SKIP_LINES, "titles above the header"),
    HEADER("columns", COLUMNS, "the file's fields, and expressions: a, tmp, b = tmp + 1"),
    HEADER("where", WHERE, "the rows to load"),
    HEADER("jsonpaths", JSON_PATHS, "a JSON array with a path to each field"),
    HEADER("json-root", JSON_ROOT, "the path to the rows in each document"),
    HEADER("read-json-by-line", BY_LINE, "true or false; true for .jsonl and .ndjson"),
    HEADER("strip-outer-array", STRIP_ARRAY, "false if an array is one row"),
    HEADER("strict-mode", STRICT, "false to load NULL for a bad value"),
    HEADER("max-filter-ratio", FILTER_RATIO, "the share of rows that may be bad"),
    HEADER("timezone", TIME_ZONE, "that timestamps with a zone are converted to"),
    HEADER("partitions", PARTITIONS, "the only ones to load into"),
    HEADER("label", LABEL, "a second load with the same label is refused"),
    HEADER("timeout", TIMEOUT, "in seconds"),
    {0},
};

typedef struct {
    Settings *settings;
    Arena arena;
    LocalFile file;
    TableName table;
    Properties headers;
} Loading;

/* ---- What the file's name says ---- */

static void prefer(Settings *settings, size_t header, const char *value)
{
    if (!settings->headers[header])
        settings->headers[header] = value;
}

/* Empty if it has none. */
static Str take_extension(Str *name)
{
    const char *point = memrchr(name->data, '.', name->length);
    Str whole = *name;
    *name = (Str){whole.data, point ? (size_t)(point - whole.data) : whole.length};
    return point ? str_slice(whole, name->length + 1, whole.length) : STR("");
}

/* Returns the name without its folder and extensions. */
static Str follow_file_name(Loading *loading)
{
    Settings *settings = loading->settings;
    Str name = str_of(basename(settings->path)), extension = take_extension(&name);
    if (extension.length > 0 && text_packing_find(extension, &(TextPacking){0})) {
        prefer(settings, COMPRESSION, str_copy(&loading->arena, extension).data);
        extension = take_extension(&name);
    }
    bool is_lines = str_is(extension, "jsonl") || str_is(extension, "ndjson");
    prefer(settings, FORMAT, is_lines || str_is(extension, "json") ? "json" : "csv_with_names");
    if (is_lines)
        prefer(settings, BY_LINE, "true");
    if (str_is(extension, "tsv"))
        prefer(settings, SEPARATOR, "\t");
    if (str_is(str_of(settings->headers[FORMAT]), "json"))
        prefer(settings, STRIP_ARRAY, "true");
    return name;
}

static Status name_table(Loading *loading, Str stem, Error *err)
{
    const Settings *settings = loading->settings;
    TableName *table = &loading->table;
    table->name = settings->table ? str_of(settings->table) : stem;
    if (settings->database)
        table->database = str_of(settings->database);
    else if (settings->table)
        str_split(&table->name, '.', &table->database);
    if (table->database.length == 0 || table->name.length == 0 || str_is(table->name, "-"))
        return fail(err, ERR_NO_DATABASE, "say where to load it, with --table DATABASE.TABLE");
    return OK;
}

/* ---- Headers ---- */

static Status add_header(Loading *loading, Str name, Str value, Error *err)
{
    for (size_t i = 0; i < value.length; i++)
        if ((uint8_t)value.data[i] < ' ' && value.data[i] != '\t')
            return fail(err, ERR_INVALID, "%.*s cannot hold a line break or another control character",
                        STR_ARG(name));
    LIST_PUSH(&loading->arena, &loading->headers, (Property){name, value});
    return OK;
}

/* A header loses the white space around its value. */
static Str spell_delimiter(Str delimiter, Arena *arena)
{
    Buffer text = {0};
    bool is_plain = true;
    for (size_t i = 0; i < delimiter.length; i++) {
        is_plain &= (uint8_t)delimiter.data[i] > ' ';
        buffer_printf(&text, "\\x%02x", (uint8_t)delimiter.data[i]);
    }
    Str spelt = buffer_finish(&text, arena);
    return is_plain ? delimiter : spelt;
}

/* From the options as they are now. It checks them, and gives the format that the server will find in
 * them. */
static Status make_headers(Loading *loading, TextFormat *format, Error *err)
{
    Arena *arena = &loading->arena;
    loading->headers = (Properties){0};
    for (const Option *option = OPTIONS; option->name; option++) {
        size_t index = (option->offset - FIELD(headers)) / sizeof(const char *);
        if (option->offset < FIELD(headers) || !loading->settings->headers[index])
            continue;
        char *name = arena_copy(arena, option->name, strlen(option->name) + 1);
        for (char *dash = name; (dash = strchr(dash, '-'));)
            *dash = '_';
        Str value = str_of(loading->settings->headers[index]);
        TRY(add_header(loading, str_of(name),
                       index == SEPARATOR || index == TERMINATOR ? spell_delimiter(value, arena) : value,
                       err));
    }
    TRY(add_header(loading, STR("require_names"), STR("true"), err));
    return bind_text_format(loading->headers, arena, format, err);
}

static Status find_format(Loading *loading, TextFormat *format, Error *err)
{
    Settings *settings = loading->settings;
    TRY(make_headers(loading, format, err));
    if (format->kind == TEXT_JSON || settings->headers[SEPARATOR])
        return OK;
    char separator = ',';
    if (loading->file.is_regular)
        TRY(local_file_find_separator(&loading->file, *format, &separator, err));
    settings->headers[SEPARATOR] = str_format(&loading->arena, "%c", separator).data;
    return make_headers(loading, format, err);
}

static Status define_table(Loading *loading, const TextFormat *format, Error *err)
{
    const Settings *settings = loading->settings;
    Arena *arena = &loading->arena;
    if (!loading->file.is_regular)
        return fail(err, ERR_INVALID, "--create reads the file twice, so it cannot be a pipe");
    if (settings->headers[COLUMNS] || settings->headers[JSON_PATHS] ||
        (format->kind == TEXT_DELIMITED && format->header_lines == 0))
        return fail(err, ERR_INVALID,
                    "--create takes the columns from a header or from JSON's keys, so it goes without "
                    "--columns, --jsonpaths and --format csv");
    SurveyedColumns columns;
    TRY(survey_file(&loading->file, format, arena, &columns, err));
    Buffer text = {0};
    FOR_EACH (column, columns) {
        buffer_printf(&text, "%c%s %s", text.length ? ',' : '(', quote_name(column->name, arena).data,
                      guess_type(&column->guess, arena).data);
        Str doubt = guess_doubt(&column->guess, arena);
        if (doubt.length > 0)
            (void)fprintf(stderr, "bulkhead: a new column '%s' is text, since %s\n", column->name.data,
                          doubt.data);
    }
    buffer_append_byte(&text, ')');
    return add_header(loading, STR("create_table"), buffer_finish(&text, arena), err);
}

/* ---- The answer ---- */

static const char *text_in(const json_t *reply, const char *key)
{
    const char *text = json_string_value(json_object_get(reply, key));
    return text ? text : "";
}

static long long number_in(const json_t *reply, const char *key)
{
    return json_integer_value(json_object_get(reply, key));
}

static Status report(const Loading *loading, const json_t *reply, Error *err)
{
    const char *message = text_in(reply, "Message");
    if (*text_in(reply, "ErrorURL"))
        (void)fprintf(stderr, "bulkhead: bad rows (%lld) are listed at %s\n",
                      number_in(reply, "NumberFilteredRows"), text_in(reply, "ErrorURL"));
    if (strcmp(text_in(reply, "Status"), "Success") != 0)
        return fail(err, ERR_INVALID, "%s", message);
    printf("Loaded %lld of %lld rows into %.*s.%.*s in %.2f s\n", number_in(reply, "NumberLoadedRows"),
           number_in(reply, "NumberTotalRows"), STR_ARG(loading->table.database),
           STR_ARG(loading->table.name), (double)number_in(reply, "LoadTimeMs") / 1000);
    return OK;
}

static Status load(Loading *loading, Error *err)
{
    Settings *settings = loading->settings;
    TextFormat format;
    Str answer;
    TRY(name_table(loading, follow_file_name(loading), err));
    TRY(login_complete(&settings->server, settings->defaults_file, settings->allows_plain, &loading->arena,
                       err));
    TRY(find_format(loading, &format, err));
    if (settings->create)
        TRY(define_table(loading, &format, err));
    TRY(transfer_file(&settings->server, loading->table, loading->headers, &loading->file, &loading->arena,
                      &answer, err));
    json_t *reply = json_loadb(answer.data, answer.length, 0, NULL);
    Status status = reply ? report(loading, reply, err)
                          : fail(err, ERR_PROTOCOL, "the server answered: %.*s", STR_ARG(str_trim(answer)));
    json_decref(reply);
    return status;
}

static Status run(void *settings, Error *err)
{
    Loading loading = {.settings = settings};
    TRY(local_file_open(loading.settings->path, &loading.file, err));
    Status status = load(&loading, err);
    close(loading.file.fd);
    arena_free(&loading.arena);
    return status;
}

const Command load_command = {"load", "sends a file to a table, which it can create", OPTIONS,
                              sizeof(Settings), run};
