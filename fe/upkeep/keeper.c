/* Each backend has a keeper, which makes one round at a time: list (for an audit), survey, hand over, delete,
 * fetch, record. So a backend that is slow or frozen holds up no other for long. */
#include "fe/catalog/edit.h"
#include "fe/catalog/replicas.h"
#include "fe/ensemble/leadership.h"
#include "fe/membership/membership.h"
#include "fe/upkeep/upkeep_state.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"

#define RETRY_MICROS (2 * MICROS_PER_SECOND)
#define AUDIT_MICROS (60 * MICROS_PER_SECOND)

/* A keeper rests this many times as long as its survey took, so a large catalog is surveyed less often. */
enum { REST_FACTOR = 100 };

enum { PATIENCE_SECONDS = 10 };

static void end_audit(Keeper *keeper, int64_t now)
{
    const Survey *survey = &keeper->survey;
    keeper->audit_at = keeper->failed || survey->fetches_more
                           ? now
                           : now + (survey->postponed ? RETRY_MICROS : AUDIT_MICROS);
    keeper->sound_since = keeper->failed || survey->fetches_more ? 0 : keeper->seen.registrations;
    if (keeper->failed || survey->unknown <= keeper->unknown)
        return;
    log_warning("backend %" PRIu64 " has %zu files that the catalog has no record of, and keeps them: "
                "catalog.db may have been restored from an old copy",
                keeper->backend, survey->unknown);
    keeper->unknown = survey->unknown;
}

static void end_round(Keeper *keeper)
{
    int64_t now = clock_monotonic();
    keeper->unfinished = keeper->failed || keeper->survey.fetches_more || keeper->survey.deletes_more;
    keeper->rested_at = now + MAX(keeper->survey_micros * REST_FACTOR, keeper->failed ? RETRY_MICROS : 0);
    if (keeper->input.audit)
        end_audit(keeper, now);
    snapshot_release(keeper->input.snapshot);
    arena_free(&keeper->arena);
    keeper->busy = false;
    keeper->upkeep->busy--;
}

static void abandon_round(Keeper *keeper)
{
    keeper->failed = true;
    end_round(keeper);
}

static void on_answer(RpcCall *call, const Outcome *outcome)
{
    Keeper *keeper = CONTAINER_OF(call, Keeper, call);
    if (!call->answered) {
        abandon_round(keeper);
        return;
    }
    keeper->outcome = *outcome;
    if (outcome->error.status != OK) {
        if (!keeper->unfinished)
            log_warning("backend %" PRIu64 ": %s", keeper->backend, outcome->error.message);
        keeper->failed = true;
    }
    keeper->next(keeper);
}

static void ask(Keeper *keeper, uint64_t backend, MessageType type, MessageCodec *codec, const void *message,
                void (*next)(Keeper *keeper))
{
    Upkeep *upkeep = keeper->upkeep;
    Channel *channel = membership_channel(upkeep->frontend->membership, backend);
    keeper->next = next;
    keeper->call = (RpcCall){.ended = on_answer, .arena = &keeper->arena};
    bool allowed = type != MESSAGE_DELETE || leadership_may_delete(upkeep->frontend->leadership);
    if (channel && allowed && !upkeep->stopping)
        call_start(&keeper->call, channel, type, codec, message);
    else
        abandon_round(keeper);
}

static void come_back(Errand *errand)
{
    Keeper *keeper = CONTAINER_OF(errand, Keeper, errand);
    keeper->next(keeper);
}

static void run_off_loop(Keeper *keeper, ErrandStep *work, void (*next)(Keeper *keeper))
{
    Frontend *frontend = keeper->upkeep->frontend;
    keeper->next = next;
    errand_send(&keeper->errand, frontend->loop, frontend->statements, work, come_back);
}

static bool has_fetched_all(const Outcome *outcome, const FileSet *set)
{
    FOR_EACH (file, set->files)
        if (!outcome_has_fetched(outcome, file->id))
            return false;
    return true;
}

/* One catalog change for the whole round. */
static Status change_record_round(Edit *edit, void *argument, Error *err)
{
    Keeper *keeper = argument;
    Survey *survey = &keeper->survey;
    if (survey->garbage.count > 0)
        TRY(change_forget_garbage(edit, &survey->garbage, err));
    CaughtUpList complete = {0};
    for (size_t i = 0; i < survey->fetch.count; i++) {
        const Tablet *tablet = survey->replicas.items[i].tablet;
        bool fetched = has_fetched_all(&keeper->outcome, &survey->fetch.items[i]);
        if (fetched)
            LIST_PUSH(edit_arena(edit), &complete, survey->replicas.items[i]);
        if (keeper->input.audit && tablet_is_held(tablet, keeper->backend))
            edit_note_damage(edit, tablet->id, keeper->backend, !fetched);
    }
    return change_replicas_caught_up(edit, &complete, err);
}

static void record(Errand *errand)
{
    Keeper *keeper = CONTAINER_OF(errand, Keeper, errand);
    Error err;
    if (catalog_change(keeper->upkeep->frontend->catalog, change_record_round, keeper, &err) != OK) {
        log_warning("cannot record the files of backend %" PRIu64 ": %s", keeper->backend, err.message);
        keeper->failed = true;
    }
}

static void after_fetching(Keeper *keeper)
{
    if (keeper->survey.garbage.count + keeper->survey.fetch.count > 0)
        run_off_loop(keeper, record, end_round);
    else
        end_round(keeper);
}

static void after_deleting(Keeper *keeper)
{
    if (keeper->outcome.error.status != OK)
        keeper->survey.garbage.count = 0;
    if (keeper->survey.fetch.count > 0)
        ask(keeper, keeper->backend, keeper->survey.doubts ? MESSAGE_VOUCH : MESSAGE_FETCH, file_sets_message,
            &keeper->survey.fetch, after_fetching);
    else
        after_fetching(keeper);
}

static void after_surveying(Keeper *keeper);

static void after_vouching(Keeper *keeper)
{
    Survey *survey = &keeper->survey;
    const Handover *handover = &survey->handovers.items[--survey->handovers.count];
    for (size_t i = 0; i < handover->sets.count; i++)
        if (has_fetched_all(&keeper->outcome, &handover->sets.items[i]))
            survey_discard(survey, handover->garbage.items[i], &keeper->arena);
    keeper->outcome = (Outcome){0};
    after_surveying(keeper);
}

static void after_surveying(Keeper *keeper)
{
    const Survey *survey = &keeper->survey;
    if (survey->handovers.count > 0) {
        const Handover *last = &survey->handovers.items[survey->handovers.count - 1];
        ask(keeper, last->heir, MESSAGE_VOUCH, file_sets_message, &last->sets, after_vouching);
    } else if (survey->doomed.count > 0) {
        ask(keeper, keeper->backend, MESSAGE_DELETE, id_list_message, &survey->doomed, after_deleting);
    } else {
        after_deleting(keeper);
    }
}

static void survey(Errand *errand)
{
    Keeper *keeper = CONTAINER_OF(errand, Keeper, errand);
    Frontend *frontend = keeper->upkeep->frontend;
    SurveyInput *input = &keeper->input;
    /* The round goes on without the record, since deleting may be what makes room for it. */
    keeper->failed |= load_ids_record(&keeper->upkeep->loads->ids, &(Error){0}) != OK;
    if (load_ids_meet_milestone(&keeper->upkeep->loads->ids, keeper->outcome.milestone.run,
                                keeper->outcome.milestone.version, &(Error){0}) != OK) {
        keeper->failed = true;
        return;
    }
    int64_t began = clock_monotonic();
    input->snapshot = catalog_snapshot(frontend->catalog);
    if (snapshot_backend(input->snapshot, keeper->backend))
        keeper->survey = survey_backend(input, &keeper->arena);
    keeper->survey_micros = clock_monotonic() - began;
    if (keeper->survey.unknown > 0)
        keeper->failed |= load_ids_meet_unknown(&keeper->upkeep->loads->ids, keeper->survey.last_unknown_load,
                                                &(Error){0}) != OK;
}

static void surveyed(Keeper *keeper)
{
    keeper->upkeep->kept_before = MAX(keeper->upkeep->kept_before, keeper->survey.kept_before);
    if (keeper->input.audit && !keeper->failed && keeper->heard_since != keeper->seen.registrations) {
        keeper->heard_since = keeper->seen.registrations;
        keeper->upkeep->milestone_told = 0;
        upkeep_note_commit(keeper->upkeep);
    }
    after_surveying(keeper);
}

static Ids sound_backends(const Upkeep *upkeep, Arena *arena)
{
    Ids sound = {0};
    size_t cursor = 0;
    for (const Keeper *keeper; (keeper = id_map_next(&upkeep->keepers, &cursor));) {
        BackendStatus status = membership_status(upkeep->frontend->membership, keeper->backend);
        if (status.alive && status.registrations == keeper->sound_since && status.report.damaged_files == 0)
            LIST_PUSH(arena, &sound, keeper->backend);
    }
    return sound;
}

static void after_listing(Keeper *keeper)
{
    if (keeper->failed) {
        end_round(keeper);
        return;
    }
    keeper->input.held = keeper->outcome.files;
    keeper->input.damaged = keeper->outcome.damaged;
    const Upkeep *upkeep = keeper->upkeep;
    keeper->input.sound = sound_backends(upkeep, &keeper->arena);
    keeper->input.in_use = holds_in_use(upkeep->holds, upkeep->frontend->catalog, &keeper->arena);
    const IdMap *open = &upkeep->loads->open;
    for (const IdSlot *slot = open->slots; slot && slot < open->slots + open->capacity; slot++)
        if (slot->value) {
            LIST_PUSH(&keeper->arena, &keeper->input.open_loads, slot->id);
            LIST_PUSH(&keeper->arena, &keeper->input.tables_read,
                      load_table_read_on(slot->value, keeper->backend));
        }
    run_off_loop(keeper, survey, surveyed);
}

static uint64_t fetch_rate(const Upkeep *upkeep)
{
    return upkeep->frontend->options.repair.megabytes_per_second * MIB;
}

/* A round holds a snapshot, which keeps all garbage from being deleted, and its orders grow stale. So it does
 * not sit out the slow copying of a large tablet. The next round takes over the file that is on its way. */
static void interrupt_fetching(Keeper *keeper)
{
    const SurveyInput *input = &keeper->input;
    if (!call_is_out(&keeper->call) || keeper->next != after_fetching)
        return;
    bool is_long =
        !input->after_failure && keeper->survey.fetch_bytes / PATIENCE_SECONDS > input->bytes_per_second;
    if (input->bytes_per_second != fetch_rate(keeper->upkeep) ||
        (is_long && clock_monotonic() - keeper->began > PATIENCE_SECONDS * MICROS_PER_SECOND)) {
        call_cancel(&keeper->call);
        keeper->survey.fetches_more = true;
        end_round(keeper);
    }
}

void keeper_consider(Keeper *keeper, uint64_t version)
{
    interrupt_fetching(keeper);
    Upkeep *upkeep = keeper->upkeep;
    BackendStatus status = membership_status(upkeep->frontend->membership, keeper->backend);
    Sight sight = {version, upkeep->loads->litter, status.registrations, upkeep->loads->ids.next};
    int64_t now = clock_monotonic();
    bool is_new = sight.registrations != keeper->seen.registrations;
    bool audit = is_new || sight.litter != keeper->seen.litter || now >= keeper->audit_at ||
                 status.report.damaged_files > 0;
    bool due = audit || keeper->unfinished || version != keeper->seen.version ||
               sight.next_load != keeper->seen.next_load;
    if (!due || !status.alive || keeper->busy || (now < keeper->rested_at && !is_new))
        return;

    keeper->seen = sight;
    keeper->began = now;
    keeper->busy = true;
    upkeep->busy++;
    keeper->input = (SurveyInput){.backend = keeper->backend,
                                  .bytes_per_second = fetch_rate(upkeep),
                                  .liveness = membership_liveness(upkeep->frontend->membership),
                                  .after_failure = keeper->failed,
                                  .audit = audit};
    keeper->failed = false;
    keeper->survey = (Survey){0};
    keeper->outcome = (Outcome){0};
    if (audit)
        ask(keeper, keeper->backend, MESSAGE_LIST, NULL, NULL, after_listing);
    else
        after_listing(keeper);
}

void keeper_interrupt(Keeper *keeper)
{
    if (!call_is_out(&keeper->call))
        return;
    call_cancel(&keeper->call);
    end_round(keeper);
}
