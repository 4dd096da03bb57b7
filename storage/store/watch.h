/* storage/store/watch.h: hears from the kernel which files of a directory change, so that a query over
 * thousands of them need not ask about each. Their names start with their ids, in hexadecimal. Any thread. */
#pragma once
#include "sql/base/base.h"

typedef struct Watch Watch;

/* `directory` outlives it, and may be missing or replaced at any time. */
Watch *watch_new(const char *directory);
void watch_free(Watch *watch);

/* Takes in all that has happened so far. Blocks on the disk. */
void watch_catch_up(Watch *watch);

/* A number that differs once the file may have changed, as of the last catching up. So take it before looking
 * at the file, and keep it with what was seen. */
uint64_t watch_era(const Watch *watch, uint64_t id);
