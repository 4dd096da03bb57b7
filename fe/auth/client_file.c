#include "fe/auth/client_file.h"
#include "sql/base/buffer.h"
#include "sql/base/file.h"
#include <unistd.h>

const char *local_host_for(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 ? "127.0.0.1" : strcmp(host, "::") == 0 ? "::1" : host;
}

static void put_quoted(Buffer *out, const char *key, Str value)
{
    buffer_printf(out, "%s=\"", key);
    for (size_t i = 0; i < value.length; i++) {
        char byte = value.data[i];
        if (byte == '\\' || byte == '"' || byte == '\n')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, byte == '\n' ? 'n' : (uint8_t)byte);
    }
    buffer_append_str(out, STR("\"\n"));
}

Status client_file_write(const char *path, Str user, Str password, const char *host, uint16_t port,
                         Error *err)
{
    Buffer out = {0};
    buffer_printf(&out, "[client]\nuser=%.*s\n", STR_ARG(user));
    put_quoted(&out, "password", password);
    buffer_printf(&out, "host=%s\nport=%u\nprotocol=tcp\n\n[mysql]\nlocal-infile=1\n", local_host_for(host),
                  port);
    Status status = file_replace(path, buffer_str(&out), err);
    buffer_free(&out);
    return status;
}

static Str readdress(Str text, const char *host, uint16_t port, Arena *arena)
{
    Buffer out = {0};
    for (Str line; str_split(&text, '\n', &line) && (line.length > 0 || text.length > 0);) {
        if (str_starts_with(line, STR("host=")))
            buffer_printf(&out, "host=%s\n", local_host_for(host));
        else if (str_starts_with(line, STR("port=")))
            buffer_printf(&out, "port=%u\n", port);
        else
            buffer_printf(&out, "%.*s\n", STR_ARG(line));
    }
    return buffer_finish(&out, arena);
}

Status client_file_update(const char *path, const char *host, uint16_t port, Error *err)
{
    if (access(path, F_OK) != 0)
        return OK;
    Arena arena = {0};
    Str old;
    Status status = file_read_whole(path, &arena, &old, err);
    if (status == OK) {
        Str fresh = readdress(old, host, port, &arena);
        status = str_equal(fresh, old) ? OK : file_replace(path, fresh, err);
    }
    arena_free(&arena);
    return status;
}
