/* proto/mysql/packet.h: MySQL's framing and its primitive encodings. A packet travels as frames of at
 * most FRAME_BYTES_MAX, each behind a length and a sequence id; the first shorter frame ends it. */
#pragma once
#include "sql/base/buffer.h"

enum { FRAME_HEADER = 4, FRAME_BYTES_MAX = 0xffffff };

/* The first byte of a length-encoded integer, when it is not the value itself. */
enum { LENGTH_NULL = 0xfb, LENGTH_16 = 0xfc, LENGTH_24 = 0xfd, LENGTH_64 = 0xfe, LENGTH_BYTES_MAX = 9 };

/* ---- Writing: packet_begin, the payload, packet_end. Sequence ids are left for packets_number. ---- */

static inline void put_integer(Buffer *out, uint64_t value, size_t bytes)
{
    memcpy(buffer_reserve(out, sizeof value), &value, sizeof value);
    out->length += bytes;
}

size_t encode_length(char out[static LENGTH_BYTES_MAX], uint64_t length); /* returns its size */
void put_length(Buffer *out, uint64_t length);
void put_counted(Buffer *out, Str text);
void put_terminated(Buffer *out, Str text);

static inline size_t packet_begin(Buffer *out)
{
    put_integer(out, 0, FRAME_HEADER);
    return out->length;
}

void packet_split(Buffer *out, size_t begin);

static inline void packet_end(Buffer *out, size_t begin)
{
    size_t length = out->length - begin;
    if (UNLIKELY(length >= FRAME_BYTES_MAX))
        packet_split(out, begin);
    else
        memcpy(out->data + begin - FRAME_HEADER, &length, FRAME_HEADER);
}

/* Numbers the frames from offset `from` to the end of *out. */
void packets_number(Buffer *out, size_t from, uint8_t *sequence);

/* The first *count of these whole packets, or all of them. Takes as many off *count. */
Str packets_head(Str packets, uint32_t *count);

/* ---- Reading a payload. Past its end everything reads as empty, and `failed` is set. ---- */

typedef struct {
    Str rest;
    bool failed;
} Payload;

Str take_bytes(Payload *payload, uint64_t count);
uint64_t take_integer(Payload *payload, size_t bytes);
uint64_t take_length(Payload *payload);
Str take_counted(Payload *payload);
Str take_terminated(Payload *payload);

/* ---- Gathering packets from a stream ---- */

/* Zeroed but for the first two fields at the start. */
typedef struct {
    Budget *budget;
    size_t limit; /* of a packet's payload */

    bool complete; /* the last feed ended a packet */
    Str packet;    /* if so, its payload: valid until the next feed, and no longer than that input */
    Status fault;  /* ERR_PACKET_TOO_LARGE or ERR_MEMORY: this packet is being skipped */

    Bytes block;
    size_t gathered, frame_left;
    bool in_frame, last_frame;
} PacketReader;

/* Takes up to one frame off *input. Fails with ERR_PROTOCOL if it does not carry `*sequence`. With
 * NULL it may carry any, as inside the compressed protocol. */
MUST_USE Status packet_reader_feed(PacketReader *reader, Str *input, uint8_t *sequence, Error *err);

/* Returns the complete packet in *block, which is charged to the reader's budget. A long one is not
 * copied. */
Str packet_reader_keep(PacketReader *reader, Bytes *block);

void packet_reader_free(PacketReader *reader);
