/* The handshake. A stored verifier answers either method's challenge by itself, so a password never
 * travels, and no login needs TLS or an RSA key. */
#include "fe/auth/root.h"
#include "fe/catalog/access.h"
#include "fe/catalog/catalog.h"
#include "fe/session/session.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include "sql/types/utf8.h"

enum { LOGIN_PACKET_MAX = 128 << 10 };

/* Room for a whole pool of connections with an outdated password. */
static const GuessLimit GUESS_LIMIT = {.in_a_row = 100, .lapse = MICROS_PER_SECOND / 2};

static const char *const PLUGINS[AUTH_METHOD_COUNT] = {
    [AUTH_NATIVE] = "mysql_native_password",
    [AUTH_CACHING_SHA2] = "caching_sha2_password",
};

static void refuse(Session *session, const Error *error)
{
    reply_status(session, error->status, error);
    connection_close(session->connection);
}

static void begin_login(Session *session)
{
    session->phase = PHASE_GREETED;
    session->reader.limit = LOGIN_PACKET_MAX;
    timer_start(session->frontend->loop, &session->timer, HANDSHAKE_MICROS);
}

static Str new_nonce(Session *session)
{
    secret_generate(session->nonce, NONCE_BYTES);
    return (Str){session->nonce, NONCE_BYTES};
}

void login_greet(Session *session)
{
    begin_login(session);
    Reply reply = reply_begin(session);
    mysql_write_greeting(reply.out, STR(MYSQL_VERSION), session->id, new_nonce(session),
                         str_of(PLUGINS[AUTH_CACHING_SHA2]));
    reply_end(session, reply);
}

static void switch_method(Session *session, AuthMethod method)
{
    session->phase = PHASE_SWITCHED;
    session->method = method;
    Reply reply = reply_begin(session);
    mysql_write_auth_switch(reply.out, str_of(PLUGINS[method]), new_nonce(session));
    reply_end(session, reply);
}

static const PasswordVerifier *verifier_of(const Account *account)
{
    static const PasswordVerifier NOBODY; /* checked too, so that an unknown name takes as long */
    return account ? &account->password : &NOBODY;
}

static Status deny(Sessions *sessions, Str user, Str address, bool gave_password, Error *err)
{
    guesses_count_failure(&sessions->guesses, GUESS_LIMIT, address);
    error_set(err, ERR_LOGIN_DENIED, "Access denied for user '%.*s'@'%.*s' (using password: %s)",
              STR_ARG(utf8_head(user, SQL_NAME_CHARACTERS_MAX)), STR_ARG(address),
              gave_password ? "YES" : "NO");
    log_warning("%s", err->message);
    return ERR_LOGIN_DENIED;
}

Status sessions_authenticate(Sessions *sessions, Str user, Str password, Str address, Arena *arena,
                             AccountName *out, Error *err)
{
    TRY(guesses_check(&sessions->guesses, GUESS_LIMIT, address, err));
    const Snapshot *snapshot = catalog_snapshot(sessions->frontend->catalog);
    const Account *account = access_login(snapshot, user, address);
    bool is_right = password_check(verifier_of(account), password) && account;
    if (is_right)
        *out = (AccountName){str_copy(arena, account->name.user), str_copy(arena, account->name.host)};
    snapshot_release(snapshot);
    return is_right ? OK : deny(sessions, user, address, password.length > 0, err);
}

/* A frontend that lacks the cluster's accounts, or their latest state, must not say that a password is wrong:
 * a driver would give up, where it could try its next host. This is the code that Galera's nodes give
 * then. */
static Status deny_login(Session *session, bool gave_password, Error *err)
{
    if (!root_exists(session->frontend))
        return fail(err, ERR_UNKNOWN_COMMAND, "This frontend is starting, and has no accounts yet");
    Status status =
        deny(session->sessions, buffer_str(&session->user), str_of(session->peer.host), gave_password, err);
    if (gate_check(session, err) == OK)
        return status;
    err->status = ERR_UNKNOWN_COMMAND;
    return error_context(err, "The login cannot be checked");
}

static Status admit(Session *session, const Snapshot *snapshot, const Account *account, Str proof, Error *err)
{
    Str address = str_of(session->peer.host);
    TRY(guesses_check(&session->sessions->guesses, GUESS_LIMIT, address, err));
    if (!password_check_proof(verifier_of(account), session->method, (const uint8_t *)session->nonce,
                              proof) ||
        !account)
        return deny_login(session, proof.length > 0, err);
    TRY(sessions_check_limits(session->sessions, snapshot, account->name, err));
    TRY(sessions_check_reservation(session->sessions, account->name, (Str){0}, err));
    session->user_host.length = 0;
    buffer_append_str(&session->user_host, account->name.host);
    session->account_id = account->id;
    gate_note_login(session, &account->password);

    Buffer wanted = session->database;
    session->database = (Buffer){0};
    UseTarget target = session_use_target(session, buffer_str(&wanted));
    session->login_group.length = 0;
    buffer_append_str(&session->login_group, target.compute_group);
    Status status = wanted.length ? session_use(session, target, err) : OK;
    buffer_free(&wanted);
    return status;
}

static void begin_session(Session *session)
{
    session_reset(session);
    session->reader.limit = MAX_ALLOWED_PACKET;
}

void login_trusted(Session *session, AccountName who)
{
    buffer_append_str(&session->user, who.user);
    buffer_append_str(&session->user_host, who.host);
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    const Account *account = snapshot_account(snapshot, who);
    session->account_id = account ? account->id : 0;
    snapshot_release(snapshot);
    begin_session(session);
    session_await_command(session);
}

static void answer_login(Session *session, const Error *refusal)
{
    if (refusal) {
        refuse(session, refusal);
        return;
    }
    begin_session(session);
    Reply reply = reply_begin(session);
    if (session->method == AUTH_CACHING_SHA2 && session->gave_password)
        mysql_write_fast_auth_success(reply.out);
    mysql_write_ok(reply.out, reply.state, 0, STR(""));
    reply_end(session, reply);
    compression_start(session);
    session_await_command(session);
}

/* Without a proof, or with one by a method that the account has no verifier for, challenges again. */
static void authenticate(Session *session, const Str *offered)
{
    const Snapshot *snapshot = catalog_snapshot(session->frontend->catalog);
    const Account *account = access_login(snapshot, buffer_str(&session->user), str_of(session->peer.host));
    bool usable = !account || password_supports(&account->password, session->method);
    if (!usable || !offered) {
        switch_method(session, usable ? session->method : AUTH_NATIVE);
    } else {
        Str proof = offered->length == 1 && offered->data[0] == 0 ? STR("") : *offered;
        Error err;
        session->gave_password = proof.length > 0;
        if (admit(session, snapshot, account, proof, &err) == OK)
            session_count_elsewhere(session, snapshot, answer_login);
        else
            refuse(session, &err);
    }
    snapshot_release(snapshot);
}

/* Returns whether the client's plugin is one of ours. */
static bool take_request(Session *session, const LoginRequest *request)
{
    session->capabilities = request->capabilities;
    session->user.length = session->database.length = session->query_tags.length = 0;
    buffer_append_str(&session->query_tags, request->query_tags);
    buffer_append_str(&session->user, request->user);
    buffer_append_str(&session->database, request->database);
    session->method = str_is(request->plugin, PLUGINS[AUTH_NATIVE]) ? AUTH_NATIVE : AUTH_CACHING_SHA2;
    return str_is(request->plugin, PLUGINS[session->method]);
}

static void take_credentials(Session *session, Str packet)
{
    LoginRequest request;
    Error err;
    if (session->phase == PHASE_SWITCHED) {
        authenticate(session, &packet);
    } else if (mysql_read_login(packet, &request, &err) != OK) {
        refuse(session, &err);
    } else {
        /* A client whose plugin is not the greeting's may send no proof, and expect to be asked for one. */
        bool known = take_request(session, &request);
        bool withheld = request.proof.length == 0 && session->method != AUTH_CACHING_SHA2 &&
                        (request.capabilities & CLIENT_PLUGIN_AUTH);
        authenticate(session, known && !withheld ? &request.proof : NULL);
    }
}

void login_receive(Session *session, Str packet)
{
    static const Error TLS_TWICE = {ERR_HANDSHAKE, "Bad handshake"};
    LoginRequest request;
    Error ignored;
    if (session->phase == PHASE_SWITCHED || mysql_read_login(packet, &request, &ignored) != OK ||
        !request.wants_tls)
        gate_pass_packet(session, packet, take_credentials);
    else if (connection_cipher(session->connection))
        refuse(session, &TLS_TWICE);
    else
        connection_start_tls(session->connection, session->sessions->tls, TLS_SERVER);
}

void login_change_user(Session *session, Str arguments)
{
    LoginRequest request;
    Error err;
    begin_login(session);
    if (mysql_read_change_user(arguments, session->capabilities, &request, &err) != OK) {
        refuse(session, &err);
        return;
    }
    take_request(session, &request);
    authenticate(session, NULL);
}
