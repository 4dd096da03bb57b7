#include "storage/agent/writer.h"
#include <stdlib.h>

struct Writer {
    Node *node;
    RpcStream *stream;
    uint64_t load;
    TextInput *text;
    TextCounts counts;
    Waker waker;
    atomic_size_t text_consumed;
    Pipe finished; /* ShardFiles, as they lie in memory */

    /* The workers', one at a time. */
    WriteHost host;
    const Table *table;
    uint32_t files_named;
    Buffer summaries;
};

static void report_progress(Waker *waker)
{
    Writer *writer = CONTAINER_OF(waker, Writer, waker);
    rpc_grant(writer->stream, atomic_exchange(&writer->text_consumed, 0));
    for (Buffer chunk = {0}; pipe_take(&writer->finished, &chunk);)
        message_send(writer->stream, MESSAGE_FILE_WRITTEN, shard_file_message, chunk.data);
}

static void text_consumed(void *context, size_t bytes)
{
    Writer *writer = context;
    writer->text_consumed += bytes;
    waker_wake(&writer->waker);
}

static Status name_file(WriteHost *host, uint32_t shard, Arena *arena, uint64_t *id, const char **path,
                        Error *err)
{
    (void)shard;
    Writer *writer = CONTAINER_OF(host, Writer, host);
    if (writer->files_named >> FILE_NUMBER_BITS)
        return fail(err, ERR_INVALID, "one load may write at most %u files", 1U << FILE_NUMBER_BITS);
    *id = writer->load << FILE_NUMBER_BITS | writer->files_named++;
    *path = store_path(writer->node->store, *id, arena);
    return OK;
}

static Status file_written(WriteHost *host, const WrittenFile *file, Error *err)
{
    Writer *writer = CONTAINER_OF(host, Writer, host);
    ShardFile written = {{file->id, file->bytes, file->checksum}, file->shard, file->rows};
    TRY(store_add(writer->node->store, written.file, err));
    writer->node->work[WORK_ROWS_LOADED] += file->rows;
    pipe_write(&writer->finished, (Str){(const char *)&written, sizeof written});
    return OK;
}

static Status summarise(WriteHost *host, const ColumnSummary *summaries, size_t count, Error *err)
{
    (void)err;
    Writer *writer = CONTAINER_OF(host, Writer, host);
    Codec codec = codec_writer(&writer->summaries);
    for (size_t i = 0; i < count; i++)
        summary_codec(&codec, writer->table->columns.items[i].type, (ColumnSummary *)&summaries[i]);
    return OK;
}

Writer *writer_new(Node *node, const RunOrder *order, RpcStream *stream, Budget *budget)
{
    Writer *writer = heap_new(sizeof *writer);
    *writer = (Writer){.node = node, .stream = stream, .load = order->load};
    writer->host = (WriteHost){name_file, file_written, summarise};
    writer->waker = (Waker){.loop = node->loop, .woken = report_progress};
    pipe_init(&writer->finished, NULL, 0);
    writer->finished.reader = &writer->waker;
    if (order->takes_text) {
        writer->text = text_input_new(budget, text_consumed, writer);
        rpc_grant(stream, TEXT_INPUT_WINDOW - RPC_WINDOW);
    }
    return writer;
}

void writer_free(Writer *writer)
{
    if (!writer)
        return;
    text_input_free(writer->text);
    pipe_destroy(&writer->finished);
    buffer_free(&writer->summaries);
    free(writer);
}

Status writer_take_text(Writer *writer, Message message, Error *err)
{
    if (!writer || !writer->text)
        return fail(err, ERR_PROTOCOL, "text was sent to a query that reads none");
    if (message.type == MESSAGE_DATA)
        return text_input_push(writer->text, message.body, err);
    text_input_end(writer->text);
    return OK;
}

Status writer_build(Writer *writer, Operator *op, Stream *out, Error *err)
{
    if (!writer || (op->plan->kind == PLAN_TEXT && !writer->text))
        return fail(err, ERR_PROTOCOL, "a fragment loads data, but its query is not a load");
    if (op->plan->kind == PLAN_TEXT)
        return text_source_build(writer->text, op, out, err);
    writer->table = op->plan->write.table;
    return write_build(op, &writer->host, err);
}

void writer_conclude(Writer *writer, Outcome *out)
{
    report_progress(&writer->waker);
    out->summaries = buffer_str(&writer->summaries);
    if (!writer->text)
        return;
    writer->counts = text_input_counts(writer->text);
    out->rows_rejected = writer->counts.rows_rejected;
    if (out->rows_rejected)
        out->first_rejection = str_of(writer->counts.first_rejection.message);
}
