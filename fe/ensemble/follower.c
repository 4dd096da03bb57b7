/* Keeps the catalog of a frontend that does not lead at the head of the log. */
#include "fe/ensemble/ensemble_state.h"
#include "fe/ensemble/transfer/transfer.h"
#include "sql/base/interrupt.h"
#include "sql/base/log.h"
#include <unistd.h>

enum { PAGE_ENTRIES = 64 };
#define RETRY_MICROS (20 * MICROS_PER_MILLI)
#define COMPLAINT_MICROS MICROS_PER_SECOND

/* ---- Copies ---- */

static void on_fetched(void *owner, const Error *error)
{
    Ensemble *ensemble = owner;
    ensemble->follower.fetch_error = error ? *error : NO_ERROR;
    ensemble->follower.fetching = false;
}

static void start_fetch(Post *post)
{
    Ensemble *ensemble = CONTAINER_OF(post, Ensemble, follower.fetch);
    const Follower *follower = &ensemble->follower;
    Transfers *transfers = ensemble->stopping ? NULL : ensemble->frontend->transfers;
    if (transfers)
        catalog_fetch(transfers, follower->copy_version, follower->copy_path, on_fetched, ensemble);
    else
        on_fetched(ensemble, &(Error){ERR_UNAVAILABLE, "the frontend is not ready for a copy"});
}

/* With SQLite's journals, which a crash may leave and the next copy would be taken to own. */
static void remove_copy(const Follower *follower, Arena *arena)
{
    static const char *const SUFFIXES[] = {"", "-journal", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++)
        unlink(str_format(arena, "%s%s", follower->copy_path, SUFFIXES[i]).data);
}

static Status take_copy(Ensemble *ensemble, uint64_t version, Arena *arena, Error *err)
{
    Follower *follower = &ensemble->follower;
    Catalog *catalog = ensemble->frontend->catalog;
    remove_copy(follower, arena);
    follower->follows = false;
    follower->copy_version = version;
    follower->fetch.run = start_fetch;
    follower->fetching = true;
    loop_post(ensemble->frontend->loop, &follower->fetch);
    while (follower->fetching && !ensemble->stopping)
        usleep(RETRY_MICROS);
    if (ensemble->stopping)
        return OK;
    if (follower->fetch_error.status != OK)
        return fail(err, ERR_IO, "%s", follower->fetch_error.message);
    Status status = catalog_install(catalog, follower->copy_path, err);
    remove_copy(follower, arena);
    if (status == OK)
        log_info("took a copy of the catalog, at version %" PRIu64, catalog_version(catalog));
    return status;
}

/* ---- The log ---- */

static Status replay(void *context, EtcdEntries puts, Error *err)
{
    Ensemble *ensemble = context;
    bool listening = atomic_exchange(&ensemble->follower.listening, false); /* a large entry is no stall */
    Arena arena = {0};
    LogEntries entries = {arena_array(&arena, LogEntry, puts.count), puts.count, puts.count};
    Status status = OK;
    for (size_t i = 0; status == OK && i < puts.count; i++)
        status = log_open_entry(ensemble, puts.items[i].value, &arena, &entries.items[i], err);
    if (status == OK)
        status = catalog_replay(ensemble->frontend->catalog, entries, err);
    arena_free(&arena);
    ensemble->follower.listening = listening;
    return status;
}

static Status listen_from(Ensemble *ensemble, int64_t revision, Arena *arena, Error *err)
{
    Follower *follower = &ensemble->follower;
    follower->complaint = NO_ERROR;
    follower->follows = follower->listening = true;
    Status status = etcd_watch(ensemble->etcd, STR(KEYS_OF_LOG), etcd_end_of(STR(KEYS_OF_LOG), arena),
                               revision, replay, ensemble, err);
    follower->listening = false;
    return status;
}

static Status advance(Ensemble *ensemble, Arena *arena, Error *err)
{
    Catalog *catalog = ensemble->frontend->catalog;
    uint64_t version = catalog_position(catalog).version;
    LogPage page;
    TRY(log_read(ensemble, version, PAGE_ENTRIES, arena, &page, err));
    if (version < page.floor.version || (version == 0 && ensemble->follower.newcomer))
        return take_copy(ensemble, MAX(page.floor.version, 1), arena, err);
    if (page.entries.count == 0 && version != page.head.version)
        return fail(err, ERR_CORRUPT, "the log has no entry for version %" PRIu64, version);
    TRY(replay(ensemble, page.entries, err));
    return page.entries.count < PAGE_ENTRIES ? listen_from(ensemble, page.revision + 1, arena, err) : OK;
}

int64_t follow_log(Ensemble *ensemble)
{
    Follower *follower = &ensemble->follower;
    if (ensemble_leads(ensemble) || ensemble->cut_off || !ensemble->started)
        return TICK_MICROS;
    Arena arena = {0};
    Error err;
    Status status = advance(ensemble, &arena, &err);
    arena_free(&arena);
    if (status == OK || is_interrupted())
        return 0;
    if (status == ERR_UNAVAILABLE) /* the keeper reports etcd's troubles */
        return RETRY_MICROS;
    if (strcmp(err.message, follower->complaint.message) != 0)
        log_warning("this frontend cannot follow the log: %s", err.message);
    follower->complaint = err;
    follower->follows = false;
    follower->doubts = status == ERR_CORRUPT;
    return status == ERR_CORRUPT ? COMPLAINT_MICROS : TICK_MICROS;
}
