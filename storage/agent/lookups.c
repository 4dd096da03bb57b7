/* storage/agent/lookups.c: answers key lookups. Reading a mapping may wait for the disk, so they go to a
 * worker, and waking one costs more than a lookup, so all that arrive in one turn of the loop go together. A
 * lookup that meets any obstacle just fails: the frontend then runs it as a query, which fetches, streams and
 * explains. */
#include "sql/vector/batch_codec.h"
#include "storage/agent/node.h"
#include "storage/scan/seek.h"
#include "storage/store/file_sets.h"
#include <stdlib.h>

enum { BATCH_LOOKUPS_MAX = 32, SEARCHED_BLOCKS_MAX = 64, ANSWER_ROWS_MAX = 256 };
#define ANSWER_BYTES_MAX (64 * KIB) /* an answer needs no credit, so it must be small */
#define BATCH_BYTES_MAX (8 * MIB)

typedef struct {
    RpcStream stream;
    LookupOrder order;
    Status status;
    size_t from, to; /* its packets, among the batch's */
} Asked;

typedef struct LookupBatch {
    Node *node;
    uint64_t workload; /* of them all */
    Budget budget;
    Arena arena, scratch;
    LIST(Asked *) lookups;
    Buffer packets;
    Post gathered;
    Errand errand;
} LookupBatch;

/* ---- On a worker ---- */

/* One lookup, while it is answered. */
typedef struct {
    LookupBatch *batch;
    Asked *asked;
    Seek seek;
    uint64_t rows, bytes_read;
} Answer;

static Status too_large(Error *err)
{
    return fail(err, ERR_RESULT_TOO_LARGE, "the answer is too large for a lookup");
}

static Status write_rows(Answer *answer, Segment *segment, RowSet set, Error *err)
{
    const LookupOrder *order = &answer->asked->order;
    Arena *arena = answer->seek.arena;
    set.count = (uint32_t)MIN(set.count, order->limit - answer->rows);
    answer->rows += set.count;
    if (answer->rows > ANSWER_ROWS_MAX)
        return too_large(err);

    size_t count = order->outputs.count;
    Columns columns = {arena_array(arena, Column, count), count, count};
    Batch rows = {arena_array(arena, Vector, count), (uint32_t)count, set.count};
    for (size_t i = 0; i < count; i++) {
        const TableColumn *output = &order->outputs.items[i];
        ColumnReader reader = {.pins = answer->seek.pins};
        columns.items[i].type = output->type;
        TRY(reader_open(&reader, segment, output, arena, err));
        lease_add_group(answer->seek.lease, reader.column, set.block / GROUP_BLOCKS);
        lease_add_dictionary(answer->seek.lease, reader.column);
        TRY(seek_hold(&answer->seek, err));
        TRY(reader_read(&reader, &set, 1, arena, (Vector *)&rows.columns[i], err));
        answer->bytes_read += reader.bytes_read;
    }
    if (batch_text_bytes(&rows) > ANSWER_BYTES_MAX)
        return too_large(err);
    Buffer *packets = &answer->batch->packets;
    mysql_write_rows(order->format, columns, &rows, arena, packets);
    return packets->length - answer->asked->from > ANSWER_BYTES_MAX ? too_large(err) : OK;
}

static Status search_segment(Answer *answer, Segment *segment, Error *err)
{
    RowSets found;
    TRY(seek_rows(&answer->seek, segment, &found, err));
    FOR_EACH (set, found)
        if (answer->rows < answer->asked->order.limit)
            TRY(write_rows(answer, segment, *set, err));
    return OK;
}

static Status search_shard(Answer *answer, LookupOrder *order, Error *err)
{
    FileSource source = {answer->batch->node->store, answer->seek.lease->visit};
    bool ready = true;
    if (source.visit)
        TRY(visit_await(source.visit, NULL, &ready, err));
    FOR_EACH (file, order->shard.files)
        ready = ready && (file->place.vault || file_store_has(source.store, *file));
    if (!ready)
        return fail(err, ERR_UNAVAILABLE, "a file is lacking");
    Segments segments = {0};
    Status status =
        source_segments(source, (FileSets){&order->shard, 1, 1}, answer->seek.arena, &segments, err);
    FOR_EACH (segment, segments) {
        if (status == OK && answer->rows < order->limit)
            status = search_segment(answer, *segment, err);
        dictionary_release_all(answer->seek.pins);
        lease_release(answer->seek.lease);
        segment_release(*segment);
    }
    return status;
}

static void answer_one(LookupBatch *batch, Asked *asked)
{
    arena_reset(&batch->scratch);
    DictionaryPins pins = {.arena = &batch->arena};
    Lease lease = {.visit = visit_begin(batch->node->cache, (FileSets){&asked->order.shard, 1, 1}, 0),
                   .arena = &batch->arena};
    Answer answer = {
        batch, asked,
        .seek = {
            .pins = &pins, .lease = &lease, .arena = &batch->scratch, .blocks_left = SEARCHED_BLOCKS_MAX}};
    FOR_EACH (key, asked->order.keys)
        LIST_PUSH(&batch->scratch, &answer.seek.keys, (SeekKey){&key->column, key->value});

    Error ignored;
    asked->from = batch->packets.length;
    asked->status = search_shard(&answer, &asked->order, &ignored);
    visit_finish(lease.visit);
    asked->to = batch->packets.length;
    batch->node->scanned.rows += answer.seek.rows_examined;
    batch->node->scanned.bytes += answer.bytes_read;
}

static void answer_all(Errand *errand)
{
    LookupBatch *batch = CONTAINER_OF(errand, LookupBatch, errand);
    FOR_EACH (asked, batch->lookups)
        answer_one(batch, *asked);
    arena_free(&batch->scratch);
}

/* ---- On the loop ---- */

static void send_answers(Errand *errand)
{
    LookupBatch *batch = CONTAINER_OF(errand, LookupBatch, errand);
    FOR_EACH (item, batch->lookups) {
        Asked *asked = *item;
        if (asked->status == OK)
            rpc_finish(&asked->stream, MESSAGE_DATA,
                       asked->to ? str_slice(buffer_str(&batch->packets), asked->from, asked->to) : STR(""));
        else
            rpc_close(&asked->stream);
    }
    batch->node->runs--;
    buffer_free(&batch->packets);
    arena_free(&batch->arena);
    free(batch);
}

static void send_to_worker(Post *post)
{
    LookupBatch *batch = CONTAINER_OF(post, LookupBatch, gathered);
    Node *node = batch->node;
    if (node->lookups == batch)
        node->lookups = NULL;
    errand_send(&batch->errand, node->loop, node->workers, answer_all, send_answers);
}

static LookupBatch *gathering_batch(Node *node, uint64_t workload)
{
    if (node->lookups && node->lookups->workload == workload &&
        node->lookups->lookups.count < BATCH_LOOKUPS_MAX)
        return node->lookups;
    LookupBatch *batch = node->lookups = heap_new(sizeof *batch);
    batch->node = node;
    batch->workload = workload;
    node->runs++;
    budget_init(&batch->budget, &node->budget, "a lookup", BATCH_BYTES_MAX);
    batch->arena = batch->scratch = arena_make(&batch->budget);
    batch->gathered.run = send_to_worker;
    loop_defer(node->loop, &batch->gathered);
    return batch;
}

Status lookup_accept(Node *node, Channel *channel, Str body, Error *err)
{
    /* It ends too soon to be worth stopping if the stream breaks. */
    static const StreamEvents events = {0};
    loop_note_query(node->loop, NULL);
    uint64_t workload = 0;
    Codec head = codec_reader(body, NULL);
    codec_u64(&head, &workload);
    LookupBatch *batch = gathering_batch(node, workload);
    Asked *asked = arena_new(&batch->arena, Asked);
    TRY(message_read(body, lookup_message, &batch->arena, &asked->order, err));
    batch->errand.task.share = governor_apply(node->governor, &asked->order.workload);
    rpc_accept(&asked->stream, channel, &events);
    LIST_PUSH(&batch->arena, &batch->lookups, asked);
    node->work[WORK_FRAGMENTS_RUN]++;
    return OK;
}
