/* storage/agent/files/chores.c: what other nodes ask about files: to fetch, delete, list or verify them, in
 * the store or in the cache. */
#include "storage/agent/files/fetch.h"
#include <stdlib.h>

typedef struct {
    Node *node;
    Arena arena;
    RpcStream stream;
    Ids ids;
    FileRef doubted;
    size_t verified_sets;
    Fetch fetch;
    Errand errand;
    Outcome outcome;
} Chore;

static void chore_free(Chore *chore)
{
    chore->node->chores--;
    arena_free(&chore->arena);
    free(chore);
}

static Chore *chore_new(Node *node)
{
    Chore *chore = heap_new(sizeof *chore);
    *chore = (Chore){.node = node, .arena = arena_make(&node->budget)};
    node->chores++;
    return chore;
}

static void on_broken(RpcStream *stream, const Error *reason)
{
    (void)reason;
    Chore *chore = CONTAINER_OF(stream, Chore, stream);
    fetch_cancel(&chore->fetch);
    if (!chore->errand.away)
        chore_free(chore);
}

/* Frees the chore if it fails. */
static Status accept_chore(Chore *chore, Channel *channel, Str body, MessageCodec *codec, void *request,
                           Error *err)
{
    static const StreamEvents events = {.broken = on_broken};
    Status status = codec ? message_read(body, codec, &chore->arena, request, err) : OK;
    if (status == OK)
        rpc_accept(&chore->stream, channel, &events);
    else
        chore_free(chore);
    return status;
}

static void answer(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    node_note_write(chore->node, &chore->outcome.error);
    message_finish(&chore->stream, &chore->outcome);
    chore_free(chore);
}

/* For a request that is some `ids`, or nothing, and whose work is one errand. */
static Status accept_disk_chore(Node *node, Channel *channel, Str body, MessageCodec *codec, ErrandStep *work,
                                Error *err)
{
    Chore *chore = chore_new(node);
    TRY(accept_chore(chore, channel, body, codec, &chore->ids, err));
    errand_send(&chore->errand, node->loop, node->disk, work, answer);
    return OK;
}

static void sync_store(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    Error err;
    if (file_store_sync(chore->node->store, &err) != OK)
        chore->outcome = (Outcome){.error = err};
}

static void link_and_sync(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    Error *error = &chore->outcome.error;
    if (error->status == OK)
        error->status = file_store_link(chore->node->store, chore->fetch.sets, error);
    sync_store(errand);
}

static void fetched(Fetch *fetch)
{
    Chore *chore = CONTAINER_OF(fetch, Chore, fetch);
    chore->outcome = (Outcome){.error = fetch->error, .files = fetch->failed};
    errand_send(&chore->errand, chore->node->loop, chore->node->disk, link_and_sync, answer);
}

static void fetch_lacking(Chore *chore)
{
    chore->fetch.node = chore->node;
    chore->fetch.arena = &chore->arena;
    chore->fetch.done = fetched;
    chore->fetch.copies_placed = true;
    if (!fetch_start(&chore->fetch))
        fetched(&chore->fetch);
}

static void fetch_unless_broken(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    if (rpc_is_open(&chore->stream))
        fetch_lacking(chore);
    else
        chore_free(chore);
}

static void verify_set(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    const FileSet *set = &chore->fetch.sets.items[chore->verified_sets++];
    FOR_EACH (file, set->files)
        file_store_recheck(chore->node->store, *file);
}

static void verify_then_fetch(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    if (rpc_is_open(&chore->stream) && chore->verified_sets < chore->fetch.sets.count)
        errand_send(errand, chore->node->loop, chore->node->disk, verify_set, verify_then_fetch);
    else
        fetch_unless_broken(errand);
}

static void check_originals(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    file_store_verify_touched(chore->node->store, chore->fetch.sets);
}

/* A file that is to be linked is checked first, so that if it is damaged a good copy is fetched. */
Status fetch_accept(Node *node, Channel *channel, Str body, Error *err)
{
    Chore *chore = chore_new(node);
    TRY(accept_chore(chore, channel, body, file_sets_message, &chore->fetch.sets, err));
    if (chore->fetch.sets.count > 0 && chore->fetch.sets.items[0].first_link)
        errand_send(&chore->errand, node->loop, node->disk, check_originals, fetch_unless_broken);
    else
        fetch_lacking(chore);
    return OK;
}

Status vouch_accept(Node *node, Channel *channel, Str body, Error *err)
{
    Chore *chore = chore_new(node);
    TRY(accept_chore(chore, channel, body, file_sets_message, &chore->fetch.sets, err));
    verify_then_fetch(&chore->errand);
    return OK;
}

static void delete_files(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    Error err;
    FOR_EACH (id, chore->ids)
        if (file_store_delete(chore->node->store, *id, &err) != OK)
            chore->outcome.error = err;
}

Status delete_accept(Node *node, Channel *channel, Str body, Error *err)
{
    return accept_disk_chore(node, channel, body, id_list_message, delete_files, err);
}

static void list_files(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    FileStore *store = chore->node->store;
    Ids suspects = file_store_list(store, true, &chore->arena);
    FOR_EACH (id, suspects)
        file_store_retry_damaged(store, *id);
    chore->outcome.damaged = file_store_list(store, true, &chore->arena);
    chore->outcome.files = file_store_list(store, false, &chore->arena);
    sync_store(errand);
}

Status list_accept(Node *node, Channel *channel, Str body, Error *err)
{
    Chore *chore = chore_new(node);
    TRY(accept_chore(chore, channel, body, NULL, NULL, err));
    chore->outcome.milestone = node->milestone.latest;
    errand_send(&chore->errand, node->loop, node->disk, list_files, answer);
    return OK;
}

static void verify_file(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    if (file_store_has(chore->node->store, chore->doubted))
        file_store_verify(chore->node->store, chore->doubted);
}

Status doubt_accept(Node *node, Channel *channel, Str body, Error *err)
{
    Chore *chore = chore_new(node);
    TRY(accept_chore(chore, channel, body, file_ref_message, &chore->doubted, err));
    errand_send(&chore->errand, node->loop, node->disk, verify_file, answer);
    return OK;
}

static void evict_files(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    cache_drop(chore->node->cache, chore->ids);
}

Status evict_accept(Node *node, Channel *channel, Str body, Error *err)
{
    return accept_disk_chore(node, channel, body, id_list_message, evict_files, err);
}

static void clear_cache(Errand *errand)
{
    cache_clear(CONTAINER_OF(errand, Chore, errand)->node->cache);
}

Status clear_accept(Node *node, Channel *channel, Str body, Error *err)
{
    return accept_disk_chore(node, channel, body, NULL, clear_cache, err);
}

static void list_cached(Errand *errand)
{
    Chore *chore = CONTAINER_OF(errand, Chore, errand);
    chore->outcome.ranges = cache_list(chore->node->cache, &chore->arena);
}

Status cached_accept(Node *node, Channel *channel, Str body, Error *err)
{
    return accept_disk_chore(node, channel, body, NULL, list_cached, err);
}
