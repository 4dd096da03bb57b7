/* fe/write/group_commit.h: joins small writes that come together into one load. README.md has the design.
 *
 * These stand in for the calls of job.h, and the write's job ends with its `finished` event as usual. If it
 * went with others, its results are its own share of theirs. On the loop. */
#pragma once
#include "fe/write/small_write.h"

void group_commit_start(SmallWrite *write);
bool group_commit_give_text(SmallWrite *write, Str text);
void group_commit_cancel(SmallWrite *write, const Error *reason);

/* From the `finished` event. */
void group_commit_leave(SmallWrite *write);

/* Once no write is left: frees the queues that have stayed. */
void group_commit_stop(Coordinator *coordinator);
