#include "support/arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"

int64_t parse_count(const char *what, const char *word)
{
    char *end = nullptr;
    const long long count = strtoll(word, &end, 10);
    if (*end || count < 1 || count > INT32_MAX)
        give_up("%s must be a whole number from 1 to %d, not \"%s\"", what, INT32_MAX, word);
    return count;
}

int parse_name(const char *what, const char *word, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(word, names[i]) == 0)
            return i;
    for (int i = 0; i < count; i++)
        fprintf(stderr, "%s%s", i ? ", " : "there are ", names[i]);
    give_up(", but no %s \"%s\"", what, word);
}
