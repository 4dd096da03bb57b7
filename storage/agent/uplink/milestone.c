#include "storage/agent/uplink/milestone.h"
#include "sql/base/log.h"
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { MILESTONE_FORMAT = 1 };

typedef struct {
    uint64_t format;
    Milestone milestone;
} Stored;

Status milestone_open(MilestoneFile *kept, const char *directory, Loop *loop, Scheduler *disk, Error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/milestone", directory);
    *kept =
        (MilestoneFile){.file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), .loop = loop, .disk = disk};
    if (kept->file < 0)
        return fail_errno(err, "cannot open %s", path);
    Stored stored;
    if (read(kept->file, &stored, sizeof stored) == sizeof stored && stored.format == MILESTONE_FORMAT)
        kept->latest = kept->saved = stored.milestone;
    return OK;
}

void milestone_close(MilestoneFile *kept)
{
    if (kept->loop && kept->file >= 0)
        close(kept->file);
}

static void save(Errand *errand)
{
    const MilestoneFile *kept = CONTAINER_OF(errand, MilestoneFile, saving);
    Stored stored = {MILESTONE_FORMAT, kept->saved};
    if (pwrite(kept->file, &stored, sizeof stored, 0) != sizeof stored)
        log_warning("cannot write the catalog's milestone");
}

static void save_if_changed(Errand *errand)
{
    MilestoneFile *kept = CONTAINER_OF(errand, MilestoneFile, saving);
    if (errand->away || (kept->saved.run == kept->latest.run && kept->saved.version == kept->latest.version))
        return;
    kept->saved = kept->latest;
    errand_send(errand, kept->loop, kept->disk, save, save_if_changed);
}

void milestone_keep(MilestoneFile *kept, Milestone milestone)
{
    kept->latest = milestone;
    save_if_changed(&kept->saving);
}
