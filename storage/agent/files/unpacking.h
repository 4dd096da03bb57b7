/* storage/agent/files/unpacking.h: reads files that lie together in one object of a vault, in as few requests
 * as their gaps allow. All on the loop. */
#pragma once
#include "storage/agent/node.h"

typedef struct Unpacking Unpacking;

/* Once for each file. The contents have passed their checksum, and last for the call. */
typedef void Unpacked(void *owner, Str contents, const Error *error);

Unpacking *unpacking_new(Node *node, Str folder, Unpacked *unpacked);
void unpacking_add(Unpacking *unpacking, FileRef file, void *owner); /* in order of place */
void unpacking_start(Unpacking *unpacking); /* with one file at least; it frees itself */
