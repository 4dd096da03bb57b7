/* Giving a copy of the catalog. */
#include "fe/catalog/history.h"
#include "fe/ensemble/transfer/transfer_state.h"
#include "sql/base/file.h"
#include "sql/base/log.h"
#include <unistd.h>

static Status take_piece(Donation *donation, Error *err)
{
    if (donation->fd < 0)
        TRY(catalog_copy_unnamed(donation->transfers->frontend->options.directory,
                                 (unsigned)(donation - donation->transfers->donations), &donation->fd,
                                 &donation->size, err));
    size_t size = (size_t)MIN(PIECE_BYTES, donation->size - donation->sent.bytes);
    Bytes into = {buffer_reserve(&donation->piece, size), size};
    TRY(file_read_at(donation->fd, donation->sent.bytes, into, "a copy of the catalog", err));
    donation->piece.length = size;
    tally_add(&donation->sent, buffer_str(&donation->piece));
    return OK;
}

static void read_piece(Errand *errand)
{
    Donation *donation = CONTAINER_OF(errand, Donation, errand);
    donation->error.status = take_piece(donation, &donation->error);
}

static void close_copy(Errand *errand)
{
    Donation *donation = CONTAINER_OF(errand, Donation, errand);
    if (donation->fd >= 0)
        close(donation->fd);
    buffer_free(&donation->piece);
}

static void free_slot(Errand *errand)
{
    CONTAINER_OF(errand, Donation, errand)->transfers = NULL;
}

static void send_piece(Errand *errand);

static void donate(RpcStream *stream)
{
    Donation *donation = CONTAINER_OF(stream, Donation, stream);
    if (donation->errand.away)
        return;
    if (!rpc_is_open(stream))
        send_errand(donation->transfers, &donation->errand, close_copy, free_slot);
    else if (rpc_credit(stream) > 0)
        send_errand(donation->transfers, &donation->errand, read_piece, send_piece);
}

static void send_piece(Errand *errand)
{
    Donation *donation = CONTAINER_OF(errand, Donation, errand);
    RpcStream *stream = &donation->stream;
    if (donation->error.status != OK)
        message_finish(stream, &(Outcome){.error = donation->error});
    rpc_send_data(stream, MESSAGE_DATA, buffer_str(&donation->piece));
    donation->piece.length = 0;
    if (donation->sent.bytes == donation->size) {
        Buffer tally = message_write(tally_message, &donation->sent);
        rpc_finish(stream, MESSAGE_END, buffer_str(&tally));
        buffer_free(&tally);
    }
    donate(stream);
}

static void on_donation_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    donate(stream);
}

Status donations_serve(void *owner, const ColleagueCall *call, Error *err)
{
    static const StreamEvents events = {.credited = donate, .broken = on_donation_broken};
    Transfers *transfers = owner;
    uint64_t wanted = 0, version = catalog_version(transfers->frontend->catalog);
    TRY(message_read(call->body, id_message, NULL, &wanted, err));
    if (version < wanted || transfers->fetch.done)
        return fail(err, ERR_UNAVAILABLE, "its own catalog is behind, at version %" PRIu64, version);
    for (Donation *donation = transfers->donations; donation < transfers->donations + DONATIONS_MAX;
         donation++) {
        if (donation->transfers)
            continue;
        log_info("sending a copy of the catalog to frontend %" PRIu32, call->from);
        *donation = (Donation){.transfers = transfers, .fd = -1};
        rpc_accept(&donation->stream, call->channel, &events);
        donate(&donation->stream);
        return OK;
    }
    return fail(err, ERR_UNAVAILABLE, "it is sending %d copies already", DONATIONS_MAX);
}

void donations_stop(Transfers *transfers)
{
    for (Donation *donation = transfers->donations; donation < transfers->donations + DONATIONS_MAX;
         donation++)
        if (rpc_is_open(&donation->stream)) {
            rpc_close(&donation->stream);
            donate(&donation->stream);
        }
}
