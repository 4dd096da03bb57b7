#include "fe/admission/census.h"
#include "fe/ensemble/colleagues/canvass.h"
#include "sql/base/clock.h"

static void queues_message(Codec *codec, void *message)
{
    QueueStatuses *queues = message;
    CODEC_LIST(codec, queues);
    FOR_EACH (queue, *queues) {
        codec_u64(codec, &queue->leaf);
        codec_str(codec, &queue->name);
        codec_str(codec, &queue->resource_group);
        codec_raw(codec, &queue->counts, sizeof queue->counts);
    }
}

Status census_serve(void *owner, const ColleagueCall *call, Error *err)
{
    (void)err;
    QueueStatuses queues = admission_queues(owner, call->scratch);
    message_answer(call->channel, MESSAGE_DATA, queues_message, &queues);
    return OK;
}

static void merge_queue(QueueStatuses *all, const QueueStatus *queue, Arena *arena)
{
    FOR_EACH (known, *all)
        if (known->leaf == queue->leaf && str_equal(known->resource_group, queue->resource_group)) {
            queue_counts_add(&known->counts, queue->counts);
            return;
        }
    LIST_PUSH(arena, all, *queue);
}

QueueStatuses cluster_queues(Frontend *frontend, Arena *arena)
{
    Answers answers = canvass_and_wait(
        frontend, (Question){.type = MESSAGE_COUNTS, .patience = MICROS_PER_SECOND / 2}, arena);
    QueueStatuses all = admission_queues(frontend->admission, arena);
    FOR_EACH (answer, answers) {
        QueueStatuses queues = {0};
        Error ignored;
        if (answer->error.status != OK ||
            message_read(answer->body, queues_message, arena, &queues, &ignored) != OK)
            continue;
        FOR_EACH (queue, queues)
            merge_queue(&all, queue, arena);
    }
    return all;
}
