/* sql/plan/partition_pruning.c: leaves out the partitions in which a scan's conditions cannot hold.
 *
 * Partitions are cut into boxes, each of which bounds every partition column by itself. A condition is then
 * run over all boxes at once. Where a box fixes the columns that it reads, the evaluator gives the exact
 * answer. Elsewhere, a comparison of something that never falls as its column rises is settled by the box's
 * two ends. */
#include "sql/eval/program.h"
#include "sql/functions/function.h"
#include "sql/plan/partitioning.h"
#include "sql/plan/passes.h"

/* Tests of a box by a term of a condition. Pruning only saves work, so past this many it gives up. */
enum { TESTS_MAX = 20000000, PROGRAM_TESTS = 200 };

/* Both ends are included. They are both NULL, or neither is. */
typedef struct {
    Value min, max;
} Extent;

typedef struct {
    Planner *p;
    Arena arena;
    const Partitioning *partitioning;
    Columns columns;       /* the scan's, for each partition column; with an id of 0 if it is not read */
    LIST(Extent) extents;  /* box by box, one for each column */
    LIST(uint32_t) owners; /* each box's partition */
    size_t tests;
} Boxes;

/* ---- Making boxes ---- */

static Extent point(Value value)
{
    return (Extent){value, value};
}

static void add_box(Boxes *boxes, uint32_t owner, const Extent *box)
{
    LIST_PUSH(&boxes->arena, &boxes->owners, owner);
    for (size_t i = 0; i < boxes->columns.count; i++)
        LIST_PUSH(&boxes->arena, &boxes->extents, box[i]);
}

/* A range while it is cut. `box` is settled before some column; a bound is given while it still binds
 * there. */
typedef struct {
    Boxes *boxes;
    uint32_t owner;
    Extent *box;
} Cutting;

static void cut_range(Cutting *cutting, size_t column, const Values *lower, const Values *upper);

static void cut_with(Cutting *cutting, size_t column, Extent extent, const Values *lower, const Values *upper)
{
    cutting->box[column] = extent;
    cut_range(cutting, column + 1, lower, upper);
}

/* The keys whose value in `column` is strictly between two, either of which may be absent. */
static void cut_between(Cutting *cutting, size_t column, const Value *low, const Value *high)
{
    Type type = partition_type(cutting->boxes->partitioning, column);
    Extent extent = {{.integer = type_min(type)}, {.integer = type_max(type)}};
    bool after = low && !low->null;
    if ((high && (high->null || high->integer == type_min(type))) ||
        (after && low->integer == type_max(type)))
        return;
    if (after)
        extent.min.integer = low->integer + 1;
    if (high)
        extent.max.integer = high->integer - 1;
    if (extent.min.integer <= extent.max.integer)
        cut_with(cutting, column, extent, NULL, NULL);
}

static void cut_range(Cutting *cutting, size_t column, const Values *lower, const Values *upper)
{
    const Boxes *boxes = cutting->boxes;
    if (column == boxes->columns.count) {
        if (!upper)
            add_box(cutting->boxes, cutting->owner, cutting->box);
        return;
    }
    const Value *low = lower ? &lower->items[column] : &(Value){.null = true};
    const Value *high = upper && column < upper->count ? &upper->items[column] : NULL;
    if (high && value_compare(partition_type(boxes->partitioning, column), *low, *high) == 0) {
        cut_with(cutting, column, point(*low), lower, upper);
        return;
    }
    if (!low->null || boxes->columns.items[column].nullable)
        cut_with(cutting, column, point(*low), lower, NULL);
    cut_between(cutting, column, low, high);
    if (high)
        cut_with(cutting, column, point(*high), NULL, upper);
}

static void make_boxes(Boxes *boxes, TablePartitions partitions)
{
    size_t width = boxes->columns.count;
    Extent *box = arena_array(&boxes->arena, Extent, width);
    for (uint32_t owner = 0; owner < partitions.count; owner++) {
        const TablePartition *partition = partitions.items[owner];
        if (boxes->partitioning->kind == PARTITION_RANGE)
            cut_range(&(Cutting){boxes, owner, box}, 0, &partition->lower, &partition->upper);
        for (size_t i = 0; i < partition->listed.count; i++) {
            box[i % width] = point(partition->listed.items[i]);
            if (i % width == width - 1)
                add_box(boxes, owner, box);
        }
    }
}

/* ---- What never falls ---- */

static bool ends_with(const char *name, const char *suffix)
{
    size_t length = strlen(name), tail = strlen(suffix);
    return length >= tail && strcmp(name + length - tail, suffix) == 0;
}

/* Of a date_format whose texts sort as their moments do. */
static bool is_sorting_format(const Expr *format)
{
    Str text = format->value.text;
    return !format->value.null && text.length > 0 && text.data[text.length - 1] != '%' &&
           (str_starts_with(STR("%Y-%m-%d %H:%i:%s"), text) || str_starts_with(STR("%Y%m%d%H%i%s"), text));
}

/* In its first argument, the others being constant. Adding months is not: it may go back some hours. */
static bool call_is_rising(const Expr *call)
{
    static const char *const NAMES[] = {
        "year",      "to_days",     "to_seconds",  "last_day",    "datediff",   "add",
        "subtract",  "weeks_add",   "weeks_sub",   "days_add",    "days_sub",   "hours_add",
        "hours_sub", "minutes_add", "minutes_sub", "seconds_add", "seconds_sub"};
    const char *name = call->function->name;
    for (size_t i = 1; i < call->args.count; i++)
        if (!expr_is_constant(arg_of(call, i)))
            return false;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return ends_with(name, "_floor") || ends_with(name, "_ceil") ||
           (strcmp(name, "date_format") == 0 && is_sorting_format(arg_of(call, 1)));
}

static bool is_moment(Type type)
{
    return type.id == TYPE_DATE || type.id == TYPE_DATETIME;
}

static bool cast_is_rising(Type from, Type to)
{
    return (is_moment(from) && is_moment(to)) ||
           (type_is_number(from) && type_is_number(to) && to.id != TYPE_BOOLEAN);
}

static bool is_rising(const Expr *expr)
{
    if (expr->kind == EXPR_CAST)
        return cast_is_rising(arg_of(expr, 0)->type, expr->type) && is_rising(arg_of(expr, 0));
    if (expr->kind == EXPR_CALL)
        return call_is_rising(expr) && is_rising(arg_of(expr, 0));
    return expr->kind == EXPR_COLUMN;
}

/* ---- Testing boxes ---- */

/* The expression at each box's least or greatest corner, or NULL if it fails at some. */
static Value *evaluate_at(Boxes *boxes, Expr *expr, bool greatest)
{
    Arena *arena = &boxes->arena;
    size_t count = boxes->owners.count, width = boxes->columns.count;
    Value *results = arena_array(arena, Value, count);
    Vector *columns = arena_array(arena, Vector, width), result;
    Program *program = program_new(EXPRS(arena, expr), boxes->columns, boxes->p->context, arena->budget);
    for (size_t first = 0; first < count && results; first += BATCH_ROWS) {
        uint32_t rows = (uint32_t)MIN(count - first, BATCH_ROWS);
        for (size_t i = 0; i < width; i++) {
            const Extent *extent = &boxes->extents.items[first * width + i];
            columns[i] = vector_of_values(boxes->columns.items[i].type,
                                          greatest ? &extent->max : &extent->min, 2 * width, rows, arena);
        }
        if (program_run(program, &(Batch){columns, (uint32_t)width, rows}, &result, &(Error){0}) != OK)
            results = NULL;
        for (uint32_t row = 0; results && row < rows; row++) {
            Value *value = &results[first + row];
            *value = vector_value(&result, row);
            if (!value->null && type_is_text(expr->type))
                value->text = str_copy(arena, value->text);
        }
    }
    program_free(program);
    return results;
}

static bool may_compare(Comparison comparison, Type type, Extent extent, Value constant)
{
    int from_min = value_compare(type, extent.min, constant),
        from_max = value_compare(type, extent.max, constant);
    switch (comparison) {
    case COMPARE_LT:
        return from_min < 0;
    case COMPARE_LE:
        return from_min <= 0;
    case COMPARE_GT:
        return from_max > 0;
    case COMPARE_GE:
        return from_max >= 0;
    case COMPARE_NE:
        return from_min != 0 || from_max != 0;
    default:
        return from_min <= 0 && from_max >= 0;
    }
}

static bool compares_with_constants(const Expr *term)
{
    return term->kind == EXPR_IN || (term->kind == EXPR_COMPARE && term->comparison != COMPARE_SAME &&
                                     expr_is_constant(arg_of(term, 1)));
}

static void test_by_ends(Boxes *boxes, const Expr *term, bool *possible)
{
    Expr *operand = arg_of(term, 0);
    const Value *mins = evaluate_at(boxes, operand, false), *maxes = evaluate_at(boxes, operand, true);
    Comparison comparison = term->kind == EXPR_IN ? COMPARE_EQ : term->comparison;
    for (size_t box = 0; mins && maxes && box < boxes->owners.count; box++) {
        bool passes = mins[box].null || maxes[box].null;
        for (size_t i = 1; i < term->args.count && !passes; i++)
            passes = may_compare(comparison, operand->type, (Extent){mins[box], maxes[box]},
                                 arg_of(term, i)->value);
        possible[box] &= passes;
    }
}

static bool fixes(const Boxes *boxes, size_t box, ColumnIds read)
{
    FOR_EACH (id, read) {
        size_t column = columns_position(boxes->columns, *id);
        const Extent *extent = &boxes->extents.items[box * boxes->columns.count + column];
        if (value_compare(boxes->columns.items[column].type, extent->min, extent->max) != 0)
            return false;
    }
    return true;
}

static void test_exactly(Boxes *boxes, Expr *term, ColumnIds read, bool *possible)
{
    bool alike_throughout = term->kind == EXPR_IS_NULL && arg_of(term, 0)->kind == EXPR_COLUMN;
    const Value *truths = evaluate_at(boxes, term, false);
    for (size_t box = 0; truths && box < boxes->owners.count; box++)
        if (alike_throughout || fixes(boxes, box, read))
            possible[box] &= !truths[box].null && truths[box].integer != 0;
}

static void test_term(Boxes *boxes, Expr *term, bool *possible)
{
    ColumnIds read = {0};
    expr_collect_columns(term, &boxes->arena, &read);
    FOR_EACH (id, read)
        if (!columns_find(boxes->columns, *id))
            return;
    boxes->tests += (boxes->owners.count + PROGRAM_TESTS) * MAX(term->args.count, 1);
    if (boxes->tests > TESTS_MAX || expr_is_volatile(term))
        return;
    test_exactly(boxes, term, read, possible);
    if (boxes->partitioning->kind == PARTITION_RANGE && compares_with_constants(term) &&
        is_rising(arg_of(term, 0)))
        test_by_ends(boxes, term, possible);
}

static bool *all_possible(Boxes *boxes)
{
    return memset(arena_alloc(&boxes->arena, boxes->owners.count), true, boxes->owners.count);
}

/* Clears possible[box] where the condition cannot be true. */
static void test(Boxes *boxes, Expr *condition, bool *possible)
{
    ArenaMark mark = arena_mark(&boxes->arena);
    if (condition->kind == EXPR_AND) {
        FOR_EACH (term, condition->args)
            test(boxes, *term, possible);
    } else if (condition->kind == EXPR_OR) {
        size_t count = boxes->owners.count;
        bool *by_any = arena_array(&boxes->arena, bool, count),
             *by_term = arena_array(&boxes->arena, bool, count);
        FOR_EACH (term, condition->args) {
            test(boxes, *term, memcpy(by_term, possible, count));
            for (size_t box = 0; box < count; box++)
                by_any[box] |= by_term[box];
        }
        memcpy(possible, by_any, count);
    } else {
        test_term(boxes, condition, possible);
    }
    arena_rewind(&boxes->arena, mark);
}

/* Returns whether a condition reads any of them. */
static bool find_columns(Boxes *boxes, const ScanPlan *scan)
{
    ColumnIds tested = {0};
    FOR_EACH (condition, scan->conditions)
        expr_collect_columns(*condition, &boxes->arena, &tested);
    bool any = false;
    for (size_t i = 0; i < boxes->partitioning->columns.count; i++) {
        uint32_t position = partition_position(scan->table, i);
        const TableColumn *stored = &scan->table->columns.items[position];
        Column column = {.type = stored->type, .nullable = stored->nullable};
        for (size_t j = 0; j < scan->read.count; j++)
            if (scan->positions.items[j] == position)
                column = scan->read.items[j];
        LIST_PUSH(&boxes->arena, &boxes->columns, column);
        any |= column_ids_have(tested, column.id);
    }
    return any;
}

static TablePartitions keep_possible(Boxes *boxes, TablePartitions partitions, Exprs conditions)
{
    make_boxes(boxes, partitions);
    bool *possible = all_possible(boxes), *wanted = arena_array(&boxes->arena, bool, partitions.count);
    FOR_EACH (condition, conditions)
        test(boxes, *condition, possible);
    for (size_t box = 0; box < boxes->owners.count; box++)
        wanted[boxes->owners.items[box]] |= possible[box];
    TablePartitions kept = {0};
    FOR_EACH (partition, partitions)
        if (*wanted++ || partition_catches_all(boxes->partitioning, *partition))
            LIST_PUSH(boxes->p->arena, &kept, *partition);
    return kept;
}

Plan *prune_partitions(Planner *p, Plan *plan)
{
    ScanPlan *scan = &plan->scan;
    if (!table_is_partitioned(scan->table))
        return plan;
    if (scan->partitions.count == 0)
        scan->partitions = table_partitions(scan->table, p->arena);
    Boxes boxes = {.p = p, .arena = arena_make(p->arena->budget), .partitioning = scan->table->partitioning};
    if (find_columns(&boxes, scan))
        scan->partitions = keep_possible(&boxes, scan->partitions, scan->conditions);
    arena_free(&boxes.arena);
    return scan->partitions.count > 0 ? plan : make_empty(p, plan->columns);
}
