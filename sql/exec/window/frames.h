/* sql/exec/window/frames.h: which rows are in each row's frame. */
#pragma once
#include "sql/exec/operator.h"
#include "sql/exec/window/partitions.h"

/* The places from `from` up to `to`, which is never less. Neither falls from one row to the next. */
typedef struct {
    uint32_t from, to;
} Frame;

typedef struct {
    const WindowCall *call;
    Value start_offset, end_offset;
} FrameRule;

/* While building. Fails with ERR_WINDOW_FRAME if an offset is NULL or negative. */
MUST_USE Status frame_rule_make(const WindowCall *call, Operator *op, FrameRule *out, Error *err);

Frame *frames_find(const FrameRule *rule, const Partitions *set, Stretch stretch, Arena *arena);
