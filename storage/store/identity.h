/* storage/store/identity.h: whose a backend's directory is. It lets the frontend tell a backend that has
 * lost its files, or that belongs to another cluster, from one that was only away. These block. */
#pragma once
#include "sql/base/error.h"

typedef struct {
    uint64_t backend; /* random, and made with the directory */
    uint64_t cluster; /* 0 until it first joins one */
} DirectoryIdentity;

/* Makes one if the directory has none. */
MUST_USE Status identity_load(const char *directory, DirectoryIdentity *out, Error *err);
MUST_USE Status identity_save(const char *directory, DirectoryIdentity identity, Error *err);
