/* sql/base/log.h: one line per event on stderr. Control characters are escaped, so users' text
 * cannot forge a line. Any thread. */
#pragma once
#include "sql/base/base.h"

PRINTF_LIKE(2) void log_line(const char *level, const char *format, ...);
#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)
