/* Compiles expressions into a graph of nodes, and runs it. */
#include "sql/eval/node.h"
#include "sql/functions/function.h"

static void index_insert(Program *program, Node *node)
{
    size_t at = node->hash % program->index_size;
    while (program->index[at])
        at = (at + 1) % program->index_size;
    program->index[at] = node;
}

static void add_node(Program *program, Node *node)
{
    LIST_PUSH(&program->arena, &program->nodes, node);
    if (2 * program->nodes.count <= program->index_size) {
        index_insert(program, node);
        return;
    }
    program->index_size *= 4;
    program->index = arena_array(&program->arena, Node *, program->index_size);
    FOR_EACH (each, program->nodes)
        index_insert(program, *each);
}

static Node *find_twin(const Program *program, const Expr *expr, uint64_t hash)
{
    for (size_t at = hash % program->index_size; program->index[at]; at = (at + 1) % program->index_size) {
        Node *node = program->index[at];
        if (node->hash == hash && !node->is_volatile && (node->expr == expr || expr_equal(node->expr, expr)))
            return node;
    }
    return NULL;
}

static bool works_row_by_row(const Expr *expr)
{
    if (expr->kind == EXPR_CALL)
        return !(expr->function->flags & FN_ENCODED);
    if (expr->kind == EXPR_CAST)
        return !cast_is_cheap(expr->args.items[0]->type, expr->type);
    return (expr->kind == EXPR_COMPARE || expr->kind == EXPR_IN) && type_is_text(expr->args.items[0]->type);
}

static void offer_memo(Node *node)
{
    node->memoised = node->sole_column && node->sole_column != node;
}

/* Moments seldom repeat, but their days do. */
static bool takes_day(const Node *node)
{
    const Expr *expr = node->expr;
    return expr->kind == EXPR_CAST && expr->type.id == TYPE_DATE &&
           expr->args.items[0]->type.id == TYPE_DATETIME && node->reads_columns && !node->is_volatile;
}

static void inherit_traits(Node *node)
{
    const Expr *expr = node->expr;
    node->costly = works_row_by_row(expr);
    node->is_volatile = expr->kind == EXPR_CALL && (expr->function->flags & FN_VOLATILE);
    for (size_t i = 0; i < node->arg_count; i++) {
        const Node *arg = node->args[i];
        node->costly |= arg->costly;
        node->is_volatile |= arg->is_volatile;
        if (arg->reads_columns) {
            bool agrees = !node->reads_columns || node->sole_column == arg->sole_column;
            node->sole_column = agrees ? arg->sole_column : NULL;
            node->reads_columns = true;
        }
    }
    if (node->is_volatile || takes_day(node))
        node->sole_column = NULL;
    for (size_t i = 0; i < node->arg_count && !node->sole_column; i++)
        offer_memo(node->args[i]);
}

static Node *compile(Program *program, const Expr *expr)
{
    uint64_t hash = expr_hash(expr);
    Node *node = find_twin(program, expr, hash);
    if (node)
        return node;

    node = arena_new(&program->arena, Node);
    node->expr = expr;
    node->hash = hash;
    node->arg_count = expr->kind == EXPR_IN ? 1 : expr->args.count; /* the list becomes a set */
    node->args = arena_array(&program->arena, Node *, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++)
        node->args[i] = compile(program, expr->args.items[i]);
    inherit_traits(node);
    if (expr->kind == EXPR_COLUMN)
        node->position = columns_position(program->input, expr->column);
    if (expr->kind == EXPR_COLUMN || takes_day(node)) {
        node->sole_column = node;
        node->reads_columns = true;
    }
    add_node(program, node);
    return node;
}

Program *program_new(Exprs exprs, Columns input, const EvalContext *context, Budget *budget)
{
    enum { FIRST_INDEX_SIZE = 32 };
    Arena arena = arena_make(budget);
    Program *program = arena_new(&arena, Program);
    *program = (Program){
        .scratch = arena_make(budget), .context = context, .input = input, .index_size = FIRST_INDEX_SIZE};
    program->index = arena_array(&arena, Node *, FIRST_INDEX_SIZE);
    program->arena = arena;
    FOR_EACH (expr, exprs) {
        Node *root = compile(program, *expr);
        offer_memo(root);
        LIST_PUSH(&program->arena, &program->roots, root);
    }
    return program;
}

void program_free(Program *program)
{
    if (!program)
        return;
    FOR_EACH (item, program->nodes) {
        Node *node = *item;
        if (node->expr->kind == EXPR_CALL && node->state && node->expr->function->release)
            node->expr->function->release(node->state);
        memo_free(node->memo);
    }
    arena_free(&program->scratch);
    arena_free(&program->arena);
}

void program_rest(Program *program)
{
    if (program)
        arena_free(&program->scratch);
}

static Frame start_run(Program *program, const Batch *input)
{
    arena_reset(&program->scratch);
    Frame frame = frame_new(program, input->rows);
    frame.batch = input;
    return frame;
}

Status program_run(Program *program, const Batch *input, Vector *out, Error *err)
{
    Frame frame = start_run(program, input);
    for (size_t i = 0; i < program->roots.count; i++)
        TRY(evaluate(program->roots.items[i], &frame, &out[i], err));
    return OK;
}

Status program_test(Program *program, const Batch *input, const uint8_t **keep, Error *err)
{
    Frame frame = start_run(program, input);
    return evaluate_conditions(program->roots.items, program->roots.count, &frame, keep, err);
}

Status expr_evaluate(Expr *expr, const EvalContext *context, Arena *arena, Value *out, Error *err)
{
    if (expr->kind == EXPR_CONSTANT) {
        *out = expr->value;
        return OK;
    }
    Program *program = program_new((Exprs){&expr, 1, 1}, (Columns){0}, context, arena->budget);
    Vector result;
    Status status = program_run(program, &(Batch){.rows = 1}, &result, err);
    if (status == OK) {
        *out = vector_value(&result, 0);
        if (!out->null && vector_is_text(&result))
            out->text = str_copy(arena, out->text);
    }
    program_free(program);
    return status;
}
