/* The first failure among the threads of a loop. Messages belong to threads, so it carries its own. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "core/status.h"

typedef struct {
    atomic_int status;
    char message[256];
} outcome;

static inline void note_outcome(outcome *o, orthon_status status)
{
    int none = ORTHON_OK;
    if (status != ORTHON_OK && atomic_compare_exchange_strong(&o->status, &none, (int)status))
        snprintf(o->message, sizeof o->message, "%s", orthon_message());
}

/* After the loop. */
static inline orthon_status report_outcome(const outcome *o)
{
    return o->status == ORTHON_OK ? ORTHON_OK : FAIL((orthon_status)o->status, "%s", o->message);
}
