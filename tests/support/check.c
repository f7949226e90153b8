#include "support/check.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_REPORTS = 60 };

static atomic_long passed, failed;

bool check(bool condition, const char *format, ...)
{
    if (condition) {
        passed++;
    } else if (failed++ < MAX_REPORTS) {
        va_list arguments;
        va_start(arguments, format);
        printf("FAILED ");
        vprintf(format, arguments);
        printf("\n");
        fflush(stdout);
        va_end(arguments);
    }
    return condition;
}

int check_summary(void)
{
    printf("%ld passed, %ld failed\n", (long)passed, (long)failed);
    return failed > 0 || passed == 0;
}

void give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n");
    va_end(arguments);
    exit(2);
}
