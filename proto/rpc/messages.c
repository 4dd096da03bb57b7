#include "proto/rpc/messages.h"
#include "sql/plan/auto_increment.h"

const char *const work_counter_names[WORK_COUNTER_COUNT] = {
    [WORK_FRAGMENTS_RUN] = "FragmentsRun", [WORK_ROWS_SCANNED] = "RowsScanned",
    [WORK_BYTES_SCANNED] = "BytesScanned", [WORK_BYTES_EXCHANGED] = "BytesExchanged",
    [WORK_ROWS_LOADED] = "RowsLoaded",     [WORK_FILES_RECEIVED] = "FilesReceived",
    [WORK_CACHE_HITS] = "CacheHits",       [WORK_CACHE_MISSES] = "CacheMisses",
    [WORK_VAULT_READS] = "VaultReads",     [WORK_VAULT_BYTES_READ] = "VaultBytesRead",
    [WORK_VAULT_WRITES] = "VaultWrites",   [WORK_VAULT_BYTES_WRITTEN] = "VaultBytesWritten",
};

void id_message(Codec *codec, void *message)
{
    codec_u64(codec, message);
}

void id_list_message(Codec *codec, void *message)
{
    ids_codec(codec, message);
}

void heartbeat_message(Codec *codec, void *message)
{
    BackendReport *report = message;
    codec_u64(codec, &report->sequence);
    codec_u64(codec, &report->data_bytes);
    codec_u64(codec, &report->disk_available);
    codec_u64(codec, &report->disk_total);
    codec_u64(codec, &report->memory_used);
    codec_u64(codec, &report->memory_limit);
    codec_u64(codec, &report->running_queries);
    codec_u64(codec, &report->damaged_files);
    codec_u64(codec, &report->damage_found);
    codec_u64(codec, &report->scrubbed_bytes);
    codec_u64(codec, &report->cache_bytes);
    codec_u64(codec, &report->cache_limit);
    codec_bool(codec, &report->cut_off);
    codec_bool(codec, &report->cannot_write);
    for (size_t i = 0; i < WORK_COUNTER_COUNT; i++)
        codec_u64(codec, &report->work[i]);
}

void registration_message(Codec *codec, void *message)
{
    Registration *registration = message;
    codec_u64(codec, &registration->cluster);
    codec_u64(codec, &registration->identity);
    codec_str(codec, &registration->host);
    codec_u16(codec, &registration->port);
    codec_u16(codec, &registration->http_port);
    codec_str(codec, &registration->tag);
    codec_u32(codec, &registration->cores);
    codec_i64(codec, &registration->started_at);
    heartbeat_message(codec, &registration->report);
    codec_require(codec, registration->cluster == 0 || (registration->identity != 0));
}

void welcome_message(Codec *codec, void *message)
{
    Welcome *welcome = message;
    codec_u64(codec, &welcome->cluster);
    codec_u64(codec, &welcome->process);
    codec_u64(codec, &welcome->backend);
}

void milestone_message(Codec *codec, void *message)
{
    Milestone *milestone = message;
    codec_u64(codec, &milestone->run);
    codec_u64(codec, &milestone->version);
}

void peers_message(Codec *codec, void *message)
{
    PeerAddresses *peers = message;
    CODEC_LIST(codec, peers);
    FOR_EACH (peer, *peers) {
        codec_u64(codec, &peer->backend);
        codec_str(codec, &peer->host);
        codec_u16(codec, &peer->port);
    }
}

void file_ref_codec(Codec *codec, FileRef *file)
{
    codec_u64(codec, &file->id);
    codec_u64(codec, &file->bytes);
    codec_raw(codec, &file->checksum, sizeof file->checksum);
    object_place_codec(codec, &file->place);
}

void file_ref_message(Codec *codec, void *message)
{
    file_ref_codec(codec, message);
}

void scrub_message(Codec *codec, void *message)
{
    ScrubOrder *order = message;
    CODEC_LIST(codec, &order->files);
    FOR_EACH (file, order->files)
        file_ref_codec(codec, file);
    codec_u64(codec, &order->bytes_per_second);
    codec_require(codec, order->bytes_per_second > 0);
}

static void file_ranges_codec(Codec *codec, FileRanges *ranges)
{
    CODEC_LIST(codec, ranges);
    FOR_EACH (range, *ranges) {
        codec_u64(codec, &range->file);
        codec_u64(codec, &range->offset);
        codec_u64(codec, &range->bytes);
    }
}

void file_set_codec(Codec *codec, FileSet *set)
{
    CODEC_LIST(codec, &set->files);
    FOR_EACH (file, set->files)
        file_ref_codec(codec, file);
    ids_codec(codec, &set->holders);
    codec_bool(codec, &set->foreign);
    codec_u64(codec, &set->bytes_per_second);
    CODEC_LIST(codec, &set->masked);
    FOR_EACH (position, set->masked) {
        codec_u32(codec, position);
        codec_require(codec, *position + set->masked.count < set->files.count);
    }
    codec_str(codec, &set->folder);
    codec_u64(codec, &set->cache_seconds);
    file_ranges_codec(codec, &set->ranges);
    codec_u64(codec, &set->first_link);
}

void file_sets_message(Codec *codec, void *message)
{
    FileSets *sets = message;
    CODEC_LIST(codec, sets);
    FOR_EACH (set, *sets)
        file_set_codec(codec, set);
}

void shard_file_message(Codec *codec, void *message)
{
    ShardFile *written = message;
    file_ref_codec(codec, &written->file);
    codec_u32(codec, &written->partition);
    codec_u32(codec, &written->shard);
    codec_u64(codec, &written->rows);
    codec_u64(codec, &written->rows_taken);
    codec_u64(codec, &written->sequence);
    codec_u64(codec, &written->erased);
    codec_u64(codec, &written->deletes_from);
    key_range_codec(codec, &written->keys);
}

static void fragment_order_codec(Codec *codec, FragmentOrder *fragment)
{
    codec_str(codec, &fragment->plan);
    CODEC_LIST(codec, &fragment->scans);
    FOR_EACH (scan, fragment->scans) {
        codec_u32(codec, &scan->plan_id);
        file_sets_message(codec, &scan->shards);
    }
    CODEC_LIST(codec, &fragment->receives);
    FOR_EACH (receive, fragment->receives) {
        codec_u32(codec, &receive->exchange);
        codec_u64(codec, &receive->first_link);
        ids_codec(codec, &receive->senders);
    }
    codec_u64(codec, &fragment->link);
    ids_codec(codec, &fragment->receivers);
}

static void removables_codec(Codec *codec, Removables *removable)
{
    CODEC_LIST(codec, &removable->segments);
    FOR_EACH (segment, removable->segments) {
        codec_u64(codec, &segment->segment);
        codec_u32(codec, &segment->rows);
        codec_u32(codec, &segment->deleted);
        file_ref_codec(codec, &segment->deletions);
    }
    file_sets_message(codec, &removable->vectors);
}

void run_message(Codec *codec, void *message)
{
    RunOrder *order = message;
    codec_u64(codec, &order->query);
    workload_rule_codec(codec, &order->workload);
    eval_context_codec(codec, &order->context);
    codec_u64(codec, &order->memory_limit);
    CODEC_ENUM(codec, order->format, ROW_FORMAT_COUNT);
    codec_bool(codec, &order->analyze);
    codec_bool(codec, &order->takes_text);
    codec_bool(codec, &order->replaces);
    codec_bool(codec, &order->transient);
    codec_u64(codec, &order->entry.backend);
    codec_u64(codec, &order->entry.proxy);
    codec_u64(codec, &order->load);
    removables_codec(codec, &order->removable);
    CODEC_LIST(codec, &order->fragments);
    FOR_EACH (fragment, order->fragments)
        fragment_order_codec(codec, fragment);
    codec_require(codec, order->fragments.count > 0);
}

void numbers_message(Codec *codec, void *message)
{
    NumberRange *range = message;
    codec_u64(codec, &range->first);
    codec_u64(codec, &range->count);
    codec_require(codec, range->count <= UINT32_MAX);
}

void lookup_message(Codec *codec, void *message)
{
    LookupOrder *order = message;
    workload_rule_codec(codec, &order->workload);
    CODEC_ENUM(codec, order->format, ROW_FORMAT_COUNT);
    codec_u64(codec, &order->limit);
    CODEC_LIST(codec, &order->keys);
    FOR_EACH (key, order->keys) {
        stored_column_codec(codec, &key->column);
        value_codec(codec, key->column.type, &key->value);
        codec_require(codec, !key->value.null);
    }
    CODEC_LIST(codec, &order->outputs);
    FOR_EACH (column, order->outputs)
        stored_column_codec(codec, column);
    codec_require(codec, order->keys.count > 0 && order->outputs.count > 0);
    file_set_codec(codec, &order->shard);
}

void outcome_message(Codec *codec, void *message)
{
    Outcome *outcome = message;
    codec_error(codec, &outcome->error);
    codec_u64(codec, &outcome->culprit);
    ids_codec(codec, &outcome->files);
    ids_codec(codec, &outcome->damaged);
    milestone_message(codec, &outcome->milestone);
    file_ranges_codec(codec, &outcome->ranges);
    CODEC_LIST(codec, &outcome->profiles);
    FOR_EACH (profile, outcome->profiles) {
        codec_u32(codec, &profile->plan_id);
        codec_u64(codec, &profile->rows);
        codec_u64(codec, &profile->micros);
        codec_u64(codec, &profile->peak_bytes);
        codec_u64(codec, &profile->spilled_bytes);
    }
    codec_u64(codec, &outcome->text_bytes);
    codec_u64(codec, &outcome->rows_read);
    codec_u64(codec, &outcome->rows_rejected);
    codec_str(codec, &outcome->rejections);
    codec_str(codec, &outcome->first_rejection);
    for (size_t i = 0; i < ROW_ACTION_COUNT; i++)
        codec_u64(codec, &outcome->actions.rows[i]);
    codec_str(codec, &outcome->summaries);
    codec_str(codec, &outcome->partitions_made);
}

Status message_read(Str body, MessageCodec *codec, Arena *arena, void *out, Error *err)
{
    Codec reader = codec_reader(body, arena);
    codec(&reader, out);
    return codec_finish(&reader, "a message from another node", err);
}

Buffer message_write(MessageCodec *codec, const void *message)
{
    Buffer body = {0};
    Codec writer = codec_writer(&body);
    if (codec)
        codec(&writer, (void *)message);
    return body;
}

void message_open(RpcStream *stream, Channel *channel, const StreamEvents *events, MessageType type,
                  MessageCodec *codec, const void *message)
{
    Buffer body = message_write(codec, message);
    rpc_open(stream, channel, events, type, buffer_str(&body));
    buffer_free(&body);
}

void message_send(RpcStream *stream, MessageType type, MessageCodec *codec, const void *message)
{
    Buffer body = message_write(codec, message);
    rpc_send(stream, type, buffer_str(&body));
    buffer_free(&body);
}

void message_finish(RpcStream *stream, const Outcome *outcome)
{
    Buffer body = message_write(outcome_message, outcome);
    rpc_finish(stream, MESSAGE_DONE, buffer_str(&body));
    buffer_free(&body);
}

void message_answer(Channel *channel, MessageType type, MessageCodec *codec, const void *message)
{
    RpcStream stream = {0};
    Buffer body = message_write(codec, message);
    rpc_accept(&stream, channel, NULL);
    rpc_finish(&stream, type, buffer_str(&body));
    buffer_free(&body);
}

void message_refuse(Channel *channel, const Error *error)
{
    message_answer(channel, MESSAGE_DONE, outcome_message, &(Outcome){.error = *error});
}

void outcome_read(Message message, Arena *arena, Outcome *out)
{
    Error err;
    *out = (Outcome){0};
    if (message.type != MESSAGE_DONE)
        error_set(&out->error, ERR_PROTOCOL, "another node sent an unexpected message (%u)", message.type);
    else if (message_read(message.body, outcome_message, arena, out, &err) != OK)
        *out = (Outcome){.error = err};
}

bool outcome_has_fetched(const Outcome *outcome, uint64_t file)
{
    FOR_EACH (failed, outcome->files)
        if (*failed == file)
            return false;
    return outcome->error.status == OK || outcome->files.count > 0;
}

void endpoint_codec(Codec *codec, Endpoint *endpoint)
{
    codec_raw(codec, endpoint->host, sizeof endpoint->host - 1);
    codec_u16(codec, &endpoint->port);
}
