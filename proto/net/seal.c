#include "proto/net/seal.h"
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdlib.h>

enum { SEAL_VERSION = 1, NONCE_BYTES = 12, TAG_BYTES = 16 };

/* The ciphertext follows. */
typedef struct {
    uint8_t version, nonce[NONCE_BYTES], tag[TAG_BYTES];
} Seal;

typedef enum { DECRYPT, ENCRYPT } Direction;

/* AES-256-GCM, under a key that is derived from the token and the purpose. */
static bool run_cipher(Direction direction, const char *purpose, Str token, Seal *seal, Str in, uint8_t *out)
{
    uint8_t key[EVP_MAX_MD_SIZE];
    int length;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool done =
        cipher &&
        HMAC(EVP_sha256(), token.data, (int)token.length, (const uint8_t *)purpose, strlen(purpose), key,
             NULL) &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, seal->nonce, direction == ENCRYPT) &&
        EVP_CipherUpdate(cipher, out, &length, (const uint8_t *)in.data, (int)in.length) &&
        (direction == ENCRYPT || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, seal->tag)) &&
        EVP_CipherFinal_ex(cipher, out + length, &length) > 0 &&
        (direction == DECRYPT || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, seal->tag));
    EVP_CIPHER_CTX_free(cipher);
    return done;
}

Str seal(const char *purpose, Str token, Str plain, Arena *arena)
{
    Seal *head = arena_alloc(arena, sizeof *head + plain.length);
    head->version = SEAL_VERSION;
    if (RAND_bytes(head->nonce, NONCE_BYTES) != 1 ||
        !run_cipher(ENCRYPT, purpose, token, head, plain, (uint8_t *)(head + 1)))
        abort(); /* only for want of memory, as heap_new does */
    return (Str){(const char *)head, sizeof *head + plain.length};
}

bool unseal(const char *purpose, Str token, Str sealed, Arena *arena, Str *plain)
{
    Seal head;
    if (sealed.length < sizeof head || sealed.data[0] != SEAL_VERSION)
        return false;
    memcpy(&head, sealed.data, sizeof head);
    Str encrypted = str_slice(sealed, sizeof head, sealed.length);
    char *bytes = arena_alloc(arena, encrypted.length);
    *plain = (Str){bytes, encrypted.length};
    return run_cipher(DECRYPT, purpose, token, &head, encrypted, (uint8_t *)bytes);
}
