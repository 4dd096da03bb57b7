/* storage/agent/mark.c: writes the delete vectors that a load needs. It fetches the segments that it lacks,
 * and then a few slots share out the targets, coming back to the loop between turns. */
#include "proto/rpc/marking.h"
#include "sql/base/clock.h"
#include "storage/agent/files/alarm.h"
#include "storage/agent/files/inputs.h"
#include "storage/unique/marker.h"
#include <stdlib.h>

#define TURN_MICROS MICROS_PER_MILLI

typedef struct Marking Marking;

/* Everything but `errand` is a slot's while that is away. */
typedef struct {
    Marking *marking;
    Errand errand;
    Error error;
    bool wrote, finished;
    Marked marked; /* for the loop to send */

    const MarkTarget *target;
    Arena arena;
    Segments opened;
    Lease lease; /* on the keys and delete vectors of those that are in vaults */
    Waker *alarm;
    bool waiting; /* for that */
    Marker *marker;
} MarkSlot;

struct Marking {
    Node *node;
    Budget budget;
    Arena arena;
    RpcStream stream;
    MarkOrder order;
    Inputs inputs;
    LIST(MarkSlot) slots;
    atomic_size_t next_target;
    size_t slots_busy;
    Outcome outcome;
};

/* ---- On workers ---- */

static Status open_file(MarkSlot *slot, FileRef file, Segment **out, Error *err)
{
    *out = NULL;
    if (!file.id)
        return OK;
    TRY(source_segment(slot->marking->inputs.source, file, out, err));
    LIST_PUSH(&slot->arena, &slot->opened, *out);
    return OK;
}

static Status open_vector(MarkSlot *slot, FileRef file, Segment **out, Error *err)
{
    lease_add_file(&slot->lease, file.id);
    return open_file(slot, file, out, err);
}

/* Widens *sought to take in its keys. */
static Status open_source_keys(MarkSlot *slot, FileRef file, Segment **out, KeySpan *sought, Error *err)
{
    const MarkOrder *order = &slot->marking->order;
    TRY(open_file(slot, file, out, err));
    FOR_EACH (column, order->key) {
        ColumnReader reader = {0};
        TRY(reader_open(&reader, *out, column, &slot->arena, err));
        lease_add_column(&slot->lease, reader.column);
        if (column == order->key.items) {
            KeySpan span = key_span_of(&reader);
            *sought = (KeySpan){MIN(sought->min, span.min), MAX(sought->max, span.max)};
        }
    }
    return OK;
}

static Status want_target_keys(MarkSlot *slot, Segment *segment, KeySpan sought, Error *err)
{
    const MarkOrder *order = &slot->marking->order;
    uint32_t first = 0, end = 0;
    FOR_EACH (column, order->key) {
        ColumnReader reader = {0};
        TRY(reader_open(&reader, segment, column, &slot->arena, err));
        if (column == order->key.items)
            key_span_groups(&reader, sought, &first, &end);
        for (uint32_t group = first; group < end; group++)
            lease_add_group(&slot->lease, reader.column, group);
        lease_add_dictionary(&slot->lease, reader.column);
    }
    return OK;
}

static Status begin_target(MarkSlot *slot, Error *err)
{
    Marking *marking = slot->marking;
    const MarkOrder *order = &marking->order;
    const MarkTarget *target = slot->target;
    MarkerOptions options = {.key = {order->key.items, order->key.count - order->sequenced, order->sequenced},
                             .deleted = target->deleted,
                             .path = file_store_path(marking->node->store, target->output, &slot->arena),
                             .budget = &marking->budget};
    TRY(open_file(slot, target->segment, &options.segment, err));
    options.rows = (uint32_t)segment_rows(options.segment);
    TRY(open_vector(slot, target->deletions, &options.deletions, err));
    TRY(open_vector(slot, target->earlier, &options.earlier, err));
    KeySpan sought = {I128_MAX, I128_MIN};
    FOR_EACH (source, target->sources) {
        MarkerSource opened = {.older = source->older};
        TRY(open_source_keys(slot, source->segment, &opened.segment, &sought, err));
        TRY(open_vector(slot, source->only, &opened.only, err));
        TRY(open_vector(slot, source->except, &opened.except, err));
        LIST_PUSH(&slot->arena, &options.sources, opened);
    }
    TRY(want_target_keys(slot, options.segment, sought, err));
    slot->marker = marker_new(&options);
    return OK;
}

static void end_target(MarkSlot *slot)
{
    marker_free(slot->marker);
    lease_release(&slot->lease);
    slot->lease = (Lease){.visit = slot->lease.visit, .arena = &slot->arena};
    FOR_EACH (segment, slot->opened)
        segment_release(*segment);
    arena_free(&slot->arena);
    slot->opened = (Segments){0};
    slot->marker = NULL;
}

static Status advance(MarkSlot *slot, Error *err)
{
    Marking *marking = slot->marking;
    if (!slot->marker) {
        size_t next = marking->next_target++;
        slot->finished = next >= marking->order.targets.count;
        if (slot->finished)
            return slot->wrote && !marking->order.transient ? file_store_sync(marking->node->store, err) : OK;
        slot->target = &marking->order.targets.items[next];
        TRY(begin_target(slot, err));
    }
    slot->waiting = !lease_try(&slot->lease);
    if (slot->waiting)
        return OK;
    bool done;
    MarkerResult result;
    TRY(marker_step(slot->marker, &done, &result, err));
    if (!done)
        return OK;
    FileRef file = {.id = slot->target->output, .bytes = result.bytes, .checksum = result.checksum};
    if (file.bytes > 0)
        TRY(file_store_add(marking->node->store, file, result.unwritten, marking->order.transient, err));
    end_target(slot);
    slot->wrote |= file.bytes > 0;
    slot->marked = (Marked){file.id, result.deleted, file.bytes, file.checksum};
    return OK;
}

static void take_turn(Errand *errand)
{
    MarkSlot *slot = CONTAINER_OF(errand, MarkSlot, errand);
    int64_t deadline = clock_monotonic() + TURN_MICROS;
    while (!slot->finished && !slot->waiting && slot->marked.deleted == 0 && clock_monotonic() < deadline)
        if (advance(slot, &slot->error) != OK)
            slot->finished = true;
    if (slot->error.status == ERR_CORRUPT &&
        !file_store_verify_sets(slot->marking->node->store, slot->marking->order.files))
        slot->error.status = ERR_UNAVAILABLE;
}

/* ---- On the loop ---- */

static void marking_free(Marking *marking)
{
    inputs_close(&marking->inputs);
    marking->node->chores--;
    arena_free(&marking->arena);
    free(marking);
}

static void finish(Marking *marking)
{
    Error *error = &marking->outcome.error;
    node_note_write(marking->node, error);
    if (error->status == ERR_IO)
        error->status = ERR_UNAVAILABLE; /* another writer may do */
    message_finish(&marking->stream, &marking->outcome);
    marking_free(marking);
}

static void turn_taken(Errand *errand);

/* Sends the slot off again, unless it must wait for its lease or is through. */
static void carry_on(MarkSlot *slot)
{
    Marking *marking = slot->marking;
    Error *error = &marking->outcome.error;
    bool ready = true, wanted = !slot->finished && error->status == OK && rpc_is_open(&marking->stream);
    if (wanted && lease_await(&slot->lease, slot->alarm, &ready, error) == OK) {
        slot->waiting = !ready;
        if (ready)
            errand_send(&slot->errand, marking->node->loop, marking->node->workers, take_turn, turn_taken);
        return;
    }
    slot->waiting = false;
    end_target(slot);
    alarm_free(slot->alarm);
    if (--marking->slots_busy == 0)
        finish(marking);
}

static void turn_taken(Errand *errand)
{
    MarkSlot *slot = CONTAINER_OF(errand, MarkSlot, errand);
    Marking *marking = slot->marking;
    if (slot->marked.deleted > 0)
        message_send(&marking->stream, MESSAGE_MARKED, marked_message, &slot->marked);
    slot->marked = (Marked){0};
    if (slot->error.status != OK)
        marking->outcome.error = slot->error;
    carry_on(slot);
}

static void resume_if_waiting(void *owner)
{
    MarkSlot *slot = owner;
    if (!slot->errand.away && slot->waiting)
        carry_on(slot);
}

static void inputs_ready(Inputs *inputs)
{
    Marking *marking = CONTAINER_OF(inputs, Marking, inputs);
    Node *node = marking->node;
    marking->outcome.error = inputs->error;
    size_t count = inputs->error.status == OK ? MIN(marking->order.targets.count, node->options.threads) : 0;
    marking->slots_busy = marking->slots.count = count;
    marking->slots.items = arena_array(&marking->arena, MarkSlot, count);
    FOR_EACH (slot, marking->slots) {
        *slot = (MarkSlot){.marking = marking,
                           .arena = arena_make(&marking->budget),
                           .lease = {.visit = inputs->source.visit, .arena = &slot->arena},
                           .alarm = alarm_new(node->loop, resume_if_waiting, slot)};
        slot->errand.task.share = scheduler_share(node->workers, marking->order.workload);
        errand_send(&slot->errand, node->loop, node->workers, take_turn, turn_taken);
    }
    if (count == 0)
        finish(marking);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    Marking *marking = CONTAINER_OF(stream, Marking, stream);
    inputs_cancel(&marking->inputs);
    marking->slots_busy++; /* so that the last of them does not free it */
    FOR_EACH (slot, marking->slots)
        resume_if_waiting(slot);
    if (--marking->slots_busy == 0)
        marking_free(marking);
}

Status mark_accept(Node *node, Channel *channel, Str body, Error *err)
{
    static const StreamEvents events = {.broken = on_broken};
    Marking *marking = heap_new(sizeof *marking);
    marking->node = node;
    node->chores++;
    budget_init(&marking->budget, &node->budget, "the load", SIZE_MAX);
    marking->arena = arena_make(&marking->budget);
    if (message_read(body, mark_order_message, &marking->arena, &marking->order, err) != OK) {
        marking_free(marking);
        return err->status;
    }
    rpc_accept(&marking->stream, channel, &events);
    marking->inputs =
        (Inputs){.node = node, .sets = marking->order.files, .arena = &marking->arena, .done = inputs_ready};
    if (!inputs_start(&marking->inputs))
        inputs_ready(&marking->inputs);
    return OK;
}
