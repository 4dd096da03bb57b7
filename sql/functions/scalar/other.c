/* Choosing among arguments of any type, and the functions whose results never repeat. */
#include "sql/exec/scheduler.h"
#include "sql/functions/scalar/row.h"
#include "sql/kernels/vector_kernels.h"
#include "sql/vector/compute.h"
#include <math.h>
#include <openssl/rand.h>
#include <sys/random.h>

enum { SLEEP_SECONDS_MAX = 365 * 86400 };

/* Text beside a date is read as one, and beside a number as a DOUBLE. */
static Type cast_to_common_type(Expr *call, Arena *arena)
{
    Type texts = type_of(TYPE_NULL), others = texts;
    FOR_EACH (arg, call->args) {
        Type *kind = type_is_text((*arg)->type) ? &texts : &others;
        *kind = type_common(*kind, (*arg)->type);
    }
    Type common = type_is_temporal(others) || type_is_number(others) ? others : type_common(texts, others);
    FOR_EACH (arg, call->args) {
        if (type_is_text((*arg)->type) && !type_is_text(common))
            *arg = function_argument(arena, *arg,
                                     type_is_number(common) ? TYPE_DOUBLE : MAX(common.id, TYPE_DATETIME));
        common = type_common(common, (*arg)->type);
    }
    FOR_EACH (arg, call->args)
        *arg = expr_cast(arena, *arg, common);
    return common;
}

static int compare_args(const Row *row, size_t a, size_t b)
{
    Lane lane = row->call->args[a].lane;
    if (lane == LANE_TEXT)
        return str_compare(text_arg(row, a), text_arg(row, b));
    if (lane == LANE_F64)
        return (real_arg(row, a) > real_arg(row, b)) - (real_arg(row, a) < real_arg(row, b));
    return (exact_arg(row, a) > exact_arg(row, b)) - (exact_arg(row, a) < exact_arg(row, b));
}

static Status resolve_extreme(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    call->type = cast_to_common_type(call, arena);
    return OK;
}

/* The variant is the sign of a comparison that a better argument wins. */
static Vector better_of(const Call *call, Vector best, Vector next)
{
    uint32_t rows = call->rows;
    Arena *arena = call->scratch;
    bool greatest = call->expr->function->variant > 0;
    const uint8_t *wins = vector_less(greatest ? &best : &next, greatest ? &next : &best, false, rows, arena);
    best = vector_flatten(&best, rows, arena);
    next = vector_flatten(&next, rows, arena);
    Lane lane = MAX(best.lane, next.lane);
    void *values = arena_copy(arena, vector_in_lane(&best, lane, rows, arena).values, rows * lane_size(lane));
    vector_kernels()->blend[moving_lane(lane)](vector_in_lane(&next, lane, rows, arena).values, wins, values,
                                               rows);
    return vector_wrap(lane, values, mask_union(best.nulls, next.nulls, rows, arena), rows);
}

static Status eval_extreme(Call *call, Error *err)
{
    (void)err;
    call->result = call->args[0];
    for (size_t i = 1; i < call->expr->args.count; i++)
        call->result = better_of(call, call->result, call->args[i]);
    return OK;
}

static Status resolve_field(Expr *call, Arena *arena, Error *err)
{
    (void)err;
    cast_to_common_type(call, arena);
    return OK;
}

static void field(Row *row)
{
    for (size_t i = 1; i < arg_count(row) && !arg_is_null(row, 0); i++)
        if (!arg_is_null(row, i) && compare_args(row, 0, i) == 0) {
            give_integer(row, (int64_t)i);
            return;
        }
}

/* Each thread has a generator of its own. */
static ALWAYS_INLINE uint64_t next_random(Row *row, const int64_t *seed)
{
    Call *call = row->call;
    if (!call->state) {
        call->state = seed ? arena_copy(call->arena, seed, sizeof *seed) : arena_new(call->arena, uint64_t);
        if (!seed && getentropy(call->state, sizeof(uint64_t)) != 0)
            row->status = fail_errno(row->err, "seeding %s()", call->expr->function->name);
    }
    return random_next(call->state);
}

static ALWAYS_INLINE void random_fraction(Row *row)
{
    int64_t seed = integer_arg_or(row, 0, 0);
    bool seeded = arg_count(row) > 0,
         varies = seeded && row->call->expr->args.items[0]->kind != EXPR_CONSTANT;
    uint64_t bits =
        varies ? random_next(&(uint64_t){(uint64_t)seed}) : next_random(row, seeded ? &seed : NULL);
    ((double *)row->call->values)[row->index] = (double)(int64_t)(bits >> 11) * 0x1p-53;
}

static Status eval_random(Call *call, Error *err)
{
    return each_row(call, random_fraction, err);
}

static Status eval_ticket(Call *call, Error *err)
{
    (void)err;
    static _Atomic int64_t next;
    int64_t first = atomic_fetch_add(&next, call->rows), *values = call->values;
    for (uint32_t i = 0; i < call->rows; i++)
        values[i] = first + i;
    return OK;
}

enum { UUID_LENGTH = 36, UUID_DRAW = UUID_LENGTH / 2 };

/* For the whole batch, since each request costs as much as a hundred rows. */
static bool draw_uuids(Row *row)
{
    size_t size = (size_t)row->call->rows * UUID_DRAW;
    row->prepared = arena_alloc(row->call->scratch, size);
    if (RAND_bytes(row->prepared, (int)size) != 1)
        row_fail(row, ERR_UNSUPPORTED, "OpenSSL has no random bytes for a uuid");
    return row->status == OK;
}

/* Random digits throughout, and then those that are not are written over them. */
static void uuid(Row *row)
{
    if ((!row->prepared && !draw_uuids(row)) || !row_reserve(row, UUID_LENGTH))
        return;
    const char *bytes = (const char *)row->prepared + (size_t)row->index * UUID_DRAW;
    char *text = row->at;
    put_hex(row, (Str){bytes, UUID_DRAW}, HEX_LOWER);
    text[8] = text[13] = text[18] = text[23] = '-';
    text[14] = '4';                       /* the version */
    text[19] = "89ab"[bytes[19 / 2] & 3]; /* and the variant */
}

static void sleep_for(Row *row)
{
    if (real_arg(row, 0) < 0)
        row_fail(row, ERR_ARGUMENT, "Incorrect arguments to sleep: the time is negative");
    else
        scheduler_request_pause((int64_t)(fmin(real_arg(row, 0), SLEEP_SECONDS_MAX) * MICROS_PER_SECOND));
}

/* clang-format off */
static const Function functions[] = {
    {"greatest", NULL, 1, ANY_COUNT, .flags = FN_ENCODED, .eval = eval_extreme, resolve_extreme, .variant = 1,
     .usage = "greatest(x, ...)", "The greatest argument, or NULL if any is."},
    {"least", NULL, 1, ANY_COUNT, .flags = FN_ENCODED, .eval = eval_extreme, resolve_extreme, .variant = -1,
     .usage = "least(x, ...)", "The least argument, or NULL if any is."},
    {"field", NULL, 2, ANY_COUNT, .result = TYPE_INT, FN_SEES_NULLS, BY_ROW(field), .resolve = resolve_field,
     .usage = "field(x, value, ...)", "The place of x among the values, or 0."},
    {"rand", "random", 0, 1, {TYPE_BIGINT}, TYPE_DOUBLE, FN_VOLATILE, eval_random,
     .usage = "rand([seed])",
     "A random number from 0 up to 1. A constant seed starts the same sequence on each thread."},
    {"uuid", NULL, 0, 0, .result = TYPE_STRING, FN_VOLATILE, BY_ROW(uuid),
     .usage = "uuid()", "A random UUID (version 4)."},
    {"ticket", NULL, 0, 0, .result = TYPE_BIGINT, FN_VOLATILE, .eval = eval_ticket,
     .usage = "ticket()", "A number greater than any that it has given before in the same process."},
    {"sleep", NULL, 1, 1, {TYPE_DOUBLE}, TYPE_TINYINT, FN_VOLATILE, BY_ROW(sleep_for),
     .usage = "sleep(seconds)", "0, after a pause for each row. The query holds no thread meanwhile."},
};
/* clang-format on */

const FunctionFamily other_functions = {"Other functions", functions, COUNT_OF(functions)};
