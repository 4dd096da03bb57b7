/* fe/session/processes.h: the connections of every frontend, and what they are doing. */
#pragma once
#include "fe/session/inquiry.h"
#include "fe/session/sessions.h"

/* A user sees their own account's connections, and an administrator everyone's. */
typedef struct {
    AccountName viewer;
    bool only_busy;
    uint32_t characters; /* of each statement */
} ProcessFilter;

typedef struct {
    uint32_t id;
    AccountName account;
    Str client, database, frontend;
    Str text; /* the beginning of its statement, unless that may hold a password */
    bool busy, cancelled;
    int64_t started; /* its statement or its rest did, by its own frontend's clock_monotonic() */
    int64_t micros;  /* since then */
} Process;
typedef LIST(Process) Processes;

/* On the loop: this frontend's. */
Processes own_processes(const Sessions *sessions, const ProcessFilter *filter, Arena *arena);

/* On a statement thread: adds those of the other frontends. */
void add_other_processes(Inquirer inquirer, const ProcessFilter *filter, Processes *processes);
