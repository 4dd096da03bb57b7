/* What is running now. A user sees their own queries, and an administrator everyone's. */
#include "fe/admission/active_queries.h"
#include "fe/admission/usage.h"
#include "fe/query/live_profile.h"
#include "fe/session/activity.h"
#include "fe/statements/workloads/activity.h"
#include "sql/base/clock.h"
#include "sql/base/id_map.h"
#include "sql/types/convert.h"

static ActiveQueries visible_queries(const Command *command)
{
    ActiveQueries all = cluster_active_queries(request_inquirer(command->request));
    ActiveQueries visible = {0};
    bool everyone = access_is_admin(command->snapshot, command->who);
    FOR_EACH (query, all)
        if (everyone || account_name_equal(query->user, command->who))
            LIST_PUSH(command->arena, &visible, *query);
    return visible;
}

void list_active_queries(Listing *listing, const Command *command)
{
    Str zone = command->request->settings->time_zone;
    ActiveQueries queries = visible_queries(command);
    int64_t now = clock_wall();
    FOR_EACH (query, queries) {
        listing_number(listing, query->query);
        listing_time(listing, query->started, zone);
        listing_number(listing, (uint64_t)(MAX(now - query->started, 0) / MICROS_PER_MILLI));
        listing_number(listing, query->leaf);
        listing_text(listing, query->database);
        listing_text(listing, query->frontend);
        listing_time(listing, query->queued, zone);
        listing_time(listing, query->admitted, zone);
        listing_constants(listing, query->waiting ? "WAIT_IN_QUEUE" : "RUNNING");
        listing_text(listing, statement_shown_text(query->text, command->arena));
    }
}

static void list_task(Listing *listing, const ActiveQuery *query, const Backend *backend,
                      const QueryUsage *task)
{
    listing_number(listing, backend->id);
    listing_text(listing, query->frontend);
    listing_number(listing, task->query);
    listing_number(listing, task->micros / MICROS_PER_MILLI);
    listing_number(listing, task->cpu_micros / MICROS_PER_MILLI);
    listing_number(listing, task->scan_rows);
    listing_number(listing, task->scan_bytes);
    listing_number(listing, task->peak_memory);
    listing_number(listing, task->memory);
    listing_number(listing, task->sent_bytes);
    listing_number(listing, task->sent_rows);
    listing_constants(listing, task->writes ? "LOAD" : "SELECT");
}

/* A report may still name a query that has ended since, so only those that are active count. */
void list_active_tasks(Listing *listing, const Command *command)
{
    ActiveQueries queries = visible_queries(command);
    IdMap visible = {0};
    FOR_EACH (query, queries)
        id_map_put(&visible, query->query, query);
    UsageReports reports = usage_reports(command->request->frontend, command->snapshot, command->arena);
    FOR_EACH (report, reports)
        FOR_EACH (task, report->usage.queries) {
            const ActiveQuery *query = id_map_get(&visible, task->query);
            if (query)
                list_task(listing, query, report->backend, task);
        }
    id_map_free(&visible);
}

void list_resource_usage(Listing *listing, const Command *command)
{
    Frontend *frontend = command->request->frontend;
    Leaves leaves = admission_leaves(frontend, command->arena);
    UsageReports reports = usage_reports(frontend, command->snapshot, command->arena);
    FOR_EACH (leaf, leaves) {
        if (!access_may_use(command->snapshot, command->who, USAGE_WORKLOAD_GROUP, leaf->rule.name))
            continue;
        FOR_EACH (report, reports) {
            WorkloadUsage usage = usage_of_leaf(report, leaf);
            listing_number(listing, report->backend->id);
            listing_number(listing, leaf->rule.id);
            listing_number(listing, usage.memory);
            listing_printf(listing, "%.2f", 100 * usage.cpu_share);
            listing_printf(listing, "%.0f", usage.scan_bytes_per_second);
            listing_number(listing, 0); /* every file is local */
        }
    }
}

/* ---- SHOW QUERY PROFILE ---- */

typedef struct {
    Request *request;
    LiveProfile live;
} Asker;

static void send_profile(LiveProfile *live)
{
    Request *request = CONTAINER_OF(live, Asker, live)->request;
    for (Str rest = str_trim(live->plan), line; rest.length > 0 && str_split(&rest, '\n', &line);)
        request_row(request, &(Value){.text = line});
    request_finish(request, &live->error);
}

static void ask(void *asker)
{
    live_profile_start(&((Asker *)asker)->live);
}

/* Doris writes the id as a path. */
uint64_t parse_query_id(Parser *parser)
{
    if (parser->at.token.kind != TOKEN_STRING)
        return parse_unsigned(parser);
    Str text = parse_string(parser);
    Value id = {0};
    if (value_parse(type_of(TYPE_BIGINT), str_slice(text, str_starts_with(text, STR("/")), text.length),
                    &id) != CONVERTED)
        parser_fail(parser, ERR_INVALID, "'%.*s' is not a QUERY_ID of information_schema.active_queries",
                    STR_ARG(text));
    return (uint64_t)id.integer;
}

Status show_query_profile(Command *command, Error *err)
{
    (void)err;
    static const RequestEvents EVENTS = {.start = ask};
    uint64_t query = parse_query_id(command->parser);
    TRY(parser_finish(command->parser));
    Asker *asker = arena_new(command->arena, Asker);
    *asker = (Asker){command->request,
                     {.frontend = command->request->frontend,
                      .viewer = command->who,
                      .query = query,
                      .arena = command->arena,
                      .done = send_profile}};
    ResultColumns columns = {0};
    LIST_PUSH(command->arena, &columns, (ResultColumn){.name = STR("Profile"), .type = type_of(TYPE_STRING)});
    request_table(command->request, columns);
    request_continue(command->request, &EVENTS, asker);
    return OK;
}
