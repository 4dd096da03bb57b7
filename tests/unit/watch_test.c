#include "storage/store/watch.h"
#include "tests/unit/test.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ID = 0x2a };
#define FILE_PATH "data/2a.segment"
#define OTHER_PATH "data/2b.segment"

static char root[] = "/tmp/watch_test_XXXXXX";

static void append(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    assert_int_equal(write(fd, "x", 1), 1);
    close(fd);
}

/* Since the last call. */
static bool may_have_changed(Watch *watch)
{
    uint64_t era = watch_era(watch, ID);
    watch_catch_up(watch);
    return watch_era(watch, ID) != era;
}

static Watch *start_watching(void)
{
    assert_int_equal(mkdir("data", 0700), 0);
    append(FILE_PATH);
    Watch *watch = watch_new("data");
    assert_true(may_have_changed(watch));
    assert_false(may_have_changed(watch));
    return watch;
}

static void remove_directory(void)
{
    unlink(FILE_PATH);
    unlink(OTHER_PATH);
    assert_int_equal(rmdir("data"), 0);
}

static void every_kind_of_change_is_heard_and_only_of_its_own_file(void **state)
{
    (void)state;
    Watch *watch = start_watching();
    append(OTHER_PATH);
    assert_false(may_have_changed(watch));
    append(FILE_PATH);
    assert_true(may_have_changed(watch));
    assert_false(may_have_changed(watch));
    assert_int_equal(truncate(FILE_PATH, 0), 0);
    assert_true(may_have_changed(watch));
    assert_int_equal(rename(OTHER_PATH, FILE_PATH), 0);
    assert_true(may_have_changed(watch));
    assert_int_equal(unlink(FILE_PATH), 0);
    assert_true(may_have_changed(watch));
    remove_directory();
    watch_free(watch);
}

static void nothing_is_believed_while_the_directory_is_gone(void **state)
{
    (void)state;
    Watch *watch = start_watching();
    remove_directory();
    for (int i = 0; i < 3; i++)
        assert_true(may_have_changed(watch));
    assert_int_equal(mkdir("data", 0700), 0);
    for (int i = 0; i < 2; i++)
        watch_catch_up(watch);
    assert_false(may_have_changed(watch));
    append(FILE_PATH);
    assert_true(may_have_changed(watch));
    remove_directory();
    watch_free(watch);
}

static void a_change_is_not_lost_in_a_flood_of_others(void **state)
{
    (void)state;
    enum { USUAL_QUEUE_EVENTS = 16384 };
    Watch *watch = start_watching();
    for (int i = 0; i <= USUAL_QUEUE_EVENTS / 2; i++)
        append(OTHER_PATH);
    append(FILE_PATH);
    assert_true(may_have_changed(watch));
    remove_directory();
    watch_free(watch);
}

static atomic_bool writes_are_over;

static void *keep_catching_up(void *watch)
{
    while (!writes_are_over)
        watch_catch_up(watch);
    return NULL;
}

static void a_change_is_not_lost_while_another_thread_catches_up(void **state)
{
    (void)state;
    enum { WRITES = 500000 };
    Watch *watch = start_watching();
    int fd = open(FILE_PATH, O_WRONLY), lost = 0;
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, keep_catching_up, watch), 0);
    for (int i = 0; i < WRITES; i++) {
        uint64_t era = watch_era(watch, ID);
        assert_int_equal(pwrite(fd, "y", 1, 0), 1);
        watch_catch_up(watch);
        lost += watch_era(watch, ID) == era;
    }
    writes_are_over = true;
    pthread_join(other, NULL);
    close(fd);
    remove_directory();
    watch_free(watch);
    assert_int_equal(lost, 0);
}

static void nothing_is_believed_where_files_change_without_events(void **state)
{
    (void)state;
    Watch *watch = watch_new("/proc/self");
    for (int i = 0; i < 3; i++)
        assert_true(may_have_changed(watch));
    watch_free(watch);
}

static void nothing_is_believed_if_the_kernel_refuses_an_instance(void **state)
{
    (void)state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    Watch *watch = watch_new(".");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    for (int i = 0; i < 3; i++)
        assert_true(may_have_changed(watch));
    watch_free(watch);
}

static int enter_root(void **state)
{
    (void)state;
    return mkdtemp(root) ? chdir(root) : -1;
}

static int remove_root(void **state)
{
    (void)state;
    return rmdir(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_change_is_heard_and_only_of_its_own_file),
        cmocka_unit_test(nothing_is_believed_while_the_directory_is_gone),
        cmocka_unit_test(a_change_is_not_lost_in_a_flood_of_others),
        cmocka_unit_test(a_change_is_not_lost_while_another_thread_catches_up),
        cmocka_unit_test(nothing_is_believed_where_files_change_without_events),
        cmocka_unit_test(nothing_is_believed_if_the_kernel_refuses_an_instance),
    };
    return cmocka_run_group_tests(tests, enter_root, remove_root);
}
