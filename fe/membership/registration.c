/* Any frontend admits a backend that its catalog has. Only the leader puts one there. */
#include "fe/membership/member.h"

static void refuse(Member *member, const Error *reason)
{
    message_finish(&member->control, &(Outcome){.error = *reason});
}

static void on_recorded(Post *post)
{
    Member *member = CONTAINER_OF(post, Member, recorded);
    Status status = member->refusal.status;
    member->registering = false;
    if (status == ERR_NOT_LEADER || status == ERR_OUTCOME_UNKNOWN)
        rpc_close(&member->control); /* so that it soon asks again */
    else if (status != OK)
        refuse(member, &member->refusal);
    else if (rpc_is_open(&member->control))
        member_admit(member);
    member_release(member);
}

static void catalog_answered(void *owner, const Error *error)
{
    Member *member = owner;
    if (error)
        member->refusal = *error;
    loop_post(member->membership->loop, &member->recorded);
}

/* A directory stays with one address of one cluster; elsewhere its files would be taken for strays. */
static Status check_directory(Member *member, const Snapshot *snapshot, Error *err)
{
    const BackendRegistration *record = &member->record;
    const Backend *here = snapshot_backend_at(snapshot, record->host, record->port);
    if (here && here->identity != record->identity && id_map_get(&member->membership->alive, here->id))
        return fail(err, ERR_INVALID, "another backend is alive as %s:%u", record->host.data, record->port);
    Backends backends = snapshot_backends(snapshot, &member->arena);
    FOR_EACH (other, backends)
        if ((*other)->identity == record->identity && (!here || (*other)->id != here->id))
            return fail(err, ERR_INVALID,
                        "its directory belongs to backend %.*s:%u; use that address, or drop it",
                        STR_ARG((*other)->host), (*other)->port);
    return OK;
}

static void record(Member *member)
{
    member->registering = true;
    member->refusal.status = OK;
    member->recorded.run = on_recorded;
    catalog_submit(member->membership->catalog, change_register_backend, &member->record, catalog_answered,
                   member);
}

void member_enrol(Member *member)
{
    BackendRegistration *wanted = &member->record;
    const Snapshot *snapshot = catalog_snapshot(member->membership->catalog);
    const Backend *known = snapshot_backend_at(snapshot, wanted->host, wanted->port);
    bool leads = ensemble_leads(member->membership->ensemble);
    Error err;
    member->waiting = false;
    if (known && known->identity == wanted->identity && known->http_port == wanted->http_port) {
        wanted->id = known->id;
        member_admit(member);
    } else if (!leads) {
        member->waiting = true;
    } else if (check_directory(member, snapshot, &err) != OK) {
        refuse(member, &err);
    } else {
        record(member);
    }
    snapshot_release(snapshot);
}

/* A frontend that is joining others may not have their catalog yet. */
static uint64_t cluster_id(const Membership *membership)
{
    if (membership->ensemble)
        return ensemble_cluster_id(membership->ensemble);
    const Snapshot *snapshot = catalog_snapshot(membership->catalog);
    uint64_t id = snapshot_cluster_id(snapshot);
    snapshot_release(snapshot);
    return id;
}

static Status take_registration(Member *member, Str body, Error *err)
{
    Registration *given = &member->registration;
    arena_reset(&member->arena);
    TRY(message_read(body, registration_message, &member->arena, given, err));
    Welcome introduction = {.cluster = cluster_id(member->membership),
                            .process = member->membership->process};
    if (given->cluster == 0) {
        Buffer welcome = message_write(welcome_message, &introduction);
        rpc_finish(&member->control, MESSAGE_WELCOME, buffer_str(&welcome));
        buffer_free(&welcome);
        return OK;
    }
    if (given->cluster != introduction.cluster)
        return fail(err, ERR_INVALID, "its directory belongs to another cluster");
    bool listens_everywhere = str_is(given->host, "0.0.0.0") || str_is(given->host, "::");
    member->record = (BackendRegistration){
        .host = listens_everywhere ? str_of(member->peer.host) : given->host,
        .port = given->port,
        .http_port = given->http_port,
        .tag = given->tag,
        .identity = given->identity,
    };
    rpc_send(&member->control, MESSAGE_BULLETIN,
             buffer_str(&member->membership->bulletin)); /* to find the leader by */
    member_enrol(member);
    return OK;
}

void member_register(Member *member, Str body)
{
    Error err;
    if (take_registration(member, body, &err) != OK)
        refuse(member, &err);
}
