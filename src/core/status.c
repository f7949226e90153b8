#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static thread_local char message[512];

void set_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

const char *orthon_message(void)
{
    return message;
}

void append_text(char *text, size_t size, const char *format, ...)
{
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}
