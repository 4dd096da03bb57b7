/* storage/agent/files/scrub.c: reads the files that a ScrubOrder names from the disk, slowly, and marks those
 * that are damaged. The frontend's upkeep hears of that by the heartbeat, and has them replaced. */
#include "sql/base/clock.h"
#include "sql/base/pacer.h"
#include "storage/agent/node.h"
#include "storage/store/inspection.h"
#include <stdlib.h>

/* Opening a file costs the disk about as much as reading this. */
#define SEEK_BYTES (64 * KIB)

enum { SCRUB_SHARE = 1, SCRUB_WEIGHT = USUAL_CPU_WEIGHT / 16 };

typedef struct {
    Node *node;
    Arena arena;
    RpcStream stream;
    ScrubOrder order;
    Pacer pacer;
    Timer pause;

    /* The errand's while it is away. */
    Errand errand;
    size_t next;
    Inspection *inspection;
    uint64_t bytes_read;
    Outcome outcome;
} Scrub;

/* ---- On the disk pool ---- */

/* True if there is more of the file to read. */
static bool read_piece(Scrub *scrub, FileRef file)
{
    FileStore *store = scrub->node->store;
    if (!scrub->inspection)
        scrub->inspection = file_store_inspect(store, file);
    if (!scrub->inspection)
        return false;
    scrub->bytes_read = MIN(inspection_bytes_left(scrub->inspection), INSPECTION_PIECE_BYTES);
    Error err;
    Status status = inspection_step(scrub->inspection, &err);
    if (status == ERR_CORRUPT)
        file_store_mark_damaged(store, file, &err);
    else if (status != OK)
        scrub->outcome.error = err;
    return status == OK && inspection_bytes_left(scrub->inspection) > 0;
}

static void advance(Errand *errand)
{
    Scrub *scrub = CONTAINER_OF(errand, Scrub, errand);
    scrub->bytes_read = 0;
    if (read_piece(scrub, scrub->order.files.items[scrub->next]))
        return;
    inspection_free(scrub->inspection);
    scrub->inspection = NULL;
    scrub->next++;
}

/* ---- On the loop ---- */

static void scrub_free(Scrub *scrub)
{
    timer_stop(scrub->node->loop, &scrub->pause);
    scrub->node->chores--;
    inspection_free(scrub->inspection);
    arena_free(&scrub->arena);
    free(scrub);
}

static void advanced(Errand *errand)
{
    Scrub *scrub = CONTAINER_OF(errand, Scrub, errand);
    scrub->node->scrubbed_bytes += scrub->bytes_read;
    int64_t wait = pacer_pay(&scrub->pacer, (double)MAX(scrub->bytes_read, SEEK_BYTES),
                             (double)scrub->order.bytes_per_second, clock_monotonic());
    if (rpc_is_open(&scrub->stream))
        timer_start(scrub->node->loop, &scrub->pause, wait);
    else
        scrub_free(scrub);
}

static void resume(Timer *timer)
{
    Scrub *scrub = CONTAINER_OF(timer, Scrub, pause);
    if (scrub->next < scrub->order.files.count) {
        errand_send(&scrub->errand, scrub->node->loop, scrub->node->disk, advance, advanced);
        return;
    }
    message_finish(&scrub->stream, &scrub->outcome);
    scrub_free(scrub);
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    Scrub *scrub = CONTAINER_OF(stream, Scrub, stream);
    if (!scrub->errand.away)
        scrub_free(scrub);
}

Status scrub_accept(Node *node, Channel *channel, Str body, Error *err)
{
    static const StreamEvents events = {.broken = on_broken};
    Scrub *scrub = heap_new(sizeof *scrub);
    *scrub = (Scrub){.node = node, .arena = arena_make(&node->budget), .pause.fire = resume};
    node->chores++;
    if (message_read(body, scrub_message, &scrub->arena, &scrub->order, err) != OK) {
        scrub_free(scrub);
        return err->status;
    }
    scrub->errand.task.share = scheduler_share(node->disk, SCRUB_SHARE);
    scheduler_set_rule(node->disk, scrub->errand.task.share, (CpuRule){.weight = SCRUB_WEIGHT});
    rpc_accept(&scrub->stream, channel, &events);
    resume(&scrub->pause);
    return OK;
}
