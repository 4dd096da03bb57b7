/* sql/exec/window/evaluator.h: computes one window call, for one slot. It is given sets of partitions one
 * after another: `prepare` until *done, `evaluate` on each stretch, and then `clear`. Unless it `slides`,
 * several slots may `evaluate` with it at once. */
#pragma once
#include "sql/exec/window/frames.h"
#include "sql/functions/window.h"

typedef struct Evaluator Evaluator;

typedef struct {
    const Partitions *set;
    Stretch stretch;
    const Frame *frames; /* if the evaluator uses them */
    Arena *arena;        /* for the result */
    Evaluator *own;      /* the calling slot's evaluator of this call, the only one that may be changed */
} Evaluation;

struct Evaluator {
    const WindowCall *call;
    bool uses_frames;
    bool reads_whole_frames; /* so a stretch must be cut short where they are long */
    bool slides;             /* from one frame to the next, so it must be given all stretches in order */
    Status (*prepare)(Evaluator *evaluator, const Partitions *set, bool *done, Arena *scratch, Error *err);
    Status (*evaluate)(Evaluator *evaluator, const Evaluation *at, Vector *out, Error *err);
    void (*clear)(Evaluator *evaluator); /* gives back all its memory; optional, as is `prepare` */
};

/* While building. They fail with ERR_ARGUMENT or ERR_UNSUPPORTED, naming the function. */
typedef Status EvaluatorMaker(const WindowCall *call, Operator *op, Evaluator **out, Error *err);

EvaluatorMaker function_evaluator, partition_aggregate_evaluator, frame_aggregate_evaluator,
    frame_extreme_evaluator, frame_percentile_evaluator;
