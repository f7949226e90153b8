/* Counting and reporting checks. */
#pragma once

/* Prints the message if the condition is false. Returns the condition. */
[[gnu::format(printf, 2, 3)]] bool check(bool condition, const char *format, ...);

#define CHECK(condition) check(condition, "%s:%d: %s", __FILE__, __LINE__, #condition)

/* Prints the totals, and returns the program's exit status. */
int check_summary(void);

/* For what a test cannot go on without. */
[[gnu::format(printf, 1, 2), noreturn]] void give_up(const char *format, ...);

enum { EXIT_SKIPPED = 77 };
