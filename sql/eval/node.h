/* sql/eval/node.h: the evaluator's own structures. See README.md. */
#pragma once
#include "sql/eval/program.h"

typedef struct Node Node;
typedef struct Memo Memo;

/* The rows that expressions are being computed for. */
typedef struct Frame {
    Program *program;
    Arena *scratch;
    uint64_t stamp; /* unique to the frame */
    uint32_t rows;

    const Batch *batch;   /* all of an input batch, */
    struct Frame *parent; /* or `selection` of another frame's rows, */
    Selection selection;
    const Node *sole_column; /* or made-up values of the one column that an expression reads */
    const Vector *sole_input;
} Frame;

typedef struct {
    uint64_t stamp; /* of the frame that it is for */
    Vector vector;
} Result;

/* One for each distinct subexpression. */
struct Node {
    const Expr *expr;
    Node **args;
    size_t arg_count;
    uint64_t hash;
    uint32_t position; /* of a column, in the input */

    Node *sole_column; /* if it reads exactly one, and is not volatile; a DATETIME's day counts as one */
    bool reads_columns;
    bool is_volatile;
    bool costly;   /* works row by row somewhere, so that skipping rows pays */
    bool memoised; /* the largest expression around `sole_column` alone */

    Result for_batch, for_other;
    void *state; /* a function's state, an IN list's set, a constant's rows */
    Memo *memo;
};

struct Program {
    Arena arena, scratch;
    const EvalContext *context;
    Columns input;
    LIST(Node *) nodes, roots;
    Node **index; /* open addressing, by hash */
    size_t index_size;
    uint64_t last_stamp;
    unsigned gambles; /* evaluations under way that include rows which nobody wants */
};

static inline Frame frame_new(Program *program, uint32_t rows)
{
    return (Frame){
        .program = program, .scratch = &program->scratch, .stamp = ++program->last_stamp, .rows = rows};
}

typedef Status Evaluator(Node *node, Frame *frame, Vector *out, Error *err);

/* Computes a node at most once per frame. */
MUST_USE Evaluator evaluate;

/* The same without the cache or the memo: what a memo calls to fill itself. */
MUST_USE Evaluator evaluate_directly;

/* As evaluate, but only the `count` rows in `wanted` are meaningful, and only they can fail. */
MUST_USE Status evaluate_where(Node *node, Frame *frame, const uint8_t *wanted, uint32_t count, Vector *out,
                               Error *err);

Evaluator evaluate_cast, evaluate_compare, evaluate_connective, evaluate_not, evaluate_is_null, evaluate_in,
    evaluate_case, evaluate_coalesce, evaluate_call;

/* Where all of `conditions` are true. */
MUST_USE Status evaluate_conditions(Node **conditions, size_t count, Frame *frame, const uint8_t **keep,
                                    Error *err);

/* Answers from results kept per dictionary entry or small integer; false if that does not pay here. */
bool memo_evaluate(Node *node, Frame *frame, const Vector *input, Vector *out);
void memo_free(Memo *memo);

/* Whether casts between these types work on whole vectors rather than row by row. */
bool cast_is_cheap(Type from, Type to);

/* Between numbers and times, for a whole vector. False if its rows must be converted one by one. */
bool cast_numbers(const Vector *in, Type from, Type to, Frame *frame, Vector *out);
