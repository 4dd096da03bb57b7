#include "storage/agent/files/inputs.h"
#include "storage/agent/files/alarm.h"

static Status await_visit(Inputs *inputs, bool *ready, Error *err)
{
    Lease *lease = &inputs->lease;
    TRY(visit_await(lease->visit, inputs->alarm, ready, err));
    if (!*ready)
        return OK;
    if (lease->ranges.count == 0)
        FOR_EACH (set, inputs->held)
            FOR_EACH (file, set->files)
                lease_add_file(lease, file->id);
    return lease_await(lease, inputs->alarm, ready, err);
}

static bool must_wait(Inputs *inputs)
{
    bool ready;
    return inputs->waiting = await_visit(inputs, &ready, &inputs->error) == OK && !ready;
}

static void on_alarm(void *owner)
{
    Inputs *inputs = owner;
    if (inputs->waiting && !must_wait(inputs))
        inputs->done(inputs);
}

static bool start_visit(Inputs *inputs)
{
    Node *node = inputs->node;
    inputs->waiting = false;
    if (inputs->fetch.error.status != OK) {
        inputs->error = inputs->fetch.error;
        return false;
    }
    inputs->source = (FileSource){node->store, visit_begin(node->cache, inputs->sets, 0)};
    if (!inputs->source.visit)
        return false;
    inputs->lease = (Lease){.visit = inputs->source.visit, .arena = inputs->arena};
    inputs->alarm = alarm_new(node->loop, on_alarm, inputs);
    return must_wait(inputs);
}

static void fetched(Fetch *fetch)
{
    Inputs *inputs = CONTAINER_OF(fetch, Inputs, fetch);
    if (!start_visit(inputs))
        inputs->done(inputs);
}

bool inputs_start(Inputs *inputs)
{
    inputs->fetch =
        (Fetch){.node = inputs->node, .sets = inputs->sets, .arena = inputs->arena, .done = fetched};
    inputs->waiting = fetch_start(&inputs->fetch);
    return inputs->waiting || start_visit(inputs);
}

void inputs_cancel(Inputs *inputs)
{
    fetch_cancel(&inputs->fetch);
    inputs->waiting = false;
}

void inputs_close(Inputs *inputs)
{
    lease_release(&inputs->lease);
    visit_finish(inputs->source.visit);
    alarm_free(inputs->alarm);
}
