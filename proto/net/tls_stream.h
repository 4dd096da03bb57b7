/* proto/net/tls_stream.h: one TLS session as a pure transformation of bytes, for connection.c. */
#pragma once
#include "proto/net/tls.h"
#include "sql/base/buffer.h"

typedef struct TlsStream TlsStream;

/* Whatever must go to the peer is appended to *wire, which outlives the stream. */
TlsStream *tls_stream_new(TlsContext *context, TlsRole role, Buffer *wire);
void tls_stream_free(TlsStream *stream); /* NULL is fine */

/* Takes all of `received`, advancing the handshake and appending any plain text to *plain. Fails with
 * ERR_HANDSHAKE, or later with ERR_UNAVAILABLE. */
MUST_USE Status tls_stream_decrypt(TlsStream *stream, Str received, Buffer *plain, Error *err);

bool tls_stream_is_ready(const TlsStream *stream);
MUST_USE Status tls_stream_encrypt(TlsStream *stream, Str plain, Error *err); /* once ready */
const char *tls_stream_cipher(const TlsStream *stream);
