/* tests/unit/test.h: cmocka, with the headers that it needs first. */
#pragma once
#include "sql/base/error.h"
#include <setjmp.h>
#include <stdarg.h>

/* cmocka has a `fail` of its own; tests use fail_msg. */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#undef fail_msg
#pragma pop_macro("fail")

#define fail_msg(...)              \
    do {                           \
        print_error(__VA_ARGS__);  \
        print_error("\n");         \
        _fail(__FILE__, __LINE__); \
        __builtin_unreachable();   \
    } while (0)

/* For calls that take `&err`, a local Error. */
#define assert_ok(call)                             \
    do {                                            \
        if ((call) != OK)                           \
            fail_msg("%s: %s", #call, err.message); \
    } while (0)

#define assert_fails(call, expected, fragment)                             \
    do {                                                                   \
        assert_int_equal(call, expected);                                  \
        if (!strstr(err.message, fragment))                                \
            fail_msg("'%s' does not mention '%s'", err.message, fragment); \
    } while (0)
