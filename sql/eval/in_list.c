/* x IN (constants): a few range tests for integers that form few runs, else a hash set. */
#include "sql/eval/node.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"
#include <stdlib.h>

enum { RUNS_MAX = 12 };

typedef struct {
    i128 low, high;
} Run;

typedef struct {
    uint64_t hash;
    const Value *value; /* absent in an empty slot */
} Member;

typedef struct {
    bool has_null;
    LIST(Run) runs;
    Member *members; /* open addressing; absent when `runs` serve */
    size_t mask;
} InSet;

static int compare_integers(const void *a, const void *b)
{
    i128 left = ((const Value *)a)->integer, right = ((const Value *)b)->integer;
    return (left > right) - (left < right);
}

static void find_runs(InSet *set, Values values, Arena *arena)
{
    if (values.count > 0)
        qsort(values.items, values.count, sizeof(Value), compare_integers);
    FOR_EACH (value, values) {
        Run *last = set->runs.count ? &set->runs.items[set->runs.count - 1] : NULL;
        if (last && (u128)value->integer - (u128)last->high <= 1)
            last->high = value->integer;
        else
            LIST_PUSH(arena, &set->runs, (Run){value->integer, value->integer});
    }
}

/* The slot that holds the value, or the empty one where it would go. */
static Member *find_member(const InSet *set, Type type, uint64_t hash, const Vector *vector, size_t row)
{
    for (size_t at = hash & set->mask;; at = (at + 1) & set->mask) {
        Member *member = &set->members[at];
        if (!member->value ||
            (member->hash == hash && value_compare(type, *member->value, vector_value(vector, row)) == 0))
            return member;
    }
}

static void hash_members(InSet *set, Type type, Values values, Program *program)
{
    set->mask =
        next_power_of_two(MAX(4 * values.count, 256)) - 1; /* sparse, so that misses are predictable */
    set->members = arena_array(&program->arena, Member, set->mask + 1);
    FOR_EACH (value, values) {
        ArenaMark mark = arena_mark(&program->scratch);
        Vector one = vector_constant(type, *value, 1, &program->scratch);
        uint64_t hash;
        vector_hash(&one, 1, &hash, &program->scratch);
        *find_member(set, type, hash, &one, 0) = (Member){hash, value};
        arena_rewind(&program->scratch, mark);
    }
}

static InSet *make_set(const Expr *in, Program *program)
{
    InSet *set = arena_new(&program->arena, InSet);
    Type type = in->args.items[0]->type;
    Values values = {0};
    for (size_t i = 1; i < in->args.count; i++) {
        Value value = in->args.items[i]->value;
        set->has_null |= value.null;
        if (!value.null && type.id != TYPE_NULL)
            LIST_PUSH(&program->arena, &values, value);
    }
    bool integers = lane_is_integer(lane_for_type(type));
    if (integers)
        find_runs(set, values, &program->arena);
    if (!integers || set->runs.count > RUNS_MAX)
        hash_members(set, type, values, program);
    return set;
}

static void test_members(const InSet *set, Type type, const Vector *vector, uint8_t *found, Frame *frame)
{
    uint64_t *hashes = arena_alloc(frame->scratch, frame->rows * sizeof *hashes);
    vector_hash(vector, frame->rows, hashes, frame->scratch);
    for (size_t row = 0; row < frame->rows; row++)
        found[row] = find_member(set, type, hashes[row], vector, row)->value != NULL;
}

Status evaluate_in(Node *node, Frame *frame, Vector *out, Error *err)
{
    Vector arg;
    TRY(evaluate(node->args[0], frame, &arg, err));
    if (!node->state)
        node->state = make_set(node->expr, frame->program);
    const InSet *set = node->state;

    uint32_t rows = frame->rows;
    uint8_t *found = arena_zeroed(frame->scratch, rows);
    if (set->members) {
        test_members(set, node->args[0]->expr->type, &arg, found, frame);
    } else {
        FOR_EACH (run, set->runs)
            vector_kernels()->mask_or(
                found, vector_between(&arg, run->low, run->high, false, rows, frame->scratch), found, rows);
    }

    uint8_t *unknown = set->has_null ? mask_inverse(found, rows, frame->scratch) : NULL;
    *out = vector_of_mask(found, mask_union(arg.nulls, unknown, rows, frame->scratch));
    return OK;
}
