/* storage/client/transfer.h: sends a file as one HTTP PUT. On the one thread of the command. */
#pragma once
#include "sql/parse/parser.h"
#include "storage/client/local_file.h"

typedef struct {
    const char *host;
    uint16_t port;
    const char *user, *password;
    bool encrypted;
    const char *authority_file; /* that the server's certificate is checked against; NULL for the system's */
} Server;

/* Fails unless an answer came, whatever its status. *answer lives in `arena`. */
MUST_USE Status transfer_file(const Server *server, TableName table, Properties headers,
                              const LocalFile *file, Arena *arena, Str *answer, Error *err);
