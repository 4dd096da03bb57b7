/* fe/query/job.h: follows one plan while backends run it, holding no thread. It tries again elsewhere if a
 * backend is lost before the client has seen anything, and commits a write. On the loop, but for
 * job_prepare. */
#pragma once
#include "fe/catalog/partitions.h"
#include "fe/query/suspects.h"
#include "fe/query/text_feed.h"
#include "proto/rpc/errand.h"

typedef struct Job Job;

typedef struct {
    /* Row packets. False asks for no more until job_resume; some may still come. */
    bool (*rows)(Job *job, Str packets);

    /* The job can take text again, after job_give_text said no. */
    void (*wants_text)(Job *job);

    /* The last event, perhaps from within job_start or job_cancel. The job may be freed in it. */
    void (*finished)(Job *job, const Error *error);
} JobEvents;

typedef struct {
    Job *job;
    RpcStream stream;
    bool answered;
    OperatorProfiles profiles;
} Participant;

/* Its owner embeds it, zeroed but for the first few fields. */
struct Job {
    JobSpec work;
    const JobEvents *events;
    Arena arena;
    uint64_t expected_rows; /* if not 0, a write of any other number fails */

    /* For the owner to read once it has finished. */
    Dispatch dispatch;
    Participant *participants; /* by backend number */
    Outcome outcome;           /* of the last fragment's backend */
    uint64_t rows_written;
    int64_t written_at;        /* clock_monotonic(), once the backends have done a write's part */
    NumberRange first_numbers; /* that its writer was given for an AUTO_INCREMENT column */

    Hold hold;
    Load *load;
    MadePartitions made;
    Transaction *writing;          /* from when it takes the load until it answers */
    struct Completion *completion; /* while it takes the second step of a deferred write */
    NumberOrder *numbering;
    Suspects suspects;
    unsigned attempts;
    bool streamed; /* rows have gone to the client, or its file straight to a backend */
    bool paused;
    size_t owed; /* credit for rows that were taken while paused */
    TextFeed text;
    bool text_refused; /* job_give_text said no */
    Timer delay;       /* of a write whose table's merges are behind */
    Errand errand;
    Error error, retry_error;
    bool cancelled;
};

/* Off the loop. If dispatch.backends is then empty, the plan is for local.h instead. */
MUST_USE Status job_prepare(Job *job, Error *err);

void job_start(Job *job);

/* In place of both, for a plan that is only bound: it is optimised and prepared off the loop first. */
void job_start_bound(Job *job);

void job_resume(Job *job);

/* Before job_start: whether the client's file is to be given to it. If not, it waits where the job will
 * run. */
bool job_asks_for_text(Job *job);

/* The next piece of the client's file, and last an empty one. False asks for no more until `wants_text`. */
bool job_give_text(Job *job, Str text);

/* It finishes with `reason`, unless its commit is already under way. */
void job_cancel(Job *job, const Error *reason);

/* Once finished, or if never started. Any thread. */
void job_free(Job *job);
