/* storage/agent/uplink/milestone.h: keeps the latest Milestone that the leader has told of, in the file
 * `milestone`. That is not synced: a power cut only makes it an earlier one. On the loop. */
#pragma once
#include "proto/rpc/errand.h"
#include "proto/rpc/messages.h"

typedef struct {
    Milestone latest;
    Milestone saved; /* the errand's while it is away */
    int file;
    Loop *loop;
    Scheduler *disk;
    Errand saving;
} MilestoneFile;

/* At start-up. Close it, once it is not `saving`, even if this fails. */
MUST_USE Status milestone_open(MilestoneFile *kept, const char *directory, Loop *loop, Scheduler *disk,
                               Error *err);
void milestone_close(MilestoneFile *kept);

void milestone_keep(MilestoneFile *kept, Milestone milestone);
