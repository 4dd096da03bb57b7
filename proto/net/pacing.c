/* A bulk transfer must not hold up the small requests that share its loop. So it goes in pieces, and after
 * each the connection rests until the loop has served the others. */
#include "proto/net/connection_state.h"

enum { READ_PIECE_BYTES = 32 << 10 };

static void end_rest(Post *post)
{
    Connection *connection = CONTAINER_OF(post, Connection, rested);
    connection->resting = false;
    if (connection->withholds)
        connection->offer_input = true; /* and only then read on */
    else
        connection_set_reading(connection, !connection->paused);
    connection->withholds = false;
    if (connection->offer_input || connection->output.length > 0)
        connection_schedule(connection);
    connection_release(connection);
}

static void rest(Connection *connection)
{
    if (connection->resting)
        return;
    connection_set_reading(connection, false);
    connection->resting = true;
    connection->holds++;
    connection->rested.run = end_rest;
    loop_defer_bulk(connection->loop, &connection->rested);
}

size_t pace_read(const Connection *connection)
{
    return loop_expects_queries(connection->loop, connection) ? READ_PIECE_BYTES : READ_BYTES_MAX;
}

/* A read that fills its buffer has more behind it, and libuv would go on 32 times while the others wait. */
void pace_after_read(Connection *connection, size_t count, size_t allowed)
{
    bool goes_in_pieces = allowed < READ_BYTES_MAX, has_more = count == allowed;
    if (goes_in_pieces && has_more)
        rest(connection);
}

/* One small read may point to megabytes, so here the rest begins in the middle of the input. */
void connection_count_as_read(Connection *connection, size_t count)
{
    connection->counted += count;
    if (connection->counted < READ_PIECE_BYTES || !loop_expects_queries(connection->loop, connection))
        return;
    connection->counted = 0;
    connection->withholds = true;
    rest(connection);
}

/* While the peer keeps up, each piece leaves as it fills, so less than two are waiting. Behind a slow one
 * megabytes can gather, and to encrypt them at once would hold the loop for milliseconds. */
size_t pace_encryption(Connection *connection, size_t waiting)
{
    if (waiting <= 2 * (size_t)WRITE_PIECE_BYTES)
        return waiting;
    rest(connection);
    return WRITE_PIECE_BYTES;
}
