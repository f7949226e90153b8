/* The stages for a chunk of square matrices past a warp's size: load, reduce to a band, solve that, transform
 * its vectors back, and store. That band is tridiagonal or bidiagonal, and may be reached through a wide one.
 */
#pragma once

#include "core/workspace.h"
#include "gpu/stage_launchers.h"

/* Up to here the merges' numbers stay in single precision's range. */
enum { MAX_BAND_ROWS = 1 << 17 };

/* The first two stages. */
typedef struct {
    load_launcher *load[TYPE_COUNT];
    size_t (*reduction_bytes)(const queue *q, const orthon_view *matrices);
    orthon_status (*reduce)(const queue *q, const reduction *r, arena scratch);
    bool needs_chase; /* whether that leaves a wide band in the matrix (dense_to_band.h) */
} band_method;

size_t through_band_bytes(const queue *q, const band_method *method, const problem *p);

/* What is still in use when the vectors are stored. They may go to the arena beyond that. */
size_t through_band_last_bytes(const queue *q, const band_method *method, const problem *p);

orthon_status solve_through_band(const queue *q, const band_method *method, const problem *p, arena scratch);
