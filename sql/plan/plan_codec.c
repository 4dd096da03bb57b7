#include "sql/plan/plan_codec.h"
#include "sql/functions/function.h"
#include "sql/functions/window.h"
#include "sql/plan/partitioning.h"
#include "sql/plan/plan_check.h"

typedef struct {
    Codec *codec;
    Arena *arena; /* for `shares` */
    Plans shares; /* the first reader of each */
} PlanCodec;

static void code_plan(PlanCodec *coder, Plan **slot);

#define CODE_EACH(codec, list, code) \
    do {                             \
        CODEC_LIST(codec, &(list));  \
        FOR_EACH (item, list)        \
            code(codec, item);       \
    } while (0)

static void code_column(Codec *codec, Column *column)
{
    codec_u32(codec, &column->id);
    type_codec(codec, &column->type);
    codec_bool(codec, &column->nullable);
    codec_str(codec, &column->name);
}

/* Registry rows travel by name, so that adding one does not change the protocol. */
static Str code_name(Codec *codec, const char *name)
{
    Str text = name ? str_of(name) : (Str){0};
    codec_view(codec, &text);
    return text;
}

static void code_expr_detail(Codec *codec, Expr *expr)
{
    if (expr->kind == EXPR_COLUMN) {
        codec_u32(codec, &expr->column);
    } else if (expr->kind == EXPR_CONSTANT) {
        value_codec(codec, expr->type, &expr->value);
    } else if (expr->kind == EXPR_CAST) {
        CODEC_ENUM(codec, expr->cast, CAST_MODE_COUNT);
    } else if (expr->kind == EXPR_COMPARE) {
        CODEC_ENUM(codec, expr->comparison, COMPARE_COUNT);
    } else if (expr->kind == EXPR_CALL) {
        Str name = code_name(codec, expr->function ? expr->function->name : NULL);
        if (codec_is_reading(codec))
            expr->function = function_find(name);
    }
    if (expr->kind == EXPR_COLUMN || expr->kind == EXPR_CAST)
        codec_str(codec, &expr->name);
}

static void code_expr(Codec *codec, Expr **slot)
{
    if (codec_is_reading(codec))
        *slot = arena_new(codec->arena, Expr);
    if (!codec_enter(codec))
        return;
    Expr *expr = *slot;
    CODEC_ENUM(codec, expr->kind, EXPR_KIND_COUNT);
    type_codec(codec, &expr->type);
    codec_bool(codec, &expr->nullable);
    code_expr_detail(codec, expr);
    CODE_EACH(codec, expr->args, code_expr);
    if (codec_is_reading(codec) && !codec->failed)
        codec_require(codec, expr_is_well_formed(expr));
    codec_leave(codec);
}

static void code_optional_expr(Codec *codec, Expr **slot)
{
    bool present = *slot;
    codec_bool(codec, &present);
    if (present)
        code_expr(codec, slot);
}

static void code_table_column(Codec *codec, TableColumn *column)
{
    stored_column_codec(codec, column);
    codec_str(codec, &column->name);
}

static void code_table(Codec *codec, const Table **slot)
{
    Table *table = codec_is_reading(codec) ? arena_new(codec->arena, Table) : (Table *)*slot;
    codec_u64(codec, &table->id);
    codec_str(codec, &table->database);
    codec_str(codec, &table->name);
    CODE_EACH(codec, table->columns, code_table_column);
    codec_u32(codec, &table->key_count);
    CODEC_ENUM(codec, table->model, MODEL_COUNT);
    CODE_EACH(codec, table->hash_columns, codec_u32);
    codec_u32(codec, &table->shard_count);
    codec_u64(codec, &table->group);
    codec_u64(codec, &table->rows);
    if (codec_is_reading(codec))
        *slot = table;
}

static void code_filter_target(Codec *codec, FilterTarget *target)
{
    codec_u32(codec, &target->filter);
    codec_u32(codec, &target->column);
}

static void code_scan(Codec *codec, ScanPlan *scan)
{
    code_table(codec, &scan->table);
    CODE_EACH(codec, scan->read, code_column);
    CODE_EACH(codec, scan->positions, codec_u32);
    CODE_EACH(codec, scan->conditions, code_expr);
    CODE_EACH(codec, scan->filters, code_filter_target);
}

/* Each is coded as its position in the table's list. */
static void code_chosen(Codec *codec, const Partitioning *partitioning, TablePartitions *chosen)
{
    const TablePartition *all = partitioning->partitions.items;
    CODEC_LIST(codec, chosen);
    FOR_EACH (partition, *chosen) {
        uint32_t position = codec_is_reading(codec) ? 0 : (uint32_t)(*partition - all);
        codec_u32(codec, &position);
        if (codec_is_reading(codec) && codec_require(codec, position < partitioning->partitions.count))
            *partition = all + position;
    }
}

static void code_write(Codec *codec, WritePlan *write)
{
    code_table(codec, &write->table);
    CODE_EACH(codec, write->shards, codec_u32);
    codec_bool(codec, &write->has_weights);
    codec_bool(codec, &write->has_actions);
    codec_u32(codec, &write->stored);
    bool partitioned = table_is_partitioned(write->table) && (!write->has_actions || write->stored > 0);
    codec_bool(codec, &partitioned);
    if (!partitioned)
        return;
    if (codec_is_reading(codec))
        ((Table *)write->table)->partitioning = arena_new(codec->arena, Partitioning);
    partitioning_codec(codec, (Partitioning *)write->table->partitioning);
    code_chosen(codec, write->table->partitioning, &write->partitions);
}

static void code_values(Codec *codec, ValuesPlan *values, Columns columns)
{
    codec_u64(codec, &values->rows);
    codec_view(codec, &values->packed);
    CODEC_LIST(codec, &values->cells);
    codec_require(codec, columns.count > 0 || values->cells.count == 0);
    for (size_t i = 0; i < values->cells.count && columns.count > 0; i++)
        value_codec(codec, columns.items[i % columns.count].type, &values->cells.items[i]);
}

static void code_sort_key(Codec *codec, SortKey *key)
{
    codec_u32(codec, &key->column);
    codec_bool(codec, &key->descending);
    codec_bool(codec, &key->nulls_first);
}

static void code_call(Codec *codec, AggregateCall *call)
{
    Str name = code_name(codec, call->function ? call->function->name : NULL);
    if (codec_is_reading(codec))
        call->function = name.length ? aggregate_find(name) : NULL;
    CODE_EACH(codec, call->args, code_column);
    CODE_EACH(codec, call->constants, code_expr);
    CODE_EACH(codec, call->order, code_sort_key);
    codec_bool(codec, &call->distinct);
    code_column(codec, &call->result);
}

static void code_frame_bound(Codec *codec, FrameBound *bound)
{
    CODEC_ENUM(codec, bound->kind, BOUND_KIND_COUNT);
    code_optional_expr(codec, &bound->offset);
}

static void code_window_call(Codec *codec, WindowCall *call)
{
    Str name = code_name(codec, call->function ? call->function->name : NULL);
    if (codec_is_reading(codec))
        call->function = name.length ? window_find(name) : NULL;
    code_call(codec, &call->call);
    codec_bool(codec, &call->by_range);
    code_frame_bound(codec, &call->start);
    code_frame_bound(codec, &call->end);
}

static void code_join_key(Codec *codec, JoinKey *key)
{
    codec_u32(codec, &key->left);
    codec_u32(codec, &key->right);
    CODEC_ENUM(codec, key->nulls, KEY_NULLS_COUNT);
    codec_u32(codec, &key->filter);
}

static void code_join(Codec *codec, JoinPlan *join)
{
    CODEC_ENUM(codec, join->kind, JOIN_KIND_COUNT);
    CODE_EACH(codec, join->keys, code_join_key);
    CODE_EACH(codec, join->conditions, code_expr);
    if (join->kind == JOIN_MARK) {
        code_column(codec, &join->mark);
        code_optional_expr(codec, &join->test);
    }
}

static void code_fields(Codec *codec, Plan *plan)
{
    switch (plan->kind) {
    case PLAN_SCAN:
        code_scan(codec, &plan->scan);
        break;
    case PLAN_VALUES:
        code_values(codec, &plan->values, plan->columns);
        break;
    case PLAN_NUMBERS:
        codec_u64(codec, &plan->numbers.count);
        break;
    case PLAN_TEXT:
        text_format_codec(codec, &plan->text.format);
        CODE_EACH(codec, plan->text.computed, code_expr);
        break;
    case PLAN_FILTER:
        CODE_EACH(codec, plan->filter.conditions, code_expr);
        break;
    case PLAN_PROJECT:
        CODE_EACH(codec, plan->project.exprs, code_expr);
        break;
    case PLAN_AGGREGATE:
        CODE_EACH(codec, plan->aggregate.keys, codec_u32);
        CODE_EACH(codec, plan->aggregate.calls, code_call);
        codec_bool(codec, &plan->aggregate.partial);
        codec_u64(codec, &plan->aggregate.wanted.count);
        code_sort_key(codec, &plan->aggregate.wanted.by);
        codec_u32(codec, &plan->aggregate.wanted.filter);
        break;
    case PLAN_REPEAT:
        CODE_EACH(codec, plan->repeat.sources, codec_u32);
        CODE_EACH(codec, plan->repeat.copies, code_column);
        CODE_EACH(codec, plan->repeat.sets, codec_u64);
        code_column(codec, &plan->repeat.set_number);
        break;
    case PLAN_JOIN:
        code_join(codec, &plan->join);
        break;
    case PLAN_SORT:
        CODE_EACH(codec, plan->sort.keys, code_sort_key);
        codec_u64(codec, &plan->sort.limit);
        codec_u64(codec, &plan->sort.skipped);
        codec_u32(codec, &plan->sort.filter);
        break;
    case PLAN_LIMIT:
        codec_u64(codec, &plan->limit.count);
        codec_u64(codec, &plan->limit.offset);
        break;
    case PLAN_WINDOW:
        CODE_EACH(codec, plan->window.partition, codec_u32);
        CODE_EACH(codec, plan->window.order, code_sort_key);
        CODE_EACH(codec, plan->window.calls, code_window_call);
        codec_u32(codec, &plan->window.ranks);
        break;
    case PLAN_SHARE:
        codec_u32(codec, &plan->share.id);
        CODE_EACH(codec, plan->share.positions, codec_u32);
        break;
    case PLAN_SEND:
    case PLAN_RECEIVE:
        codec_u32(codec, &plan->exchange.id);
        CODEC_ENUM(codec, plan->exchange.kind, EXCHANGE_KIND_COUNT);
        CODE_EACH(codec, plan->exchange.keys, codec_u32);
        CODE_EACH(codec, plan->exchange.routes, codec_u32);
        CODE_EACH(codec, plan->exchange.filters, codec_u32);
        break;
    case PLAN_WRITE:
        code_write(codec, &plan->write);
        break;
    default:
        break;
    }
}

static void code_inputs(PlanCodec *coder, Plan *plan)
{
    if (plan->kind == PLAN_SHARE)
        FOR_EACH (reader, coder->shares)
            if ((*reader)->share.id == plan->share.id) {
                if (codec_is_reading(coder->codec))
                    plan->inputs = (*reader)->inputs;
                return;
            }
    CODEC_LIST(coder->codec, &plan->inputs);
    FOR_EACH (input, plan->inputs)
        code_plan(coder, input);
    if (plan->kind == PLAN_SHARE)
        LIST_PUSH(coder->arena, &coder->shares, plan);
}

static void code_plan(PlanCodec *coder, Plan **slot)
{
    Codec *codec = coder->codec;
    if (codec_is_reading(codec))
        *slot = arena_new(codec->arena, Plan);
    if (!codec_enter(codec))
        return;
    Plan *plan = *slot;
    CODEC_ENUM(codec, plan->kind, PLAN_KIND_COUNT);
    codec_u32(codec, &plan->id);
    codec_f64(codec, &plan->rows);
    CODE_EACH(codec, plan->columns, code_column);
    code_fields(codec, plan);
    code_inputs(coder, plan);
    if (codec_is_reading(codec) && !codec->failed)
        codec_require(codec, plan_is_well_formed(plan));
    codec_leave(codec);
}

void plan_codec(Codec *codec, Plan **root)
{
    Arena scratch = {0};
    PlanCodec coder = {.codec = codec, .arena = &scratch};
    code_plan(&coder, root);
    arena_free(&scratch);
    if (codec_is_reading(codec) && !codec_require(codec, (*root)->kind >= PLAN_SEND))
        *root = NULL;
}
