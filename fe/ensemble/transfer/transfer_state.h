/* fe/ensemble/transfer/transfer_state.h: what the two ends of a transfer share. On the loop, but for
 * errands. */
#pragma once
#include "fe/ensemble/colleagues/colleagues.h"
#include "fe/ensemble/transfer/transfer.h"
#include "proto/rpc/errand.h"

enum { DONATIONS_MAX = 4 };

/* Every piece but the last has this size, so both sides sum the same pieces. */
#define PIECE_BYTES (256 * KIB)

typedef struct {
    uint64_t bytes, checksum;
} Tally;

/* A copy on its way out. While the errand is away, the fields after it are the errand's. */
typedef struct {
    Transfers *transfers; /* NULL in a free slot */
    RpcStream stream;
    Errand errand;
    int fd; /* of a file that has no name any more */
    uint64_t size;
    Tally sent;
    Buffer piece;
    Error error;
} Donation;

/* A copy on its way in, and likewise. */
typedef struct {
    uint64_t version;
    const char *path;
    FetchDone *done; /* NULL if none is wanted */
    void *owner;
    Arena arena;
    Ids asked;
    int64_t seek_until;
    Timer timer;
    RpcStream stream;
    Buffer arrived; /* no more than the stream's credit */
    bool ended;
    Tally announced;
    Error failure; /* of the colleague that was asked last */

    Errand errand;
    bool last; /* errand of this attempt: it keeps the file if it is sound, and else removes it */
    int fd;
    Buffer writing;
    Tally written;
    Error error;
} Fetch;

struct Transfers {
    Frontend *frontend;
    Donation donations[DONATIONS_MAX];
    Fetch fetch;
    uint32_t last_donor;
    bool stopping;
};

static inline void send_errand(Transfers *transfers, Errand *errand, ErrandStep *work, ErrandStep *back)
{
    errand_send(errand, transfers->frontend->loop, transfers->frontend->statements, work, back);
}

/* transfer.c */
MessageCodec tally_message;
void tally_add(Tally *tally, Str pieces);

/* donation.c and fetch.c. What is stopped still waits for its errand. */
ColleagueHandler donations_serve; /* its owner is the Transfers */
void donations_stop(Transfers *transfers);
void fetch_stop(Fetch *fetch);
