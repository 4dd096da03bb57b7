#include "sql/base/codec.h"
#include <stdio.h>

enum { DEPTH_MAX = 4000, VARINT_BYTES_MAX = 19 };

Codec codec_writer(Buffer *out)
{
    return (Codec){.out = out};
}

Codec codec_reader(Str in, Arena *arena)
{
    return (Codec){.in = in, .arena = arena};
}

bool codec_require(Codec *codec, bool holds)
{
    if (!holds) {
        codec->failed = true;
        codec->in.length = 0;
    }
    return !codec->failed;
}

static void write_varint(Buffer *out, u128 value)
{
    uint8_t *start = (uint8_t *)buffer_reserve(out, VARINT_BYTES_MAX), *at = start;
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)value | 0x80;
    *at++ = (uint8_t)value;
    out->length += (size_t)(at - start);
}

static u128 read_varint(Codec *codec, u128 max)
{
    u128 value = 0;
    for (size_t i = 0; i < MIN(codec->in.length, VARINT_BYTES_MAX); i++) {
        uint8_t byte = (uint8_t)codec->in.data[i];
        value |= (u128)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            codec->in = str_slice(codec->in, i + 1, codec->in.length);
            return codec_require(codec, value <= max) ? value : 0;
        }
    }
    codec_require(codec, false);
    return 0;
}

/* Codes an unsigned field of `size` bytes; the machine is little-endian. */
static ALWAYS_INLINE void code_unsigned(Codec *codec, void *field, size_t size, u128 max)
{
    u128 value = 0;
    if (codec_is_reading(codec)) {
        value = read_varint(codec, max);
        memcpy(field, &value, size);
    } else {
        memcpy(&value, field, size);
        write_varint(codec->out, value);
    }
}

void codec_u8(Codec *codec, uint8_t *value)
{
    code_unsigned(codec, value, sizeof *value, UINT8_MAX);
}

void codec_u16(Codec *codec, uint16_t *value)
{
    code_unsigned(codec, value, sizeof *value, UINT16_MAX);
}

void codec_u32(Codec *codec, uint32_t *value)
{
    code_unsigned(codec, value, sizeof *value, UINT32_MAX);
}

void codec_u64(Codec *codec, uint64_t *value)
{
    code_unsigned(codec, value, sizeof *value, UINT64_MAX);
}

void codec_bool(Codec *codec, bool *value)
{
    code_unsigned(codec, value, sizeof *value, 1);
}

/* Zigzag, so that small negative numbers stay short. */
static u128 zigzag(i128 value)
{
    return (u128)value << 1 ^ (u128)(value >> 127);
}

static i128 unzigzag(u128 value)
{
    return (i128)(value >> 1 ^ -(value & 1));
}

void codec_i64(Codec *codec, int64_t *value)
{
    if (codec_is_reading(codec))
        *value = (int64_t)unzigzag(read_varint(codec, UINT64_MAX));
    else
        write_varint(codec->out, zigzag(*value));
}

void codec_i128(Codec *codec, i128 *value)
{
    if (codec_is_reading(codec))
        *value = unzigzag(read_varint(codec, ~(u128)0));
    else
        write_varint(codec->out, zigzag(*value));
}

void codec_f64(Codec *codec, double *value)
{
    codec_raw(codec, value, sizeof *value);
}

static Str take(Codec *codec, size_t size)
{
    if (!codec_require(codec, size <= codec->in.length) || size == 0)
        return STR("");
    Str taken = str_slice(codec->in, 0, size);
    codec->in = str_slice(codec->in, size, codec->in.length);
    return taken;
}

void codec_raw(Codec *codec, void *data, size_t size)
{
    if (!codec_is_reading(codec)) {
        buffer_append(codec->out, data, size);
    } else if (size > 0) {
        Str taken = take(codec, size);
        taken.length ? memcpy(data, taken.data, size) : memset(data, 0, size);
    }
}

void codec_view(Codec *codec, Str *value)
{
    if (codec_is_reading(codec)) {
        *value = take(codec, (size_t)read_varint(codec, SIZE_MAX));
    } else {
        write_varint(codec->out, value->length);
        buffer_append_str(codec->out, *value);
    }
}

void codec_str(Codec *codec, Str *value)
{
    codec_view(codec, value);
    if (codec_is_reading(codec))
        *value = str_copy(codec->arena, *value);
}

void codec_error(Codec *codec, Error *value)
{
    bool reading = codec_is_reading(codec);
    uint16_t status = reading ? OK : (uint16_t)value->status;
    Str message = status == OK ? STR("") : str_of(value->message);
    codec_u16(codec, &status);
    codec_view(codec, &message);
    if (reading)
        error_set(value, (Status)status, "%.*s", STR_ARG(message));
}

bool codec_enter(Codec *codec)
{
    if (codec_is_reading(codec) && !codec_require(codec, codec->depth < DEPTH_MAX))
        return false;
    codec->depth++;
    return true;
}

void codec_leave(Codec *codec)
{
    codec->depth--;
}

uint32_t codec_choice(Codec *codec, uint32_t value, uint32_t count)
{
    code_unsigned(codec, &value, sizeof value, count - 1);
    return value;
}

void *codec_items(Codec *codec, size_t *count, size_t item_size)
{
    if (!codec_is_reading(codec)) {
        write_varint(codec->out, *count);
        return NULL;
    }
    *count = (size_t)read_varint(codec, codec->in.length);
    return arena_zeroed(codec->arena, *count * item_size);
}

Status codec_finish(const Codec *codec, const char *what, Error *err)
{
    if (codec->failed || codec->in.length > 0)
        return fail(err, ERR_CORRUPT, "malformed %s", what);
    return OK;
}
