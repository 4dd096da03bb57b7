/* storage/agent/files/inputs.h: makes the files that an order reads ready to be opened. Local ones are
 * fetched if they are lacking, and those in vaults are visited. All on the loop. */
#pragma once
#include "storage/agent/files/fetch.h"
#include "storage/store/file_sets.h"

/* Its owner embeds it, zeroed but for the first five fields. */
typedef struct Inputs {
    Node *node;
    FileSets sets;
    FileSets held; /* those of them that must be at hand, whole, until it is closed */
    Arena *arena;
    void (*done)(struct Inputs *inputs);

    bool waiting;
    Error error;
    FileSource source; /* once it is ready */

    Fetch fetch;
    Lease lease;
    Waker *alarm;
} Inputs;

/* Returns false if they are ready, or have failed, at once. Otherwise `done` is called later. */
bool inputs_start(Inputs *inputs);

/* No call follows. Inputs that are not waiting are fine. */
void inputs_cancel(Inputs *inputs);

/* Once nothing reads the files. Zeroed ones are fine. */
void inputs_close(Inputs *inputs);
