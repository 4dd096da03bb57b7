/* Small writes of one shape queue while the last load of that shape is under way, and then share the next. */
#include "fe/write/group_commit.h"
#include "fe/catalog/objects.h"
#include "fe/write/crowd.h"
#include "sql/base/clock.h"
#include <stdlib.h>

/* How long a load may hold up its queue, and a file may take to arrive if it is to join one. */
#define WAIT_MICROS_MAX (100 * MICROS_PER_MILLI)
#define SHARED_BYTES_MAX (8 * MIB)

/* For a shared table, how long a file may take to arrive, and an empty queue remembers its crowd. */
#define PATIENT_MICROS (4 * MICROS_PER_SECOND)

/* A load's fixed costs are small beside so many rows, so they start at once and use any core that is idle. */
enum { AMPLE_ROWS = 1 << 16 };

/* Deferred writes also wait for the load before their own, and splitting would only lengthen the queue. */
#define DEFERRED_WAIT_MICROS_MAX MICROS_PER_SECOND

/* A shared load that fails is tried again in so many parts, until the write at fault goes alone. */
enum { PARTS = 8 };

typedef struct {
    TAILQ_HEAD(, SmallWrite) list;
    size_t count, bytes;
    uint64_t rows;
} Writes;

typedef struct WriteQueue {
    Coordinator *coordinator;
    uint64_t key;
    Buffer shape;
    Writes waiting;
    struct WriteQueue **held_by; /* where the load that holds it up points at it; or NULL */
    Timer overdue;
    bool gathers; /* its table is shared */
    Crowd crowd;
} WriteQueue;

typedef struct SharedLoad {
    Job job;
    Writes writes;
    const SmallWrite *next_file;
    bool files_given;
    WriteQueue *queue; /* that it holds up, if it still does */
} SharedLoad;

static Loop *loop_of(const Job *job)
{
    return job->work.coordinator->frontend->loop;
}

static void writes_add(Writes *writes, SmallWrite *write)
{
    TAILQ_INSERT_TAIL(&writes->list, write, link);
    writes->count++;
    writes->rows += write->rows;
    writes->bytes += write->data.length;
}

static SmallWrite *writes_take(Writes *writes, SmallWrite *write)
{
    TAILQ_REMOVE(&writes->list, write, link);
    writes->count--;
    writes->rows -= write->rows;
    writes->bytes -= write->data.length;
    return write;
}

static SmallWrite *writes_take_first(Writes *writes)
{
    return writes_take(writes, TAILQ_FIRST(&writes->list));
}

/* ---- Starting loads ---- */

static void hold_up(WriteQueue *queue, WriteQueue **holder)
{
    *holder = queue;
    if (!queue)
        return;
    queue->held_by = holder;
    timer_start(queue->coordinator->frontend->loop, &queue->overdue, WAIT_MICROS_MAX);
}

static void go_alone(SmallWrite *write, WriteQueue *queue)
{
    timer_stop(loop_of(write->job), &write->reading);
    write->state = WRITE_ALONE;
    hold_up(queue, &write->queue);
    job_start_bound(write->job);
}

/* A shared load does not wait long for a lock, since most of its writes may not need it. */
static Transaction *begin_carrier(const Writes *writes, const JobSpec *work)
{
    Transaction *carrier = transaction_begin_carrier(&work->coordinator->loads, work->user);
    carrier->lock_wait_micros = work->deferred.count > 0 ? DEFERRED_WAIT_MICROS_MAX : WAIT_MICROS_MAX;
    const SmallWrite *write;
    TAILQ_FOREACH (write, &writes->list, link)
        LIST_PUSH(&carrier->arena, &carrier->members, write->job->work.transaction);
    return carrier;
}

static void on_finished(Job *job, const Error *error);

static void give_files(Job *job)
{
    SharedLoad *shared = CONTAINER_OF(job, SharedLoad, job);
    for (bool wants_more = true; wants_more && !shared->files_given;) {
        const SmallWrite *write = shared->next_file;
        shared->files_given = !write;
        shared->next_file = write ? TAILQ_NEXT(write, link) : NULL;
        wants_more = job_give_text(job, write ? write->data : (Str){0});
        if (write && write->data.data[write->data.length - 1] != '\n')
            wants_more = job_give_text(job, STR("\n"));
    }
}

static Str join_packed(const Writes *writes, Arena *arena)
{
    char *packed = arena_alloc(arena, writes->bytes), *end = packed;
    for (const SmallWrite *write = TAILQ_FIRST(&writes->list); write; write = TAILQ_NEXT(write, link))
        end = mempcpy(end, write->data.data, write->data.length);
    return (Str){packed, writes->bytes};
}

/* Its now() is within every write's statement. */
static const SmallWrite *latest_write(const Writes *writes)
{
    const SmallWrite *latest = TAILQ_FIRST(&writes->list), *write;
    TAILQ_FOREACH (write, &writes->list, link)
        if (write->job->work.settings.context.now > latest->job->work.settings.context.now)
            latest = write;
    return latest;
}

static void start_shared(SharedLoad *shared)
{
    static const JobEvents events = {.wants_text = give_files, .finished = on_finished};
    Job *job = &shared->job;
    const SmallWrite *last = latest_write(&shared->writes);
    *job = (Job){.work = last->job->work, .events = &events, .arena = arena_make(last->job->arena.budget)};
    job->errand.task.share = last->job->errand.task.share;
    job->work.transaction = begin_carrier(&shared->writes, &job->work);
    job->expected_rows = shared->writes.rows;
    bool takes_text = job->work.settings.takes_text;
    Str packed = takes_text ? (Str){0} : join_packed(&shared->writes, &job->arena);
    job->work.plan.root = small_write_plan_for(last, packed, job->expected_rows, &job->arena);
    shared->next_file = TAILQ_FIRST(&shared->writes.list);
    if (takes_text)
        give_files(job);
    job_start_bound(job);
}

/* Starts a load with the first of `writes`, and up to `most` in all. `queue` is the one to hold up, or
 * NULL. */
static void start_load(Writes *writes, size_t most, WriteQueue *queue)
{
    if (MIN(writes->count, most) == 1) {
        go_alone(writes_take_first(writes), queue);
        return;
    }
    SharedLoad *shared = heap_new(sizeof *shared);
    TAILQ_INIT(&shared->writes.list);
    while (writes->count > 0 && shared->writes.count < most && shared->writes.bytes < SHARED_BYTES_MAX) {
        SmallWrite *write = writes_take_first(writes);
        write->state = WRITE_SHARING;
        write->queue = NULL;
        write->shared = shared;
        writes_add(&shared->writes, write);
    }
    hold_up(queue, &shared->queue);
    start_shared(shared);
}

/* ---- Queues ---- */

static void queue_free(WriteQueue *queue)
{
    timer_stop(queue->coordinator->frontend->loop, &queue->overdue);
    id_map_remove(&queue->coordinator->write_queues, queue->key);
    buffer_free(&queue->shape);
    free(queue);
}

static bool is_ample(const Writes *writes)
{
    return writes->bytes >= SHARED_BYTES_MAX || writes->rows >= AMPLE_ROWS;
}

/* How much longer the queue waits for more writes, though no load holds it up. */
static int64_t patience(const WriteQueue *queue, int64_t now)
{
    if (!queue->gathers || is_ample(&queue->waiting))
        return 0;
    return queue->waiting.count > 0 ? crowd_start_time(&queue->crowd, queue->waiting.count) - now
                                    : PATIENT_MICROS;
}

/* Lets the next load start, or ends a queue that is empty. NULL is fine. */
static void release(WriteQueue *queue)
{
    if (!queue)
        return;
    if (queue->held_by)
        *queue->held_by = NULL;
    queue->held_by = NULL;
    int64_t now = clock_monotonic(), wait = patience(queue, now);
    if (wait > 0) {
        timer_start(queue->coordinator->frontend->loop, &queue->overdue, wait);
    } else if (queue->waiting.count > 0) {
        crowd_note_load(&queue->crowd, queue->waiting.count, now);
        start_load(&queue->waiting, SIZE_MAX, queue);
    } else {
        queue_free(queue);
    }
}

static void on_overdue(Timer *timer)
{
    WriteQueue *queue = CONTAINER_OF(timer, WriteQueue, overdue);
    if (queue->held_by || queue->waiting.count > 0)
        release(queue);
    else
        queue_free(queue);
}

static bool is_for_vault(const SmallWrite *write)
{
    const JobSpec *work = &write->job->work;
    return table_is_shared(work->snapshot, &job_spec_target(work)->schema);
}

static WriteQueue *queue_new(const SmallWrite *first, uint64_t key)
{
    Coordinator *coordinator = first->job->work.coordinator;
    WriteQueue *queue = heap_new(sizeof *queue);
    *queue = (WriteQueue){
        .coordinator = coordinator, .key = key, .overdue.fire = on_overdue, .gathers = is_for_vault(first)};
    TAILQ_INIT(&queue->waiting.list);
    buffer_append_str(&queue->shape, first->shape);
    id_map_put(&coordinator->write_queues, key, queue);
    return queue;
}

static void join_queue(SmallWrite *write)
{
    uint64_t key = hash_bytes(write->shape.data, write->shape.length);
    WriteQueue *queue = id_map_get(&write->job->work.coordinator->write_queues, key);
    if (queue && !str_equal(buffer_str(&queue->shape), write->shape)) {
        go_alone(write, NULL);
        return;
    }
    queue = queue ? queue : queue_new(write, key);
    timer_stop(loop_of(write->job), &write->reading);
    write->state = WRITE_WAITING;
    write->queue = queue;
    writes_add(&queue->waiting, write);
    crowd_note_arrival(&queue->crowd, queue->waiting.count, queue->held_by != NULL, clock_monotonic());
    if (!queue->held_by || is_ample(&queue->waiting))
        release(queue);
}

/* ---- Ending loads ---- */

static void finish(SmallWrite *write)
{
    write->job->events->finished(write->job, &write->job->error);
}

static void give_share(const Job *whole, SmallWrite *write)
{
    Job *job = write->job;
    job->error.status = OK;
    if (whole->error.status != OK)
        job->error = whole->error;
    job->written_at = whole->written_at;
    job->outcome = (Outcome){.rows_read = write->rows, .text_bytes = job->text.waiting.length};
    job->rows_written = write->rows;
}

/* A store that is in trouble would only be waited for again, by each part in turn. */
static bool may_be_one_writes_fault(Status status)
{
    return status != OK && status != ERR_OUTCOME_UNKNOWN && status != ERR_IO && status != ERR_VAULT;
}

/* A failed load has changed nothing, so its writes can go again. */
static void retry(Writes *writes)
{
    for (SmallWrite *write = TAILQ_FIRST(&writes->list), *next; write; write = next) {
        next = TAILQ_NEXT(write, link);
        if (write->cancelled)
            finish(writes_take(writes, write));
    }
    size_t part = (writes->count + PARTS - 1) / PARTS;
    while (writes->count > 0)
        start_load(writes, part, NULL);
}

static void on_finished(Job *job, const Error *error)
{
    SharedLoad *shared = CONTAINER_OF(job, SharedLoad, job);
    transaction_end(job->work.transaction, error);
    release(shared->queue);
    if (may_be_one_writes_fault(error->status))
        retry(&shared->writes);
    while (shared->writes.count > 0) {
        SmallWrite *write = writes_take_first(&shared->writes);
        give_share(job, write);
        finish(write);
    }
    job_free(job);
    free(shared);
}

/* ---- For the write's owner ---- */

static void file_is_late(Timer *timer)
{
    go_alone(CONTAINER_OF(timer, SmallWrite, reading), NULL);
}

void group_commit_start(SmallWrite *write)
{
    write->reading.fire = file_is_late;
    if (write->job->work.settings.takes_text)
        timer_start(loop_of(write->job), &write->reading,
                    is_for_vault(write) ? PATIENT_MICROS : WAIT_MICROS_MAX);
    else
        join_queue(write);
}

bool group_commit_give_text(SmallWrite *write, Str text)
{
    bool wants_more = job_give_text(write->job, text);
    if (write->state != WRITE_READING)
        return wants_more;
    if (text.length > 0 && write->job->text.waiting.length <= SMALL_WRITE_BYTES_MAX)
        return true;
    if (text.length == 0 && small_write_take_file(write))
        join_queue(write);
    else
        go_alone(write, NULL);
    return false;
}

void group_commit_cancel(SmallWrite *write, const Error *reason)
{
    if (write->state == WRITE_ALONE) {
        job_cancel(write->job, reason);
        return;
    }
    write->cancelled = true;
    write->job->error = *reason;
    if (write->state == WRITE_SHARING)
        job_cancel(&write->shared->job, reason);
    else
        finish(write);
}

void group_commit_leave(SmallWrite *write)
{
    timer_stop(loop_of(write->job), &write->reading);
    if (write->state == WRITE_WAITING)
        writes_take(&write->queue->waiting, write);
    else if (write->state == WRITE_ALONE)
        release(write->queue);
}

void group_commit_stop(Coordinator *coordinator)
{
    size_t cursor = 0;
    for (WriteQueue *queue; (queue = id_map_any(&coordinator->write_queues, &cursor));)
        queue_free(queue);
    id_map_free(&coordinator->write_queues);
}
