#include "fe/console/logins.h"
#include "fe/catalog/access.h"
#include "sql/base/clock.h"
#include "sql/base/log.h"
#include "sql/types/utf8.h"
#include <openssl/crypto.h>

enum { LOGINS_OF_ACCOUNT_MAX = 16 };

#define LOGIN_MICROS (MICROS_PER_DAY / 2)

static const GuessLimit GUESS_LIMIT = {.in_a_row = 10, .lapse = 6 * MICROS_PER_SECOND};

static bool secret_is(const char secret[static LOGIN_SECRET_LENGTH], Str given)
{
    return given.length == LOGIN_SECRET_LENGTH && CRYPTO_memcmp(secret, given.data, given.length) == 0;
}

/* An account that logs in again and again pushes out its own logins, and nobody else's. */
static Login *place_for(Logins *logins, const Account *account)
{
    Login *oldest = logins->all, *oldest_own = NULL;
    size_t own = 0;
    for (Login *login = logins->all; login < logins->all + LOGINS_MAX; login++) {
        if (login->expires < oldest->expires)
            oldest = login;
        if (login->account_id != account->id)
            continue;
        own++;
        if (!oldest_own || login->expires < oldest_own->expires)
            oldest_own = login;
    }
    return own >= LOGINS_OF_ACCOUNT_MAX ? oldest_own : oldest;
}

static Login *admit(Logins *logins, const Account *account)
{
    Login *login = place_for(logins, account);
    login_close(login);
    login->expires = clock_monotonic() + LOGIN_MICROS;
    secret_generate(login->cookie, LOGIN_SECRET_LENGTH);
    secret_generate(login->csrf_token, LOGIN_SECRET_LENGTH);
    login->name.user = str_copy(&login->arena, account->name.user);
    login->name.host = str_copy(&login->arena, account->name.host);
    login->account_id = account->id;
    login->password = account->password;
    return login;
}

Status logins_open(Logins *logins, const Snapshot *snapshot, Str user, Str password, Str address, Login **out,
                   Error *err)
{
    TRY(guesses_check(&logins->guesses, GUESS_LIMIT, address, err));

    static const PasswordVerifier NOBODY; /* checked too, so that an unknown name takes as long */
    const Account *account = access_login(snapshot, user, address);
    if (!password_check(account ? &account->password : &NOBODY, password) || !account) {
        guesses_count_failure(&logins->guesses, GUESS_LIMIT, address);
        Str name = utf8_head(user, SQL_NAME_CHARACTERS_MAX);
        log_warning("Console access denied for user '%.*s'@'%.*s'", STR_ARG(name), STR_ARG(address));
        return fail(err, ERR_LOGIN_DENIED, "Wrong user name or password");
    }
    *out = admit(logins, account);
    return OK;
}

Login *logins_find(Logins *logins, const Snapshot *snapshot, Str cookie)
{
    int64_t now = clock_monotonic();
    for (Login *login = logins->all; login < logins->all + LOGINS_MAX; login++) {
        if (login->expires <= now || !secret_is(login->cookie, cookie))
            continue;
        const Account *account = snapshot_account(snapshot, login->name);
        if (account && account->id == login->account_id &&
            memcmp(&account->password, &login->password, sizeof login->password) == 0)
            return login;
        login_close(login);
    }
    return NULL;
}

bool login_has_csrf_token(const Login *login, Str token)
{
    return secret_is(login->csrf_token, token);
}

void login_close(Login *login)
{
    arena_free(&login->arena);
    *login = (Login){0};
}

void logins_free(Logins *logins)
{
    for (size_t i = 0; i < LOGINS_MAX; i++)
        arena_free(&logins->all[i].arena);
}
