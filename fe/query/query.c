#include "fe/membership/membership.h"
#include "fe/query/admit.h"
#include "fe/query/statement.h"
#include "fe/statements/registry.h"
#include "fe/statements/resolver.h"
#include "fe/write/own_writes.h"
#include "sql/base/clock.h"
#include <unistd.h>

/* A statement waits for the backends that have yet to find this frontend. */
#define WARM_UP_POLL_MICROS (10 * MICROS_PER_MILLI)

static Query *query_new(Request *request)
{
    Frontend *frontend = request->frontend;
    Query *query = arena_new(request->arena, Query);
    query->request = request;
    query->cells = query->job.arena = arena_make(&frontend->budget);
    query->job.errand.task.share = request_share(request, frontend->statements);
    query->job.work = (JobSpec){
        .coordinator = frontend->coordinator,
        .user = request_account(request),
        .compute_group = str_copy(request->arena, request->settings->compute_group),
        .settings = {.context = request->context,
                     .memory_limit = request->settings->exec_mem_limit,
                     .format = request->format},
    };
    return query;
}

void query_release(Query *query)
{
    job_free(&query->job);
    arena_free(&query->cells);
    snapshot_release(query->job.work.snapshot);
}

static Status bind_statement(Query *query, Parser *parser, Error *err)
{
    Arena *arena = query->request->arena;
    BindHost host = statement_bind_host(query->request, query->job.work.snapshot);
    host.cells = &query->cells;
    if (query->explaining)
        host.take_numbers = NULL;
    if (query->stream)
        return bind_stream_load(&host, query->stream->table, query->stream->options, arena, &query->bound,
                                err);
    if (parser_at_change(parser)) {
        AstChange *change = parse_update_or_delete(parser);
        TRY(parser_finish(parser));
        return bind_change(&host, change, arena, &query->bound, err);
    }
    AstInsert *insert = parser_at_insert(parser) ? parse_insert(parser) : NULL;
    AstLoad *load = !insert && parser_peek(parser, "LOAD") ? parse_load(parser) : NULL;
    AstQuery *select = !insert && !load ? parse_query(parser) : NULL;
    query->for_update = select && parser_accept(parser, "FOR UPDATE") && !query->explaining;
    TRY(parser_finish(parser));
    if (insert)
        return bind_insert(&host, insert, arena, &query->bound, err);
    if (load)
        return bind_load(&host, load, arena, &query->bound, err);
    return bind_query(&host, select, arena, &query->bound, err);
}

static ResultColumns result_columns(const Bound *bound, Arena *arena)
{
    ResultColumns columns = {0};
    FOR_EACH (output, bound->outputs)
        LIST_PUSH(arena, &columns,
                  (ResultColumn){
                      .name = output->name,
                      .type = output->type,
                      .nullable = output->nullable,
                      .database = output->database,
                      .table = output->table_alias,
                      .original_table = output->table,
                      .original_name = output->column,
                  });
    return columns;
}

static void declare_result(Query *query)
{
    Request *request = query->request;
    ResultColumn line = {.name = STR("Explain String"), .type = type_of(TYPE_STRING)};
    if (query->explaining)
        LIST_PUSH(request->arena, &query->columns, line);
    else if (query->bound.plan->kind == PLAN_RESULT)
        query->columns = result_columns(&query->bound, request->arena);
    request_table(request, query->columns);
}

static void apply_select_limit(Query *query)
{
    Plan *root = query->bound.plan;
    uint64_t count = query->request->settings->sql_select_limit;
    if (root->kind != PLAN_RESULT || query->bound.has_limit || count == NO_LIMIT)
        return;
    Plan *limit = plan_new(query->request->arena, PLAN_LIMIT, root->inputs.items[0], NULL);
    limit->columns = LIST_COPY(query->request->arena, root->inputs.items[0]->columns);
    limit->limit.count = count;
    root->inputs.items[0] = limit;
}

static bool awaits_backends(Query *query)
{
    Frontend *frontend = query->request->frontend;
    if (!membership_is_waking(frontend->membership))
        return false;
    Backends backends = snapshot_backends(query->job.work.snapshot, query->request->arena);
    FOR_EACH (backend, backends)
        if ((*backend)->identity && membership_may_yet_come(frontend->membership, (*backend)->id))
            return true;
    return false;
}

static Status prepare_job(Query *query, Error *err)
{
    query->job.suspects.crowded = admit_crowded_backends(query->request, &query->job.work);
    for (;;) {
        bool patient = awaits_backends(query);
        Status status = job_prepare(&query->job, err);
        if (status == OK || !patient)
            return status;
        dispatch_free_orders(&query->job.dispatch);
        usleep(WARM_UP_POLL_MICROS);
    }
}

/* Drivers and pools send such queries all the time, and the optimiser has already done the work. */
static bool answer_if_constant(Request *request, const Plan *root)
{
    const Plan *project = root->inputs.items[0];
    if (root->kind != PLAN_RESULT || project->kind != PLAN_PROJECT)
        return false;
    const Plan *source = project->inputs.items[0];
    if (source->kind != PLAN_VALUES || source->values.rows != 1)
        return false;
    Values row = {0};
    FOR_EACH (expr, project->project.exprs) {
        if ((*expr)->kind != EXPR_CONSTANT)
            return false;
        LIST_PUSH(request->arena, &row, (*expr)->value);
    }
    request_row(request, row.items);
    return true;
}

static Status join_transaction(Query *query, Error *err)
{
    const Plan *root = query->bound.plan;
    if (query->for_update)
        return own_writes_begin_locking(query->request, &query->job.work, err);
    if (root->kind != PLAN_WRITE || query->explaining)
        return OK;
    TRY(request_begin_write(query->request, root->write.table->database, query->bound.label,
                            query->stream ? query->stream->prepare_seconds : 0, err));
    query->job.work.transaction = request_transaction(query->request);
    if (query->stream)
        ledger_name_unlabelled(query->request->frontend->ledger, query->job.work.transaction->entry,
                               query->stream->label);
    return OK;
}

/* The leaf's rule is part of a small write's shape, so it is chosen first. */
static Status admit_if_small_write(Query *query, bool *waits, Error *err)
{
    JobSpec *work = &query->job.work;
    if (query->explaining || awaits_backends(query) || query->bound.plan->kind != PLAN_WRITE)
        return OK;
    TRY(admit_choose(query->request, work, err));
    query->small_write = small_write_new(&query->job, &query->bound, &query->cells, query->request->arena);
    return query->small_write ? admit_work(query->request, work, waits, err) : OK;
}

/* It takes its place before its locks, so that a full queue holds up no other group's writes. */
static Status await_turn(Query *query, bool *waits, Error *err)
{
    Request *request = query->request;
    JobSpec *work = &query->job.work;
    bool is_trivial = job_spec_is_trivial(work);
    if (!is_trivial)
        TRY(admit_choose(request, work, err));
    else if (query->explaining)
        admit_explain_trivial(request, work);
    if (query->explaining == EXPLAIN_PLAN)
        return OK;
    if (!is_trivial)
        TRY(admit_work(request, work, waits, err));
    *waits = *waits || own_writes_await(request, work, query->for_update);
    return OK;
}

static Status plan_job(Query *query, bool *runs, Error *err)
{
    Request *request = query->request;
    JobSpec *work = &query->job.work;
    bool waits = false;
    TRY(plan_optimise(query->bound.plan, query->bound.next_column, &work->settings.context,
                      admit_foresee_memory(request, work), request->arena, &work->plan, err));
    TRY(await_turn(query, &waits, err));
    if (waits || (!query->explaining && answer_if_constant(request, work->plan.root)))
        return OK;
    TRY(budget_check(request->arena->budget, err));
    TRY(request_check_cancelled(request, err));
    TRY(prepare_job(query, err));
    *runs = query->explaining != EXPLAIN_PLAN;
    if (!*runs)
        query_explain(query);
    return OK;
}

/* Sets *runs unless the request has been answered without running anything, or waits to be handled again. */
static Status plan_statement(Query *query, Parser *parser, bool *runs, Error *err)
{
    Request *request = query->request;
    JobSpec *work = &query->job.work;
    bool waits = false;
    TRY(own_writes_take_snapshot(request, work, &waits, err));
    if (waits)
        return OK;
    TRY(bind_statement(query, parser, err));
    if (query->explaining == EXPLAIN_ANALYZE && query->bound.plan->kind == PLAN_WRITE)
        return fail(err, ERR_UNSUPPORTED, "EXPLAIN ANALYZE of a write is not supported");
    declare_result(query);
    if (request->preparing)
        return OK;

    work->deferred = query->bound.deferred.columns;
    work->format = query->bound.format;
    work->settings.takes_text = work->format;
    if (work->format)
        work->settings.context.time_zone = work->format->time_zone;
    TRY(join_transaction(query, err));
    apply_select_limit(query);
    work->only_explained = query->explaining == EXPLAIN_PLAN;
    work->settings.analyze = query->explaining == EXPLAIN_ANALYZE;
    TRY(admit_if_small_write(query, &waits, err));
    *runs = query->small_write && !waits;
    return query->small_write ? OK : plan_job(query, runs, err);
}

/* What a statement has made is undone if it must wait, since it will then be handled from its beginning. */
static Status run_statement(Query *query, Parser *parser, Error *err)
{
    bool runs = false;
    Status status = plan_statement(query, parser, &runs, err);
    if (!runs && query->undo)
        query->undo(query->request, query->undo_context);
    if (runs)
        query_launch(query);
    else
        query_release(query);
    return status;
}

Status query_statement(Request *request, Error *err)
{
    Parser *parser = request->parser;
    Query *query = query_new(request);
    if (parser_accept(parser, "EXPLAIN") || parser_accept(parser, "DESCRIBE") ||
        parser_accept(parser, "DESC")) {
        query->explaining = parser_accept(parser, "ANALYZE") ? EXPLAIN_ANALYZE : EXPLAIN_PLAN;
        parser_accept(parser, "VERBOSE");
    }
    return run_statement(query, parser, err);
}

Status query_insert(Request *request, Str insert, void (*undo)(Request *request, void *context),
                    void *context, Error *err)
{
    Parser parser = parser_make(insert, request->settings->sql_mode, request->arena, err);
    Query *query = query_new(request);
    query->undo = undo;
    query->undo_context = context;
    return run_statement(query, &parser, err);
}

Status query_stream_load(Request *request, StreamOrder *order, void (*undo)(Request *request, void *context),
                         void *context, Error *err)
{
    Query *query = query_new(request);
    query->stream = order;
    query->undo = undo;
    query->undo_context = context;
    query->job.work.settings.entry = order->entry;
    return run_statement(query, NULL, err);
}
