/* sql/base/room.h: sizing the arrays of passing work. Any thread. */
#pragma once
#include "sql/base/budget.h"

/* At least `rows`. Where memory is plentiful it is a round number, so that the blocks of one piece of work
 * suit the next, which then touches no fresh pages. */
static inline size_t room_for_rows(const Budget *budget, size_t rows)
{
    return rows < budget_available(budget) / KIB ? next_power_of_two(rows) : rows;
}
