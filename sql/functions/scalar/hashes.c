/* Digests, checksums and hashes of a text's bytes. */
#include "sql/base/stripes.h"
#include "sql/functions/scalar/row.h"
#include "sql/kernels/md5_kernels.h"
#include <openssl/evp.h>
#include <xxhash.h>
#include <zlib.h>

/* Fetching an algorithm costs more than hashing a short text, so a thread keeps its last. */
typedef struct {
    EVP_MD_CTX *context;
    const char *algorithm;
} Digester;

static void release_digester(void *state)
{
    if (state)
        EVP_MD_CTX_free(((Digester *)state)->context);
}

static void put_digest(Row *row, const char *algorithm)
{
    Digester *digester = row->call->state;
    if (!digester) {
        digester = row->call->state = arena_new(row->call->arena, Digester);
        digester->context = EVP_MD_CTX_new();
    }
    const EVP_MD *changed = digester->algorithm == algorithm ? NULL : EVP_get_digestbyname(algorithm);
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size;
    Str text = text_arg(row, 0);
    if (!digester->context || !EVP_DigestInit_ex2(digester->context, changed, NULL) ||
        !EVP_DigestUpdate(digester->context, text.data, text.length) ||
        !EVP_DigestFinal_ex(digester->context, digest, &size)) {
        row_fail(row, ERR_UNSUPPORTED, "OpenSSL does not provide %s here", algorithm);
        return;
    }
    digester->algorithm = algorithm;
    put_hex(row, (Str){(const char *)digest, size}, HEX_LOWER);
}

static void md5(Row *row)
{
    Call *call = row->call;
    if (!row->prepared) {
        row->prepared = arena_alloc(call->scratch, call->rows * sizeof(Md5));
        md5_kernels()->digest(call->args[0].values, row->prepared, call->rows);
    }
    put_hex(row, (Str){((const Md5 *)row->prepared)[row->index].bytes, sizeof(Md5)}, HEX_LOWER);
}

static void sha1(Row *row)
{
    put_digest(row, "SHA1");
}

static void sha2(Row *row)
{
    int64_t bits = integer_arg(row, 1);
    const char *algorithm = bits == 0 || bits == 256 ? "SHA256"
                            : bits == 224            ? "SHA224"
                            : bits == 384            ? "SHA384"
                            : bits == 512            ? "SHA512"
                                                     : NULL;
    if (algorithm)
        put_digest(row, algorithm);
    else
        give_null(row);
}

static void checksum(Row *row)
{
    Str text = text_arg(row, 0);
    give_integer(row, (int64_t)crc32_z(0, (const Bytef *)text.data, text.length));
}

static void xxhash_32(Row *row)
{
    give_integer(row, (int32_t)XXH32(text_arg(row, 0).data, text_arg(row, 0).length, 0));
}

static void xxhash_64(Row *row)
{
    give_integer(row, (int64_t)hash_bytes(text_arg(row, 0).data, text_arg(row, 0).length));
}

static uint32_t murmur_scramble(uint32_t block)
{
    block *= 0xCC9E2D51;
    return (block << 15 | block >> 17) * 0x1B873593;
}

static uint32_t murmur3(Str text, uint32_t hash)
{
    size_t at = 0;
    for (; at + 4 <= text.length; at += 4) {
        hash ^= murmur_scramble((uint32_t)four_bytes_at(text.data + at));
        hash = (hash << 13 | hash >> 19) * 5 + 0xE6546B64;
    }
    hash ^=
        murmur_scramble((uint32_t)load_up_to_word(text.data + at, text.length - at)) ^ (uint32_t)text.length;
    hash = (hash ^ hash >> 16) * 0x85EBCA6B;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35;
    return hash ^ hash >> 16;
}

static void murmur_hash3_32(Row *row)
{
    enum { DORIS_SEED = 104729 };
    uint32_t hash = DORIS_SEED;
    for (size_t i = 0; i < arg_count(row); i++)
        hash = murmur3(text_arg(row, i), hash);
    give_integer(row, (int32_t)hash);
}

#define DIGEST(function) BY_ROW(function), .release = release_digester

/* clang-format off */
static const Function functions[] = {
    {"md5", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(md5),
     .usage = "md5(text)", "The MD5 digest, in hexadecimal."},
    {"sha1", "sha", 1, 1, {TYPE_STRING}, TYPE_STRING, DIGEST(sha1),
     .usage = "sha1(text)", "The SHA-1 digest."},
    {"sha2", NULL, 2, 2, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS, DIGEST(sha2),
     .usage = "sha2(text, bits)", "The SHA-2 digest of 224, 256, 384 or 512 bits."},
    {"crc32", NULL, 1, 1, {TYPE_STRING}, TYPE_BIGINT, BY_ROW(checksum),
     .usage = "crc32(text)", "The CRC-32 checksum."},
    {"murmur_hash3_32", NULL, 1, ANY_COUNT, {TYPE_STRING}, TYPE_INT, BY_ROW(murmur_hash3_32),
     .usage = "murmur_hash3_32(text, ...)", "The 32-bit MurmurHash3, seeded as in Doris."},
    {"xxhash_32", NULL, 1, 1, {TYPE_STRING}, TYPE_INT, BY_ROW(xxhash_32),
     .usage = "xxhash_32(text)", "The XXH32 hash."},
    {"xxhash_64", NULL, 1, 1, {TYPE_STRING}, TYPE_BIGINT, BY_ROW(xxhash_64),
     .usage = "xxhash_64(text)", "The 64-bit XXH3 hash."},
};
/* clang-format on */

const FunctionFamily hash_functions = {"Hashes", functions, COUNT_OF(functions)};
