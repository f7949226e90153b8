/* What a call falls back on where its context says nothing: the process's settings, and then the environment
 * as it was at the first call. */
#pragma once

#include "core/queue.h"

/* Sets the queue's thread cap and placement. */
orthon_status apply_settings(const orthon_context *context, queue *q);

/* ORTHON_ROUTE, or null. */
const char *route_of_environment(void);
