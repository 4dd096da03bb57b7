/* fe/console/logins.h: who is logged in to the console, and who has guessed wrong too often. It is bounded,
 * kept in memory alone, and belongs to the loop. A zeroed Logins is empty. */
#pragma once
#include "fe/auth/guesses.h"
#include "fe/catalog/snapshot.h"

enum { LOGIN_SECRET_LENGTH = 43, LOGINS_MAX = 1024 };

typedef struct {
    int64_t expires; /* clock_monotonic(); 0 for a free place */
    char cookie[LOGIN_SECRET_LENGTH], csrf_token[LOGIN_SECRET_LENGTH];
    Arena arena; /* holds the name */
    AccountName name;
    uint64_t account_id;
    PasswordVerifier password;
} Login;

typedef struct {
    Login all[LOGINS_MAX];
    Guesses guesses;
} Logins;

/* Fails with ERR_LOGIN_DENIED or, without looking at the password, ERR_USER_LIMIT. */
MUST_USE Status logins_open(Logins *logins, const Snapshot *snapshot, Str user, Str password, Str address,
                            Login **out, Error *err);

/* NULL if there is none, or it has expired, or its account was dropped or has a new password. */
Login *logins_find(Logins *logins, const Snapshot *snapshot, Str cookie);

bool login_has_csrf_token(const Login *login, Str token);
void login_close(Login *login);
void logins_free(Logins *logins);
