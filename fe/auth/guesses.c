#include "fe/auth/guesses.h"
#include "sql/base/clock.h"
#include "sql/base/hash.h"

static int64_t *slot_of(Guesses *guesses, Str address)
{
    return &guesses->forgiven_at[hash_bytes(address.data, address.length) % GUESSER_SLOTS];
}

Status guesses_check(Guesses *guesses, GuessLimit limit, Str address, Error *err)
{
    if (*slot_of(guesses, address) - clock_monotonic() > (limit.in_a_row - 1) * limit.lapse)
        return fail(err, ERR_USER_LIMIT, "Too many failed logins from this address: wait a few seconds");
    return OK;
}

void guesses_count_failure(Guesses *guesses, GuessLimit limit, Str address)
{
    int64_t now = clock_monotonic(), *forgiven_at = slot_of(guesses, address);
    *forgiven_at = MAX(*forgiven_at, now) + limit.lapse;
}
