/* The route `blocked` in two steps, for a caller that wants Q times a matrix that it works out from R. The
 * problem is one chunk. */
#pragma once

#include "gpu/drivers/blocked_qr.h"

typedef struct {
    uint32_t *words; /* of the passes */
    qr_plan qr;
} blocked_memory;

blocked_memory carve_blocked(const queue *q, const problem *p, arena scratch);

/* Stores R. */
orthon_status factor_blocked(const queue *q, const problem *p, const blocked_memory *m);

/* Stores Q X, where X is I with `corner` in its top left corner. That is empty, or has k rows. */
orthon_status form_blocked(const queue *q, const problem *p, const blocked_memory *m, orthon_view corner);
