#include "proto/vault/sealing.h"
#include "sql/base/codec.h"
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

enum { SEAL_VERSION = 1, NONCE_BYTES = 12, TAG_BYTES = 16 };

/* The ciphertext follows. */
typedef struct {
    uint8_t version, nonce[NONCE_BYTES], tag[TAG_BYTES];
} Seal;

typedef enum { DECRYPT, ENCRYPT } Direction;

static void keys_codec(Codec *codec, VaultKeys *keys)
{
    codec_str(codec, &keys->access_key);
    codec_str(codec, &keys->secret_key);
}

/* AES-256-GCM, under a key that is derived from the token for this one purpose. */
static bool run_cipher(Direction direction, Str token, Seal *seal, Str in, uint8_t *out)
{
    static const uint8_t purpose[] = "bulkhead vault keys";
    uint8_t key[EVP_MAX_MD_SIZE];
    int length;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    bool done =
        cipher && HMAC(EVP_sha256(), token.data, (int)token.length, purpose, sizeof purpose - 1, key, NULL) &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, seal->nonce, direction == ENCRYPT) &&
        EVP_CipherUpdate(cipher, out, &length, (const uint8_t *)in.data, (int)in.length) &&
        (direction == ENCRYPT || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_BYTES, seal->tag)) &&
        EVP_CipherFinal_ex(cipher, out + length, &length) > 0 &&
        (direction == DECRYPT || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_BYTES, seal->tag));
    EVP_CIPHER_CTX_free(cipher);
    return done;
}

Status keys_seal(VaultKeys keys, Str token, Arena *arena, Str *sealed, Error *err)
{
    Buffer written = {0};
    Codec codec = codec_writer(&written);
    keys_codec(&codec, &keys);
    Str plain = buffer_finish(&written, arena);
    Seal *seal = arena_zeroed(arena, sizeof *seal + plain.length);
    seal->version = SEAL_VERSION;
    if (RAND_bytes(seal->nonce, NONCE_BYTES) != 1 ||
        !run_cipher(ENCRYPT, token, seal, plain, (uint8_t *)(seal + 1)))
        return fail(err, ERR_IO, "the keys cannot be encrypted");
    *sealed = (Str){(const char *)seal, sizeof *seal + plain.length};
    return OK;
}

Status keys_unseal(Str sealed, Str token, Arena *arena, VaultKeys *out, Error *err)
{
    Seal seal;
    if (sealed.length < sizeof seal || sealed.data[0] != SEAL_VERSION)
        return fail(err, ERR_IO, "its keys are stored in an unknown form");
    memcpy(&seal, sealed.data, sizeof seal);
    Str encrypted = str_slice(sealed, sizeof seal, sealed.length);
    char *plain = arena_alloc(arena, encrypted.length);
    if (!run_cipher(DECRYPT, token, &seal, encrypted, (uint8_t *)plain))
        return fail(err, ERR_IO,
                    "its keys were encrypted under another cluster token; give them again with ALTER STORAGE "
                    "VAULT");
    Codec codec = codec_reader((Str){plain, encrypted.length}, arena);
    keys_codec(&codec, out);
    return codec_finish(&codec, "a vault's keys", err);
}
