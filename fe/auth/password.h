/* fe/auth/password.h: what is stored in place of a password, and the checks of MySQL's two login
 * methods against it. Any thread. */
#pragma once
#include "sql/base/str.h"

enum { NONCE_BYTES = 20 };

/* Plain bytes, stored as they are. */
typedef struct {
    uint8_t native[20]; /* SHA1(SHA1(password)) */
    uint8_t sha2[32];   /* SHA256(SHA256(password)); all zeros if only the native hash was given */
} PasswordVerifier;

typedef enum { AUTH_NATIVE, AUTH_CACHING_SHA2, AUTH_METHOD_COUNT } AuthMethod;

PasswordVerifier password_verifier(Str password);

/* For IDENTIFIED BY PASSWORD '*<40 hex digits>'. Fails with ERR_INVALID. */
MUST_USE Status password_verifier_of_hash(Str hash, PasswordVerifier *out, Error *err);

bool password_check(const PasswordVerifier *verifier, Str password);
bool password_is_empty(const PasswordVerifier *verifier);
bool password_supports(const PasswordVerifier *verifier, AuthMethod method);

/* Whether `proof` is a client's answer to `nonce` for this password. */
bool password_check_proof(const PasswordVerifier *verifier, AuthMethod method,
                          const uint8_t nonce[static NONCE_BYTES], Str proof);

/* Fills `out` with `length` unguessable letters and digits: for nonces, passwords and tokens. */
void secret_generate(char *out, size_t length);
uint64_t secret_number(void); /* for ids that no other process may choose too */
