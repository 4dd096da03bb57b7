#include "fe/auth/password.h"
#include "sql/base/hash.h"
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>

PasswordVerifier password_verifier(Str password)
{
    PasswordVerifier verifier;
    uint8_t once[SHA256_DIGEST_LENGTH];
    SHA1(SHA1((const uint8_t *)password.data, password.length, once), SHA_DIGEST_LENGTH, verifier.native);
    SHA256(SHA256((const uint8_t *)password.data, password.length, once), sizeof once, verifier.sha2);
    return verifier;
}

Status password_verifier_of_hash(Str hash, PasswordVerifier *out, Error *err)
{
    char digits[2 * sizeof out->native + 1] = "";
    *out = (PasswordVerifier){0};
    if (hash.length == sizeof digits && hash.data[0] == '*')
        memcpy(digits, hash.data + 1, hash.length - 1);
    size_t length;
    if (!OPENSSL_hexstr2buf_ex(out->native, sizeof out->native, &length, digits, '\0') ||
        length != sizeof out->native)
        return fail(err, ERR_INVALID, "A password hash is '*' and 40 hexadecimal digits");
    return OK;
}

bool password_check(const PasswordVerifier *verifier, Str password)
{
    PasswordVerifier given = password_verifier(password);
    return CRYPTO_memcmp(verifier->native, given.native, sizeof given.native) == 0;
}

bool password_is_empty(const PasswordVerifier *verifier)
{
    return password_check(verifier, STR(""));
}

bool password_supports(const PasswordVerifier *verifier, AuthMethod method)
{
    static const PasswordVerifier unset;
    return method == AUTH_NATIVE || memcmp(verifier->sha2, unset.sha2, sizeof unset.sha2) != 0;
}

/* Either proof is H(password) masked with a hash of the nonce and the stored H(H(password)). The two
 * methods differ in H, and in which of those comes first. */
bool password_check_proof(const PasswordVerifier *verifier, AuthMethod method,
                          const uint8_t nonce[static NONCE_BYTES], Str proof)
{
    bool native = method == AUTH_NATIVE;
    unsigned char *(*hash)(const unsigned char *, size_t, unsigned char *) = native ? SHA1 : SHA256;
    const uint8_t *stored = native ? verifier->native : verifier->sha2;
    size_t size = native ? sizeof verifier->native : sizeof verifier->sha2;
    if (proof.length != size)
        return proof.length == 0 && password_is_empty(verifier);

    uint8_t salted[NONCE_BYTES + SHA256_DIGEST_LENGTH], once[SHA256_DIGEST_LENGTH],
        twice[SHA256_DIGEST_LENGTH];
    memcpy(salted + (native ? 0 : size), nonce, NONCE_BYTES);
    memcpy(salted + (native ? NONCE_BYTES : 0), stored, size);
    hash(salted, NONCE_BYTES + size, once);
    for (size_t i = 0; i < size; i++)
        once[i] ^= (uint8_t)proof.data[i];
    return CRYPTO_memcmp(hash(once, size, twice), stored, size) == 0;
}

void secret_generate(char *out, size_t length)
{
    static const char ALPHABET[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    enum { BITS = 63 };
    if (RAND_bytes((uint8_t *)out, (int)length) != 1)
        abort();
    for (size_t i = 0; i < length; i++) {
        while ((size_t)(out[i] & BITS) >= sizeof ALPHABET - 1)
            if (RAND_bytes((uint8_t *)out + i, 1) != 1)
                abort();
        out[i] = ALPHABET[out[i] & BITS];
    }
}

uint64_t secret_number(void)
{
    char secret[32];
    secret_generate(secret, sizeof secret);
    return hash_bytes(secret, sizeof secret);
}
