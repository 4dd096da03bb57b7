/* fe/launch/commands.h: `bulkhead fe` and `bulkhead up`. */
#pragma once
#include "fe/frontend.h"
#include "proto/config/options.h"

typedef struct {
    FrontendOptions frontend; /* its directory is the whole cluster's */
    unsigned backends;
    uint16_t backend_port; /* of the first; the others follow it */
    bool demo;
} UpOptions;

/* Serves as the frontend, with backends as child processes, until SIGTERM or SIGINT. */
MUST_USE Status up_run(const UpOptions *options, Error *err);

extern const Command frontend_command, up_command;
