#include "storage/agent/files/unpacking.h"
#include "sql/base/clock.h"
#include "sql/base/interrupt.h"
#include <stdlib.h>

struct Unpacking {
    Node *node;
    Arena arena;
    Str folder;
    Unpacked *unpacked;
    LIST(FileRef) files;
    LIST(void *) owners;

    Errand errand;
    int64_t queued_at;
    Str *contents;
    Error error;
};

Unpacking *unpacking_new(Node *node, Str folder, Unpacked *unpacked)
{
    Unpacking *unpacking = heap_new(sizeof *unpacking);
    *unpacking = (Unpacking){.node = node, .arena = arena_make(&node->budget), .unpacked = unpacked};
    unpacking->folder = str_copy(&unpacking->arena, folder);
    return unpacking;
}

void unpacking_add(Unpacking *unpacking, FileRef file, void *owner)
{
    LIST_PUSH(&unpacking->arena, &unpacking->files, file);
    LIST_PUSH(&unpacking->arena, &unpacking->owners, owner);
}

static void read_files(Errand *errand)
{
    Unpacking *unpacking = CONTAINER_OF(errand, Unpacking, errand);
    interrupt_watch(&unpacking->node->stopping);
    vault_note_queued(unpacking->queued_at);
    unpacking->error.status =
        vaults_read_files(unpacking->node->vaults, unpacking->folder, unpacking->files.items,
                          unpacking->files.count, &unpacking->arena, unpacking->contents, &unpacking->error);
    interrupt_watch(NULL);
}

static void hand_out(Errand *errand)
{
    Unpacking *unpacking = CONTAINER_OF(errand, Unpacking, errand);
    for (size_t i = 0; i < unpacking->owners.count; i++)
        unpacking->unpacked(unpacking->owners.items[i], unpacking->contents[i], &unpacking->error);
    arena_free(&unpacking->arena);
    free(unpacking);
}

void unpacking_start(Unpacking *unpacking)
{
    Node *node = unpacking->node;
    unpacking->contents = arena_array(&unpacking->arena, Str, unpacking->files.count);
    unpacking->queued_at = clock_monotonic();
    unpacking->errand.task.share = vaults_share(node->vaults, unpacking->files.items->place.vault, false);
    errand_send(&unpacking->errand, node->loop, vaults_pool(node->vaults), read_files, hand_out);
}
