#include "storage/agent/loader.h"
#include "sql/base/id_map.h"
#include "storage/agent/http_proxy.h"
#include <stdlib.h>

struct Loader {
    Node *node;
    RpcStream *stream;
    const FileSource *source;
    uint64_t load;
    TextInput *text;
    uint64_t proxy; /* that the text comes from; 0 if the frontend sends it */

    TextCounts counts;
    Buffer report; /* of the rejected rows, and those with no partition */
    Waker waker;
    Numbering numbering;
    atomic_size_t text_consumed;
    Pipe finished; /* ShardFiles, as they lie in memory */

    /* The workers', one at a time. */
    WriteHost host;
    const Table *table;
    uint32_t files_named;

    IdMap removable; /* the order's, by segment */
    Buffer summaries;
};

static void report_progress(Waker *waker)
{
    Loader *loader = CONTAINER_OF(waker, Loader, waker);
    size_t consumed = atomic_exchange(&loader->text_consumed, 0);
    if (loader->proxy)
        http_proxy_grant(loader->node, loader->proxy, consumed);
    else
        rpc_grant(loader->stream, consumed);
    NumberRange wanted;
    if (numbering_take_request(&loader->numbering, &wanted))
        message_send(loader->stream, MESSAGE_NUMBERS, numbers_message, &wanted);
    for (Buffer chunk = {0}; pipe_take(&loader->finished, &chunk);)
        message_send(loader->stream, MESSAGE_FILE_WRITTEN, shard_file_message, chunk.data);
}

static void text_consumed(void *context, size_t bytes)
{
    Loader *loader = context;
    loader->text_consumed += bytes;
    waker_wake(&loader->waker);
}

static Status name_file(WriteHost *host, uint32_t shard, Arena *arena, uint64_t *id, const char **path,
                        Error *err)
{
    (void)shard;
    Loader *loader = CONTAINER_OF(host, Loader, host);
    if (loader->files_named >> FILE_NUMBER_BITS)
        return fail(err, ERR_INVALID, "one load may write at most %u files", 1U << FILE_NUMBER_BITS);
    *id = loader->load << FILE_NUMBER_BITS | loader->files_named++;
    *path = file_store_path(loader->node->store, *id, arena);
    return OK;
}

static Status file_written(WriteHost *host, const WrittenFile *file, Error *err)
{
    Loader *loader = CONTAINER_OF(host, Loader, host);
    ShardFile written = {.file = {file->id, file->bytes, file->checksum},
                         .partition = file->partition,
                         .shard = file->shard,
                         .rows = file->rows,
                         .rows_taken = file->rows_taken,
                         .sequence = file->sequence,
                         .erased = file->erased,
                         .deletes_from = file->deletes_from,
                         .keys = file->keys};
    if (file->bytes > 0)
        TRY(file_store_add(loader->node->store, written.file, file->unwritten, host->transient, err));
    loader->node->work[WORK_ROWS_LOADED] += file->deletes_from ? 0 : file->rows - file->erased;

    pipe_write(&loader->finished, (Str){(const char *)&written, sizeof written});
    return OK;
}

/* Rows with no partition count as filtered, together with those that the reader rejected. */
static void count_strays(Loader *loader)
{
    const Strays *strays = &loader->host.strays;
    if (loader->counts.rows_rejected == 0)
        loader->counts.first_rejection = strays->first;
    loader->counts.rows_rejected += strays->count;
    loader->report.length = 0;
    buffer_append_str(&loader->report, loader->counts.report);
    buffer_append_str(&loader->report, buffer_str(&strays->report));
    loader->counts.report = buffer_str(&loader->report);
}

static Status summarise(WriteHost *host, const ColumnSummary *summaries, size_t count, Error *err)
{
    Loader *loader = CONTAINER_OF(host, Loader, host);

    Codec codec = codec_writer(&loader->summaries);
    for (size_t i = 0; i < count; i++)
        summary_codec(&codec, loader->table->columns.items[i].type, (ColumnSummary *)&summaries[i]);
    return host->transient
               ? OK
               : file_store_sync(loader->node->store, err); /* while the replicas fetch the files */
}

static Status open_removable(WriteHost *host, uint64_t segment, RemovableSegment *out, Error *err)
{
    Loader *loader = CONTAINER_OF(host, Loader, host);
    const Removable *known = id_map_get(&loader->removable, segment);
    if (!known)
        return fail(err, ERR_PROTOCOL, "a row to delete is in a segment that the order does not name");
    *out = (RemovableSegment){.rows = known->rows, .deleted = known->deleted};
    return known->deletions.id ? source_segment(*loader->source, known->deletions, &out->deletions, err) : OK;
}

Loader *loader_new(Node *node, const RunOrder *order, const FileSource *source, RpcStream *stream,
                   Budget *budget)
{
    Loader *loader = heap_new(sizeof *loader);
    *loader = (Loader){.node = node, .stream = stream, .source = source, .load = order->load};
    loader->host = (WriteHost){name_file,
                               file_written,
                               summarise,
                               &loader->numbering,
                               .transient = order->transient,
                               .disk = node->disk,
                               .open_removable = open_removable};
    FOR_EACH (segment, order->removable.segments)
        id_map_put(&loader->removable, segment->segment, segment);
    loader->waker = (Waker){.loop = node->loop, .woken = report_progress};
    numbering_init(&loader->numbering, &loader->waker);
    pipe_init(&loader->finished, NULL, 0);
    loader->finished.reader = &loader->waker;
    if (!order->takes_text)
        return loader;
    loader->text = text_input_new(budget, text_consumed, loader);
    loader->proxy = order->entry.backend == node->id ? order->entry.proxy : 0;
    if (loader->proxy)
        http_proxy_divert(node, loader->proxy, loader->text);
    else
        rpc_grant(stream, TEXT_INPUT_WINDOW - RPC_WINDOW);
    return loader;
}

void loader_free(Loader *loader)
{
    if (!loader)
        return;
    if (loader->proxy)
        http_proxy_divert(loader->node, loader->proxy, NULL);
    text_input_free(loader->text);
    numbering_destroy(&loader->numbering);
    pipe_destroy(&loader->finished);
    buffer_free(&loader->summaries);
    buffer_free(&loader->report);
    buffer_free(&loader->host.strays.report);
    buffer_free(&loader->host.partitions_made);
    id_map_free(&loader->removable);
    free(loader);
}

static Status take_numbers(Loader *loader, Str body, Error *err)
{
    NumberRange granted = {0};
    TRY(message_read(body, numbers_message, NULL, &granted, err));
    numbering_supply(&loader->numbering, granted);
    return OK;
}

Status loader_take_message(Loader *loader, Message message, Error *err)
{
    if (loader && message.type == MESSAGE_NUMBERS)
        return take_numbers(loader, message.body, err);
    if (!loader || !loader->text || loader->proxy)
        return fail(err, ERR_PROTOCOL, "text was sent to a query that reads none");
    if (message.type == MESSAGE_DATA)
        return text_input_push(loader->text, message.body, err);
    text_input_end(loader->text);
    return OK;
}

Status loader_build(Loader *loader, Operator *op, Stream *out, Error *err)
{
    if (!loader || (op->plan->kind == PLAN_TEXT && !loader->text))
        return fail(err, ERR_PROTOCOL, "a fragment loads data, but its query is not a load");
    if (op->plan->kind == PLAN_TEXT) {
        const TextFormat *format = &op->plan->text.format;
        loader->host.strays.tolerated = format->max_filter_ratio > 0 || format->over_http;
        return text_source_build(loader->text, op, out, err);
    }
    loader->table = op->plan->write.table;
    return write_build(op, &loader->host, err);
}

void loader_conclude(Loader *loader, Outcome *out)
{
    report_progress(&loader->waker);
    out->summaries = buffer_str(&loader->summaries);
    out->actions = loader->host.actions;
    out->partitions_made = buffer_str(&loader->host.partitions_made);
    loader_count_text(loader, out);
}

void loader_count_text(Loader *loader, Outcome *out)
{
    if (!loader || !loader->text)
        return;
    loader->counts = text_input_counts(loader->text);
    count_strays(loader);
    out->text_bytes = loader->counts.bytes;
    out->rows_read = loader->counts.rows_read;
    out->rejections = loader->counts.report;
    out->rows_rejected = loader->counts.rows_rejected;
    if (out->rows_rejected)
        out->first_rejection = str_of(loader->counts.first_rejection.message);
}
