/* A tuning table as text. docs/tuning.md has the format. */
#pragma once

#include <stdio.h>

#include "tuning/table.h"

typedef struct {
    char text[160];
} complaint;

/* A table that has not been completed, or null and a complaint that names the line. */
tuning_table *table_parse(const char *text, size_t length, complaint *fault);

/* Writes the times that were measured, to three digits. */
void table_write(const tuning_table *t, FILE *file);
