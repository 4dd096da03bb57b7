/* PUT /api/{database}/{table}/_stream_load: a statement that is a load, and whose file is the body. */
#include "fe/catalog/catalog.h"
#include "fe/ingest/caller.h"
#include "fe/ingest/reply.h"
#include "fe/query/job.h"
#include "fe/session/http_statement.h"
#include "fe/statements/command.h"
#include "sql/base/clock.h"
#include "sql/base/words.h"
#include "sql/types/convert.h"

enum { LABEL_RANDOM_LENGTH = 22 };

/* A body up to this long is not worth choosing a backend for, and may share its write with others. */
#define SHORT_BODY_BYTES (256 * KIB)

/* It lives in its exchange's arena. */
typedef struct {
    HttpExchange *exchange;
    HttpStatement statement;
    StreamOrder order;
    LoadReply reply;
    int64_t started, planned, body_ended;
} StreamLoad;

static int64_t millis_between(int64_t from, int64_t to)
{
    return from && to > from ? (to - from) / MICROS_PER_MILLI : 0;
}

static void take_header(const StreamLoad *load, const char *name, Str *setting)
{
    Str value = http_header(load->exchange, name);
    if (value.length > 0)
        *setting = value;
}

static Status plan(HttpStatement *statement, Request *request, Error *err)
{
    StreamLoad *load = CONTAINER_OF(statement, StreamLoad, statement);
    Settings *settings = arena_copy(request->arena, request->settings, sizeof *settings);
    take_header(load, "workload_group", &settings->workload_group);
    take_header(load, "query_tags", &settings->query_tags);
    request->settings = settings;
    Status status = load->order.definition.length > 0
                        ? create_table_for_load(request, &load->order, err)
                        : query_stream_load(request, &load->order, NULL, NULL, err);
    load->planned = clock_monotonic();
    return status;
}

static void take_results(StreamOrder *order, const Job *job)
{
    StreamLoad *load = CONTAINER_OF(order, StreamLoad, order);
    const Outcome *outcome = &job->outcome;
    LoadReply *reply = &load->reply;
    int64_t now = clock_monotonic(), written = job->written_at ? job->written_at : now;
    reply->id = job->work.transaction->options.name.id;
    reply->total = outcome->rows_read;
    reply->filtered = outcome->rows_rejected;
    reply->loaded = job->error.status == OK ? job->rows_written : 0;
    reply->unselected = job->written_at ? reply->total - reply->filtered - job->rows_written : 0;
    reply->bytes = outcome->text_bytes;
    reply->plan_millis = millis_between(load->started, load->planned);
    reply->read_millis = millis_between(load->planned, load->body_ended ? load->body_ended : written);
    reply->write_millis = millis_between(load->planned, written);
    reply->commit_millis = millis_between(written, now);
    if (outcome->rejections.length > 0)
        reply->error_url = error_report_keep(load->exchange, load->statement.who, outcome->rejections);
}

static void finish(HttpStatement *statement, const Error *outcome)
{
    StreamLoad *load = CONTAINER_OF(statement, StreamLoad, statement);
    Ingest *ingest = ingest_of(load->exchange);
    LoadReply *reply = &load->reply;
    ingest->loads++;
    ingest->failures += outcome->status != OK;
    ingest->rows_loaded += reply->loaded;
    ingest->rows_filtered += reply->filtered;
    ingest->bytes += reply->bytes;
    reply->millis = millis_between(load->started, clock_monotonic());
    load_reply_send(load->exchange, reply, outcome);
}

static void flow(HttpStatement *statement, bool wanted)
{
    http_flow(CONTAINER_OF(statement, StreamLoad, statement)->exchange, wanted);
}

static void on_piece(void *reader, Str data)
{
    StreamLoad *load = reader;
    if (data.length == 0)
        load->body_ended = clock_monotonic();
    http_statement_give_file(&load->statement, data);
}

static void on_lost(void *reader)
{
    static const Error BROKEN = {ERR_CANCELLED, "The request's body broke off"};
    http_statement_cancel(&((StreamLoad *)reader)->statement, &BROKEN);
}

/* The index of the header's value among `choices`. Without the header, 0. */
static Status read_choice(const HttpExchange *exchange, const char *header, Words choices, size_t *out,
                          Error *err)
{
    Str value = http_header(exchange, header);
    for (*out = 0; choices[*out]; ++*out)
        if (value.length == 0 || str_is(value, choices[*out]))
            return OK;
    return fail(err, ERR_INVALID, "The load's %s cannot be '%.*s'; try %s", header, STR_ARG(value),
                choices[1]);
}

static Status read_flag(const HttpExchange *exchange, const char *header, bool *out, Error *err)
{
    size_t choice;
    TRY(read_choice(exchange, header, WORDS("false", "true"), &choice, err));
    *out = choice;
    return OK;
}

static bool has_short_body(const HttpExchange *exchange)
{
    Value length;
    return value_parse(type_of(TYPE_BIGINT), http_header(exchange, "Content-Length"), &length) == CONVERTED &&
           length.integer <= SHORT_BODY_BYTES;
}

/* A label that nobody chose is stored only for a second phase, which may name it after a restart. */
static void choose_label(StreamLoad *load)
{
    LoadReply *reply = &load->reply;
    char random[LABEL_RANDOM_LENGTH];
    secret_generate(random, sizeof random);
    reply->label =
        str_format(&load->exchange->arena, "%s_%.*s", reply->group_commit ? "group_commit" : "stream_load",
                   LABEL_RANDOM_LENGTH, random);
    if (reply->two_phase)
        LIST_PUSH(&load->exchange->arena, &load->order.options, (Property){STR("label"), reply->label});
}

/* Reads the headers that are not about the file. The binder reads the rest. */
static Status read_order(StreamLoad *load, Error *err)
{
    HttpExchange *exchange = load->exchange;
    StreamOrder *order = &load->order;
    LoadReply *reply = &load->reply;
    reply->database = order->table.database;
    take_header(load, "cloud_cluster", &load->statement.compute_group);
    take_header(load, "compute_group", &load->statement.compute_group);
    reply->label = http_header(exchange, "label");
    reply->comment = http_header(exchange, "comment");
    size_t mode;
    TRY(read_choice(exchange, "group_commit", WORDS("off_mode", "sync_mode", "async_mode"), &mode, err));
    TRY(read_flag(exchange, "two_phase_commit", &reply->two_phase, err));
    reply->group_commit = mode > 0 && reply->label.length == 0 && !reply->two_phase;

    FOR_EACH (header, exchange->headers)
        LIST_PUSH(&exchange->arena, &order->options, (Property){header->name, header->value});
    if (reply->label.length == 0)
        choose_label(load);
    order->label = reply->label;
    order->definition = http_header(exchange, "create_table");
    if (order->definition.length > 0 && reply->two_phase)
        return fail(err, ERR_UNSUPPORTED, "A load cannot have both create_table and two_phase_commit");
    order->prepare_seconds = reply->two_phase ? MAX(frontend_of(exchange)->options.precommit_seconds, 1) : 0;
    if (!has_short_body(exchange))
        order->entry = (TextEntry){exchange->backend, exchange->proxy};
    return OK;
}

static Status find_backend(const StreamLoad *load, const Snapshot *snapshot, Str *authority, Error *err)
{
    Arena *arena = &load->exchange->arena;
    JobSpec work = {.coordinator = frontend_of(load->exchange)->coordinator,
                    .snapshot = snapshot,
                    .user = load->statement.who,
                    .compute_group = load->statement.compute_group};
    const CatalogTable *table;
    TRY(access_table(snapshot, work.user, PRIV_LOAD, load->order.table.database, load->order.table.name,
                     &table, err));
    TRY(require_kind(table, false, err));
    Routing routing = job_spec_routing(&work, (Ids){0}, arena);
    const Backend *backend;
    TRY(route_load(&routing, &table->schema, &backend, err));
    bool is_ipv6 = memchr(backend->host.data, ':', backend->host.length);
    *authority =
        str_format(arena, is_ipv6 ? "[%.*s]:%u" : "%.*s:%u", STR_ARG(backend->host), backend->http_port);
    return OK;
}

static Status redirect(StreamLoad *load, Error *err)
{
    HttpExchange *exchange = load->exchange;
    const Snapshot *snapshot = catalog_snapshot(frontend_of(exchange)->catalog);
    Str authority;
    Status status = find_backend(load, snapshot, &authority, err);
    snapshot_release(snapshot);
    TRY(status);
    http_add_header(exchange, "Location", url_of(exchange, authority, exchange->path));
    http_answer_text(exchange, HTTP_TEMPORARY_REDIRECT, "Send the load to this backend, with your password");
    return OK;
}

static Status start(StreamLoad *load, Error *err)
{
    static const HttpBodyEvents BODY_EVENTS = {on_piece, on_lost};
    HttpExchange *exchange = load->exchange;
    Arena *arena = &exchange->arena;
    bool redirects;
    TRY(read_order(load, err));
    TRY(read_flag(exchange, "redirect", &redirects, err));
    if (redirects && !exchange->backend)
        return redirect(load, err);

    TableName table = load->order.table;
    load->statement.database = table.database;
    load->statement.text =
        str_format(arena, "STREAM LOAD INTO %s.%s WITH LABEL %s", quote_name(table.database, arena).data,
                   quote_name(table.name, arena).data, quote_name(load->reply.label, arena).data);
    http_watch_body(exchange, &BODY_EVENTS, load);
    return http_statement_start(frontend_of(exchange)->sessions, &load->statement, err);
}

void serve_stream_load(HttpExchange *exchange)
{
    static const HttpStatementEvents STATEMENT_EVENTS = {plan, flow, finish};
    StreamLoad *load = arena_new(&exchange->arena, StreamLoad);
    *load = (StreamLoad){
        .exchange = exchange,
        .statement = {.events = &STATEMENT_EVENTS, .peer = exchange->peer},
        .order = {.table = {.database = http_segment(exchange, 1), .name = http_segment(exchange, 2)},
                  .ran = take_results},
        .started = clock_monotonic(),
    };
    Error err;
    if (require_caller(exchange, &load->statement.who) && start(load, &err) != OK)
        finish(&load->statement, &err);
}
