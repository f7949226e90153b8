/* Failures: a status for the program, and a message for its user. */
#pragma once

#include "core/common.h"

BEGIN_C
[[gnu::format(printf, 1, 2)]] void set_message(const char *format, ...);
[[gnu::format(printf, 3, 4)]] void append_text(char *text, size_t size, const char *format, ...);
END_C

/* Sets this thread's message, and has `status` as its value. */
#define FAIL(status, ...) (set_message(__VA_ARGS__), (status))
