#include "fe/write/small_write.h"
#include "sql/base/hash.h"
#include "sql/plan/plan_codec.h"
#include "sql/plan/visit.h"
#include "sql/vector/packed_rows.h"

enum { CELLS_MAX = 100000 };

static Plan *source_of_write(const Bound *bound)
{
    Plan *source = bound->deferred.source ? bound->deferred.source : bound->plan->inputs.items[0];
    while (source->kind == PLAN_PROJECT)
        source = source->inputs.items[0];
    return source;
}

/* Whether a line gives at most one row, wherever in a file it is. */
static bool joins_by_lines(const TextFormat *format)
{
    bool by_line = format->kind == TEXT_DELIMITED || (format->json.by_line && !format->json.strips_array);
    return by_line && format->packing == PACKING_NONE && str_equal(format->terminator, STR("\n")) &&
           format->skip_lines == 0 && format->header_lines == 0;
}

static bool commits_at_once(const Transaction *transaction)
{
    return transaction && transaction->options.single && !transaction->options.prepare_seconds;
}

static bool only_adds_rows(const JobSpec *work, const WritePlan *write)
{
    return !write->reads_target && !write->has_actions && write->overwrite == OVERWRITE_NOTHING &&
           !snapshot_table_by_id(work->snapshot, write->table->id)->pending;
}

/* A client is told the first number that its rows were given, which for these only their backend knows. */
static bool reports_numbers(const JobSpec *work, uint64_t table)
{
    bool numbered_late = work->format ? !work->format->over_http : work->deferred.count > 0;
    return numbered_late && table_auto_column(&snapshot_table_by_id(work->snapshot, table)->schema);
}

static bool is_joinable(const Plan *source)
{
    if (source->kind == PLAN_TEXT)
        return joins_by_lines(&source->text.format);
    return source->kind == PLAN_VALUES && source->values.cells.count > 0 &&
           source->values.cells.count <= CELLS_MAX;
}

Plan *small_write_plan_for(const SmallWrite *write, Str packed, uint64_t rows, Arena *arena)
{
    Plan *root = write->job->work.plan.root, **slot = &root;
    for (; (*slot)->inputs.count > 0; slot = &(*slot)->inputs.items[0])
        *slot = plan_copy(arena, *slot);
    Plan source = **slot;
    if (source.kind == PLAN_VALUES)
        source.values = (ValuesPlan){.rows = rows, .packed = packed};
    *slot = plan_copy(arena, &source);
    return root;
}

/* A partition's bounds never change, so its id stands for them. */
static uint64_t hash_partitions(const Table *table)
{
    uint64_t hash = 0;
    if (table_is_partitioned(table))
        FOR_EACH (partition, table->partitioning->partitions)
            hash += hash_u64(partition->id);
    return hash;
}

static Str describe_shape(const SmallWrite *write, Arena *arena)
{
    const JobSpec *work = &write->job->work;
    Buffer shape = {0};
    Codec codec = codec_writer(&shape);
    Table table = *work->plan.root->write.table;
    table.rows = 0; /* or every commit would change the shape */
    uint64_t partitions = hash_partitions(&table);
    codec_u64(&codec, &partitions);
    table.partitioning = NULL;
    Plan *plan = small_write_plan_for(write, (Str){0}, 0, arena);
    FOR_EACH (named, plan->write.partitions)
        codec_u64(&codec, &(uint64_t){(*named)->id});
    plan->write.table = &table;
    plan_codec(&codec, &plan);

    RunOrder settings = work->settings;
    settings.query = 0;
    settings.context.now = 0;
    settings.format = ROWS_TEXT;
    run_message(&codec, &settings);

    Routing routing = job_spec_caller(work, arena);
    Str reach = route_reach_key(&routing);
    codec_view(&codec, &reach);
    return buffer_finish(&shape, arena);
}

SmallWrite *small_write_new(Job *job, const Bound *bound, Arena *cells, Arena *arena)
{
    const Plan *root = bound->plan;
    if (!commits_at_once(job->work.transaction) || !only_adds_rows(&job->work, &root->write) ||
        job->work.settings.entry.backend)
        return NULL;
    Plan *source = source_of_write(bound);
    if (!is_joinable(source) || reports_numbers(&job->work, root->write.table->id))
        return NULL;
    SmallWrite *write = arena_new(arena, SmallWrite);
    write->job = job;
    if (source->kind == PLAN_VALUES) {
        write->data = rows_pack(source->columns, source->values.cells, cells);
        write->rows = source->values.rows;
    }
    if (write->data.length > SMALL_WRITE_BYTES_MAX)
        return NULL;
    if (source->kind == PLAN_VALUES) {
        write->data = str_copy(arena, write->data);
        source->values = (ValuesPlan){.rows = write->rows, .packed = write->data};
        arena_free(cells);
    }
    job->work.plan = (OptimisedPlan){.root = bound->plan, .next_column = bound->next_column};
    write->shape = describe_shape(write, arena);
    return write;
}

/* It may yet have fewer rows than lines, as when a quoted field has a line feed. Its shared load then
 * fails. */
bool small_write_take_file(SmallWrite *write)
{
    write->data = buffer_str(&write->job->text.waiting);
    if (str_starts_with(write->data, STR("\xEF\xBB\xBF")))
        return false;
    for (Str rest = write->data, line; str_split(&rest, '\n', &line); write->rows++)
        if (line.length == 0 || (line.length == 1 && *line.data == '\r'))
            return false;
    return write->rows > 0;
}
