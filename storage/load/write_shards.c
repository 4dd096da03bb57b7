/* All slots fill one run per shard, so a shard's segments hold successive stretches of the input and their
 * dictionaries need no merging. A shard can stay locked for long, while it grows a table or touches fresh
 * pages, so a slot that finds it locked postpones those rows and carries on. */
#include "storage/load/write_state.h"

enum { UNHASHED_ROWS_PER_SHARD = 1 << 20 };

#define POSTPONED_BYTES_MAX (4 * MIB) /* for each slot */

/* ---- Sealing ---- */

/* Under the shard's lock, as is the next. */
static void set_bytes(Write *write, Shard *shard, size_t bytes)
{
    write->bytes += bytes - shard->bytes;
    shard->bytes = bytes;
}

static void seal(Write *write, Shard *shard)
{
    if (!shard->run)
        return;
    pthread_mutex_lock(&write->lock);
    LIST_PUSH(&write->arena, &write->sealed, shard->run);
    pthread_mutex_unlock(&write->lock);
    shard->run = NULL;
    set_bytes(write, shard, 0);
}

bool shards_seal_largest(Write *write)
{
    Shard *largest = write->opened;
    if (!largest)
        return false;
    for (Shard *shard = largest->next; shard; shard = shard->next)
        if (shard->bytes > largest->bytes)
            largest = shard;
    pthread_mutex_lock(&largest->lock);
    bool any = largest->run != NULL;
    seal(write, largest);
    pthread_mutex_unlock(&largest->lock);
    return any;
}

void shards_seal_all(Write *write)
{
    for (Shard *shard = write->opened; shard; shard = shard->next)
        seal(write, shard);
}

/* ---- Appending ---- */

/* Takes the shard locked, and unlocks it. */
static Status append_locked(Write *write, Shard *shard, const Batch *batch, Arena *scratch, Error *err)
{
    if (!shard->run)
        shard->run = write_run_new(&write->target, shard->partition, shard->number);
    Status status = write_run_append(shard->run, batch, scratch, err);
    set_bytes(write, shard, write_run_bytes(shard->run));
    if (status != OK) { /* its columns now differ in length, so no other slot may write it */
        write_run_free(shard->run);
        shard->run = NULL;
        set_bytes(write, shard, 0);
    } else if (write_run_is_full(shard->run)) {
        seal(write, shard);
    }
    pthread_mutex_unlock(&shard->lock);
    return status;
}

static bool lock_shard(Shard *shard, bool wait)
{
    return (wait ? pthread_mutex_lock(&shard->lock) : pthread_mutex_trylock(&shard->lock)) == 0;
}

/* Not for a unique table, whose rows must keep their order, nor when memory is short. */
static bool may_postpone(const Write *write)
{
    return !table_is_unique(write->target.table) &&
           budget_available(&write->op->budget) / 16 > write->op->slots * POSTPONED_BYTES_MAX;
}

static Status postpone(WriteSlot *own, Shard *shard, const Batch *in, Selection selection, Error *err)
{
    Vector *columns = arena_array(&own->kept, Vector, in->column_count);
    for (size_t i = 0; i < in->column_count; i++) {
        Vector selected = vector_select(&in->columns[i], selection, &own->kept);
        columns[i] = vector_flatten(&selected, selection.count, &own->kept);
        if (columns[i].lane == LANE_TEXT && !columns[i].stable)
            TRY(texts_keep((Text *)columns[i].values, selection.count, &own->kept, err));
    }
    LIST_PUSH(&own->kept, &own->postponed,
              (PostponedRows){shard, {columns, in->column_count, selection.count}});
    return OK;
}

Status shards_append_postponed(Write *write, WriteSlot *own, bool wait, Error *err)
{
    size_t left = 0;
    FOR_EACH (part, own->postponed) {
        arena_reset(&own->scratch);
        if (lock_shard(part->shard, wait))
            TRY(append_locked(write, part->shard, &part->batch, &own->scratch, err));
        else
            own->postponed.items[left++] = *part;
    }
    own->postponed.count = left;
    if (left == 0) {
        own->postponed.capacity = 0;
        arena_reset(&own->kept);
    }
    return OK;
}

/* Passes over shards that another slot is filling, and postpones or waits only in the end. */
static Status append_by_hash(Write *write, WriteSlot *own, Shard *shards, uint32_t count, const Batch *in,
                             Error *err)
{
    enum { ROUNDS = 3 };
    const Table *table = write->target.table;
    Arena *scratch = &own->scratch;
    uint64_t *hashes = arena_alloc(scratch, in->rows * sizeof *hashes);
    Selection *selections = arena_array(scratch, Selection, count);
    batch_hash(in, table->hash_columns.items, table->hash_columns.count, hashes, scratch);
    selections_by_hash(hashes, in->rows, count, selections, scratch);
    bool must_wait = !may_postpone(write);
    for (unsigned round = 1; round <= ROUNDS; round++) {
        for (uint32_t i = 0; i < count; i++) {
            if (selections[i].count == 0 || !lock_shard(&shards[i], must_wait && round == ROUNDS))
                continue;
            ArenaMark mark = arena_mark(scratch);
            Batch part = batch_select(in, selections[i], scratch);
            TRY(append_locked(write, &shards[i], &part, scratch, err));
            arena_rewind(scratch, mark);
            selections[i].count = 0;
        }
    }
    for (uint32_t i = 0; i < count; i++)
        if (selections[i].count > 0)
            TRY(postpone(own, &shards[i], in, selections[i], err));
    return shards_append_postponed(write, own, must_wait || own->kept.size > POSTPONED_BYTES_MAX, err);
}

static Shard *open_shards(Write *write, uint32_t partition, uint32_t count)
{
    pthread_mutex_lock(&write->lock);
    if (!write->shards[partition]) {
        Shard *shards = arena_array(&write->arena, Shard, count);
        for (uint32_t i = 0; i < count; i++)
            shards[i] = (Shard){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .partition = partition,
                                .number = i,
                                .next = i + 1 < count ? &shards[i + 1] : write->opened};
        write->opened = write->shards[partition] = shards;
    }
    pthread_mutex_unlock(&write->lock);
    return write->shards[partition];
}

/* Each slot starts on a shard of its own, and moves on after a stretch of rows. */
static uint32_t unhashed_shard(const Write *write, unsigned slot, uint32_t shard_count)
{
    const WritePlan *plan = write->target.plan;
    uint64_t stretch = write->slots[slot].rows / UNHASHED_ROWS_PER_SHARD * write->op->slots + slot,
             turn = write->first_shard + stretch;
    return (plan->shards.count > 0 ? plan->shards.items[turn % plan->shards.count] : turn) % shard_count;
}

Status shards_take_rows(void *context, unsigned slot, RoutedRows routed, Error *err)
{
    Write *write = context;
    WriteSlot *own = &write->slots[slot];
    Shard *shards = write->shards[routed.partition];
    if (!shards)
        shards = open_shards(write, routed.partition, routed.shard_count);
    arena_reset(&own->scratch);
    if (write->target.table->hash_columns.count > 0 && routed.shard_count > 1)
        return append_by_hash(write, own, shards, routed.shard_count, routed.rows, err);
    Shard *shard = &shards[unhashed_shard(write, slot, routed.shard_count)];
    pthread_mutex_lock(&shard->lock);
    return append_locked(write, shard, routed.rows, &own->scratch, err);
}
