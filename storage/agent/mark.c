/* storage/agent/mark.c: writes the delete vectors that a load needs. It fetches the segments that it lacks,
 * and then a few slots share out the targets, coming back to the loop between turns. */
#include "proto/rpc/marking.h"
#include "sql/base/clock.h"
#include "storage/agent/fetch.h"
#include "storage/store/file_sets.h"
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
    Marker *marker;
} MarkSlot;

struct Marking {
    Node *node;
    Budget budget;
    Arena arena;
    RpcStream stream;
    MarkOrder order;
    Fetch fetch;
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
    TRY(file_store_segment(slot->marking->node->store, file, out, err));
    LIST_PUSH(&slot->arena, &slot->opened, *out);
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
    TRY(open_file(slot, target->deletions, &options.deletions, err));
    TRY(open_file(slot, target->earlier, &options.earlier, err));
    FOR_EACH (source, target->sources) {
        MarkerSource opened = {.older = source->older};
        TRY(open_file(slot, source->segment, &opened.segment, err));
        TRY(open_file(slot, source->only, &opened.only, err));
        TRY(open_file(slot, source->except, &opened.except, err));
        LIST_PUSH(&slot->arena, &options.sources, opened);
    }
    slot->marker = marker_new(&options);
    return OK;
}

static void end_target(MarkSlot *slot)
{
    marker_free(slot->marker);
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
            return slot->wrote ? file_store_sync(marking->node->store, err) : OK;
        slot->target = &marking->order.targets.items[next];
        TRY(begin_target(slot, err));
    }
    bool done;
    MarkerResult result;
    TRY(marker_step(slot->marker, &done, &result, err));
    if (!done)
        return OK;
    FileRef file = {.id = slot->target->output, .bytes = result.bytes, .checksum = result.checksum};
    if (file.bytes > 0)
        TRY(file_store_add(marking->node->store, file, result.unwritten, err));
    end_target(slot);
    slot->wrote |= file.bytes > 0;
    slot->marked = (Marked){file.id, result.deleted, file.bytes, file.checksum};
    return OK;
}

static void take_turn(Errand *errand)
{
    MarkSlot *slot = CONTAINER_OF(errand, MarkSlot, errand);
    int64_t deadline = clock_monotonic() + TURN_MICROS;
    while (!slot->finished && slot->marked.deleted == 0 && clock_monotonic() < deadline)
        if (advance(slot, &slot->error) != OK)
            slot->finished = true;
    if (slot->error.status == ERR_CORRUPT &&
        !file_store_verify_sets(slot->marking->node->store, slot->marking->order.files))
        slot->error.status = ERR_UNAVAILABLE;
}

/* ---- On the loop ---- */

static void marking_free(Marking *marking)
{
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

static void turn_taken(Errand *errand)
{
    MarkSlot *slot = CONTAINER_OF(errand, MarkSlot, errand);
    Marking *marking = slot->marking;
    if (slot->marked.deleted > 0)
        message_send(&marking->stream, MESSAGE_MARKED, marked_message, &slot->marked);
    slot->marked = (Marked){0};
    if (slot->error.status != OK)
        marking->outcome.error = slot->error;
    if (!slot->finished && marking->outcome.error.status == OK && rpc_is_open(&marking->stream)) {
        errand_send(errand, marking->node->loop, marking->node->workers, take_turn, turn_taken);
        return;
    }
    end_target(slot);
    if (--marking->slots_busy == 0)
        finish(marking);
}

static void fetched(Fetch *fetch)
{
    Marking *marking = CONTAINER_OF(fetch, Marking, fetch);
    Node *node = marking->node;
    marking->outcome.error = fetch->error;
    size_t count = fetch->error.status == OK ? MIN(marking->order.targets.count, node->options.threads) : 0;
    marking->slots_busy = count;
    for (size_t i = 0; i < count; i++) {
        MarkSlot *slot = arena_new(&marking->arena, MarkSlot);
        *slot = (MarkSlot){.marking = marking, .arena = arena_make(&marking->budget)};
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
    fetch_cancel(&marking->fetch);
    if (marking->slots_busy == 0)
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
    marking->fetch =
        (Fetch){.node = node, .sets = marking->order.files, .arena = &marking->arena, .done = fetched};
    if (!fetch_start(&marking->fetch))
        fetched(&marking->fetch);
    return OK;
}
