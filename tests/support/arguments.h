/* Reading words of a command line. Both give up, with `what` in the message, on a bad word. */
#pragma once

#include <stdint.h>

/* A whole number from 1 to 2^31 - 1. */
int64_t parse_count(const char *what, const char *word);

/* The word's place among the names. */
int parse_name(const char *what, const char *word, const char *const *names, int count);
