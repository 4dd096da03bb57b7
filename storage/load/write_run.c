#include "storage/load/write_run.h"
#include "storage/load/write_column.h"
#include "storage/segment/deletions.h"
#include "storage/segment/encoder.h"
#include "storage/unique/last_rows.h"

/* Large enough for dictionaries to pay, and small enough that encoding overlaps with reading. */
#define RUN_ROWS (4 * MIB - BATCH_ROWS)
#define RUN_TEXT_BYTES (768 * MIB) /* in any one column */

/* Joining and sorting need more than narrow rows themselves. Charging for it early has runs sealed in time.
 */
enum { SET_ASIDE_BYTES_PER_ROW = 16 };

typedef enum { TASK_FREE, TASK_CLAIMED, TASK_DONE } TaskState;

typedef struct {
    WriteColumn rows;
    ColumnSummary *summary;
    ColumnEncoder *encoder;
    TaskState task;
} RunColumn;

struct Run {
    Arena arena;
    RunTarget *target;
    WrittenFile file;
    RunColumn *columns;
    uint32_t appended; /* rows in each column */
    size_t set_aside;  /* until it is written */
    size_t phase;
    uint32_t tasks_claimed, tasks_done;
    Order *order;
    const uint32_t *sorted_rows;
    LastRows last;
    SegmentWriter *writer;
};

static size_t column_count(const Run *run)
{
    return run->target->table->columns.count;
}

Run *write_run_new(RunTarget *target, uint32_t partition, uint32_t shard)
{
    Arena arena = arena_make(target->budget);
    Run *run = arena_new(&arena, Run);
    *run = (Run){.target = target,
                 .file = {.partition = partition, .shard = shard, .sequence = target->runs_begun++}};
    run->columns = arena_array(&arena, RunColumn, column_count(run));
    run->arena = arena;
    for (size_t i = 0; i < column_count(run); i++)
        write_column_init(&run->columns[i].rows, target->table->columns.items[i].type, &run->arena);
    return run;
}

static void free_column(RunColumn *column)
{
    encoder_free(column->encoder);
    column->encoder = NULL;
    write_column_free(&column->rows);
}

static void refund_set_aside(Run *run)
{
    budget_refund(run->target->budget, run->set_aside);
    run->set_aside = 0;
}

void write_run_free(Run *run)
{
    if (!run)
        return;
    refund_set_aside(run);
    for (size_t i = 0; i < column_count(run); i++)
        free_column(&run->columns[i]);
    order_free(run->order);
    writer_free(run->writer);
    Arena arena = run->arena;
    arena_free(&arena);
}

Status write_run_append(Run *run, const Batch *batch, Arena *scratch, Error *err)
{
    for (size_t i = 0; i < column_count(run); i++)
        TRY(write_column_append(&run->columns[i].rows, &batch->columns[i], batch->rows, scratch, err));
    size_t set_aside = (size_t)batch->rows * SET_ASIDE_BYTES_PER_ROW;
    budget_overdraw(run->target->budget, set_aside);
    run->set_aside += set_aside;
    run->file.rows = run->appended += batch->rows;
    run->file.rows_taken += write_rows_given(run->target->plan, batch, scratch);
    return OK;
}

size_t write_run_bytes(const Run *run)
{
    size_t bytes = run->arena.size;
    for (size_t i = 0; i < column_count(run); i++)
        bytes += write_column_bytes(&run->columns[i].rows);
    return bytes;
}

bool write_run_is_full(const Run *run)
{
    for (size_t i = 0; i < column_count(run); i++)
        if (run->columns[i].rows.text_bytes >= RUN_TEXT_BYTES)
            return true;
    return run->file.rows >= RUN_ROWS;
}

/* ---- Phases ---- */

typedef struct {
    Run *run;
    uint32_t task;
    Arena *scratch;
    bool done; /* starts true */
} Turn;

static Status begin_writing(Turn *turn, Error *err)
{
    Run *run = turn->run;
    Bytes memory;
    refund_set_aside(run);
    TRY(arena_bytes(&run->arena, column_count(run) * sizeof(ColumnSummary), &memory, err));
    ColumnSummary *summaries = memset(memory.data, 0, column_count(run) * sizeof(ColumnSummary));
    for (size_t i = 0; i < column_count(run); i++)
        run->columns[i].summary = &summaries[i];
    return OK;
}

static Status settle_column(Turn *turn, Error *err)
{
    RunColumn *column = &turn->run->columns[turn->task];
    return write_column_settle(&column->rows, column->summary, turn->scratch, &turn->done, err);
}

/* The others wait until they are encoded, so that few are joined at a time. */
static Status settle_if_it_picks_rows(Turn *turn, Error *err)
{
    const Table *table = turn->run->target->table;
    const TableColumn *column = &table->columns.items[turn->task];
    bool picks_rows = turn->task < table->key_count || column->sequence || column->field == DELETIONS_FIELD;
    return picks_rows ? settle_column(turn, err) : OK;
}

static Status sort_rows(Turn *turn, Error *err)
{
    Run *run = turn->run;
    size_t key_count = run->target->table->key_count;
    if (key_count == 0 || run->file.rows == 1)
        return OK;
    if (!run->order) {
        OrderKey *keys = arena_array(turn->scratch, OrderKey, key_count + 1);
        size_t count = 0;
        for (size_t i = 0; i < column_count(run); i++) /* a key's winner comes last */
            if (i < key_count || (run->target->table->columns.items[i].sequence && count == key_count))
                keys[count++] =
                    (OrderKey){.vector = write_column_values(&run->columns[i].rows), .nulls_first = true};
        TRY(order_new(keys, count, run->file.rows, run->target->budget, &run->order, err));
    }
    turn->done = order_step(run->order);
    if (turn->done)
        run->sorted_rows = order_rows(run->order);
    return OK;
}

static uint64_t count_erased(const Run *run)
{
    size_t last = column_count(run) - 1;
    if (run->target->table->columns.items[last].field != DELETIONS_FIELD)
        return 0;
    Vector lives = write_column_values(&run->columns[last].rows);
    uint64_t erased = 0;
    for (size_t i = 0; i < run->last.kept; i++)
        erased += !lane_get(lives.lane, lives.values, run->last.order[i]);
    return erased;
}

static Status drop_superseded(Turn *turn, Error *err)
{
    (void)err;
    Run *run = turn->run;
    const Table *table = run->target->table;
    if (!table_is_unique(table))
        return OK;
    Vector *keys = arena_array(turn->scratch, Vector, table->key_count);
    for (size_t i = 0; i < table->key_count; i++)
        keys[i] = write_column_values(&run->columns[i].rows);
    if (!run->last.order)
        run->last = (LastRows){.order = run->sorted_rows ? (uint32_t *)run->sorted_rows
                                                         : arena_new(&run->arena, uint32_t),
                               .rows = (uint32_t)run->file.rows};
    turn->done = last_rows_step(&run->last, keys, table->key_count, turn->scratch);
    if (turn->done) {
        run->file.rows = run->last.kept;
        run->file.keys = last_rows_range(&run->last, keys, table);
        run->file.erased = count_erased(run);
    }
    return OK;
}

static Status create_file(Turn *turn, Error *err)
{
    Run *run = turn->run;
    RunTarget *target = run->target;
    const char *path;
    pthread_mutex_lock(&target->lock);
    Status status =
        target->host->name_file(target->host, run->file.shard, &run->arena, &run->file.id, &path, err);
    pthread_mutex_unlock(&target->lock);
    TRY(status);
    TRY(writer_create(path, (uint32_t)run->file.rows, (uint32_t)column_count(run), &run->writer, err));
    if (target->host->transient)
        writer_never_sync(run->writer);
    return OK;
}

static Status encode_column(Turn *turn, Error *err)
{
    Run *run = turn->run;
    RunColumn *column = &run->columns[turn->task];
    TRY(settle_column(turn, err));
    if (!turn->done)
        return OK;
    if (!column->encoder) {
        ColumnSource source = {.column = &run->target->table->columns.items[turn->task],
                               .position = turn->task,
                               .values = write_column_values(&column->rows),
                               .order = run->sorted_rows,
                               .omitted = run->appended - (uint32_t)run->file.rows,
                               .leads_key = turn->task == 0 && run->target->table->key_count > 0};
        column->encoder = encoder_new(run->writer, source, run->target->budget);
    }
    TRY(encoder_step(column->encoder, &turn->done, err));
    if (turn->done)
        free_column(column);
    return OK;
}

static Status finish_file(Turn *turn, Error *err)
{
    Run *run = turn->run;
    RunTarget *target = run->target;
    TRY(writer_finish(run->writer, &run->file.bytes, &run->file.checksum, &run->file.unwritten, err));
    pthread_mutex_lock(&target->lock);
    for (size_t i = 0; i < column_count(run); i++)
        summary_merge(&target->summaries[i], run->columns[i].summary, target->table->columns.items[i].type);
    Status status = target->host->file_written(target->host, &run->file, err);
    pthread_mutex_unlock(&target->lock);
    return status;
}

static const struct {
    Status (*work)(Turn *turn, Error *err);
    bool per_column;
} phases[] = {
    {begin_writing, false}, {settle_if_it_picks_rows, true}, {sort_rows, false},   {drop_superseded, false},
    {create_file, false},   {encode_column, true},           {finish_file, false},
};

static uint32_t task_count(const Run *run)
{
    return phases[run->phase].per_column ? (uint32_t)column_count(run) : 1;
}

/* Text takes longest, so it starts first. */
bool write_run_claim(Run *run, uint32_t *task)
{
    bool found = false;
    for (uint32_t i = 0; i < task_count(run); i++) {
        const RunColumn *column = &run->columns[i];
        if (column->task == TASK_FREE &&
            (!found || column->rows.text_bytes > run->columns[*task].rows.text_bytes)) {
            *task = i;
            found = true;
        }
    }
    if (found)
        run->columns[*task].task = TASK_CLAIMED;
    run->tasks_claimed += found;
    return found;
}

bool write_run_is_busy(const Run *run)
{
    return run->tasks_claimed > 0;
}

bool write_run_yield(Run *run, uint32_t task, bool done)
{
    run->columns[task].task = done ? TASK_DONE : TASK_FREE;
    run->tasks_claimed--;
    run->tasks_done += done;
    if (run->tasks_done < task_count(run))
        return false;
    for (; run->tasks_done > 0; run->tasks_done--)
        run->columns[run->tasks_done - 1].task = TASK_FREE;
    return ++run->phase == COUNT_OF(phases);
}

bool write_run_only_syncs(const Run *run)
{
    return phases[run->phase].work == finish_file && writer_will_sync(run->writer);
}

Status write_run_work(Run *run, uint32_t task, Arena *scratch, bool *done, Error *err)
{
    Turn turn = {.run = run, .task = task, .scratch = scratch, .done = true};
    TRY(phases[run->phase].work(&turn, err));
    *done = turn.done;
    return OK;
}
