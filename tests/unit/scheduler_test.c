/* The pool's threads; fair_queue_test.c has whose turn it is. */
#include "sql/exec/scheduler.h"
#include "tests/unit/test.h"
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

static Scheduler *scheduler;
static sem_t hog_runs, guest_runs, guest_is_back;

static void hog(Task *task)
{
    (void)task;
    sem_post(&hog_runs);
    sem_wait(&guest_runs);
}

static void come_back(Task *task)
{
    (void)task;
    sem_post(&guest_is_back);
}

static void outstay_the_hog(Task *task)
{
    enum { MICROS_TO_FALL_IDLE = 50000 };
    sem_post(&guest_runs);
    usleep(MICROS_TO_FALL_IDLE);
    task->run = come_back;
    scheduler_yield(scheduler, task);
}

static void a_task_that_yields_on_the_spare_thread_is_run_again(void **state)
{
    (void)state;
    Error err;
    sem_init(&hog_runs, 0, 0);
    sem_init(&guest_runs, 0, 0);
    sem_init(&guest_is_back, 0, 0);
    assert_ok(scheduler_start(1, &scheduler, &err));
    Task first = {.run = hog}, guest = {.run = outstay_the_hog, .share = scheduler_share(scheduler, 1)};
    scheduler_submit(scheduler, &first);
    sem_wait(&hog_runs);
    scheduler_submit(scheduler, &guest);
    int stranded = sem_timedwait(&guest_is_back, &(struct timespec){.tv_sec = time(NULL) + 20});
    scheduler_stop(scheduler);
    assert_false(stranded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_task_that_yields_on_the_spare_thread_is_run_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
