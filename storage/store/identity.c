#include "storage/store/identity.h"
#include "sql/base/file.h"
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static const char *identity_path(const char *directory, Arena *arena)
{
    return str_format(arena, "%s/identity", directory).data;
}

Status identity_save(const char *directory, DirectoryIdentity identity, Error *err)
{
    Arena arena = {0};
    Str text =
        str_format(&arena, "backend %" PRIu64 "\ncluster %" PRIu64 "\n", identity.backend, identity.cluster);
    Status status = file_replace(identity_path(directory, &arena), text, err);
    arena_free(&arena);
    return status;
}

static bool take_field(Str *text, Str label, uint64_t *value)
{
    Str line;
    char *end;
    if (!str_split(text, '\n', &line) || !str_starts_with(line, label))
        return false;
    *value = strtoull(line.data + label.length, &end, 10);
    return end == line.data + line.length;
}

static Status load(const char *directory, Arena *arena, DirectoryIdentity *out, Error *err)
{
    const char *path = identity_path(directory, arena);
    *out = (DirectoryIdentity){0};
    if (access(path, F_OK) != 0) {
        if (getentropy(&out->backend, sizeof out->backend) != 0)
            return fail_errno(err, "cannot make an identity for %s", directory);
        out->backend |= 1;
        return identity_save(directory, *out, err);
    }
    Str text;
    TRY(file_read_whole(path, arena, &text, err));
    if (!take_field(&text, STR("backend "), &out->backend) ||
        !take_field(&text, STR("cluster "), &out->cluster) || out->backend == 0)
        return fail(err, ERR_CORRUPT, "%s is damaged", path);
    return OK;
}

Status identity_load(const char *directory, DirectoryIdentity *out, Error *err)
{
    Arena arena = {0};
    Status status = load(directory, &arena, out, err);
    arena_free(&arena);
    return status;
}
