/* A problem that one route hands to another, within its own workspace. */
#pragma once

#include "core/route.h"

typedef struct {
    problem p;
    const route *by; /* null if there is none that stays on the GPU */
    arena scratch;
} part;

/* Chooses the route for the part's problem. Returns where its workspace ends. */
size_t plan_part(const queue *q, part *of, arena scratch);

orthon_status run_part(const queue *q, part of);

/* Laid out as `like` is, so that copies between the two coalesce. The room is the same either way. */
orthon_view take_like(arena *scratch, const orthon_view *like, int64_t type, int64_t rows, int64_t columns);
