#include "sql/plan/plan.h"

Plan *plan_new(Arena *arena, PlanKind kind, Plan *first, Plan *second)
{
    Plan *plan = arena_new(arena, Plan);
    plan->kind = kind;
    if (first)
        LIST_PUSH(arena, &plan->inputs, first);
    if (second)
        LIST_PUSH(arena, &plan->inputs, second);
    return plan;
}
