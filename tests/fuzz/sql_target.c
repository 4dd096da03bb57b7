/* A byte of SQL modes, then statements: parsed, bound, optimised, distributed, explained and sent. */
#include "sql/bind/bind.h"
#include "sql/parse/shape.h"
#include "sql/plan/explain.h"
#include "sql/plan/plan_codec.h"
#include "tests/fuzz/target.h"

enum { SHARDS = 2, ROWS = 100000 };

/* The names that tests/sql uses most, so that many of its statements bind. */
static const struct {
    const char *names;
    Type type;
} COLUMNS[] = {
    {"k id b n", {.id = TYPE_BIGINT}}, {"a i v x y g", {.id = TYPE_INT}},
    {"l", {.id = TYPE_LARGEINT}},      {"flag", {.id = TYPE_BOOLEAN}},
    {"f r", {.id = TYPE_DOUBLE}},      {"m price", {.id = TYPE_DECIMAL, .precision = 10, .scale = 2}},
    {"d day", {.id = TYPE_DATE}},      {"ts", {.id = TYPE_DATETIME, .scale = 3}},
    {"s c name", {.id = TYPE_STRING}},
};

static const Table *make_table(const RelationRequest *request, Arena *arena)
{
    Table *table = arena_new(arena, Table);
    *table = (Table){.id = (uint8_t)request->name.data[0],
                     .database = request->database,
                     .name = request->name,
                     .key_count = 1,
                     .model = str_is(request->name, "u") ? MODEL_UNIQUE : MODEL_DUPLICATE,
                     .shard_count = SHARDS,
                     .group = request->name.length,
                     .rows = ROWS};
    LIST_PUSH(arena, &table->hash_columns, 0);
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
        for (Str names = str_of(COLUMNS[i].names), name; str_split(&names, ' ', &name);)
            LIST_PUSH(
                arena, &table->columns,
                (TableColumn){.field = (uint32_t)table->columns.count + 1,
                              .name = name,
                              .type = COLUMNS[i].type,
                              .nullable = table->columns.count > 0,
                              .statistics = {.distinct = ROWS >> 2 * i, .min.null = true, .max.null = true}});
    return table;
}

/* Every name is such a table, but for one view. */
static Status resolve(void *context, const RelationRequest *request, Arena *arena, Relation *out, Error *err)
{
    (void)context;
    if (request->name.length == 0)
        return fail(err, ERR_UNKNOWN_TABLE, "A table has a name");
    if (str_is(request->name, "totals"))
        *out =
            (Relation){.kind = RELATION_VIEW,
                       .view = {.sql = STR("SELECT k, sum(v) v FROM t GROUP BY k"), .database = STR("db")}};
    else
        *out = (Relation){.kind = RELATION_TABLE, .table = make_table(request, arena)};
    return OK;
}

static Status bind_statement(const BindHost *host, Parser *parser, Bound *out, Error *err)
{
    if (parser_at_change(parser)) {
        const AstChange *change = parse_update_or_delete(parser);
        TRY(parser_finish(parser));
        return bind_change(host, change, parser->arena, out, err);
    }
    const AstInsert *insert = parser_peek(parser, "INSERT") ? parse_insert(parser) : NULL;
    const AstLoad *load = !insert && parser_peek(parser, "LOAD") ? parse_load(parser) : NULL;
    const AstQuery *query = insert || load ? NULL : parse_query(parser);
    TRY(parser_finish(parser));
    if (insert)
        return bind_insert(host, insert, parser->arena, out, err);
    return load ? bind_load(host, load, parser->arena, out, err)
                : bind_query(host, query, parser->arena, out, err);
}

Status plan_statement(Str sql, SqlMode mode, Arena *arena, Fragments *out, Error *err)
{
    static const uint32_t BACKEND_OF_SHARD[SHARDS] = {0, 1};
    const BindHost host = {.database = STR("db"), .eval.time_zone = STR("+08:00"), .resolve = resolve};
    Parser parser = parser_make(sql, mode, arena, err);
    Bound bound;
    OptimisedPlan plan;
    TRY(bind_statement(&host, &parser, &bound, err));
    TRY(plan_optimise(bound.plan, bound.next_column, &host.eval, 0, arena, &plan, err));
    const uint32_t **shards = arena_array(arena, const uint32_t *, plan.scans.count);
    for (size_t i = 0; i < plan.scans.count; i++)
        shards[i] = BACKEND_OF_SHARD;
    *out = plan_distribute(&plan, (ScanPlacement){.shards = shards}, arena);
    return OK;
}

/* A backend must accept whatever the planner makes. */
static void send_fragment(Fragment *fragment, Arena *arena)
{
    Error err;
    Plan *received;
    Buffer bytes = {0};
    Codec writer = codec_writer(&bytes);
    plan_codec(&writer, &fragment->root);
    Codec reader = codec_reader(buffer_finish(&bytes, arena), arena);
    plan_codec(&reader, &received);
    must(codec_finish(&reader, "the planner's fragment", &err), &err);
}

static bool run_statement(Str sql, SqlMode mode, Arena *arena)
{
    static const ExplainedBackend BACKENDS[SHARDS];
    Error err;
    Fragments fragments;
    query_shape(sql, mode, (Exprs){0}, arena, &(QueryShape){0});
    if (plan_statement(sql, mode, arena, &fragments, &err) != OK)
        return false;
    Buffer explanation = {0};
    plan_explain(fragments, BACKENDS, &explanation);
    buffer_free(&explanation);
    FOR_EACH (fragment, fragments)
        send_fragment(fragment, arena);
    return true;
}

static bool run(Str input, Arena *arena)
{
    uint8_t bits = take_choice(&input);
    SqlMode mode = {.ansi_quotes = bits & 1, .pipes_as_concat = bits & 2, .no_backslash_escapes = bits & 4};
    bool accepted = false;
    for (Str sql; sql_next_statement(&input, mode, &sql);)
        accepted = run_statement(sql, mode, arena);
    return accepted;
}

/* The lines of a sqllogictest record, up to its answer. */
static Str take_statement(Str *file)
{
    Str statement = {file->data, 0};
    for (Str line; str_split(file, '\n', &line) && line.length > 0 && !str_is(line, "----");)
        statement.length = (size_t)(line.data + line.length - statement.data);
    return statement;
}

static Inputs seeds(Arena *arena)
{
    Inputs inputs = {0}, files = files_matching("tests/sql/*.test", arena);
    FOR_EACH (file, files)
        for (Str line; str_split(file, '\n', &line);) {
            if (!str_starts_with(line, STR("query")) && !str_starts_with(line, STR("statement")))
                continue;
            Str sql = take_statement(file);
            LIST_PUSH(arena, &inputs, str_format(arena, " %.*s", STR_ARG(sql)));
        }
    LIST_PUSH(
        arena, &inputs,
        STR(" LOAD DATA LOCAL INFILE 'f' INTO TABLE u COLUMNS TERMINATED BY ',' (k, @x) SET v = @x + 1"));
    LIST_PUSH(arena, &inputs, STR(" SELECT * FROM totals JOIN u USING (k) WHERE s = ?"));
    return inputs;
}

const FuzzTarget sql_target = {"sql", run, seeds};
