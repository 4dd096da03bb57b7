#include "fe/txn/supersede.h"
#include "fe/membership/membership.h"
#include "fe/txn/marks.h"
#include "sql/base/clock.h"

/* How long others wait for a write that has its turn. It doubles each time that the write is overtaken. */
#define LEASE_MICROS MICROS_PER_SECOND
enum { LEASE_DOUBLINGS_MAX = 6, FAILURES_MAX = 3 };

struct Supersede {
    Frontend *frontend;
    Marks marks;
    Turn turn;
    unsigned rounds, failures;
    const Snapshot *basis;
    const Snapshot *snapshot; /* whose records the commit points at */
    const Snapshot *reading;  /* the same, while its files are needed too */
    RpcStream stream;

    Error result;
    SupersedeDone *done;
    void *owner;
};

static void stop_reading(Supersede *supersede)
{
    rpc_close(&supersede->stream);
    snapshot_release(supersede->reading);
    supersede->reading = NULL;
}

static void end_round(Supersede *supersede)
{
    stop_reading(supersede);
    if (supersede->result.status == OK)
        marks_settle(&supersede->marks);
    supersede->done(supersede->owner, &supersede->result);
}

static void lose_writer(Supersede *supersede, const char *why)
{
    load_fail_writer(supersede->snapshot, supersede->marks.options->writer, why, &supersede->result);
    end_round(supersede);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    lose_writer(CONTAINER_OF(stream, Supersede, stream), reason->message);
}

static void on_received(RpcStream *stream, Message message)
{
    Supersede *supersede = CONTAINER_OF(stream, Supersede, stream);
    if (message.type == MESSAGE_MARKED) {
        Marked marked = {0};
        if (message_read(message.body, marked_message, NULL, &marked, &supersede->result) != OK ||
            marks_take(&supersede->marks, marked, &supersede->result) != OK)
            end_round(supersede);
        return;
    }
    Outcome outcome;
    outcome_read(message, supersede->marks.arena, &outcome);
    supersede->result = outcome.error;
    if (outcome.error.status != ERR_UNAVAILABLE || ++supersede->failures > FAILURES_MAX) {
        end_round(supersede);
        return;
    }
    stop_reading(supersede); /* a file was damaged or not to be had, and the writer will ask for it afresh */
    supersede_start(supersede, supersede->basis);
}

static Status make_order(Supersede *supersede, MarkOrder *out, Error *err)
{
    supersede->reading =
        supersede->basis ? snapshot_retain(supersede->basis) : catalog_snapshot(supersede->frontend->catalog);
    snapshot_drop_records(supersede->snapshot);
    supersede->snapshot = snapshot_keep_records(supersede->reading);
    const CatalogTable *table;
    TRY(load_find_table(supersede->snapshot, supersede->marks.options->table, &table, err));
    if (!snapshot_backend(supersede->snapshot, supersede->marks.options->writer))
        return fail(err, ERR_UNAVAILABLE, "the backend that wrote the rows was dropped");
    return marks_order(&supersede->marks, supersede->snapshot, table, out, err);
}

static void on_granted(Turn *turn)
{
    static const StreamEvents events = {.received = on_received, .broken = on_broken};
    Supersede *supersede = CONTAINER_OF(turn, Supersede, turn);
    Channel *channel = membership_channel(supersede->frontend->membership, supersede->marks.options->writer);
    MarkOrder order;
    supersede->result.status = OK;
    if (make_order(supersede, &order, &supersede->result) != OK || order.targets.count == 0)
        end_round(supersede);
    else if (channel)
        message_open(&supersede->stream, channel, &events, MESSAGE_MARK, mark_order_message, &order);
    else
        lose_writer(supersede, "it is not alive");
}

Supersede *supersede_new(Loads *loads, const LoadOptions *options, LoadCommit *commit, uint64_t next_file,
                         Arena *arena, SupersedeDone *done, void *owner)
{
    Supersede *supersede = arena_new(arena, Supersede);
    *supersede = (Supersede){
        .frontend = loads->frontend,
        .marks = {.options = options, .commit = commit, .arena = arena, .next_file = next_file},
        .turn = {.turns = &loads->turns, .loop = loads->frontend->loop, .granted = on_granted},
        .done = done,
        .owner = owner,
    };
    return supersede;
}

void supersede_start(Supersede *supersede, const Snapshot *basis)
{
    marks_begin(&supersede->marks);
    supersede->basis = basis;
    if (basis) {
        on_granted(&supersede->turn);
        return;
    }
    int64_t lease = LEASE_MICROS << MIN(supersede->rounds, LEASE_DOUBLINGS_MAX);
    supersede->rounds++;
    turn_ask(&supersede->turn, supersede->marks.tablets, lease);
}

void supersede_stop(Supersede *supersede)
{
    stop_reading(supersede);
    turn_end(&supersede->turn);
    supersede->failures = 0;
}

void supersede_forget(Supersede *supersede)
{
    marks_forget(&supersede->marks);
}

void supersede_note_place(Supersede *supersede, const NewFile *file)
{
    marks_note_place(&supersede->marks, file);
}

void supersede_end(Supersede *supersede)
{
    if (!supersede)
        return;
    supersede_stop(supersede);
    marks_free(&supersede->marks);
    snapshot_drop_records(supersede->snapshot);
}
