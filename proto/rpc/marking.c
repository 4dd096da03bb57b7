#include "proto/rpc/marking.h"

static void target_codec(Codec *codec, MarkTarget *target)
{
    file_ref_codec(codec, &target->segment);
    file_ref_codec(codec, &target->deletions);
    file_ref_codec(codec, &target->earlier);
    codec_u64(codec, &target->deleted);
    CODEC_LIST(codec, &target->sources);
    FOR_EACH (source, target->sources) {
        file_ref_codec(codec, &source->segment);
        file_ref_codec(codec, &source->only);
        file_ref_codec(codec, &source->except);
        codec_bool(codec, &source->older);
        codec_require(codec, source->segment.id != 0);
    }
    codec_u64(codec, &target->output);
    codec_require(codec, target->segment.id != 0);
}

void mark_order_message(Codec *codec, void *message)
{
    MarkOrder *order = message;
    CODEC_LIST(codec, &order->key);
    FOR_EACH (column, order->key)
        stored_column_codec(codec, column);
    file_sets_message(codec, &order->files);
    CODEC_LIST(codec, &order->targets);
    FOR_EACH (target, order->targets)
        target_codec(codec, target);
    codec_u64(codec, &order->workload);
    codec_bool(codec, &order->sequenced);
    codec_bool(codec, &order->transient);
    codec_require(codec, order->key.count > order->sequenced);
}

void marked_message(Codec *codec, void *message)
{
    Marked *marked = message;
    codec_u64(codec, &marked->output);
    codec_u64(codec, &marked->deleted);
    codec_u64(codec, &marked->bytes);
    codec_raw(codec, &marked->checksum, sizeof marked->checksum);
}
