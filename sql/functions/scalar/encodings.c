/* Bytes and numbers written as other text, and hashes. What does not decode is NULL. */
#include "sql/functions/scalar/row.h"
#include <arpa/inet.h>
#include <ctype.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <xxhash.h>

enum { BASE_MAX = 36 };
static const char upper_digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ",
                  lower_digits[] = "0123456789abcdef";

/* BASE_MAX if it is no digit. */
static unsigned digit_value(char byte)
{
    const char *found = memchr(upper_digits, toupper((uint8_t)byte), BASE_MAX);
    return found ? (unsigned)(found - upper_digits) : BASE_MAX;
}

static void put_hex(Row *row, Str bytes, const char *digits)
{
    if (!row_reserve(row, 2 * bytes.length))
        return;
    char *out = row->at;
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        *out++ = digits[byte >> 4];
        *out++ = digits[byte & 15];
    }
    row->at = out;
}

static void put_in_base(Row *row, uint64_t value, unsigned base)
{
    char text[64];
    size_t at = sizeof text;
    do
        text[--at] = upper_digits[value % base];
    while (value /= base);
    put_text(row, (Str){text + at, sizeof text - at});
}

static Status resolve_hex(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    Expr **arg = call->args.items;
    *arg = function_argument(arena, *arg, type_is_number((*arg)->type) ? TYPE_BIGINT : TYPE_STRING);
    return OK;
}

/* The variant is the base. */
static void in_base(Row *row)
{
    if (type_is_text(arg_type(row, 0)))
        put_hex(row, text_arg(row, 0), upper_digits);
    else
        put_in_base(row, (uint64_t)integer_arg(row, 0), (unsigned)row_variant(row));
}

static void unhex(Row *row)
{
    Str text = text_arg(row, 0);
    unsigned byte = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned digit = digit_value(text.data[i]);
        if (digit > 15) {
            give_null(row);
            return;
        }
        byte = byte << 4 | digit;
        if ((text.length - i) % 2 == 1)
            put_byte(row, (char)byte);
    }
}

/* A negative base means that the number is signed. Reading stops at the first thing that is no digit. */
static void convert_base(Row *row)
{
    Str text = str_trim(text_arg(row, 0));
    int64_t from = integer_arg(row, 1), to = integer_arg(row, 2);
    if (text.length == 0 || from < -BASE_MAX || from > BASE_MAX || to < -BASE_MAX || to > BASE_MAX ||
        imaxabs(from) < 2 || imaxabs(to) < 2) {
        give_null(row);
        return;
    }
    unsigned base = (unsigned)imaxabs(from);
    bool negative = text.data[0] == '-';
    uint64_t value = 0;
    for (size_t i = negative; i < text.length && digit_value(text.data[i]) < base; i++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(text.data[i]), &value))
            fail_out_of_range(row);
    value = negative ? -value : value;
    negative = to < 0 && value > INT64_MAX;
    put_text(row, negative ? STR("-") : STR(""));
    put_in_base(row, negative ? -value : value, (unsigned)imaxabs(to));
}

static void to_base64(Row *row)
{
    Str text = text_arg(row, 0);
    if (row_reserve(row, (text.length + 2) / 3 * 4)) /* which leaves a byte for the NUL */
        row->at += EVP_EncodeBlock((uint8_t *)row->at, (const uint8_t *)text.data, (int)text.length);
}

static void from_base64(Row *row)
{
    Str text = text_arg(row, 0);
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    int length = 0, rest = 0;
    if (!decoder) {
        row_fail(row, ERR_MEMORY, "Out of memory in from_base64()");
    } else if (row_reserve(row, text.length / 4 * 3 + 3)) {
        uint8_t *out = (uint8_t *)row->at;
        EVP_DecodeInit(decoder);
        /* OpenSSL takes a hyphen as the end of its input, where all of it must be read. */
        if (memchr(text.data, '-', text.length) ||
            EVP_DecodeUpdate(decoder, out, &length, (const uint8_t *)text.data, (int)text.length) < 0 ||
            EVP_DecodeFinal(decoder, out + length, &rest) < 0)
            give_null(row);
        else
            row->at += length + rest;
    }
    EVP_ENCODE_CTX_free(decoder);
}

static void url_encode(Row *row)
{
    Str text = text_arg(row, 0);
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        bool plain = isalnum((uint8_t)byte) || memchr("-_.*", byte, 4);
        put_byte(row, (char)(plain ? byte : byte == ' ' ? '+' : '%'));
        if (!plain && byte != ' ')
            put_hex(row, (Str){&byte, 1}, upper_digits);
    }
}

static void url_decode(Row *row)
{
    Str text = text_arg(row, 0);
    for (size_t i = 0; i < text.length; i++) {
        const char *at = text.data + i;
        if (*at != '%') {
            put_byte(row, (char)(*at == '+' ? ' ' : *at));
        } else if (i + 2 < text.length && (digit_value(at[1]) | digit_value(at[2])) < 16) {
            put_byte(row, (char)(digit_value(at[1]) << 4 | digit_value(at[2])));
            i += 2;
        } else {
            give_null(row);
        }
    }
}

static void address_to_number(Row *row)
{
    Str text = text_arg(row, 0);
    char copy[INET_ADDRSTRLEN] = "";
    struct in_addr address;
    if (text.length < sizeof copy)
        memcpy(copy, text.data, text.length);
    if (strlen(copy) == text.length && inet_pton(AF_INET, copy, &address) == 1)
        give_integer(row, ntohl(address.s_addr));
    else
        give_null(row);
}

static void number_to_address(Row *row)
{
    uint64_t number = (uint64_t)integer_arg(row, 0);
    if (number > UINT32_MAX)
        give_null(row);
    else if (row_reserve(row, INET_ADDRSTRLEN))
        row->at +=
            strlen(inet_ntop(AF_INET, &(struct in_addr){htonl((uint32_t)number)}, row->at, INET_ADDRSTRLEN));
}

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
    put_hex(row, (Str){(const char *)digest, size}, lower_digits);
}

static void md5(Row *row)
{
    put_digest(row, "MD5");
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

static uint32_t crc_table[256];

static void fill_crc_table(void)
{
    for (uint32_t byte = 0; byte < COUNT_OF(crc_table); byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
        crc_table[byte] = crc;
    }
}

static void crc32(Row *row)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_crc_table);
    Str text = text_arg(row, 0);
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < text.length; i++)
        crc = crc >> 8 ^ crc_table[(crc ^ (uint8_t)text.data[i]) & 0xFF];
    give_integer(row, ~crc);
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
    uint32_t block = 0;
    for (size_t i = 0; i < text.length; i++) {
        block |= (uint32_t)(uint8_t)text.data[i] << 8 * (i % 4);
        if (i % 4 == 3) {
            hash ^= murmur_scramble(block);
            hash = (hash << 13 | hash >> 19) * 5 + 0xE6546B64;
            block = 0;
        }
    }
    hash ^= murmur_scramble(block) ^ (uint32_t)text.length;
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
    {"hex", NULL, 1, 1, .result = TYPE_STRING, BY_ROW(in_base), .resolve = resolve_hex, .variant = 16,
     .usage = "hex(x)", "A number, or the bytes of a text, in hexadecimal."},
    {"unhex", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(unhex),
     .usage = "unhex(text)", "The bytes that it spells."},
    {"bin", NULL, 1, 1, {TYPE_BIGINT}, TYPE_STRING, BY_ROW(in_base), .variant = 2,
     .usage = "bin(n)", "In binary."},
    {"oct", NULL, 1, 1, {TYPE_BIGINT}, TYPE_STRING, BY_ROW(in_base), .variant = 8,
     .usage = "oct(n)", "In octal."},
    {"conv", NULL, 3, 3, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(convert_base),
     .usage = "conv(n, from, to)", "From one base to another, each from 2 to 36; a negative base is signed."},
    {"to_base64", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(to_base64),
     .usage = "to_base64(text)", "In Base64, on one line."},
    {"from_base64", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(from_base64),
     .usage = "from_base64(text)", "The bytes that it spells."},
    {"url_encode", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, BY_ROW(url_encode),
     .usage = "url_encode(text)", "As a web form sends it."},
    {"url_decode", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, FN_MAKES_NULLS, BY_ROW(url_decode),
     .usage = "url_decode(text)", "The inverse of url_encode."},
    {"inet_aton", "ipv4_string_to_num_or_null", 1, 1, {TYPE_STRING}, TYPE_BIGINT, FN_MAKES_NULLS,
     BY_ROW(address_to_number),
     .usage = "inet_aton(text)", "An IPv4 address as a number."},
    {"inet_ntoa", "ipv4_num_to_string", 1, 1, {TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS,
     BY_ROW(number_to_address),
     .usage = "inet_ntoa(n)", "A number as an IPv4 address."},
    {"md5", NULL, 1, 1, {TYPE_STRING}, TYPE_STRING, DIGEST(md5),
     .usage = "md5(text)", "The MD5 digest, in hexadecimal."},
    {"sha1", "sha", 1, 1, {TYPE_STRING}, TYPE_STRING, DIGEST(sha1),
     .usage = "sha1(text)", "The SHA-1 digest."},
    {"sha2", NULL, 2, 2, {TYPE_STRING, TYPE_BIGINT}, TYPE_STRING, FN_MAKES_NULLS, DIGEST(sha2),
     .usage = "sha2(text, bits)", "The SHA-2 digest of 224, 256, 384 or 512 bits."},
    {"crc32", NULL, 1, 1, {TYPE_STRING}, TYPE_BIGINT, BY_ROW(crc32),
     .usage = "crc32(text)", "The CRC-32 checksum."},
    {"murmur_hash3_32", NULL, 1, ANY_COUNT, {TYPE_STRING}, TYPE_INT, BY_ROW(murmur_hash3_32),
     .usage = "murmur_hash3_32(text, ...)", "The 32-bit MurmurHash3, seeded as in Doris."},
    {"xxhash_32", NULL, 1, 1, {TYPE_STRING}, TYPE_INT, BY_ROW(xxhash_32),
     .usage = "xxhash_32(text)", "The XXH32 hash."},
    {"xxhash_64", NULL, 1, 1, {TYPE_STRING}, TYPE_BIGINT, BY_ROW(xxhash_64),
     .usage = "xxhash_64(text)", "The 64-bit XXH3 hash."},
};
/* clang-format on */

const FunctionFamily encoding_functions = {"Encodings and hashes", functions, COUNT_OF(functions)};
