/* Asks etcd where the log ends. All who are waiting share one request, which starts after they asked. */
#include "fe/ensemble/ensemble_state.h"
#include <stdlib.h>

#define ANSWER_MICROS MICROS_PER_SECOND

struct VersionQuestion {
    Ensemble *ensemble;
    LatestVersionDone *done;
    void *owner;
    Post answered;
    uint64_t version;
    Error error;
    VersionQuestion *next;
};

static void give_answer(Post *answered)
{
    VersionQuestion *question = CONTAINER_OF(answered, VersionQuestion, answered);
    if (!question->ensemble->stopping)
        question->done(question->owner, question->version,
                       question->error.status == OK ? NULL : &question->error);
    free(question);
}

void ensemble_ask_latest_version(Ensemble *ensemble, LatestVersionDone *done, void *owner)
{
    VersionQuestion *question = heap_new(sizeof *question);
    pthread_mutex_lock(&ensemble->lock);
    *question =
        (VersionQuestion){ensemble, done, owner, .answered.run = give_answer, .next = ensemble->questions};
    ensemble->questions = question;
    pthread_mutex_unlock(&ensemble->lock);
    chore_wake(ensemble, CHORE_ASK);
}

static Status read_head(Ensemble *ensemble, Arena *arena, LogPosition *head, Error *err)
{
    TRY(ensemble_check_quorum(ensemble, err));
    uint64_t own = catalog_position(ensemble->frontend->catalog).version;
    EtcdTransaction reading = {.then = {{ETCD_GET, .key = KEY_HEAD}}};
    EtcdResult result;
    TRY(etcd_transact(ensemble->etcd, &reading, clock_monotonic() + ANSWER_MICROS, arena, &result, err));
    FOR_EACH (entry, result.found[0])
        TRY(value_read(entry->value, position_codec, UNSEALED, arena, head, err));
    return result.found[0].count > 0 && head->version >= own
               ? OK
               : fail(err, ERR_UNAVAILABLE, "etcd has lost commits");
}

int64_t answer_questions(Ensemble *ensemble)
{
    pthread_mutex_lock(&ensemble->lock);
    VersionQuestion *questions = ensemble->questions;
    ensemble->questions = NULL;
    pthread_mutex_unlock(&ensemble->lock);
    Arena arena = {0};
    LogPosition head = {0};
    Error error = NO_ERROR;
    error.status = questions ? read_head(ensemble, &arena, &head, &error) : OK;
    arena_free(&arena);
    for (VersionQuestion *question = questions, *next; question; question = next) {
        next = question->next;
        question->version = head.version;
        question->error = error;
        loop_post(ensemble->frontend->loop, &question->answered);
    }
    return ANSWER_MICROS;
}

void questions_free(VersionQuestion *questions)
{
    for (VersionQuestion *next; questions; questions = next) {
        next = questions->next;
        free(questions);
    }
}
