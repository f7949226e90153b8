/* Made-up tuning tables, and processes in which to try them: a process keeps the tables that it first found.
 */
#pragma once

#include "tuning/source.h"

/* Runs the test in a child process, with an empty folder for the user's tables. */
void in_fresh_process(void (*test)(void));

/* A table with the device's stamp, in which each matrix takes the route `name` so many nanoseconds, and the
 * others twice as long. Copies to a GPU are next to free. */
tuning_table *made_up_table(int64_t device, const char *name, double nanoseconds);

/* Makes it the user's table for the device, and frees it. Returns the path. */
const char *install_table(tuning_table *t, int64_t device);
