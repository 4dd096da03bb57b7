/* Digests, checksums and hashes of a text's bytes. */

/* EVP, which replaces these digests, takes longer to start than to hash a row. */
#define OPENSSL_API_COMPAT 10101

#include "sql/base/stripes.h"
#include "sql/functions/scalar/row.h"
#include "sql/kernels/md5_kernels.h"
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <xxhash.h>
#include <zlib.h>

/* The kernel takes as long for one text as for a vector of them, so a few go to the library. */
static void md5(Row *row)
{
    enum { KERNEL_ROWS_MIN = 4 };
    Call *call = row->call;
    if (call->rows < KERNEL_ROWS_MIN) {
        Md5 digest;
        MD5((const uint8_t *)text_arg(row, 0).data, text_arg(row, 0).length, (uint8_t *)digest.bytes);
        put_hex(row, (Str){digest.bytes, sizeof digest}, HEX_LOWER);
        return;
    }
    if (!row->prepared) {
        row->prepared = arena_alloc(call->scratch, call->rows * sizeof(Md5));
        md5_kernels()->digest(call->args[0].values, row->prepared, call->rows);
    }
    put_hex(row, (Str){((const Md5 *)row->prepared)[row->index].bytes, sizeof(Md5)}, HEX_LOWER);
}

static void sha1(Row *row)
{
    Str text = text_arg(row, 0);
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, text.data, text.length);
    SHA1_Final(digest, &context);
    put_hex(row, (Str){(const char *)digest, sizeof digest}, HEX_LOWER);
}

static void sha2(Row *row)
{
    Str text = text_arg(row, 0);
    int64_t bits = integer_arg(row, 1) == 0 ? 256 : integer_arg(row, 1);
    uint8_t digest[SHA512_DIGEST_LENGTH];
    if (bits == 224 || bits == 256) {
        SHA256_CTX context;
        (bits == 224 ? SHA224_Init : SHA256_Init)(&context);
        SHA256_Update(&context, text.data, text.length);
        SHA256_Final(digest, &context);
    } else if (bits == 384 || bits == 512) {
        SHA512_CTX context;
        (bits == 384 ? SHA384_Init : SHA512_Init)(&context);
        SHA512_Update(&context, text.data, text.length);
        SHA512_Final(digest, &context);
    } else {
        give_null(row);
        return;
    }
    put_hex(row, (Str){(const char *)digest, (size_t)bits / 8}, HEX_LOWER);
}

/* A CRC is linear: it is that of as many zeros, changed by each byte according to how far from the end it is.
 * So a short text needs no loop on its length, since the zeros that follow it in its view change nothing. */
static struct {
    uint32_t of_zeros[TEXT_INLINE + 1];
    uint32_t changes[2 * TEXT_INLINE][256]; /* the first half for a view that is full, the rest zeros */
} short_crcs;

static void fill_short_crcs(void)
{
    for (size_t length = 1; length <= TEXT_INLINE; length++) {
        Bytef text[TEXT_INLINE] = {0};
        short_crcs.of_zeros[length] = (uint32_t)crc32_z(0, text, length);
        while (++text[0] != 0)
            short_crcs.changes[TEXT_INLINE - length][text[0]] =
                (uint32_t)crc32_z(0, text, length) ^ short_crcs.of_zeros[length];
    }
}

static ALWAYS_INLINE void checksum(Row *row)
{
    Str text = text_arg(row, 0);
    if (text.length > TEXT_INLINE) {
        give_integer(row, (int64_t)crc32_z(0, (const Bytef *)text.data, text.length));
        return;
    }
    uint32_t crc = short_crcs.of_zeros[text.length];
#pragma GCC unroll 12
    for (size_t i = 0; i < TEXT_INLINE; i++)
        crc ^= short_crcs.changes[TEXT_INLINE - text.length + i][(uint8_t)text.data[i]];
    give_integer(row, crc);
}

static Status eval_checksum(Call *call, Error *err)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_short_crcs);
    return each_row(call, checksum, err);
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

/* clang-format off */
static const Function functions[] = {
    {"md5", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(md5),
     .usage = "md5(text)", "The MD5 digest, in hexadecimal."},
    {"sha1", "sha", 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(sha1),
     .usage = "sha1(text)", "The SHA-1 digest."},
    {"sha2", NULL, 2, 2, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(sha2),
     .usage = "sha2(text, bits)", "The SHA-2 digest of 224, 256, 384 or 512 bits."},
    {"crc32", NULL, 1, 1, {TYPE_STRING}, TYPE_BIGINT, .eval = eval_checksum,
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
