/* fe/auth/guesses.h: slows down an address that keeps failing to log in. Its size is fixed, so a few
 * addresses may share an allowance. One thread at a time. A zeroed Guesses is empty. */
#pragma once
#include "sql/base/str.h"

enum { GUESSER_SLOTS = 4096 };

typedef struct {
    int64_t forgiven_at[GUESSER_SLOTS]; /* by a hash of the address: when its failures will all have lapsed */
} Guesses;

typedef struct {
    int64_t in_a_row;
    int64_t lapse; /* the microseconds that each failure takes to lapse, one after another */
} GuessLimit;

/* Before looking at the password. Fails with ERR_USER_LIMIT. */
MUST_USE Status guesses_check(Guesses *guesses, GuessLimit limit, Str address, Error *err);

void guesses_count_failure(Guesses *guesses, GuessLimit limit, Str address);
