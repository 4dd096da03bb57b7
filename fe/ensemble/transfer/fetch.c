/* Taking a copy of the catalog, from one colleague after another until a sound one has come. */
#include "fe/ensemble/transfer/transfer_state.h"
#include "sql/base/clock.h"
#include "sql/base/file.h"
#include "sql/base/log.h"
#include <fcntl.h>
#include <unistd.h>

#define SEEK_MICROS (20 * MICROS_PER_MILLI)
#define SEEK_MICROS_MAX MICROS_PER_SECOND /* for colleagues that have no channel yet */
#define STALL_MICROS (120 * MICROS_PER_SECOND)

static Status append_pieces(Fetch *fetch, Error *err)
{
    if (fetch->fd < 0)
        fetch->fd = open(fetch->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fetch->fd < 0)
        return fail_errno(err, "cannot create %s", fetch->path);
    tally_add(&fetch->written, buffer_str(&fetch->writing));
    TRY(file_write_all(fetch->fd, buffer_str(&fetch->writing), fetch->path, err));
    if (!fetch->last)
        return OK;
    if (fetch->written.bytes != fetch->announced.bytes ||
        fetch->written.checksum != fetch->announced.checksum)
        return fail(err, ERR_CORRUPT, "the copy does not match its checksum");
    return fsync(fetch->fd) == 0 ? OK : fail_errno(err, "cannot sync %s", fetch->path);
}

static void write_pieces(Errand *errand)
{
    Fetch *fetch = CONTAINER_OF(errand, Fetch, errand);
    if (fetch->error.status == OK)
        fetch->error.status = append_pieces(fetch, &fetch->error);
    if (!fetch->last || fetch->fd < 0)
        return;
    close(fetch->fd);
    if (fetch->error.status != OK)
        unlink(fetch->path);
}

static void conclude(Fetch *fetch, const Error *error)
{
    FetchDone *done = fetch->done;
    Transfers *transfers = CONTAINER_OF(fetch, Transfers, fetch);
    Error copy = error ? *error : NO_ERROR; /* `done` may start another */
    timer_stop(transfers->frontend->loop, &fetch->timer);
    arena_free(&fetch->arena);
    fetch->done = NULL;
    if (!transfers->stopping)
        done(fetch->owner, error ? &copy : NULL);
}

static void end_attempt(Fetch *fetch, const Error *failure)
{
    rpc_close(&fetch->stream);
    fetch->ended = true;
    fetch->failure = *failure;
}

static void store_arrivals(Fetch *fetch);
static void seek_donor(Timer *timer);

static void on_written(Errand *errand)
{
    Fetch *fetch = CONTAINER_OF(errand, Fetch, errand);
    rpc_grant(&fetch->stream, fetch->writing.length);
    buffer_free(&fetch->writing);
    if (fetch->error.status != OK)
        end_attempt(fetch, &fetch->error);
    if (!fetch->last) {
        store_arrivals(fetch);
    } else if (fetch->error.status == OK) {
        conclude(fetch, NULL);
    } else {
        log_warning("no copy of the catalog came from frontend %" PRIu64 ": %s",
                    fetch->asked.items[fetch->asked.count - 1], fetch->failure.message);
        seek_donor(&fetch->timer);
    }
}

static void store_arrivals(Fetch *fetch)
{
    Transfers *transfers = CONTAINER_OF(fetch, Transfers, fetch);
    if (fetch->errand.away || (fetch->arrived.length == 0 && !fetch->ended))
        return;
    fetch->writing = fetch->arrived;
    fetch->arrived = (Buffer){0};
    fetch->last = fetch->ended;
    if (fetch->ended) {
        fetch->error = fetch->failure;
        timer_stop(transfers->frontend->loop, &fetch->timer);
    } else {
        timer_start(transfers->frontend->loop, &fetch->timer, STALL_MICROS);
    }
    send_errand(transfers, &fetch->errand, write_pieces, on_written);
}

static void on_fetched(RpcStream *stream, Message message)
{
    Fetch *fetch = CONTAINER_OF(stream, Fetch, stream);
    Outcome outcome = {0};
    if (message.type == MESSAGE_DATA)
        buffer_append_str(&fetch->arrived, message.body);
    else if (message.type == MESSAGE_END)
        outcome.error.status =
            message_read(message.body, tally_message, NULL, &fetch->announced, &outcome.error);
    else
        outcome_read(message, &fetch->arena, &outcome);
    if (message.type != MESSAGE_DATA)
        end_attempt(fetch, &outcome.error);
    store_arrivals(fetch);
}

static void on_fetch_broken(RpcStream *stream, const Error *reason)
{
    Fetch *fetch = CONTAINER_OF(stream, Fetch, stream);
    end_attempt(fetch, reason);
    store_arrivals(fetch);
}

static void on_stalled(Timer *timer)
{
    static const Error stalled = {ERR_TIMEOUT, "it has stopped sending"};
    on_fetch_broken(&CONTAINER_OF(timer, Fetch, timer)->stream, &stalled);
}

/* The leader is spared if it can be. The last donor comes later still: its copy may have been of no use. */
static int reluctance(const Transfers *transfers, uint32_t donor)
{
    return donor == transfers->last_donor ? 2 : donor == ensemble_leader(transfers->frontend->ensemble);
}

/* 0 if there is none. *hopeful says whether one that was not asked may yet get a channel. */
static uint32_t choose_donor(const Transfers *transfers, Ids asked, bool *hopeful)
{
    Frontend *frontend = transfers->frontend;
    Arena arena = {0};
    Roster roster = ensemble_roster(frontend->ensemble, &arena);
    uint32_t chosen = 0;
    FOR_EACH (colleague, roster) {
        if (colleague->id == ensemble_own_id(frontend->ensemble) || ids_contain(asked, colleague->id))
            continue;
        *hopeful = true;
        if (colleagues_channel(frontend->colleagues, colleague->id) &&
            (!chosen || reluctance(transfers, colleague->id) < reluctance(transfers, chosen)))
            chosen = colleague->id;
    }
    arena_free(&arena);
    return chosen;
}

static void ask_donor(Frontend *frontend, Fetch *fetch, uint32_t donor)
{
    static const StreamEvents events = {.received = on_fetched, .broken = on_fetch_broken};
    LIST_PUSH(&fetch->arena, &fetch->asked, donor);
    fetch->ended = false;
    fetch->fd = -1;
    fetch->written = fetch->announced = (Tally){0};
    fetch->error = NO_ERROR;
    message_open(&fetch->stream, colleagues_channel(frontend->colleagues, donor), &events, MESSAGE_CATALOG,
                 id_message, &fetch->version);
    fetch->timer.fire = on_stalled;
    timer_start(frontend->loop, &fetch->timer, STALL_MICROS);
}

static void seek_donor(Timer *timer)
{
    Fetch *fetch = CONTAINER_OF(timer, Fetch, timer);
    Transfers *transfers = CONTAINER_OF(fetch, Transfers, fetch);
    bool hopeful = false;
    uint32_t donor = transfers->stopping ? 0 : choose_donor(transfers, fetch->asked, &hopeful);
    if (donor) {
        transfers->last_donor = donor;
        ask_donor(transfers->frontend, fetch, donor);
    } else if (hopeful && clock_monotonic() < fetch->seek_until) {
        timer->fire = seek_donor;
        timer_start(transfers->frontend->loop, timer, SEEK_MICROS);
    } else {
        error_context(&fetch->failure, "cannot copy the catalog from another frontend");
        conclude(fetch, &fetch->failure);
    }
}

void catalog_fetch(Transfers *transfers, uint64_t version, const char *path, FetchDone *done, void *owner)
{
    Fetch *fetch = &transfers->fetch;
    assert(!fetch->done);
    *fetch = (Fetch){.version = version,
                     .path = path,
                     .done = done,
                     .owner = owner,
                     .seek_until = clock_monotonic() + SEEK_MICROS_MAX,
                     .timer.fire = seek_donor,
                     .failure = {ERR_UNAVAILABLE, "none answers on its cluster port with this token"}};
    timer_start(transfers->frontend->loop, &fetch->timer, 0);
}

void fetch_stop(Fetch *fetch)
{
    static const Error stopping = {ERR_SHUTDOWN, "the frontend is stopping"};
    if (rpc_is_open(&fetch->stream))
        on_fetch_broken(&fetch->stream, &stopping);
}
